//! Ingresses, Gateways and the objects that configure them, as they are stored.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kube::{
    ResourceExt,
    core::{ApiResource, DynamicObject, GroupVersionKind},
};
use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum ObjectKind {
    Ingress,
    IngressClass,
    IngressClassParams,
    AutoModeClassParams,
    Gateway,
    GatewayClass,
    LoadBalancerConfiguration,
    EnvoyProxy,
    MultiClusterIngress,
    GlobalAccelerator,
}

/// Each with its group, a version that may be served, its name and its plural.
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

impl ObjectKind {
    /// Returns the kinds to read from a cluster. There, the Service that an EnvoyProxy configures speaks for it.
    pub fn resources() -> impl Iterator<Item = (Self, ApiResource)> {
        SERVED
            .into_iter()
            .filter(|it| it.0 != Self::EnvoyProxy)
            .map(|(kind, group, version, name, plural)| {
                (
                    kind,
                    ApiResource::from_gvk_with_plural(
                        &GroupVersionKind::gvk(group, version, name),
                        plural,
                    ),
                )
            })
    }

    /// `group` may have a version behind it.
    pub fn of(group: &str, name: &str) -> Option<Self> {
        let group = group.split('/').next()?;
        SERVED
            .iter()
            .find(|it| it.1 == group && it.3 == name)
            .map(|it| it.0)
    }

    /// Returns the names that manifests give these kinds. A name may come more than once.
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

    /// Drops most of what is never read: a cluster may have thousands of Ingresses.
    pub fn trim(self, object: &mut DynamicObject) {
        // Only its host and path show whose the rule of an action is, on an ALB that Ingresses share.
        let is_action = |key: &String| key.starts_with("alb.ingress.kubernetes.io/actions.");
        if self == Self::Ingress && !object.annotations().keys().any(is_action) {
            let paths = backends(object)
                .into_iter()
                .map(|name| json!({"backend": {"service": {"name": name}}}));
            let rules = json!([{"http": {"paths": Vec::from_iter(paths)}}]);
            let class = object.data["spec"]["ingressClassName"].clone();
            object.data = json!({"spec": {"ingressClassName": class, "rules": rules}, "status": object.data["status"]});
        }
    }
}

/// By kind, namespace and name.
#[derive(Debug, Clone, Default)]
pub struct Objects(BTreeMap<(ObjectKind, String, String), Arc<DynamicObject>>);

impl Objects {
    pub fn insert(
        &mut self,
        kind: ObjectKind,
        object: Arc<DynamicObject>,
    ) -> Option<Arc<DynamicObject>> {
        let namespace = object.namespace().filter(|_| kind.is_namespaced());
        self.0.insert(
            (kind, namespace.unwrap_or_default(), object.name_any()),
            object,
        )
    }

    /// `namespace` is empty for a kind that has none.
    pub fn get(
        &self,
        kind: ObjectKind,
        namespace: &str,
        name: &str,
    ) -> Option<&Arc<DynamicObject>> {
        self.0.get(&(kind, namespace.to_owned(), name.to_owned()))
    }

    pub fn of_kind(&self, kind: ObjectKind) -> impl Iterator<Item = &Arc<DynamicObject>> {
        let from_there = self.0.range((kind, String::new(), String::new())..);
        from_there
            .take_while(move |(key, _)| key.0 == kind)
            .map(|(_, object)| object)
    }

    /// What a `parameters` or `parametersRef` names, if it is of one of `kinds`.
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

/// Those in the status of an Ingress or a Gateway.
pub fn addresses(object: &DynamicObject) -> impl Iterator<Item = &str> {
    let status = &object.data["status"];
    let entries = items(&status["loadBalancer"]["ingress"])
        .iter()
        .chain(items(&status["addresses"]));
    let listed = entries.flat_map(|entry| ["hostname", "ip", "value"].map(|field| &entry[field]));
    // A MultiClusterIngress and a GlobalAccelerator each have a field of their own.
    let all = listed.chain([&status["VIP"], &status["dnsName"]]);
    all.filter_map(Value::as_str).filter(|it| !it.is_empty())
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The names of the Services behind an Ingress.
pub fn backends(ingress: &DynamicObject) -> BTreeSet<String> {
    let spec = &ingress.data["spec"];
    let paths = items(&spec["rules"])
        .iter()
        .flat_map(|rule| items(&rule["http"]["paths"]));
    let all = paths
        .map(|path| &path["backend"])
        .chain([&spec["defaultBackend"]]);
    all.filter_map(|backend| Some(backend["service"]["name"].as_str()?.to_owned()))
        .collect()
}
