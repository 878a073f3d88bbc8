//! The shared sandboxes, each started on first use by `tests/sandbox/run`.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, OnceLock};

use parking_lot::Mutex;
use serde::Deserialize;

use super::cloud::Cloud;
use super::cluster::Cluster;
use super::other_clouds::RestApi;
use super::{in_repo, lbsteward};

/// Where the shipped manifests put the operator and its Lease.
pub(super) const SYSTEM_NAMESPACE: &str = "lbsteward-system";

pub static KUBERNETES: LazyLock<Sandbox> = LazyLock::new(|| Sandbox::start(&[]));

/// A sandbox that runs the AWS Load Balancer Controller as well as the cloud provider.
pub static LB_CONTROLLER: LazyLock<Sandbox> =
    LazyLock::new(|| Sandbox::start(&["--lb-controller"]));

/// These two sandboxes run GCP's or Azure's cloud provider instead of AWS's.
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
    /// A CA certificate that has signed nothing in the sandbox.
    pub unused_ca_file: PathBuf,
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
    /// This is `None` on AWS.
    pub rest_api: Option<RestApi>,
    /// Tokens of the shipped ServiceAccounts, which have exactly the shipped permissions.
    pub operator_token: String,
    pub audit_token: String,
    nodes_token: OnceLock<String>,
    /// This process stops the whole sandbox when its stdin closes. That happens however the test
    /// process ends.
    supervisor: Mutex<Child>,
}

impl Sandbox {
    pub fn start(flags: &[&str]) -> Self {
        let mut supervisor = Command::new(in_repo("tests/sandbox/run"))
            .args(["serve", "--no-garbage-collector"])
            .args(flags)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("tests/sandbox/run starts");
        let endpoints: Endpoints = serde_json::from_str(&next_line(&mut supervisor))
            .expect("the sandbox comes up (its stderr is above)");
        let cluster = Cluster::new(&endpoints);
        static CRDS: LazyLock<String> = LazyLock::new(|| lbsteward(&["crds"], "").success());
        cluster.install_crds(&CRDS);
        // Start the garbage collector after the CRDs exist, because it discovers new kinds only
        // every 30 seconds.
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
            nodes_token: OnceLock::new(),
            cluster,
            endpoints,
            supervisor: Mutex::new(supervisor),
        }
    }

    /// Returns a token of the shipped ServiceAccount of `lbsteward nodes`, which is installed on
    /// first use.
    pub fn nodes_token(&self) -> &str {
        let rbac = "manifests/nodes/rbac.yaml";
        (self.nodes_token).get_or_init(|| install_account(&self.cluster, rbac, "lbsteward-nodes"))
    }

    /// Kills the apiserver, and returns once a new one is ready.
    pub fn restart_apiserver(&self) {
        self.command("restart-apiserver");
    }

    pub fn command(&self, line: &str) {
        assert!(self.obeys(line), "the sandbox has ended, at {line:?}");
    }

    fn obeys(&self, line: &str) -> bool {
        let mut supervisor = self.supervisor.lock();
        let commands = supervisor.stdin.as_mut().expect("a pipe");
        writeln!(commands, "{line}").is_ok() && next_line(&mut supervisor) == "ok\n"
    }

    pub fn stop(&self) {
        // `wait` first closes the supervisor's stdin, which makes it exit.
        self.supervisor.lock().wait().expect("the sandbox ends");
    }
}

/// A test's namespace. Dropping this value deletes the namespace, the objects in it, the
/// cluster-wide objects that are named after it, and its load balancers in AWS.
pub struct Namespace {
    pub sandbox: &'static Sandbox,
    pub name: String,
}

impl Drop for Namespace {
    fn drop(&mut self) {
        let is_gone = (self.sandbox).obeys(&format!("remove-namespace {}", self.name));
        assert!(is_gone || std::thread::panicking(), "the sandbox has ended");
    }
}

/// Applies a shipped RBAC file, and returns a token of the ServiceAccount in it.
fn install_account(cluster: &Cluster, file: &str, name: &str) -> String {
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
