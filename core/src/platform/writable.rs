//! Defines which annotations a TagPolicy may set, and which of them are unsafe to change on a
//! running load balancer. These rules are the same on every platform.

use strum::VariantArray;

use super::{aws, registry::Platform};
use crate::api::schema::TAGS_ANNOTATIONS;

/// The annotations that select an Ingress's controller or its group. A policy may not set them,
/// because lbsteward relies on the controller and the group to decide what is safe to write.
const CLASS_AND_GROUP_KEYS: [&str; 2] = [
    "kubernetes.io/ingress.class",
    "alb.ingress.kubernetes.io/group.name",
];

/// Substrings of the keys of annotations that interrupt traffic when they change. Such a change
/// gives the load balancer another address or new targets, or cuts its connections. Each
/// [`Profile`](super::Profile) lists its immutable properties in addition to these.
const DISRUPTIVE_KEY_SUBSTRINGS: [&str; 29] = [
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

/// Checks that a policy may set or require this annotation. The error is worded to follow the key
/// in a message, as in `"KEY" holds tags`.
pub fn check_key(key: &str) -> Result<(), &'static str> {
    if key.to_ascii_lowercase().starts_with("lbsteward.io/") {
        Err("is one of lbsteward's own annotations")
    } else if TAGS_ANNOTATIONS.iter().any(|it| key.ends_with(it)) {
        Err("holds tags; put those in spec.defaults, spec.enforced or spec.required")
    } else {
        Ok(())
    }
}

/// Checks that a policy may set the annotation to this value. Fails if a controller cannot parse
/// the value, or would not interpret it as intended. Always fails for `CLASS_AND_GROUP_KEYS`.
pub fn check_value(key: &str, value: &str) -> Result<(), String> {
    let mut candidates = Platform::VARIANTS
        .iter()
        .filter_map(|it| it.profile().scope_annotation(key));
    if CLASS_AND_GROUP_KEYS.contains(&key) {
        Err("a policy cannot move an Ingress to another controller or group; use the IngressClass and its parameters".to_owned())
    } else if let Some(expected) = aws::expected_instead_of(key, value) {
        Err(format!(
            "its controller cannot parse {value:?}; write {expected}"
        ))
    } else if let Some(candidate) = candidates.find(|it| it.is_typo(value)) {
        Err(format!(
            "{value:?} does not make a load balancer internal; write {:?}",
            candidate.internal
        ))
    } else {
        Ok(())
    }
}

/// Whether changing this annotation on a running load balancer interrupts traffic.
pub fn interrupts_traffic(key: &str) -> bool {
    DISRUPTIVE_KEY_SUBSTRINGS.iter().any(|it| key.contains(it))
}

/// Returns true if an ALB may reject some requests with this value of the annotation, through
/// authentication or a web ACL. `value` is `None` if the annotation is absent.
pub fn guards(key: &str, value: Option<&str>) -> bool {
    match key
        .strip_prefix("alb.ingress.kubernetes.io/")
        .unwrap_or_default()
    {
        "auth-type" | "jwt-validation" => value.is_some_and(|it| it != "none"),
        "auth-on-unauthenticated-request" => value != Some("allow"),
        "mutual-authentication" => value.is_some_and(|it| it.contains("\"verify\"")),
        // Only "none" detaches a web ACL. Without the annotation, the controller keeps it.
        "wafv2-acl-arn" | "wafv2-acl-name" | "waf-acl-id" | "web-acl-id" => value != Some("none"),
        _ => false,
    }
}
