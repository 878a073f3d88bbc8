//! Derives the `RouterReady` and `DnsPublished` conditions from the status that OpenShift's ingress
//! operator reports. "Native" means OpenShift's own kind of IngressController, from which that
//! operator runs the routers. A shard is an additional OpenShift router that serves some of the
//! cluster's Routes.

use k8s_openapi::{api::core::v1::Service, jiff::SignedDuration};
use kube::{ResourceExt, core::DynamicObject};
use serde_json::Value;

use super::{
    dns,
    native::{RECHECK_INTERVAL, admitted, is_refused, rival},
    object::OpenShiftObject,
};
use crate::{
    condition::{ConditionType, ConditionValue, Reason},
    plan::{input::PlanInput, output::Plan},
    platform::Platform,
};

const RECHECK_INTERVAL_WHILE_REFUSED: SignedDuration = SignedDuration::from_secs(5);

/// Adds the conditions `RouterReady` and `DnsPublished` to `plan`, where they apply, and warns
/// about spec fields that OpenShift dropped. It also schedules another reconcile if the plan
/// depends on an object that no watch covers: a selected router, or one with the shard's domain.
pub fn report(input: PlanInput, plan: &mut Plan) {
    let PlanInput {
        controller,
        observed,
        ..
    } = input;
    let (verdict, recheck_after) = match observed.native.if_owned_by(controller) {
        Some(native) => (
            of_shard(input, native),
            rival(native).map(|_| RECHECK_INTERVAL_WHILE_REFUSED),
        ),
        None if matches!(observed.neighbour, OpenShiftObject::Unserved) => (None, None),
        None => (
            plan.service().and_then(|it| of_selected_router(input, it)),
            Some(RECHECK_INTERVAL),
        ),
    };
    plan.from_openshift
        .extend(verdict.map(|it| (ConditionType::RouterReady, it)));
    plan.from_openshift
        .extend(dns::verdict(input).map(|it| (ConditionType::DnsPublished, it)));
    plan.warnings.extend(
        observed
            .native
            .ignored_fields(controller)
            .into_iter()
            .map(|path| {
                format!("OpenShift drops {path}, which it does not know; correct its spelling")
            }),
    );
    if let Some(delay) = recheck_after {
        plan.wake_by(observed.now + delay);
    }
}

/// Returns `RouterReady` for a shard: whether OpenShift has admitted its native IngressController.
fn of_shard(input: PlanInput, native: &DynamicObject) -> Option<ConditionValue> {
    let pending = ConditionValue::unknown(
        Reason::Pending,
        "waiting for OpenShift's ingress operator to admit the routers",
    );
    let Some(condition) = admitted(native) else {
        // Here `neighbour` is the `default` router. If OpenShift has not reported on that either,
        // its ingress operator is not running, and there is nothing to wait for.
        let is_running = matches!(&input.observed.neighbour, OpenShiftObject::Present(it) if admitted(it).is_some());
        return is_running.then_some(pending);
    };
    let observed_generation = native.data["status"]["observedGeneration"].as_i64();
    Some(if is_refused(native) {
        let message = format!("OpenShift refuses the routers: {}", condition["message"]);
        ConditionValue::no(Reason::RouterRefused, message)
    } else if observed_generation.is_some() && observed_generation < native.metadata.generation {
        pending
    } else {
        ConditionValue::yes(Reason::Accepted, "OpenShift has admitted the routers")
    })
}

/// Returns `RouterReady` for a Service that selects the pods of someone else's OpenShift router.
/// The router and the load balancer must agree on whether to use the PROXY protocol, or every
/// connection fails.
fn of_selected_router(input: PlanInput, service: &Service) -> Option<ConditionValue> {
    let OpenShiftObject::Present(native) = &input.observed.neighbour else {
        return None;
    };
    let (name, platform) = (native.name_any(), input.cluster.platform);
    let expects = expects_proxy(
        &native.data["status"]["endpointPublishingStrategy"],
        platform.kind,
    )?;
    let message = |expected: &str, protocol: &str| {
        format!(
            "OpenShift's router {name} expects {expected}, so every connection fails; \
             set protocol: {protocol} under providerParameters"
        )
    };
    Some(
        match (expects, (platform.profile().sends_proxy_protocol)(service)) {
            (true, false) => ConditionValue::no(
                Reason::ProtocolMismatch,
                message(
                    "the PROXY protocol, which the load balancer does not send",
                    "PROXY",
                ),
            ),
            (false, true) => ConditionValue::no(
                Reason::ProtocolMismatch,
                message("no PROXY protocol, but the load balancer sends it", "TCP"),
            ),
            _ => ConditionValue::yes(
                Reason::Accepted,
                format!(
                    "OpenShift's router {name} expects the protocol that the load balancer sends"
                ),
            ),
        },
    )
}

/// Whether a router with this `endpointPublishingStrategy` expects the PROXY protocol. Returns
/// `None` if OpenShift has not reported a strategy.
fn expects_proxy(strategy: &Value, platform: Platform) -> Option<bool> {
    let parameters = &strategy["loadBalancer"]["providerParameters"];
    let settings = match strategy["type"].as_str()? {
        "HostNetwork" => &strategy["hostNetwork"],
        "NodePortService" => &strategy["nodePort"],
        "Private" => &strategy["private"],
        _ if platform != Platform::Aws => &parameters["ibm"],
        _ if parameters["aws"]["type"] == "NLB" => &parameters["aws"]["networkLoadBalancer"],
        // Behind a Classic load balancer, OpenShift always uses the PROXY protocol.
        _ => return Some(true),
    };
    Some(settings["protocol"] == "PROXY")
}
