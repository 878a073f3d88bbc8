//! Creates and edits Ingresses and Gateways, as their owners would. These helpers need
//! [`World::with_lb_controller`].

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::cloud::LoadBalancer;
use super::cluster::Cluster;
use super::{World, eventually, eventually_eq, items, with};

/// The annotations of an Ingress that the AWS Load Balancer Controller reads.
pub mod alb {
    pub const TAGS: &str = "alb.ingress.kubernetes.io/tags";
    pub const SCHEME: &str = "alb.ingress.kubernetes.io/scheme";
    pub const GROUP: &str = "alb.ingress.kubernetes.io/group.name";
}

const NETWORKING: &str = "networking.k8s.io/v1";
const GATEWAY_API: &str = "gateway.networking.k8s.io/v1";
const CONFIGURATION_API: &str = "gateway.k8s.aws/v1beta1";

/// An Ingress or a Gateway.
pub struct Frontend<'a> {
    world: &'a World,
    path: String,
    /// The object as the API server returned it on creation.
    pub at_creation: Value,
}

impl World {
    /// Creates an Ingress of the class `alb`. Its one rule points to a Service `NAME-backend`.
    pub fn alb_ingress(&self, name: &str, metadata: Value) -> Frontend<'_> {
        self.ingress_of_class("alb", name, metadata)
    }

    /// Creates an Ingress of this class. The sandbox has the classes `alb`, `eks-auto` and `nginx`.
    pub fn ingress_of_class(&self, class: &str, name: &str, metadata: Value) -> Frontend<'_> {
        let backend = format!("{name}-backend");
        let service = json!({
            "apiVersion": "v1", "kind": "Service",
            "spec": {"clusterIP": "None", "ports": [{"port": 80}]},
        });
        self.cluster
            .apply(&self.service_path(&backend), &service)
            .expect("a Service");
        let path = json!({
            "path": format!("/{name}"), "pathType": "Exact",
            "backend": {"service": {"name": backend, "port": {"number": 80}}},
        });
        let ingress = json!({
            "apiVersion": NETWORKING, "kind": "Ingress", "metadata": metadata,
            "spec": {"ingressClassName": class, "rules": [{"http": {"paths": [path]}}]},
        });
        self.frontend(self.path_of(NETWORKING, "ingresses", name), &ingress)
    }

    /// Creates an IngressClass like `alb` with these IngressClassParams, and returns its name.
    pub fn alb_class(&self, parameters: Value) -> &str {
        let name = &self.namespace;
        let object = json!({
            "apiVersion": "elbv2.k8s.aws/v1beta1", "kind": "IngressClassParams", "spec": parameters,
        });
        let path = format!("/apis/elbv2.k8s.aws/v1beta1/ingressclassparams/{name}");
        self.cluster.apply(&path, &object).expect("parameters");
        let reference =
            json!({"apiGroup": "elbv2.k8s.aws", "kind": "IngressClassParams", "name": name});
        let class = json!({
            "apiVersion": NETWORKING, "kind": "IngressClass",
            "spec": {"controller": "ingress.k8s.aws/alb", "parameters": reference},
        });
        let path = format!("/apis/{NETWORKING}/ingressclasses/{name}");
        self.cluster.apply(&path, &class).expect("a class");
        name
    }

    /// Creates a Gateway that gets an ALB, and its LoadBalancerConfiguration `NAME-settings`.
    pub fn lbc_gateway(&self, name: &str, configuration_spec: Value) -> Frontend<'_> {
        self.configure_gateway(name, configuration_spec);
        let reference = json!({
            "group": "gateway.k8s.aws", "kind": "LoadBalancerConfiguration",
            "name": format!("{name}-settings"),
        });
        self.gateway_of_class(
            "alb",
            name,
            json!({"spec": {"infrastructure": {"parametersRef": reference}}}),
        )
    }

    /// Replaces the spec of the LoadBalancerConfiguration of an [`Self::lbc_gateway`].
    pub fn configure_gateway(&self, name: &str, spec: Value) {
        let name = format!("{name}-settings");
        let path = self.path_of(CONFIGURATION_API, "loadbalancerconfigurations", &name);
        let object = json!({
            "apiVersion": CONFIGURATION_API, "kind": "LoadBalancerConfiguration", "spec": spec,
        });
        self.cluster.apply(&path, &object).expect("a configuration");
    }

    /// Returns the current LoadBalancerConfiguration of an [`Self::lbc_gateway`].
    pub fn configuration_of(&self, name: &str) -> Value {
        let name = format!("{name}-settings");
        let path = self.path_of(CONFIGURATION_API, "loadbalancerconfigurations", &name);
        self.cluster.get(&path)
    }

    /// Creates a Gateway of this class. The sandbox has the classes `alb`, `nlb` and `istio`. For
    /// `istio`, the test must create the Gateway's Service itself.
    pub fn gateway_of_class(&self, class: &str, name: &str, patch: Value) -> Frontend<'_> {
        let listener = json!({"name": "http", "port": 80, "protocol": "HTTP"});
        let gateway = json!({
            "apiVersion": GATEWAY_API, "kind": "Gateway",
            "spec": {"gatewayClassName": class, "listeners": [listener]},
        });
        self.frontend(
            self.path_of(GATEWAY_API, "gateways", name),
            &with(gateway, patch),
        )
    }

    /// Restarts the AWS Load Balancer Controller with `company=theirs` among its default tags. Use
    /// this only in a test that has its own sandbox.
    pub fn add_default_tag(&self) {
        self.sandbox.command("add-default-tag");
    }

    /// Starts recording the tags of this namespace's Ingress groups before each write of the
    /// operator.
    pub fn watch_groups(&self) -> GroupWatch {
        let watch = GroupWatch {
            cluster: self.cluster,
            path: format!("/apis/{NETWORKING}/namespaces/{}/ingresses", self.namespace),
            moments: Arc::default(),
        };
        let observer = watch.clone();
        self.traffic.before_each_write(move || observer.look());
        watch
    }

    fn frontend(&self, path: String, object: &Value) -> Frontend<'_> {
        let at_creation = self.cluster.apply(&path, object);
        Frontend {
            world: self,
            path,
            at_creation: at_creation.expect("the apiserver accepts it"),
        }
    }

    fn path_of(&self, api: &str, plural: &str, name: &str) -> String {
        format!("/apis/{api}/namespaces/{}/{plural}/{name}", self.namespace)
    }
}

impl<'a> Frontend<'a> {
    /// Returns the current object, or null if there is none.
    pub fn object(&self) -> Value {
        self.world.cluster.get(&self.path)
    }

    pub fn annotations(&self) -> Value {
        self.object()["metadata"]["annotations"].take()
    }

    #[track_caller]
    pub fn edit_metadata(&self, metadata: Value) {
        self.world
            .cluster
            .patch(&self.path, &json!({"metadata": metadata}));
    }

    #[track_caller]
    pub fn edit(&self, patch: Value) {
        self.world.cluster.patch(&self.path, &patch);
    }

    /// Deletes the object, and waits until its finalizers are removed and it is gone.
    #[track_caller]
    pub fn delete(&self) {
        self.world.cluster.delete(&self.path);
        eventually("the object to be deleted", || self.object(), Value::is_null);
    }

    /// Waits until an Ingress's annotation has exactly these tags.
    #[track_caller]
    pub fn wait_for_annotated_tags(&self, expected: Value) {
        eventually_eq(|| json!(annotated_tags(&self.object())), expected);
    }

    /// Waits for an Event on the object that has this reason and a message that contains `word`.
    #[track_caller]
    pub fn wait_for_event(&self, reason: &str, word: &str) {
        self.world.wait_for_event(&self.object(), reason, word);
    }

    /// Waits for an Ingress's second address, and returns the NLB at that address, which is in
    /// front of the ALB.
    #[track_caller]
    pub fn frontend_nlb(&self) -> LoadBalancer<'a> {
        let address = || self.object()["status"]["loadBalancer"]["ingress"][1]["hostname"].clone();
        let address = eventually("its second address", address, Value::is_string);
        let found = address.as_str().and_then(|it| self.world.cloud.at(it));
        found.unwrap_or_else(|| panic!("AWS has no load balancer at {address}"))
    }

    /// Waits for the object's address, and returns its load balancer. For a group, the result has
    /// the parts of all members, as they are at that moment.
    #[track_caller]
    pub fn load_balancer(&self) -> LoadBalancer<'a> {
        let address = || {
            let status = self.object()["status"].take();
            let of_ingress = status["loadBalancer"]["ingress"][0]["hostname"].as_str();
            of_ingress
                .or(status["addresses"][0]["value"].as_str())
                .map(String::from)
        };
        let address =
            eventually("its address", address, Option::is_some).expect("it was just seen");
        let found = self.world.cloud.at(&address);
        found.unwrap_or_else(|| panic!("AWS has no load balancer at {address}"))
    }
}

/// A snapshot of the tag values on a namespace's Ingresses, by group and tag key.
type Moment = BTreeMap<(String, String), BTreeSet<String>>;

#[derive(Clone)]
pub struct GroupWatch {
    cluster: &'static Cluster,
    path: String,
    moments: Arc<Mutex<Vec<Moment>>>,
}

impl GroupWatch {
    /// Asserts that no group ever had two values for one key.
    #[track_caller]
    pub fn assert_no_conflict(&self) {
        self.look();
        for moment in self.moments.lock().iter() {
            assert!(
                moment.values().all(|it| it.len() == 1),
                "two values for one key: {moment:#?}"
            );
        }
    }

    /// Asserts that some Ingress of a group had this key at every moment.
    #[track_caller]
    pub fn assert_never_without(&self, key: &str) {
        for moment in self.moments.lock().iter() {
            assert!(
                moment.keys().any(|it| it.1 == key),
                "{key:?} is missing: {moment:#?}"
            );
        }
    }

    fn look(&self) {
        let mut moment = Moment::new();
        for ingress in items(&self.cluster.get(&self.path)["items"]) {
            let Some(group) = ingress["metadata"]["annotations"][alb::GROUP].as_str() else {
                continue;
            };
            for (key, value) in annotated_tags(ingress) {
                moment.entry((group.into(), key)).or_default().insert(value);
            }
        }
        self.moments.lock().push(moment);
    }
}

fn annotated_tags(ingress: &Value) -> BTreeMap<String, String> {
    let text = ingress["metadata"]["annotations"][alb::TAGS].as_str();
    let pairs = text
        .unwrap_or_default()
        .split(',')
        .filter_map(|it| it.split_once('='));
    pairs
        .map(|(key, value)| (key.trim().into(), value.trim().into()))
        .collect()
}
