//! Gateways that are served through a Service.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use kube::{ResourceExt, core::DynamicObject};

use super::{
    objects::{ObjectKind, addresses},
    service,
};

/// On the Service that an implementation of the Gateway API makes for a Gateway.
pub const GATEWAY_LABEL: &str = "gateway.networking.k8s.io/gateway-name";
/// What some of them put there instead.
const OTHER_LABELS: [&str; 3] = [
    "istio.io/gateway-name",
    "io.cilium.gateway/owning-gateway",
    "gateway.envoyproxy.io/owning-gateway-name",
];
/// Envoy Gateway keeps its Services in a namespace of its own.
const NAMESPACE_LABEL: &str = "gateway.envoyproxy.io/owning-gateway-namespace";

/// The namespace and name of the Gateway that a Service says it was made for.
pub fn named_by(service: &Service) -> Option<(&str, &str)> {
    let labels = service.labels();
    let mut owners = service.owner_references().iter();
    let owner =
        owners.find(|it| ObjectKind::of(&it.api_version, &it.kind) == Some(ObjectKind::Gateway));
    let labelled = || {
        [GATEWAY_LABEL]
            .iter()
            .chain(&OTHER_LABELS)
            .find_map(|&key| labels.get(key))
    };
    let namespace = labels
        .get(NAMESPACE_LABEL)
        .or(service.metadata.namespace.as_ref())?;
    Some((namespace, owner.map(|it| &it.name).or_else(labelled)?))
}

/// The Gateway that a Service serves. One in another namespace has to agree, by having its address.
pub fn served_by(
    service: &Service,
    find: impl FnOnce(&str, &str) -> Option<Arc<DynamicObject>>,
) -> Option<Arc<DynamicObject>> {
    let (namespace, name) = named_by(service)?;
    find(namespace, name).filter(|gateway| {
        gateway.metadata.namespace == service.metadata.namespace
            || addresses(gateway).any(|it| Some(it) == service::address(service))
    })
}

/// Whether a name of words joined by "-" has these among them.
pub fn has_word(name: &str, words: &str) -> bool {
    format!("-{name}-").contains(&format!("-{words}-"))
}
