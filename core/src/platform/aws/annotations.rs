//! The Service annotations and the values of `loadBalancerClass` that AWS's controllers read. LBC
//! is short for the AWS Load Balancer Controller.

use crate::platform::scope_annotation::{ScopeAnnotation, internal_if};

macro_rules! annotation {
    ($suffix:literal) => {
        concat!("service.beta.kubernetes.io/aws-load-balancer-", $suffix)
    };
}

pub const PREFIX: &str = annotation!("");
pub const TAGS: &str = annotation!("additional-resource-tags");
pub const INTERNAL: &str = annotation!("internal");
pub const SCHEME: &str = annotation!("scheme");
pub const TYPE: &str = annotation!("type");
pub const TARGET_TYPE: &str = annotation!("nlb-target-type");
pub const SUBNETS: &str = annotation!("subnets");
pub const EIPS: &str = annotation!("eip-allocations");
pub const NAME: &str = annotation!("name");
pub const PRIVATE_ADDRESSES: &str = annotation!("private-ipv4-addresses");
pub const IPV6_ADDRESSES: &str = annotation!("ipv6-addresses");
pub const SECURITY_GROUPS: &str = annotation!("security-groups");
pub const EXTRA_GROUPS: &str = annotation!("extra-security-groups");
pub const PREFIX_LISTS: &str = annotation!("security-group-prefix-lists");
pub const PRIVATE_LINK_RULES: &str = annotation!("inbound-sg-rules-on-private-link-traffic");
pub const ADDRESS_TYPE: &str = annotation!("ip-address-type");
pub const WITHOUT_GROUP: &str = annotation!("disable-nlb-sg");
pub const PROXY_PROTOCOL: &str = annotation!("proxy-protocol");
pub const TARGET_GROUP_ATTRIBUTES: &str = annotation!("target-group-attributes");
pub const IDLE_TIMEOUT: &str = annotation!("connection-idle-timeout");
pub const HEALTH_INTERVAL: &str = annotation!("healthcheck-interval");
pub const ATTRIBUTES: &str = annotation!("attributes");
pub const ACCESS_LOG: &str = annotation!("access-log-enabled");
pub const CERTIFICATE: &str = annotation!("ssl-cert");
pub const TLS_PORTS: &str = annotation!("ssl-ports");
pub const TLS_POLICY: &str = annotation!("ssl-negotiation-policy");
pub const BACKEND_PROTOCOL: &str = annotation!("backend-protocol");
pub const LBC_CLASS: &str = "service.k8s.aws/nlb";

/// The class of EKS Auto Mode, which runs a variant of the AWS Load Balancer Controller.
pub const AUTO_MODE_CLASS: &str = "eks.amazonaws.com/nlb";

/// The target group attributes that turn the PROXY protocol on.
pub const PROXY_ON: [&str; 2] = [
    "preserve_client_ip.enabled=false",
    "proxy_protocol_v2.enabled=true",
];

/// The target group attributes that turn the PROXY protocol off.
pub const PROXY_OFF: [&str; 2] = [
    "preserve_client_ip.enabled=true",
    "proxy_protocol_v2.enabled=false",
];

/// The scope annotation that both the cloud controller and the LBC read.
pub const BY_INTERNAL: ScopeAnnotation = ScopeAnnotation {
    key: INTERNAL,
    internal: "true",
    external: "false",
    // Every value except "" and "false" means internal, including the legacy value "0.0.0.0/0".
    read: |value| internal_if(!matches!(value, "" | "false")),
};

/// The scope annotation that the LBC prefers, and that the cloud controller ignores.
pub const BY_SCHEME: ScopeAnnotation = ScopeAnnotation {
    key: SCHEME,
    internal: "internal",
    external: "internet-facing",
    read: |value| internal_if(value == "internal"),
};
