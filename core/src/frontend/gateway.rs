//! Finds the Gateway to which a Service belongs. Gateway API implementations such as Istio, Cilium
//! and Envoy Gateway create a Service for each Gateway, and link the two by a label or an owner
//! reference.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use kube::{ResourceExt, core::DynamicObject};

use super::{
    objects::{ObjectKind, addresses},
    service,
};

/// The standard label on a Service that was created for a Gateway. Its value is the Gateway's name.
pub const GATEWAY_LABEL: &str = "gateway.networking.k8s.io/gateway-name";
/// The labels that some implementations use instead of [`GATEWAY_LABEL`].
const OTHER_LABELS: [&str; 3] = [
    "istio.io/gateway-name",
    "io.cilium.gateway/owning-gateway",
    "gateway.envoyproxy.io/owning-gateway-name",
];
/// The label with the Gateway's namespace. Envoy Gateway sets this label, because it creates the
/// Services in its own namespace and not in the Gateway's.
const NAMESPACE_LABEL: &str = "gateway.envoyproxy.io/owning-gateway-namespace";

/// Returns the namespace and name of the Gateway that a Service's owner reference or labels refer
/// to.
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

/// Returns the Gateway that a Service serves. `find` looks up a Gateway by namespace and name.
///
/// A Service's labels can refer to any Gateway. So a Gateway in another namespace is accepted only
/// if the Gateway's status has the Service's address.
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

/// Whether `name` contains `words` as whole words, where `-` separates words. For example,
/// `my-alb-class` contains `alb`, but `global-balb` does not.
pub fn has_word(name: &str, words: &str) -> bool {
    format!("-{name}-").contains(&format!("-{words}-"))
}
