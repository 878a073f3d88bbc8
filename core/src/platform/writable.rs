//! Which annotations a policy may set, on whatever platform, and which of them a live load balancer cannot take.

use strum::VariantArray;

use super::{aws, registry::Platform};
use crate::api::schema::TAGS_ANNOTATIONS;

/// These choose an object's controller or its Ingress group. What is safe to write depends on both, so neither may change with it.
const CHOOSING: [&str; 2] = [
    "kubernetes.io/ingress.class",
    "alb.ingress.kubernetes.io/group.name",
];

/// A change of an annotation with one of these in its key gives the load balancer another address or new targets, or cuts
/// its connections. The properties that a [`Profile`](super::Profile) lists come on top of them.
const INTERRUPTING: [&str; 29] = [
    "target-node-labels",
    "healthcheck-port",
    "alb.ingress.kubernetes.io/load-balancer-name",
    "alb.ingress.kubernetes.io/subnets",
    "alb.ingress.kubernetes.io/target-type",
    "alb.ingress.kubernetes.io/backend-protocol",
    "alb.ingress.kubernetes.io/target-control-port",
    "alb.ingress.kubernetes.io/customer-owned-",
    "alb.ingress.kubernetes.io/ipam-",
    "alb.ingress.kubernetes.io/frontend-nlb-subnets",
    "alb.ingress.kubernetes.io/frontend-nlb-eip-",
    "/aws-load-balancer-backend-protocol",
    "/aws-load-balancer-proxy-protocol",
    "/azure-load-balancer-internal-subnet",
    "/azure-load-balancer-resource-group",
    "/azure-load-balancer-mode",
    "/azure-load-balancer-ipv6",
    "/azure-pip-",
    "appgw.ingress.kubernetes.io/use-private-ip",
    "-static-ip-name",
    "cloud.google.com/network-tier",
    "cloud.google.com/l4-rbs",
    "networking.gke.io/internal-load-balancer-subnet",
    "networking.gke.io/load-balancer-ip-addresses",
    "loadbalancer.openstack.org/load-balancer-id",
    "loadbalancer.openstack.org/floating-",
    "metallb.",
    "cilium",
    "kube-vip.io/",
];

/// The error completes a sentence about the key.
pub fn check_key(key: &str) -> Result<(), &'static str> {
    if key.to_ascii_lowercase().starts_with("lbsteward.io/") {
        Err("is one of lbsteward's own annotations")
    } else if TAGS_ANNOTATIONS.iter().any(|it| key.ends_with(it)) {
        Err("holds tags; put those in spec.defaults, spec.enforced or spec.required")
    } else {
        Ok(())
    }
}

/// Refuses a value that a controller cannot parse, or would not take as it was meant.
pub fn check_value(key: &str, value: &str) -> Result<(), String> {
    let mut markers = Platform::VARIANTS
        .iter()
        .filter_map(|it| it.profile().marker(key));
    if CHOOSING.contains(&key) {
        Err("a policy cannot move an Ingress to another controller or group; use the IngressClass and its parameters".to_owned())
    } else if let Some(expected) = aws::expected_instead_of(key, value) {
        Err(format!(
            "its controller cannot parse {value:?}; write {expected}"
        ))
    } else if let Some(marker) = markers.find(|it| it.is_slip(value)) {
        Err(format!(
            "{value:?} does not make a load balancer internal; write {:?}",
            marker.internal
        ))
    } else {
        Ok(())
    }
}

pub fn interrupts_traffic(key: &str) -> bool {
    INTERRUPTING.iter().any(|it| key.contains(it))
}

/// Whether an ALB turns some requests away because the annotation has this value, or lacks one.
pub fn guards(key: &str, value: Option<&str>) -> bool {
    match key
        .strip_prefix("alb.ingress.kubernetes.io/")
        .unwrap_or_default()
    {
        "auth-type" | "jwt-validation" => value.is_some_and(|it| it != "none"),
        "auth-on-unauthenticated-request" => value != Some("allow"),
        "mutual-authentication" => value.is_some_and(|it| it.contains("\"verify\"")),
        // Without the annotation, the controller leaves the web ACL as it is.
        "wafv2-acl-arn" | "wafv2-acl-name" | "waf-acl-id" | "web-acl-id" => value != Some("none"),
        _ => false,
    }
}
