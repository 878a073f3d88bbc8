//! Determines which controller manages a Service's load balancer on AWS, and how that controller
//! interprets the Service. The controller is either the cloud controller (cloud-provider-aws) or
//! the AWS Load Balancer Controller (LBC).

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Service;

use super::annotations::{
    ADDRESS_TYPE, ATTRIBUTES, AUTO_MODE_CLASS, BY_INTERNAL, BY_SCHEME, EXTRA_GROUPS,
    HEALTH_INTERVAL, INTERNAL, LBC_CLASS, PROXY_OFF, PROXY_ON, PROXY_PROTOCOL, SCHEME,
    TARGET_GROUP_ATTRIBUTES, TARGET_TYPE, TYPE,
};
use crate::{
    api::{AwsType, Scope},
    frontend::{
        alb::{self, scheme},
        alb_access,
        service::{annotation, go_boolean, items, load_balancer_class, ports, protocols},
    },
    platform::{draft::ServiceDraft, scope_annotation::internal_if},
};

/// The controller that manages a Service's load balancer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Controller {
    /// AWS's cloud controller, which handles a Service unless the Service requests another
    /// controller.
    Cloud,
    /// The AWS Load Balancer Controller, or the variant that EKS Auto Mode runs.
    Lbc,
    /// The controller of a `loadBalancerClass` that lbsteward does not know.
    Other,
}

impl Controller {
    pub(super) fn of(service: &Service) -> Self {
        match load_balancer_class(service) {
            Some(LBC_CLASS | AUTO_MODE_CLASS) => Self::Lbc,
            Some(_) => Self::Other,
            None if is_for_lbc(service) => Self::Lbc,
            None => Self::Cloud,
        }
    }
}

/// Returns true if the Service requests the LBC, through its class or its type annotation. The
/// annotation counts even with an unknown class, because the LBC can be configured to use any
/// class.
pub fn is_for_lbc(service: &Service) -> bool {
    matches!(annotation(service, TYPE), Some("external" | "nlb-ip")) || has_lbc_class(service)
}

/// Returns the type of targets that the Service asks for, which is `ip` or `instance`. The result
/// is stored in the ledger annotation, so its wording must never change.
pub(super) fn target_type(service: &Service) -> String {
    match annotation(service, TYPE) {
        Some("nlb-ip") => "ip",
        _ if load_balancer_class(service) == Some(AUTO_MODE_CLASS) => {
            annotation(service, TARGET_TYPE).unwrap_or("ip")
        }
        _ => annotation(service, TARGET_TYPE).unwrap_or("instance"),
    }
    .to_owned()
}

pub fn has_lbc_class(service: &Service) -> bool {
    matches!(
        load_balancer_class(service),
        Some(LBC_CLASS | AUTO_MODE_CLASS)
    )
}

/// Returns the tag key from an error in which the LBC rejects a key that is listed in its
/// `--external-managed-tags`.
pub fn externally_managed_key(provisioning_error: &str) -> Option<&str> {
    let (_, rest) = provisioning_error.split_once("external managed tag key ")?;
    Some(rest.split_once(" cannot be specified")?.0)
}

/// Returns the type of load balancer that the Service requests.
pub fn requested_type(service: &Service) -> AwsType {
    if is_for_lbc(service) || annotation(service, TYPE) == Some("nlb") {
        AwsType::Nlb
    } else {
        AwsType::Classic
    }
}

pub fn is_cloud_controllers_nlb(service: &Service) -> bool {
    Controller::of(service) == Controller::Cloud && requested_type(service) == AwsType::Nlb
}

/// Returns the scope that the Service's controller would use. With no scope annotation, the cloud
/// controller creates a public load balancer. For any other controller the result is then `None`,
/// because that controller has its own default.
pub fn scope(service: &Service) -> Option<Scope> {
    let [internal, scheme] = [BY_INTERNAL, BY_SCHEME].map(|it| it.of(service));
    match Controller::of(service) {
        Controller::Cloud => internal.or(Some(Scope::External)),
        Controller::Lbc | Controller::Other => scheme.or(internal),
    }
}

/// Returns the scope that the Service is certain to get, or `None` if there is any doubt.
///
/// The LBC's webhook may assign a Service with no class to the LBC. Such a Service is therefore
/// certainly internal only if the cloud controller reads it as internal, and no annotation would
/// make the LBC read it as public.
pub(super) fn certain_scope(service: &Service) -> Option<Scope> {
    let (scheme, internal) = (annotation(service, SCHEME), annotation(service, INTERNAL));
    let by_scheme = scheme.and_then(alb::scope);
    // The LBC parses this annotation as a Go boolean. The cloud controller accepts any text.
    let by_boolean = internal.and_then(go_boolean).map(internal_if);
    match Controller::of(service) {
        _ if opens_ipv6(service) => Some(Scope::External),
        Controller::Cloud if matches!(internal, None | Some("" | "false")) => Some(Scope::External),
        Controller::Cloud => {
            let is_agreed =
                by_boolean != Some(Scope::External) && matches!(scheme, None | Some("internal"));
            is_agreed.then_some(Scope::Internal)
        }
        Controller::Lbc
            if scheme.is_some() || load_balancer_class(service) == Some(AUTO_MODE_CLASS) =>
        {
            by_scheme
        }
        Controller::Lbc => by_boolean,
        Controller::Other => None,
    }
}

/// Returns true if the internet can reach the Service's NLB over IPv6, even if its scheme is
/// internal.
pub fn opens_ipv6(service: &Service) -> bool {
    Controller::of(service) == Controller::Lbc
        && alb_access::has_ipv6(annotation(service, ADDRESS_TYPE))
        && alb_access::opens_ipv6(&alb_access::attributes(annotation(service, ATTRIBUTES)))
}

/// Returns true if the Service's annotations make the LBC create an NLB even when the Service's
/// type is not LoadBalancer.
pub fn builds_for_any_type(service: &Service) -> bool {
    match annotation(service, TYPE) {
        Some("external") => matches!(annotation(service, TARGET_TYPE), Some("ip" | "instance")),
        kind => kind == Some("nlb-ip"),
    }
}

pub fn sends_proxy_protocol(service: &Service) -> bool {
    let by_annotation = annotation(service, PROXY_PROTOCOL) == Some("*");
    match requested_type(service) {
        AwsType::Classic => by_annotation,
        AwsType::Nlb => {
            items(service, TARGET_GROUP_ATTRIBUTES).contains(PROXY_ON[1])
                || (by_annotation && is_for_lbc(service))
        }
    }
}

/// Returns the reasons why the Service's controller would refuse to create or update its load
/// balancer.
pub fn cannot_build(service: &Service) -> Vec<String> {
    let (controller, kind) = (Controller::of(service), requested_type(service));
    if controller == Controller::Other {
        return Vec::new();
    }
    let (used, supported): (BTreeSet<&str>, &[&str]) = match kind {
        AwsType::Classic => (protocols(service), &["TCP"]),
        AwsType::Nlb => (protocols(service), &["TCP", "UDP"]),
    };
    let mut problems: Vec<String> = (used.iter())
        .filter(|protocol| !supported.contains(protocol))
        .map(|protocol| {
            format!(
                "spec.ports has protocol {protocol}, and a load balancer of type {kind} serves only {}",
                supported.join(" and ")
            )
        })
        .collect();
    if is_cloud_controllers_nlb(service) && used.len() > 1 {
        problems.push(format!(
            "spec.ports mixes protocols, which the cloud controller refuses; use one \
             IngressController for each, or loadBalancerClass {LBC_CLASS}"
        ));
    }
    if is_cloud_controllers_nlb(service) {
        // The cloud controller accepts only the target group attributes for the PROXY protocol.
        let mut refused = items(service, TARGET_GROUP_ATTRIBUTES);
        refused.retain(|it| !PROXY_ON.contains(it) && !PROXY_OFF.contains(it));
        refused.extend(annotation(service, EXTRA_GROUPS).and(Some(EXTRA_GROUPS)));
        problems.extend(refused.iter().map(|it| {
            format!("the cloud controller refuses an NLB with {it}, and then applies no change to it; drop that, or set loadBalancerClass to {LBC_CLASS}")
        }));
    }
    if load_balancer_class(service).is_none()
        && annotation(service, TYPE) == Some("external")
        && !builds_for_any_type(service)
    {
        problems.push(format!(
            "no controller handles {TYPE}: external without a target type, and a live NLB would be deleted; \
             set {TARGET_TYPE} to ip or instance, or loadBalancerClass to {LBC_CLASS}"
        ));
    }
    problems
}

/// Adds the annotations that depend on the existing Service. `running` is that Service, or `None`
/// if the Service is about to be created.
pub fn adapt(draft: &mut ServiceDraft, running: Option<&Service>) {
    // The LBC's webhook may assign a new Service to the LBC, which defaults to internal. So a new
    // Service always gets the scheme annotation. An existing Service keeps the annotation if it has
    // one. Otherwise the annotation is not added, because that could make the controller recreate
    // the load balancer.
    if running.is_none_or(|running| annotation(running, SCHEME).is_some()) {
        draft.default(SCHEME, scheme(draft.scope));
    }
    // When an attribute is removed from the annotation, the cloud controller keeps its last value.
    // So the PROXY protocol has to be turned off explicitly.
    let Some(running) = running.filter(|running| is_cloud_controllers_nlb(running)) else {
        return;
    };
    let before = items(running, TARGET_GROUP_ATTRIBUTES);
    for (on, off) in PROXY_ON.into_iter().zip(PROXY_OFF) {
        if before.contains(on) || before.contains(off) {
            draft.include_unless_named(TARGET_GROUP_ATTRIBUTES, off);
        }
    }
}

/// Returns a warning if this edit makes the cloud controller replace an NLB's target groups.
pub fn disruption(before: &Service, after: &Service) -> Option<String> {
    let traffic_policy = |service: &Service| service.spec.as_ref()?.external_traffic_policy.clone();
    let differs = |key| annotation(before, key) != annotation(after, key);
    let moves_node_port = ports(after)
        .any(|new| ports(before).any(|old| old.port == new.port && old.node_port != new.node_port));
    let setting = if !is_cloud_controllers_nlb(before) {
        return None;
    } else if traffic_policy(before) != traffic_policy(after) {
        "externalTrafficPolicy"
    } else if moves_node_port {
        "a node port"
    } else {
        [HEALTH_INTERVAL, annotation!("healthcheck-protocol")]
            .into_iter()
            .find(|key| differs(key))?
    };
    Some(format!(
        "{setting} changed, so the cloud controller replaces the NLB's target groups; \
         connections can fail until the new targets are healthy"
    ))
}
