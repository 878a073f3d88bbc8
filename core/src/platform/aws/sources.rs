//! Detects Service settings with which AWS's controllers would not enforce the Service's source
//! ranges or prefix lists. The load balancer would then accept more clients than the Service
//! declares.

use k8s_openapi::api::core::v1::Service;

use super::{
    annotations::{
        ADDRESS_TYPE, AUTO_MODE_CLASS, LBC_CLASS, PREFIX_LISTS, SECURITY_GROUPS,
        TARGET_GROUP_ATTRIBUTES, WITHOUT_GROUP,
    },
    controller::{Controller, is_cloud_controllers_nlb, target_type},
};
use crate::frontend::service::{
    annotation, go_boolean, is_dual_stack, items, load_balancer_class, protocols, source_ranges,
};

/// Checks for a setting that makes the Service's source ranges ineffective. Returns a phrase for a
/// message that gives the setting and the reason.
pub fn voids_ranges(service: &Service) -> Option<&'static str> {
    let has_ranges_field = (service.spec.iter()).any(|it| it.load_balancer_source_ranges.is_some());
    let disables_group = annotation(service, WITHOUT_GROUP).and_then(go_boolean) == Some(true);
    if !items(service, SECURITY_GROUPS).is_empty() {
        Some(concat!(
            "annotation ",
            annotation!("security-groups"),
            ", as AWS's controllers leave those groups' rules to you"
        ))
    } else if load_balancer_class(service) == Some(AUTO_MODE_CLASS) && !has_ranges_field {
        Some(
            "EKS Auto Mode, which ignores the source-ranges annotation and reads only allowedSourceRanges",
        )
    } else if disables_group && hides_clients(service) {
        Some(concat!(
            "annotation ",
            annotation!("disable-nlb-sg"),
            " with preserve_client_ip.enabled=false, which is the default for IP targets"
        ))
    } else if is_cloud_controllers_nlb(service) && hides_clients(service) {
        Some(
            "protocol PROXY with preserve_client_ip.enabled=false on the cloud controller's NLB (the nodes check the ranges, and would see only the NLB's address; use protocol TCP instead)",
        )
    } else {
        None
    }
}

/// Whether the targets see the NLB's address in place of the client's. Over UDP, the targets always
/// see the client's address.
fn hides_clients(service: &Service) -> bool {
    let mut attributes = items(service, TARGET_GROUP_ATTRIBUTES)
        .into_iter()
        .filter_map(|it| it.split_once('='));
    let attribute_item = attributes.find(|(key, _)| key.trim() == "preserve_client_ip.enabled");
    let has_ip_targets = Controller::of(service) == Controller::Lbc && target_type(service) == "ip";
    let preserves = attribute_item.and_then(|(_, value)| go_boolean(value.trim()));
    !preserves.unwrap_or(!has_ip_targets) && protocols(service).contains("TCP")
}

/// Returns a message for each source range or prefix list setting that the Service's controller
/// would not apply.
pub fn problems(service: &Service) -> Vec<String> {
    let (controller, ranges) = (Controller::of(service), source_ranges(service));
    let mut problems = Vec::new();
    let has_no_other_limit = ranges.is_empty() && items(service, SECURITY_GROUPS).is_empty();
    if controller == Controller::Cloud
        && annotation(service, PREFIX_LISTS).is_some()
        && has_no_other_limit
    {
        problems.push(format!(
            "the cloud controller does not read {PREFIX_LISTS}, so everyone would get in; use allowedSourceRanges, or set loadBalancerClass to {LBC_CLASS}"
        ));
    }
    let has_ipv6 = match controller {
        Controller::Cloud => is_dual_stack(service),
        Controller::Lbc => annotation(service, ADDRESS_TYPE) == Some("dualstack"),
        // Nothing is known about this controller, so report no problem.
        Controller::Other => true,
    };
    if let Some(range) = ranges.iter().find(|it| it.contains(':') && !has_ipv6) {
        problems.push(format!(
            "the source range {range} is IPv6 and the load balancer is not dual-stack, so its controller would apply none of the ranges; drop that range"
        ));
    }
    problems
}
