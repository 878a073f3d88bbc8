//! Reading a Service's fields.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{Service, ServicePort};
use kube::ResourceExt;

/// Every platform reads it, unless the Service's own field is set.
pub const SOURCE_RANGES: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";
const LBC_FINALIZER: &str = "service.k8s.aws/resources";
const CLEANUP_FINALIZER: &str = "service.kubernetes.io/load-balancer-cleanup";

pub fn annotation<'a>(service: &'a Service, key: &str) -> Option<&'a str> {
    service.annotations().get(key).map(String::as_str)
}

/// The items of an annotation that holds a list.
pub fn items<'a>(service: &'a Service, key: &str) -> BTreeSet<&'a str> {
    list(annotation(service, key).unwrap_or_default()).collect()
}

/// Splits a text at its commas.
pub fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|it| !it.is_empty())
}

pub fn ports(service: &Service) -> impl Iterator<Item = &ServicePort> {
    let spec = service.spec.iter();
    spec.flat_map(|spec| spec.ports.iter().flatten())
}

pub fn protocols(service: &Service) -> BTreeSet<&str> {
    ports(service)
        .map(|port| port.protocol.as_deref().unwrap_or("TCP"))
        .collect()
}

/// Returns the Service's own field, or else the annotation.
pub fn source_ranges(service: &Service) -> Vec<&str> {
    let field = service
        .spec
        .as_ref()
        .and_then(|it| it.load_balancer_source_ranges.as_ref());
    match field.filter(|it| !it.is_empty()) {
        Some(ranges) => ranges.iter().map(|it| it.trim()).collect(),
        None => Vec::from_iter(items(service, SOURCE_RANGES)),
    }
}

/// Whether the Service asks for both IP families.
pub fn is_dual_stack(service: &Service) -> bool {
    let policy = service
        .spec
        .as_ref()
        .and_then(|it| it.ip_family_policy.as_deref());
    matches!(policy, Some("RequireDualStack" | "PreferDualStack"))
}

pub fn load_balancer_class(service: &Service) -> Option<&str> {
    service.spec.as_ref()?.load_balancer_class.as_deref()
}

/// Makes `wanted` have an annotation exactly as `source` has it, or lacks it.
pub fn copy_annotation(wanted: &mut Service, key: &str, source: &Service) {
    let annotations = wanted.annotations_mut();
    match source.annotations().get(key) {
        Some(value) => annotations.insert(key.to_owned(), value.clone()),
        None => annotations.remove(key),
    };
}

pub fn port_key(port: &ServicePort) -> String {
    format!(
        "{}/{}",
        port.port,
        port.protocol.as_deref().unwrap_or("TCP")
    )
}

pub fn address(service: &Service) -> Option<&str> {
    let ingress = service
        .status
        .as_ref()?
        .load_balancer
        .as_ref()?
        .ingress
        .as_ref()?;
    let named = ingress.iter().find_map(|entry| entry.hostname.as_deref());
    named.or_else(|| ingress.iter().find_map(|entry| entry.ip.as_deref()))
}

/// A load balancer can have several, such as one of each IP family.
pub fn all_addresses(service: &Service) -> impl Iterator<Item = &String> {
    let entries = service
        .status
        .iter()
        .flat_map(|it| &it.load_balancer)
        .flat_map(|it| it.ingress.iter().flatten());
    entries.flat_map(|entry| entry.hostname.iter().chain(&entry.ip))
}

fn is_of_type_load_balancer(service: &Service) -> bool {
    let kind = service.spec.as_ref().and_then(|spec| spec.type_.as_deref());
    kind == Some("LoadBalancer")
}

pub fn is_live_load_balancer(service: &Service) -> bool {
    is_of_type_load_balancer(service) && service.metadata.deletion_timestamp.is_none()
}

/// The AWS Load Balancer Controller builds an NLB for a Service of any type. The API server lets only one of type
/// LoadBalancer have an address, so the controller's finalizer is the only trace of the others. The cloud controller
/// clears the address of a Service that is being deleted, also while the other controller keeps its NLB.
pub fn is_built_without_address(service: &Service) -> bool {
    let is_its = |it: &String| it == LBC_FINALIZER;
    !is_live_load_balancer(service) && service.finalizers().iter().any(is_its)
}

/// Whether the Service's type or its state shows a load balancer, whatever the platform is. One that is being deleted
/// keeps its load balancer for as long as it has an address or a controller's finalizer.
pub fn shows_load_balancer(service: &Service) -> bool {
    let holds = |it: &String| [LBC_FINALIZER, CLEANUP_FINALIZER].contains(&it.as_str());
    is_live_load_balancer(service)
        || is_built_without_address(service)
        || address(service).is_some()
        || (is_of_type_load_balancer(service) && service.finalizers().iter().any(holds))
}

/// Reads an annotation's value as Go's `strconv.ParseBool` does.
pub fn go_boolean(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Some(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Some(false),
        _ => None,
    }
}
