//! Fills in the load balancer settings that the spec of a new router shard on AWS omits, with the
//! values that OpenShift would choose. A shard is an additional OpenShift router that serves some
//! of the cluster's Routes. The defaults are chosen once, when the shard is created, and are then
//! recorded. A later change of a cluster default therefore never changes a live load balancer.

use std::borrow::Cow;

use crate::{
    api::{AwsParameters, AwsType, IngressController, IpFamilyPolicy, RouterProtocol},
    frontend::service::SOURCE_RANGES,
    ledger::ShardDefault,
    naming,
    plan::input::PlanInput,
    platform::{Platform, aws},
};

/// The router's tunnel timeout behind an NLB, which drops connections that are idle for 350
/// seconds.
pub const NLB_TUNNEL_TIMEOUT: &str = "349s";

/// Returns the defaults that a new shard gets. Only a shard that will have an NLB gets any.
pub fn for_new_shard(input: PlanInput) -> Vec<ShardDefault> {
    let PlanInput {
        controller,
        cluster,
        observed,
        ..
    } = input;
    if !naming::is_shard(controller)
        || cluster.platform.kind != Platform::Aws
        || chooses_type_in_service(controller)
    {
        return Vec::new();
    }
    let declared = parameters(controller);
    let defaults_to_nlb = declared.kind.is_none() && observed.openshift.prefers_nlb;
    if !defaults_to_nlb && declared.kind != Some(AwsType::Nlb) {
        return Vec::new();
    }
    // Do not default to the PROXY protocol if there are source ranges. The nodes enforce the
    // ranges, and would see only the NLB's address.
    let has_ranges = controller
        .spec
        .load_balancer()
        .is_some_and(|it| !it.allowed_source_ranges.is_empty())
        || has_annotation(controller, SOURCE_RANGES);
    [
        (ShardDefault::Nlb, defaults_to_nlb),
        (
            ShardDefault::Proxy,
            !chooses_protocol(controller) && !has_ranges,
        ),
        (ShardDefault::DualStack, cluster.network.is_dual_stack),
        (ShardDefault::TunnelTimeout, true),
    ]
    .into_iter()
    .filter_map(|(default, applies)| applies.then_some(default))
    .collect()
}

/// Returns the IngressController with `defaults` filled in, wherever its spec has no value of its
/// own. `TunnelTimeout` is a router setting, so `shard::write_native` applies that one.
pub fn apply<'a>(
    controller: &'a IngressController,
    defaults: &[ShardDefault],
) -> Cow<'a, IngressController> {
    if defaults.is_empty() {
        return Cow::Borrowed(controller);
    }
    let (mut next, mut aws) = (controller.clone(), parameters(controller));
    if defaults.contains(&ShardDefault::Nlb) && !chooses_type_in_service(controller) {
        aws.kind.get_or_insert(AwsType::Nlb);
    }
    if defaults.contains(&ShardDefault::Proxy) && !chooses_protocol(controller) {
        aws.network_load_balancer.get_or_insert_default().protocol = Some(RouterProtocol::Proxy);
    }
    if defaults.contains(&ShardDefault::DualStack) && aws.kind == Some(AwsType::Nlb) {
        let settings = next.spec.service.get_or_insert_default();
        settings
            .ip_family_policy
            .get_or_insert(IpFamilyPolicy::RequireDualStack);
    }
    let strategy = next
        .spec
        .endpoint_publishing_strategy
        .get_or_insert_default();
    let balancer = strategy.load_balancer.get_or_insert_default();
    balancer.provider_parameters.get_or_insert_default().aws = Some(aws);
    Cow::Owned(next)
}

fn parameters(controller: &IngressController) -> AwsParameters {
    let parameters = controller
        .spec
        .load_balancer()
        .and_then(|it| it.provider_parameters.as_ref());
    parameters.and_then(|it| it.aws.clone()).unwrap_or_default()
}

/// Whether the spec chooses the type of load balancer through `spec.service`, by annotation or by
/// class. OpenShift has no such field, so its default type must not override that choice.
fn chooses_type_in_service(controller: &IngressController) -> bool {
    let settings = controller.spec.service.as_ref();
    has_annotation(controller, aws::TYPE)
        || settings.is_some_and(|it| it.load_balancer_class.is_some())
}

/// Whether the spec itself decides on the PROXY protocol, through `protocol` or a target group
/// attribute.
fn chooses_protocol(controller: &IngressController) -> bool {
    let protocol = parameters(controller)
        .network_load_balancer
        .and_then(|it| it.protocol);
    let settings = controller.spec.service.as_ref();
    let attributes = settings.and_then(|it| it.annotations.get(aws::TARGET_GROUP_ATTRIBUTES));
    protocol.is_some_and(|it| it != RouterProtocol::Unset)
        || attributes
            .is_some_and(|it| it.contains("proxy_protocol_v2") || it.contains("preserve_client_ip"))
}

fn has_annotation(controller: &IngressController, key: &str) -> bool {
    (controller.spec.service.as_ref()).is_some_and(|it| it.annotations.contains_key(key))
}
