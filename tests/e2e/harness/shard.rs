//! OpenShift's router namespaces, and the objects that lbsteward keeps in them.

use reqwest::Method;
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::world::INFRASTRUCTURE;
use super::{Ingress, World, eventually, eventually_eq, items, text, with};

pub const ROUTER_NAMESPACE: &str = "openshift-ingress";
pub const OPERATOR_NAMESPACE: &str = "openshift-ingress-operator";

/// An object that may or may not exist.
pub struct Object {
    cluster: &'static Cluster,
    path: String,
}

impl World {
    /// Sets up OpenShift on AWS, and uses one of its two ingress namespaces. The operator is not
    /// started. Tests share those namespaces, so each test must give its shards unique names.
    pub fn for_shards(namespace: &str) -> Self {
        let mut world = Self::openshift_without_operator(json!({}));
        world.namespace = namespace.into();
        if namespace == ROUTER_NAMESPACE {
            world.operator.namespace = namespace.into();
        }
        world
    }

    /// Deletes what earlier tests left in OpenShift's two namespaces, which are never deleted.
    /// Otherwise this test's operator would reconcile the old shards, and their domains would still
    /// be taken.
    pub(super) fn remove_earlier_shards(&self) {
        let list = self.cluster.get("/apis/lbsteward.io/v1/ingresscontrollers");
        for item in items(&list["items"]) {
            let [namespace, name] = ["namespace", "name"].map(|key| text(&item["metadata"][key]));
            let path =
                format!("/apis/lbsteward.io/v1/namespaces/{namespace}/ingresscontrollers/{name}");
            let released = json!({"metadata": {"finalizers": null}});
            if self.cluster.patch(&path, &released)["metadata"]["deletionTimestamp"].is_null() {
                self.cluster.delete(&path);
            }
        }
        self.refuse_in_zone(&[]);
        let kinds = "dnsrecords,ingresscontrollers.operator.openshift.io";
        let others = "--field-selector=metadata.name!=default";
        (self.cluster.kubectl(&["delete", kinds, "-A", others], "")).success();
        (self.sandbox).command(&format!("remove-services {ROUTER_NAMESPACE}"));
        self.set_default_load_balancer(Value::Null);
    }

    /// Returns the DNS names that OpenShift has published, with their targets.
    pub fn zone(&self) -> Value {
        serde_json::from_str(&self.control(Method::GET, "zone", &Value::Null)).expect("JSON")
    }

    /// Makes the zone deny changes to these names, and to no others.
    pub fn refuse_in_zone(&self, names: &[&str]) {
        self.control(Method::PUT, "zone/refused", &json!(names));
    }

    /// Sets `spec.loadBalancer` of OpenShift's Ingress configuration.
    pub fn set_default_load_balancer(&self, settings: Value) {
        let path = "/apis/config.openshift.io/v1/ingresses/cluster";
        self.cluster
            .patch(path, &json!({"spec": {"loadBalancer": settings}}));
    }

    /// Sets the platform that OpenShift's Infrastructure names.
    pub fn set_platform_type(&self, name: &str) {
        let patch = json!({"status": {"platformStatus": {"type": name, "aws": null}}});
        self.cluster
            .patch(&format!("{INFRASTRUCTURE}/status"), &patch);
    }

    /// Applies an IngressController without a selector, for the domain `<name>.example.com`.
    #[track_caller]
    pub fn create_shard(&self, name: &str, spec: Value) -> Ingress<'_> {
        let mut spec = with(json!({"domain": format!("{name}.example.com")}), spec);
        spec["selector"] = Value::Null;
        self.create_named(name, spec)
    }

    /// Returns a handle for an IngressController that was applied from a file.
    pub fn applied(&self, name: &str) -> Ingress<'_> {
        Ingress::new(self, name)
    }

    /// OpenShift's own IngressController of this name.
    pub fn native(&self, name: &str) -> Object {
        self.object_at(format!(
            "/apis/operator.openshift.io/v1/namespaces/{OPERATOR_NAMESPACE}/ingresscontrollers/{name}"
        ))
    }

    /// The DNSRecord for the IngressController of this name.
    pub fn dns_record(&self, name: &str) -> Object {
        self.object_at(format!(
            "/apis/ingress.operator.openshift.io/v1/namespaces/{ROUTER_NAMESPACE}/dnsrecords/{name}-wildcard"
        ))
    }

    /// The first Service of the shard of this name.
    pub fn shard_service(&self, name: &str) -> Object {
        self.object_at(format!(
            "/api/v1/namespaces/{ROUTER_NAMESPACE}/services/{name}-lb"
        ))
    }

    fn object_at(&self, path: String) -> Object {
        let cluster = self.cluster;
        Object { cluster, path }
    }
}

impl Object {
    /// Returns the object, or null if there is none.
    pub fn get(&self) -> Value {
        self.cluster.get(&self.path)
    }

    /// Waits for the object, and returns it without the fields that change when OpenShift updates
    /// its status.
    #[track_caller]
    pub fn without_status(&self) -> Value {
        let metadata = json!({"resourceVersion": null, "managedFields": null});
        with(self.wait(), json!({"status": null, "metadata": metadata}))
    }

    #[track_caller]
    pub fn wait(&self) -> Value {
        eventually(&self.path, || self.get(), Value::is_object)
    }

    #[track_caller]
    pub fn wait_until_gone(&self) {
        eventually_eq(|| self.get(), Value::Null);
    }

    /// Waits for a value at a JSON pointer. Pass null to wait until the value is absent.
    #[track_caller]
    pub fn wait_for(&self, pointer: &str, expected: impl Into<Value>) {
        let seen = || self.get().pointer(pointer).cloned().unwrap_or_default();
        eventually_eq(seen, expected.into());
    }

    #[track_caller]
    pub fn create(&self, object: Value) -> Value {
        let answer = self.cluster.apply(&self.path, &object);
        answer.expect("the apiserver accepts the object")
    }

    #[track_caller]
    pub fn edit(&self, spec: Value) {
        self.cluster.patch(&self.path, &json!({"spec": spec}));
    }

    #[track_caller]
    pub fn edit_metadata(&self, metadata: Value) {
        self.cluster
            .patch(&self.path, &json!({"metadata": metadata}));
    }

    #[track_caller]
    pub fn delete(&self) {
        self.cluster.delete(&self.path);
    }

    /// Waits for the Service, and writes an `ip` or a `hostname` to its status, as a cloud
    /// controller would.
    #[track_caller]
    pub fn assign(&self, address: Value) {
        self.wait();
        let status = json!({"status": {"loadBalancer": {"ingress": [address]}}});
        self.cluster
            .patch(&format!("{}/status", self.path), &status);
    }
}
