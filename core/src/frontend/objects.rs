//! Stores Ingresses, Gateways and the objects that configure them, such as classes and their
//! parameters. The objects are kept as untyped JSON, and are indexed by name and by load balancer
//! address.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kube::{
    ResourceExt,
    core::{ApiResource, DynamicObject, GroupVersionKind},
};
use serde_json::{Value, json};

use crate::api::FrontendKind;

/// The kinds of object, other than Service, that get a load balancer or configure one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
pub enum ObjectKind {
    Ingress,
    IngressClass,
    IngressClassParams,
    /// The IngressClassParams of EKS Auto Mode, in the API group `eks.amazonaws.com`.
    AutoModeClassParams,
    Gateway,
    GatewayClass,
    LoadBalancerConfiguration,
    EnvoyProxy,
    MultiClusterIngress,
    GlobalAccelerator,
}

/// Each kind with its API group, version, kind name and plural. A kind has one row for each version
/// that a cluster may serve.
#[rustfmt::skip]
const SERVED: [(ObjectKind, &str, &str, &str, &str); 11] = [
    (ObjectKind::Ingress, "networking.k8s.io", "v1", "Ingress", "ingresses"),
    (ObjectKind::IngressClass, "networking.k8s.io", "v1", "IngressClass", "ingressclasses"),
    (ObjectKind::IngressClassParams, "elbv2.k8s.aws", "v1beta1", "IngressClassParams", "ingressclassparams"),
    (ObjectKind::AutoModeClassParams, "eks.amazonaws.com", "v1", "IngressClassParams", "ingressclassparams"),
    (ObjectKind::Gateway, "gateway.networking.k8s.io", "v1", "Gateway", "gateways"),
    (ObjectKind::GatewayClass, "gateway.networking.k8s.io", "v1", "GatewayClass", "gatewayclasses"),
    (ObjectKind::LoadBalancerConfiguration, "gateway.k8s.aws", "v1", "LoadBalancerConfiguration", "loadbalancerconfigurations"),
    (ObjectKind::LoadBalancerConfiguration, "gateway.k8s.aws", "v1beta1", "LoadBalancerConfiguration", "loadbalancerconfigurations"),
    (ObjectKind::EnvoyProxy, "gateway.envoyproxy.io", "v1alpha1", "EnvoyProxy", "envoyproxies"),
    (ObjectKind::MultiClusterIngress, "networking.gke.io", "v1", "MultiClusterIngress", "multiclusteringresses"),
    (ObjectKind::GlobalAccelerator, "aga.k8s.aws", "v1beta1", "GlobalAccelerator", "globalaccelerators"),
];

/// [`ObjectKind::trim`] replaces the spec and status of an Ingress with these three flat fields.
/// That saves memory, because each nested JSON object in a spec or status takes more than half a
/// kilobyte.
const CLASS_NAME: &str = "lbsteward.io/class";
const BACKENDS: &str = "lbsteward.io/backends";
const ADDRESSES: &str = "lbsteward.io/addresses";

impl ObjectKind {
    /// The kinds whose objects can get a load balancer.
    pub const FRONTENDS: [Self; 4] = [
        Self::Ingress,
        Self::Gateway,
        Self::MultiClusterIngress,
        Self::GlobalAccelerator,
    ];

    /// Returns the kinds to read from a cluster, once for each version. EnvoyProxy is omitted,
    /// because in a cluster lbsteward reads the Service that Envoy Gateway creates from it.
    pub fn resources() -> impl Iterator<Item = (Self, ApiResource)> {
        SERVED
            .into_iter()
            .filter(|it| it.0 != Self::EnvoyProxy)
            .map(|(kind, group, version, name, plural)| {
                let gvk = GroupVersionKind::gvk(group, version, name);
                (kind, ApiResource::from_gvk_with_plural(&gvk, plural))
            })
    }

    /// Returns the kind under which policies select such an object, or `None` if the object only
    /// configures other objects.
    pub fn frontend_kind(self) -> Option<FrontendKind> {
        match self {
            Self::Gateway => Some(FrontendKind::Gateway),
            _ => Self::FRONTENDS
                .contains(&self)
                .then_some(FrontendKind::Ingress),
        }
    }

    /// Looks up a kind by its API group and name. `group` may also be a whole `apiVersion`.
    pub fn of(group: &str, name: &str) -> Option<Self> {
        let group = group.split('/').next()?;
        SERVED
            .iter()
            .find(|it| it.1 == group && it.3 == name)
            .map(|it| it.0)
    }

    /// Returns the name of every kind, as it appears in manifests. A name may be repeated.
    pub fn names() -> impl Iterator<Item = &'static str> {
        SERVED.into_iter().map(|it| it.3)
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(
            self,
            Self::IngressClass
                | Self::IngressClassParams
                | Self::AutoModeClassParams
                | Self::GatewayClass
        )
    }

    /// Reduces an Ingress to the fields that lbsteward reads. This saves memory in a cluster with
    /// thousands of Ingresses. Objects of other kinds are left unchanged.
    pub fn trim(self, object: &mut DynamicObject) {
        // An Ingress with `actions.*` annotations keeps its spec. On a shared ALB, the hosts and
        // paths in the spec are the only way to match an action's listener rule to its Ingress.
        let is_action = |key: &String| key.starts_with("alb.ingress.kubernetes.io/actions.");
        if self == Self::Ingress && !object.annotations().keys().any(is_action) {
            object.data = json!({
                CLASS_NAME: class_name(object),
                BACKENDS: backends(object),
                ADDRESSES: Vec::from_iter(addresses(object)),
            });
        }
    }
}

/// The kind, namespace and name of an object. The namespace is empty for a cluster-scoped kind.
pub type ObjectKey = (ObjectKind, String, String);

pub fn object_key(kind: ObjectKind, object: &DynamicObject) -> ObjectKey {
    let namespace = object.namespace().filter(|_| kind.is_namespaced());
    (kind, namespace.unwrap_or_default(), object.name_any())
}

/// Returns the entries of one kind, in one namespace or in all.
pub(super) fn entries_in<'a, V>(
    map: &'a BTreeMap<ObjectKey, V>,
    kind: ObjectKind,
    namespace: Option<&'a str>,
) -> impl Iterator<Item = (&'a ObjectKey, &'a V)> {
    let first = (kind, namespace.unwrap_or_default().into(), String::new());
    map.range(first..)
        .take_while(move |(key, _)| key.0 == kind && namespace.is_none_or(|it| it == key.1))
}

/// A collection of Ingresses, Gateways and the objects that configure them.
#[derive(Debug, Clone, Default)]
pub struct Objects {
    by_key: BTreeMap<ObjectKey, Arc<DynamicObject>>,
    /// Pairs of an address, in lower case, and an object that has this address in its status.
    by_address: BTreeSet<(String, ObjectKey)>,
}

impl Objects {
    /// Stores an object, and returns its previous version if there was one.
    pub fn insert(
        &mut self,
        kind: ObjectKind,
        object: Arc<DynamicObject>,
    ) -> Option<Arc<DynamicObject>> {
        let key = object_key(kind, &object);
        let before = self.remove(&key);
        let entries = addresses(&object).map(|it| (it.to_ascii_lowercase(), key.clone()));
        self.by_address.extend(entries);
        self.by_key.insert(key, object);
        before
    }

    pub fn remove(&mut self, key: &ObjectKey) -> Option<Arc<DynamicObject>> {
        let object = self.by_key.remove(key)?;
        for address in addresses(&object) {
            self.by_address
                .remove(&(address.to_ascii_lowercase(), key.clone()));
        }
        Some(object)
    }

    /// Looks up an object. Pass an empty `namespace` for a cluster-scoped kind.
    pub fn get(
        &self,
        kind: ObjectKind,
        namespace: &str,
        name: &str,
    ) -> Option<&Arc<DynamicObject>> {
        self.by_key
            .get(&(kind, namespace.to_owned(), name.to_owned()))
    }

    pub fn of_kind(&self, kind: ObjectKind) -> impl Iterator<Item = &Arc<DynamicObject>> {
        entries_in(&self.by_key, kind, None).map(|(_, object)| object)
    }

    pub fn in_namespace<'a>(
        &'a self,
        kind: ObjectKind,
        namespace: &'a str,
    ) -> impl Iterator<Item = &'a Arc<DynamicObject>> {
        entries_in(&self.by_key, kind, Some(namespace)).map(|(_, object)| object)
    }

    /// Returns the objects that have `address` in their status. `address` must be in lower case.
    pub fn with_address<'a>(&'a self, address: &'a str) -> impl Iterator<Item = &'a ObjectKey> {
        // `Ingress` is the first variant of `ObjectKind`, so no key sorts before this one.
        let first_key = (ObjectKind::Ingress, String::new(), String::new());
        let from_there = self.by_address.range((address.to_owned(), first_key)..);
        from_there
            .take_while(move |(it, _)| it == address)
            .map(|(_, key)| key)
    }

    /// Returns the object that a `parameters` or `parametersRef` field refers to, if its kind is
    /// one of `kinds`. `namespace` is used if the reference specifies no namespace.
    pub fn parameters(
        &self,
        reference: &Value,
        namespace: &str,
        kinds: &[ObjectKind],
    ) -> Option<&Arc<DynamicObject>> {
        let group = reference["apiGroup"]
            .as_str()
            .or(reference["group"].as_str())?;
        let kind =
            ObjectKind::of(group, reference["kind"].as_str()?).filter(|it| kinds.contains(it))?;
        let namespace = match kind.is_namespaced() {
            true => reference["namespace"].as_str().unwrap_or(namespace),
            false => "",
        };
        self.get(kind, namespace, reference["name"].as_str()?)
    }
}

/// Returns the load balancer addresses in the status of an Ingress or a Gateway.
pub fn addresses(object: &DynamicObject) -> impl Iterator<Item = &str> {
    let status = &object.data["status"];
    let entries = items(&status["loadBalancer"]["ingress"])
        .iter()
        .chain(items(&status["addresses"]));
    let listed = entries.flat_map(|entry| ["hostname", "ip", "value"].map(|field| &entry[field]));
    // A MultiClusterIngress has its address in `VIP`, and a GlobalAccelerator in `dnsName`.
    let all = listed.chain([&status["VIP"], &status["dnsName"]]);
    let all = all.chain(items(&object.data[ADDRESSES]));
    all.filter_map(Value::as_str).filter(|it| !it.is_empty())
}

/// Returns the elements of a JSON array, or an empty slice for any other value.
pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Returns an Ingress's `spec.ingressClassName`.
pub(super) fn class_name(ingress: &DynamicObject) -> Option<&str> {
    (ingress.data["spec"]["ingressClassName"].as_str()).or(ingress.data[CLASS_NAME].as_str())
}

/// Returns the names of an Ingress's backend Services.
pub fn backends(ingress: &DynamicObject) -> BTreeSet<String> {
    let spec = &ingress.data["spec"];
    let paths = items(&spec["rules"])
        .iter()
        .flat_map(|rule| items(&rule["http"]["paths"]));
    let all = paths
        .map(|path| &path["backend"])
        .chain([&spec["defaultBackend"]]);
    let names = all.map(|backend| &backend["service"]["name"]);
    let names = names.chain(items(&ingress.data[BACKENDS]));
    names
        .filter_map(|it| Some(it.as_str()?.to_owned()))
        .collect()
}
