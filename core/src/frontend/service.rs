//! Helpers that read a Kubernetes Service: its annotations, ports, source ranges and addresses, and
//! whether it has a load balancer.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{Service, ServicePort};
use kube::ResourceExt;

/// The annotation with the allowed source ranges. Every platform reads it, unless
/// `spec.loadBalancerSourceRanges` is set.
pub const SOURCE_RANGES: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";
/// The finalizer of the AWS Load Balancer Controller.
const LBC_FINALIZER: &str = "service.k8s.aws/resources";
/// The finalizer of the cloud controller.
const CLEANUP_FINALIZER: &str = "service.kubernetes.io/load-balancer-cleanup";

pub fn annotation<'a>(service: &'a Service, key: &str) -> Option<&'a str> {
    service.annotations().get(key).map(String::as_str)
}

/// Returns the items of an annotation that holds a comma-separated list.
pub fn items<'a>(service: &'a Service, key: &str) -> BTreeSet<&'a str> {
    list(annotation(service, key).unwrap_or_default()).collect()
}

/// Splits a comma-separated list, trims the items and skips empty ones.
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

/// Returns `spec.loadBalancerSourceRanges`, or the ranges in [`SOURCE_RANGES`] if that field is
/// empty.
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

/// Copies an annotation from `source` to `wanted`. If `source` lacks the annotation, removes it
/// from `wanted`.
pub fn copy_annotation(wanted: &mut Service, key: &str, source: &Service) {
    let annotations = wanted.annotations_mut();
    match source.annotations().get(key) {
        Some(value) => annotations.insert(key.to_owned(), value.clone()),
        None => annotations.remove(key),
    };
}

/// Formats a port as `PORT/PROTOCOL`, such as `443/TCP`.
pub fn port_key(port: &ServicePort) -> String {
    format!(
        "{}/{}",
        port.port,
        port.protocol.as_deref().unwrap_or("TCP")
    )
}

/// Returns the first host name in the Service's status, or else the first IP address.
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

/// Returns every host name and IP address in the Service's status. A load balancer can have
/// several, such as one for each IP family.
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

/// Whether the Service is of type `LoadBalancer` and is not being deleted.
pub fn is_live_load_balancer(service: &Service) -> bool {
    is_of_type_load_balancer(service) && service.metadata.deletion_timestamp.is_none()
}

/// Whether the Service has an NLB although its status may have no address. The finalizer of the AWS
/// Load Balancer Controller is then the only evidence of the NLB.
///
/// This happens in two cases. First, that controller creates an NLB for a Service of any type, but
/// the API server allows an address only on a Service of type `LoadBalancer`. Second, the cloud
/// controller manager clears the address of a Service that is being deleted, even while the NLB
/// still exists.
pub fn is_built_without_address(service: &Service) -> bool {
    let is_lbc_finalizer = |it: &String| it == LBC_FINALIZER;
    !is_live_load_balancer(service) && service.finalizers().iter().any(is_lbc_finalizer)
}

/// Whether the Service's type, status or finalizers show that it has a load balancer, on any
/// platform. A Service that is being deleted counts for as long as it has an address or a
/// controller's finalizer.
pub fn shows_load_balancer(service: &Service) -> bool {
    let is_known_finalizer =
        |it: &String| [LBC_FINALIZER, CLEANUP_FINALIZER].contains(&it.as_str());
    is_live_load_balancer(service)
        || is_built_without_address(service)
        || address(service).is_some()
        || (is_of_type_load_balancer(service)
            && service.finalizers().iter().any(is_known_finalizer))
}

/// Reads an annotation's value as Go's `strconv.ParseBool` does.
pub fn go_boolean(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Some(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Some(false),
        _ => None,
    }
}
