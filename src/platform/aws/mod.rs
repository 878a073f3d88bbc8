//! AWS. `configure` turns the spec into annotations, and `controller` knows what each of the two
//! controllers makes of them.

macro_rules! annotation {
    ($suffix:literal) => {
        concat!("service.beta.kubernetes.io/aws-load-balancer-", $suffix)
    };
}

mod configure;
mod controller;

use k8s_openapi::api::core::v1::Service;

pub use self::controller::requested_type;
use self::controller::{Controller, has_lbc_class, is_for_lbc};
use super::{
    Fixed, Profile, ScopeMarker, TYPE as TYPE_PROPERTY, Tagging, annotation, internal_if, items,
    load_balancer_class, or_none, plain,
};
use crate::api::{AwsType, ProviderType};

const TAGS: &str = annotation!("additional-resource-tags");
const INTERNAL: &str = annotation!("internal");
const SCHEME: &str = annotation!("scheme");
pub const TYPE: &str = annotation!("type");
pub const TARGET_TYPE: &str = annotation!("nlb-target-type");
const SUBNETS: &str = annotation!("subnets");
const EIPS: &str = annotation!("eip-allocations");
pub const NAME: &str = annotation!("name");
const PRIVATE_ADDRESSES: &str = annotation!("private-ipv4-addresses");
const IPV6_ADDRESSES: &str = annotation!("ipv6-addresses");
const SECURITY_GROUPS: &str = annotation!("security-groups");
const WITHOUT_GROUP: &str = annotation!("disable-nlb-sg");
pub const PROXY_PROTOCOL: &str = annotation!("proxy-protocol");
pub const TARGET_GROUP_ATTRIBUTES: &str = annotation!("target-group-attributes");
pub const IDLE_TIMEOUT: &str = annotation!("connection-idle-timeout");
pub const HEALTH_INTERVAL: &str = annotation!("healthcheck-interval");

const LBC_CLASS: &str = "service.k8s.aws/nlb";
/// EKS Auto Mode runs a controller of the same make.
const AUTO_MODE_CLASS: &str = "eks.amazonaws.com/nlb";

/// Target group attributes that turn the PROXY protocol on, and off.
const PROXY_ON: [&str; 2] = [
    "preserve_client_ip.enabled=false",
    "proxy_protocol_v2.enabled=true",
];
const PROXY_OFF: [&str; 2] = [
    "preserve_client_ip.enabled=true",
    "proxy_protocol_v2.enabled=false",
];

pub const PROFILE: Profile = Profile {
    openshift_names: &["AWS"],
    provider_id_schemes: &["aws"],
    provider_types: &[ProviderType::Aws],
    scope_markers: &[
        ScopeMarker {
            key: INTERNAL,
            internal: "true",
            external: "false",
            // Any other value counts as internal, such as the old spelling "0.0.0.0/0".
            read: |value| internal_if(!matches!(value, "" | "false")),
        },
        ScopeMarker {
            key: SCHEME,
            internal: "internal",
            external: "internet-facing",
            read: |value| internal_if(value == "internal"),
        },
    ],
    scope_by_controller: Some(controller::scope),
    is_scope_fixed: true,
    fixed: &[
        Fixed {
            name: TYPE_PROPERTY,
            read: type_name,
            // The class alone makes it that controller's NLB.
            matters: |service| !has_lbc_class(service),
            annotations: &[
                TYPE,
                TARGET_TYPE,
                PROXY_PROTOCOL,
                TARGET_GROUP_ATTRIBUTES,
                IDLE_TIMEOUT,
                HEALTH_INTERVAL,
            ],
        },
        Fixed {
            name: "subnets",
            read: |service| unordered(service, SUBNETS),
            matters: |_| true,
            annotations: &[SUBNETS, EIPS],
        },
        Fixed {
            name: "eipAllocations",
            read: |service| unordered(service, EIPS),
            matters: |_| true,
            annotations: &[SUBNETS, EIPS],
        },
        Fixed {
            name: "targetType",
            read: target_type,
            matters: is_beyond_cloud_controller,
            annotations: &[TYPE, TARGET_TYPE],
        },
        Fixed {
            name: "name",
            read: |service| or_none(annotation(service, NAME)),
            matters: is_beyond_cloud_controller,
            annotations: &[NAME],
        },
        Fixed {
            name: "privateIPv4Addresses",
            read: |service| unordered(service, PRIVATE_ADDRESSES),
            matters: |service| {
                requested_type(service) == AwsType::Nlb || is_beyond_cloud_controller(service)
            },
            annotations: &[PRIVATE_ADDRESSES],
        },
    ],
    exclusive: &[EIPS, NAME, PRIVATE_ADDRESSES, IPV6_ADDRESSES],
    restrictions: &[
        SECURITY_GROUPS,
        annotation!("security-group-prefix-lists"),
        annotation!("inbound-sg-rules-on-private-link-traffic"),
    ],
    allowances: &[annotation!("extra-security-groups"), WITHOUT_GROUP],
    voids_source_ranges: controller::voids_source_ranges,
    cannot_build: controller::cannot_build,
    adapt: controller::adapt,
    disruption: controller::disruption,
    tagging: Some(Tagging {
        annotation: TAGS,
        has_api: true,
        // The cloud controller cuts a value at its second "=", and would write the cut value back.
        carries: |service, key, value| {
            !key.contains('=') && (is_for_lbc(service) || !value.contains('='))
        },
        provider_tags: |service| if is_for_lbc(service) { 3 } else { 2 },
        refuses: |_| None,
        overwrites: controller::overwrites,
        left_to_others: controller::left_to_others,
    }),
    sends_proxy_protocol: controller::sends_proxy_protocol,
    configure: configure::configure,
    ..plain::PROFILE
};

fn is_beyond_cloud_controller(service: &Service) -> bool {
    Controller::of(service) != Controller::Cloud
}

/// Ledgers store these words.
fn type_name(service: &Service) -> String {
    match annotation(service, TYPE) {
        Some("nlb") => "NLB",
        Some("external" | "nlb-ip") => "NLB (AWS Load Balancer Controller)",
        _ => "Classic",
    }
    .to_owned()
}

fn target_type(service: &Service) -> String {
    match annotation(service, TYPE) {
        Some("nlb-ip") => "ip",
        _ if load_balancer_class(service) == Some(AUTO_MODE_CLASS) => {
            annotation(service, TARGET_TYPE).unwrap_or("ip")
        }
        _ => annotation(service, TARGET_TYPE).unwrap_or("instance"),
    }
    .to_owned()
}

/// A list annotation, spelled so that order and spacing make no difference.
fn unordered(service: &Service, key: &str) -> String {
    let list = Vec::from_iter(items(service, key)).join(",");
    or_none(Some(&*list).filter(|list| !list.is_empty()))
}
