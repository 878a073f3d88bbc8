//! Assembles the [`Profile`] for AWS, which lists its scope annotations, its immutable properties
//! and how its controllers apply tags. LBC is short for the AWS Load Balancer Controller.

use k8s_openapi::api::core::v1::Service;

use super::{
    access,
    annotations::{
        BY_INTERNAL, BY_SCHEME, EIPS, EXTRA_GROUPS, HEALTH_INTERVAL, IDLE_TIMEOUT, IPV6_ADDRESSES,
        NAME, PREFIX_LISTS, PRIVATE_ADDRESSES, PRIVATE_LINK_RULES, PROXY_PROTOCOL, SECURITY_GROUPS,
        SUBNETS, TAGS, TARGET_GROUP_ATTRIBUTES, TARGET_TYPE, TYPE, WITHOUT_GROUP,
    },
    configure,
    controller::{self, Controller, has_lbc_class, is_for_lbc, requested_type, target_type},
    sources, syntax,
};
use crate::{
    api::{AwsType, ProviderType},
    frontend::{
        alb,
        alb_access::CLOSE_IPV6,
        service::{annotation, items},
    },
    platform::{
        plain,
        profile::{ImmutableProperty, Profile, TYPE as TYPE_PROPERTY, or_none},
        tagging::{OverwrittenTags, Tagging},
    },
    tags::{TagRules, annotation::Spacing},
};

pub const PROFILE: Profile = Profile {
    cloud_name: "AWS",
    openshift_names: &["AWS"],
    provider_id_schemes: &["aws"],
    provider_types: &[ProviderType::Aws],
    scope_annotations: &[BY_INTERNAL, BY_SCHEME],
    scope_by_controller: Some(controller::scope),
    certain_scope: |_, service| controller::certain_scope(service),
    // Take the name from an ARN, which ends in `TYPE/NAME/SUFFIX`. A Classic load balancer is
    // already identified by its name.
    short_id: |id| id.rsplit('/').nth(1).unwrap_or(id).to_owned(),
    overrides_scope: |service| controller::opens_ipv6(service).then_some(CLOSE_IPV6),
    is_scope_immutable: true,
    immutable: &[
        ImmutableProperty {
            name: TYPE_PROPERTY,
            read: type_name,
            // With an LBC class, the load balancer is an NLB regardless of the type annotation.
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
        ImmutableProperty {
            name: "subnets",
            read: |service| unordered(service, SUBNETS),
            matters: |_| true,
            annotations: &[SUBNETS, EIPS],
        },
        ImmutableProperty {
            name: "eipAllocations",
            read: |service| unordered(service, EIPS),
            matters: |_| true,
            annotations: &[SUBNETS, EIPS],
        },
        ImmutableProperty {
            name: "targetType",
            read: target_type,
            matters: is_not_for_cloud_controller,
            annotations: &[TYPE, TARGET_TYPE],
        },
        ImmutableProperty {
            name: "name",
            read: |service| or_none(annotation(service, NAME)),
            matters: is_not_for_cloud_controller,
            annotations: &[NAME],
        },
        ImmutableProperty {
            name: "privateIPv4Addresses",
            read: |service| unordered(service, PRIVATE_ADDRESSES),
            matters: |service| {
                requested_type(service) == AwsType::Nlb || is_not_for_cloud_controller(service)
            },
            annotations: &[PRIVATE_ADDRESSES],
        },
    ],
    exclusive: &[EIPS, NAME, PRIVATE_ADDRESSES, IPV6_ADDRESSES],
    restrictions: &[SECURITY_GROUPS, PREFIX_LISTS, PRIVATE_LINK_RULES],
    allowances: &[
        EXTRA_GROUPS,
        WITHOUT_GROUP,
        PREFIX_LISTS,
        PRIVATE_LINK_RULES,
    ],
    opens_unlisted_family: controller::is_cloud_controllers_nlb,
    voids_source_ranges: sources::voids_ranges,
    service_access: |_, service| access::access(service),
    reads_listeners: true,
    lift_protection: access::lift_protection,
    cannot_build: |service, _| {
        [
            controller::cannot_build(service),
            sources::problems(service),
        ]
        .concat()
    },
    adapt: controller::adapt,
    disruption: controller::disruption,
    lookup_hints: &[NAME],
    builds_for_any_type: controller::builds_for_any_type,
    tagging: Some(CLASSIC),
    tagging_by_controller: |service| match requested_type(service) {
        _ if is_for_lbc(service) => Some(LBC),
        AwsType::Nlb => Some(Tagging {
            overwrites: OverwrittenTags::Nothing,
            ..CLASSIC
        }),
        AwsType::Classic => None,
    },
    ingress_and_gateway_tagging: Some(Tagging {
        annotation: alb::TAGS,
        ..LBC
    }),
    rebuilds_for_scope: is_for_lbc,
    unparsable: syntax::unparsable,
    reports_target_health: true,
    sends_proxy_protocol: controller::sends_proxy_protocol,
    configure: configure::configure,
    ..plain::PROFILE
};

/// How the cloud controller tags a Classic load balancer.
const CLASSIC: Tagging = Tagging {
    annotation: TAGS,
    is_annotation_safe: true,
    has_api: true,
    // The cloud controller truncates a `key=value` item at its second "=", and would keep
    // overwriting the tag with the truncated value.
    carries_equals_sign: false,
    spacing: Spacing::Kept,
    provider_tags: 2,
    rules: &TagRules {
        max_tags: 50,
        ignores_case: false,
        uncounted: &["aws:"],
        refuses: |_, _| None,
    },
    overwrites: OverwrittenTags::AnnotatedKeys,
    externally_managed_key: controller::externally_managed_key,
};

/// How the AWS Load Balancer Controller tags its load balancers.
const LBC: Tagging = Tagging {
    carries_equals_sign: true,
    spacing: Spacing::Trimmed,
    provider_tags: 3,
    overwrites: OverwrittenTags::Everything,
    ..CLASSIC
};

fn is_not_for_cloud_controller(service: &Service) -> bool {
    Controller::of(service) != Controller::Cloud
}

/// Returns the type that the type annotation asks for, and ignores `loadBalancerClass`. The result
/// is stored in the ledger annotation, so its wording must never change.
fn type_name(service: &Service) -> String {
    match annotation(service, TYPE) {
        Some("nlb") => "NLB",
        Some("external" | "nlb-ip") => "NLB (AWS Load Balancer Controller)",
        _ => "Classic",
    }
    .to_owned()
}

/// Returns the items of a comma-separated annotation in a normal form, so that their order and
/// spacing make no difference.
fn unordered(service: &Service, key: &str) -> String {
    let list = Vec::from_iter(items(service, key)).join(",");
    or_none(Some(&*list).filter(|list| !list.is_empty()))
}
