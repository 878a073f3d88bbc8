//! Gateways that are served through a Service.

use serde::Deserialize;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use kube::{ResourceExt, core::DynamicObject};
use serde_json::Value;

use super::{
    objects::{ObjectKind, addresses},
    service,
};
use crate::string_map::StringMap;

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
const ISTIO_SERVICE_TYPE: &str = "networking.istio.io/service-type";
/// Words in the classes that make no LoadBalancer Service: Istio's inside the mesh, and the clouds' own.
const WITHOUT_SERVICE: [&str; 5] = [
    "istio-waypoint",
    "istio-remote",
    "gke",
    "azure-alb",
    "vpc-lattice",
];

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

/// The Service that would be made for a Gateway, as far as the Gateway tells.
pub fn implied_service(gateway: &DynamicObject) -> Option<Service> {
    let spec = &gateway.data["spec"];
    let copied = |field: &str, otherwise: &StringMap| match &spec["infrastructure"] {
        Value::Null => otherwise.clone(),
        infrastructure => StringMap::deserialize(&infrastructure[field]).unwrap_or_default(),
    };
    let is_other_type = gateway
        .annotations()
        .get(ISTIO_SERVICE_TYPE)
        .is_some_and(|it| it != "LoadBalancer");
    if is_other_type
        || WITHOUT_SERVICE
            .iter()
            .any(|words| has_word(spec["gatewayClassName"].as_str().unwrap_or_default(), words))
    {
        return None;
    }
    let mut service = Service::default();
    (service.metadata.namespace, service.metadata.name) =
        (gateway.namespace(), Some(gateway.name_any()));
    *service.annotations_mut() = copied("annotations", gateway.annotations());
    *service.labels_mut() = copied("labels", gateway.labels());
    service
        .labels_mut()
        .insert(GATEWAY_LABEL.to_owned(), gateway.name_any());
    service.spec.get_or_insert_default().type_ = Some("LoadBalancer".to_owned());
    Some(service)
}

/// Whether a name of words joined by "-" has these among them.
pub fn has_word(name: &str, words: &str) -> bool {
    format!("-{name}-").contains(&format!("-{words}-"))
}
