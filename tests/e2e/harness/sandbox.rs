//! The shared sandboxes, each started on first use by `tests/sandbox/run`.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use parking_lot::Mutex;
use serde::Deserialize;

use super::cloud::Cloud;
use super::cluster::Cluster;
use super::other_clouds::RestApi;
use super::{in_repo, lbsteward};

/// Where the shipped manifests put the operator and its Lease.
pub(super) const SYSTEM_NAMESPACE: &str = "lbsteward-system";

pub static KUBERNETES: LazyLock<Sandbox> = LazyLock::new(|| Sandbox::start(&[]));

/// Has the AWS Load Balancer Controller beside the cloud provider.
pub static LB_CONTROLLER: LazyLock<Sandbox> =
    LazyLock::new(|| Sandbox::start(&["--lb-controller"]));

/// Has CRDs in the shape of OpenShift's, and a stand-in for its ingress operator.
pub static OPENSHIFT: LazyLock<Sandbox> = LazyLock::new(|| Sandbox::start(&["--openshift"]));

/// These have that cloud's provider in the place of AWS's.
pub static GCP: LazyLock<Sandbox> = LazyLock::new(|| Sandbox::start(&["--cloud", "gcp"]));
pub static AZURE: LazyLock<Sandbox> = LazyLock::new(|| Sandbox::start(&["--cloud", "azure"]));

/// What the sandbox prints once it is up.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Endpoints {
    pub dir: PathBuf,
    pub kubeconfig: PathBuf,
    pub kubectl: PathBuf,
    pub server: String,
    pub etcd: String,
    pub ca_file: PathBuf,
    pub token: String,
    pub aws_endpoint: String,
    pub region: String,
    /// The variables that point the operator at GCP or Azure.
    #[serde(default)]
    pub cloud_environment: BTreeMap<String, String>,
}

pub struct Sandbox {
    pub endpoints: Endpoints,
    pub cluster: Cluster,
    pub cloud: Cloud,
    /// None on AWS.
    pub rest_api: Option<RestApi>,
    /// Of the shipped ServiceAccounts, with the shipped rights and no others.
    pub operator_token: String,
    pub audit_token: String,
    /// Stops everything when its stdin closes, which it does however this process ends.
    supervisor: Mutex<Child>,
}

impl Sandbox {
    pub fn start(flags: &[&str]) -> Self {
        let mut supervisor = Command::new(in_repo("tests/sandbox/run"))
            .arg("serve")
            .args(flags)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("tests/sandbox/run starts");
        let endpoints: Endpoints = serde_json::from_str(&next_line(&mut supervisor))
            .expect("the sandbox comes up (its stderr is above)");
        let cluster = Cluster::new(&endpoints);
        cluster.install_crds(&lbsteward(&["crds"], "").success());
        // Left alone, it looks for new kinds only every 30 seconds.
        let commands = supervisor.stdin.as_mut().expect("a pipe");
        writeln!(commands, "restart-garbage-collector").expect("the sandbox listens");
        cluster
            .kubectl(&["create", "namespace", SYSTEM_NAMESPACE], "")
            .success();
        let operator_token = install_account(&cluster, "manifests/base/rbac.yaml", "lbsteward");
        let audit_token = install_account(&cluster, "manifests/audit/rbac.yaml", "lbsteward-audit");
        assert_eq!(next_line(&mut supervisor), "ok\n");
        Self {
            cloud: Cloud::new(&endpoints),
            rest_api: RestApi::of(&endpoints),
            operator_token,
            audit_token,
            cluster,
            endpoints,
            supervisor: Mutex::new(supervisor),
        }
    }

    /// Kills the apiserver, and returns once a new one is ready.
    pub fn restart_apiserver(&self) {
        self.command("restart-apiserver");
    }

    pub fn command(&self, line: &str) {
        let mut supervisor = self.supervisor.lock();
        let commands = supervisor.stdin.as_mut().expect("a pipe");
        writeln!(commands, "{line}").expect("the sandbox listens");
        assert_eq!(next_line(&mut supervisor), "ok\n");
    }

    pub fn stop(&self) {
        // Waiting closes its stdin first.
        self.supervisor.lock().wait().expect("the sandbox ends");
    }
}

/// Applies a shipped RBAC file, and returns a token of the ServiceAccount in it.
pub(super) fn install_account(cluster: &Cluster, file: &str, name: &str) -> String {
    cluster
        .kubectl(&["create", "-f", "-"], &read(file))
        .success();
    let args = [
        "-n",
        SYSTEM_NAMESPACE,
        "create",
        "token",
        name,
        "--duration=24h",
    ];
    cluster.kubectl(&args, "").success().trim().into()
}

fn next_line(supervisor: &mut Child) -> String {
    let mut line = String::new();
    BufReader::new(supervisor.stdout.as_mut().expect("a pipe"))
        .read_line(&mut line)
        .expect("a line from the sandbox");
    line
}

fn read(file: &str) -> String {
    std::fs::read_to_string(in_repo(file)).expect(file)
}
