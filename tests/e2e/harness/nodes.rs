//! Runs `lbsteward nodes` against Nodes that have no kubelet. These sandboxes have no cloud,
//! because a cloud provider would try to look up the Nodes' instances.

use std::sync::Arc;

use serde_json::{Value, json};

use super::cluster::Cluster;
use super::operator::Operator;
use super::pool::{Pool, Turn};
use super::proxy::{Proxy, Upstream};
use super::sandbox::SYSTEM_NAMESPACE;
use super::traffic::{Request, Traffic};
use super::{eventually, eventually_eq, in_repo, items, text, with};

const NODES: &str = "/api/v1/nodes";
const NODE_METADATA: &str = "/apis/lbsteward.io/v1/nodemetadata";

static SANDBOXES: Pool = Pool::new(&["--cloud", "none"]);

/// A cluster for one test. Tests cannot share one, because `lbsteward nodes` sees all Nodes and all
/// NodeMetadata objects.
pub struct NodeWorld {
    pub operator: Operator,
    pub traffic: Arc<Traffic>,
    pub cluster: &'static Cluster,
    _kubernetes: Proxy,
    _turn: Turn,
}

impl NodeWorld {
    /// Starts `lbsteward nodes` with a drift interval of 1s, in a cluster that has no Node, no
    /// NodeMetadata and no Secret in lbsteward's namespace.
    pub fn new() -> Self {
        let (sandbox, turn) = SANDBOXES.take();
        // Clean up before a test and not after it, so that a test that panics does not affect
        // others.
        for leftovers in [NODE_METADATA, NODES, &secrets()] {
            sandbox.cluster.delete(leftovers);
        }
        let traffic = Arc::<Traffic>::default();
        let token = sandbox.nodes_token();
        let proxy = Proxy::start(sandbox, Upstream::Kubernetes(token), traffic.clone());
        let endpoints = &sandbox.endpoints;
        let urls = [("nodes", proxy.url.as_str())];
        let operator = Operator::new("", urls, &endpoints.aws_endpoint, endpoints);
        operator.start();
        eventually_eq(|| operator.probe("/readyz"), Some(200));
        Self {
            operator,
            traffic,
            cluster: &sandbox.cluster,
            _kubernetes: proxy,
            _turn: turn,
        }
    }

    /// `fields` may hold `metadata`, `spec` and `status`.
    #[track_caller]
    pub fn create_node(&self, name: &str, fields: Value) {
        let node = with(json!({"apiVersion": "v1", "kind": "Node"}), fields);
        let created = self.cluster.apply(&format!("{NODES}/{name}"), &node);
        created.expect("the apiserver accepts the Node");
    }

    pub fn node(&self, name: &str) -> Value {
        self.cluster.get(&format!("{NODES}/{name}"))
    }

    /// Sends a JSON merge patch. `name` may end in `/status`.
    #[track_caller]
    pub fn patch_node(&self, name: &str, patch: Value) {
        self.cluster.patch(&format!("{NODES}/{name}"), &patch);
    }

    /// Runs `action` just before each write of `lbsteward nodes`, to simulate a concurrent change.
    pub fn before_each_write(&self, action: impl Fn() + Send + Sync + 'static) {
        self.traffic.before_each_write(action);
    }

    /// Updates a Node's status as its kubelet would, `count` times.
    pub fn heartbeats(&self, node: &str, count: usize) {
        for second in 0..count {
            let time = format!("2026-01-01T00:00:{second:02}Z");
            let ready = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": time});
            let status = json!({"status": {"conditions": [ready]}});
            self.patch_node(&format!("{node}/status"), status);
        }
    }

    /// Returns all of a Node's labels, as a map that may be empty.
    pub fn labels(&self, node: &str) -> Value {
        let labels = self.node(node)["metadata"]["labels"].as_object().cloned();
        labels.unwrap_or_default().into()
    }

    /// Waits until a Node has these labels and no others.
    #[track_caller]
    pub fn wait_for_labels(&self, node: &str, labels: Value) {
        eventually_eq(|| self.labels(node), labels);
    }

    /// Returns a Node's annotations, without the ledger.
    pub fn annotations(&self, node: &str) -> Value {
        let node = self.node(node);
        let all = node["metadata"]["annotations"].as_object().cloned();
        let mut all = all.unwrap_or_default();
        all.remove("lbsteward.io/node-ledger");
        all.into()
    }

    /// Creates or replaces a Secret in lbsteward's namespace, and returns a reference to it for use
    /// in a spec.
    #[track_caller]
    pub fn secret(&self, name: &str, data: Value) -> Value {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "stringData": data});
        let stored = self
            .cluster
            .apply(&format!("{}/{name}", secrets()), &secret);
        stored.expect("the apiserver accepts the Secret");
        json!({"namespace": SYSTEM_NAMESPACE, "name": name})
    }

    /// Creates the NodeMetadata `test`, or replaces its spec.
    #[track_caller]
    pub fn declare(&self, spec: Value) {
        let object = json!({"apiVersion": "lbsteward.io/v1", "kind": "NodeMetadata", "spec": spec});
        let stored = self.cluster.apply(&declared(), &object);
        stored.expect("the apiserver accepts the spec");
    }

    pub fn undeclare(&self) {
        self.cluster.delete(&declared());
    }

    pub fn status(&self) -> Value {
        self.cluster.get(&declared())["status"].take()
    }

    /// Returns the messages of the NodeMetadata's Events with this reason.
    pub fn events(&self, reason: &str) -> Vec<String> {
        let uid = text(&self.cluster.get(&declared())["metadata"]["uid"]);
        let path = format!("/api/v1/events?fieldSelector=involvedObject.uid={uid},reason={reason}");
        let events = self.cluster.get(&path);
        items(&events["items"])
            .iter()
            .map(|it| text(&it["message"]))
            .collect()
    }

    /// Waits for a condition of the current spec, such as `Ready=True` or
    /// `SourcesReachable=False/AccessDenied`, and returns its message.
    #[track_caller]
    pub fn wait_for(&self, wanted: &str) -> String {
        let matches = |it: &Value| {
            let [kind, status, reason] = ["type", "status", "reason"].map(|key| text(&it[key]));
            format!("{kind}={status}/{reason}").starts_with(wanted)
        };
        let message = |object: &Value| {
            let mut conditions = items(&object["status"]["conditions"]).iter();
            let generation = &object["metadata"]["generation"];
            let found =
                conditions.find(|it| matches(it) && it["observedGeneration"] == *generation);
            found.map(|it| text(&it["message"]))
        };
        let probe = || self.cluster.get(&declared());
        message(&eventually(wanted, probe, |it| message(it).is_some())).expect("just seen")
    }
}

/// Cluster API's Machines in one namespace.
pub struct Machines {
    cluster: &'static Cluster,
    version: &'static str,
    namespace: String,
}

impl Machines {
    /// Reinstalls the Machine CRD with only `version`. This deletes every existing Machine.
    pub fn install(cluster: &'static Cluster, version: &'static str, namespace: &str) -> Self {
        Self::uninstall(cluster);
        let file = in_repo(&format!("tests/fixtures/cluster-api/{version}.yaml"));
        cluster.install_crds(&std::fs::read_to_string(file).expect("the Machine CRD"));
        Self {
            cluster,
            version,
            namespace: namespace.into(),
        }
    }

    pub fn uninstall(cluster: &Cluster) {
        let args = [
            "delete",
            "--ignore-not-found",
            "crd/machines.cluster.x-k8s.io",
        ];
        cluster.kubectl(&args, "").success();
    }

    /// Creates the Machine `machine-NODE`, whose `status.nodeRef` refers to this Node.
    #[track_caller]
    pub fn create(&self, node: &str, fields: Value) {
        let machine = json!({
            "apiVersion": format!("cluster.x-k8s.io/{}", self.version), "kind": "Machine",
            "spec": {"clusterName": "test"},
        });
        let (machine, path) = (with(machine, fields), self.path(node));
        let create = || self.cluster.apply(&path, &machine);
        eventually("the new CRD to be served", create, Result::is_ok).expect("just seen");
        let status = json!({"status": {"nodeRef": {"name": node}}});
        self.cluster.patch(&format!("{path}/status"), &status);
    }

    #[track_caller]
    pub fn patch(&self, node: &str, patch: Value) {
        self.cluster.patch(&self.path(node), &patch);
    }

    #[track_caller]
    pub fn delete(&self, node: &str) {
        self.cluster.delete(&self.path(node));
    }

    fn path(&self, node: &str) -> String {
        let (version, namespace) = (self.version, &self.namespace);
        format!("/apis/cluster.x-k8s.io/{version}/namespaces/{namespace}/machines/machine-{node}")
    }
}

impl Request {
    pub fn writes_node(&self) -> bool {
        self.is_write() && self.path_has(NODES)
    }
}

fn declared() -> String {
    format!("{NODE_METADATA}/test")
}

fn secrets() -> String {
    format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}/secrets")
}
