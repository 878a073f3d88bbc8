//! Creates TagPolicies and ExposurePolicies, and runs audits. By default, each is limited to one
//! test's namespace.

use std::{path::Path, process::Command};

use serde_json::{Value, json};

use super::{Outcome, World, eventually, items, text, with};

/// A TagPolicy or an ExposurePolicy. It is deleted when this value is dropped, because every
/// operator in the sandbox reads it.
pub struct Policy<'a> {
    world: &'a World,
    plural: &'static str,
    pub name: String,
}

impl World {
    /// Returns the manifest of a TagPolicy that selects only this namespace, unless `spec` changes
    /// the selector.
    pub fn policy_manifest(&self, name: &str, spec: Value) -> Value {
        let here = json!({"matchLabels": {"kubernetes.io/metadata.name": self.namespace}});
        json!({
            "apiVersion": "lbsteward.io/v1",
            "kind": "TagPolicy",
            "metadata": {"name": format!("{}-{name}", self.namespace)},
            "spec": with(json!({"namespaceSelector": here}), spec),
        })
    }

    /// Applies a TagPolicy without waiting. The operator watches policies and other objects
    /// separately, so it may see a later object first. [`Policy::wait_until_seen`] prevents that.
    pub fn apply_policy(&self, name: &str, spec: Value) -> Policy<'_> {
        self.apply_as("tagpolicies", self.policy_manifest(name, spec))
    }

    /// Applies an ExposurePolicy for this namespace, and waits until the operator has seen it.
    #[track_caller]
    pub fn exposure_policy(&self, spec: Value) -> Policy<'_> {
        let policy = self.apply_exposure_policy(spec);
        policy.wait_until_seen();
        policy
    }

    pub fn apply_exposure_policy(&self, spec: Value) -> Policy<'_> {
        let manifest = with(
            self.policy_manifest("private", spec),
            json!({"kind": "ExposurePolicy"}),
        );
        self.apply_as("exposurepolicies", manifest)
    }

    fn apply_as(&self, plural: &'static str, manifest: Value) -> Policy<'_> {
        let policy = Policy {
            world: self,
            plural,
            name: text(&manifest["metadata"]["name"]),
        };
        self.cluster
            .apply(&policy.path(), &manifest)
            .expect("the apiserver accepts the policy");
        policy
    }

    /// Applies a TagPolicy, and waits until the operator has seen it.
    #[track_caller]
    pub fn policy(&self, name: &str, spec: Value) -> Policy<'_> {
        let policy = self.apply_policy(name, spec);
        policy.wait_until_seen();
        policy
    }

    pub fn label_namespace(&self, labels: Value) {
        let path = format!("/api/v1/namespaces/{}", self.namespace);
        self.cluster
            .patch(&path, &json!({"metadata": {"labels": labels}}));
    }

    /// Runs a read-only command with the permissions of the shipped audit ServiceAccount. Unlike
    /// [`Self::audit`], this does not add a namespace flag.
    pub fn read_only(&self, subcommand: &str, args: &[&str], stdin: &str) -> Outcome {
        let mut command = self.operator.command(subcommand);
        command.env("KUBECONFIG", self.operator.kubeconfig("audit"));
        Outcome::of(command.args(args), stdin)
    }

    /// Runs a shell script in `folder`, with an administrator's kubeconfig, and with lbsteward and
    /// kubectl on the `PATH`.
    pub fn shell(&self, folder: &Path, script: &str) -> Outcome {
        let endpoints = &self.cluster.endpoints;
        let programs = [
            Path::new(env!("CARGO_BIN_EXE_lbsteward")),
            &endpoints.kubectl,
        ]
        .map(|it| it.parent().expect("a folder"));
        let path = std::env::join_paths(
            programs
                .into_iter()
                .chain(["/usr/bin", "/bin"].map(Path::new)),
        )
        .expect("a PATH");
        let operator = self.operator.command("audit");
        let mut command = Command::new("bash");
        command.env_clear().envs(
            operator
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        command
            .env("PATH", path)
            .env("HOME", folder)
            .env("KUBECONFIG", &endpoints.kubeconfig);
        Outcome::of(
            command
                .current_dir(folder)
                .args(["-o", "pipefail", "-ec", script]),
            "",
        )
    }

    /// Runs `lbsteward audit` on this namespace, through the operator's proxies.
    pub fn audit(&self, args: &[&str], stdin: &str) -> Outcome {
        let mut command = self.operator.command("audit");
        Outcome::of(command.args(["-n", &self.namespace]).args(args), stdin)
    }
}

impl Policy<'_> {
    /// Deletes the policy with `deletionPolicy: Delete`, so that its tags are removed too.
    pub fn delete_with_tags(self) {
        self.edit(json!({"deletionPolicy": "Delete"}));
    }

    fn path(&self) -> String {
        format!("/apis/lbsteward.io/v1/{}/{}", self.plural, self.name)
    }

    pub fn edit(&self, spec: Value) {
        self.world
            .cluster
            .patch(&self.path(), &json!({"spec": spec}));
    }

    /// Waits until the status describes the current spec and passes `accept`, and returns it.
    #[track_caller]
    pub fn wait_for_status(&self, accept: impl Fn(&Value) -> bool) -> Value {
        let is_wanted = |it: &Value| {
            it["status"]["observedGeneration"] == it["metadata"]["generation"]
                && accept(&it["status"])
        };
        eventually(
            "the policy's status",
            || self.world.cluster.get(&self.path()),
            is_wanted,
        )["status"]
            .take()
    }

    #[track_caller]
    pub fn wait_until_seen(&self) {
        self.wait_for_status(|_| true);
    }

    /// Waits until the policy has `Admitted=False`, and returns the message.
    #[track_caller]
    pub fn wait_until_broken(&self) -> String {
        let refusal = |status: &Value| {
            let mut conditions = items(&status["conditions"]).iter();
            let refusal = conditions.find(|it| it["type"] == "Admitted" && it["status"] == "False");
            refusal.map(|it| it["message"].to_string())
        };
        refusal(&self.wait_for_status(|status| refusal(status).is_some()))
            .expect("it was just seen")
    }
}

impl Drop for Policy<'_> {
    fn drop(&mut self) {
        // The policy may have been deleted together with its CRD.
        if !self.world.cluster.get(&self.path()).is_null() {
            self.world.cluster.delete(&self.path());
        }
    }
}
