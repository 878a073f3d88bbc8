//! A user who may edit one namespace's IngressControllers, and runs lbsteward as a kubectl plugin.

use std::{fs, os::unix::fs::symlink, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Outcome, World, command::binary, in_repo};

pub struct Editor {
    /// Holds the kubeconfig, kubectl and the plugin.
    home: TempDir,
}

impl World {
    /// Creates a user with the first rule of the shipped role `lbsteward-editor`, and with `get` on
    /// Services.
    pub fn editor(&self) -> Editor {
        let shipped =
            fs::read_to_string(in_repo("manifests/base/user-roles.yaml")).expect("the roles");
        let roles: Vec<Value> = serde_saphyr::from_str_multiple(&shipped).expect("YAML");
        let role = roles
            .iter()
            .find(|it| it["metadata"]["name"] == "lbsteward-editor");
        let role = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "editor"},
            "rules": [
                role.expect("the editor's role")["rules"][0],
                {"apiGroups": [""], "resources": ["services"], "verbs": ["get"]},
            ],
        });
        self.kubectl("create -f -", &role.to_string()).success();
        self.kubectl("create rolebinding editor --role editor --user editor", "")
            .success();

        let (home, endpoints) = (TempDir::new().expect("a folder"), &self.cluster.endpoints);
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": endpoints.server, "certificate-authority": endpoints.ca_file}}],
            "users": [{"name": "test", "user": {"token": endpoints.token, "as": "editor"}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": self.namespace}}],
        });
        fs::write(home.path().join("config"), kubeconfig.to_string()).expect("a kubeconfig");
        symlink(&endpoints.kubectl, home.path().join("kubectl")).expect("a link");
        symlink(
            env!("CARGO_BIN_EXE_lbsteward"),
            home.path().join("kubectl-lbsteward"),
        )
        .expect("a link");
        Editor { home }
    }
}

/// A Python script that runs its arguments on a pseudo-terminal, forwards stdin to it, and exits
/// with the command's exit code.
const TERMINAL: &str =
    "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";

impl Editor {
    /// Runs `kubectl lbsteward`. The arguments are split at spaces.
    pub fn run(&self, args: &str) -> Outcome {
        Outcome::of(
            self.command("kubectl")
                .arg("lbsteward")
                .args(args.split(' ')),
            "",
        )
    }

    /// Runs `kubectl lbsteward` on a terminal, and types `typed`. All output appears on stdout.
    pub fn on_terminal(&self, args: &str, typed: &str) -> Outcome {
        let mut command = self.command("python3");
        command.args(["-c", TERMINAL, "kubectl", "lbsteward"]);
        Outcome::of(command.args(args.split(' ')), typed)
    }

    fn command(&self, program: &str) -> Command {
        let (mut command, home) = (Command::new(program), self.home.path());
        let path = std::env::var("PATH").unwrap_or_default();
        command
            .env_clear()
            .envs(
                binary()
                    .get_envs()
                    .filter_map(|(name, value)| Some((name, value?))),
            )
            .env("PATH", format!("{}:{path}", home.display()))
            .env("KUBECONFIG", home.join("config"));
        command
    }
}
