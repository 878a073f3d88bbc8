//! A policy's status, from the compliance of every object.

use k8s_openapi::jiff::Timestamp;

use super::{
    compliance::{Compliance, PolicyKind},
    exposure::ExposureRule,
    header::Header,
};
use crate::{
    api::{ExposurePolicyStatus, FrontendKind, IngressClassStatus, PolicyStatus, PolicyViolation},
    condition::{ConditionType, ConditionValue, MAX_LISTED, Reason, clip},
    platform::Platform,
};

#[derive(Debug, Clone, PartialEq)]
pub struct ObjectCompliance {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub compliance: Compliance,
}

pub fn policy_status(
    policy: &Header,
    objects: &[ObjectCompliance],
    previous: Option<&PolicyStatus>,
    now: Timestamp,
) -> PolicyStatus {
    let mut status = PolicyStatus {
        observed_generation: policy.generation,
        ..PolicyStatus::default()
    };
    for object in objects
        .iter()
        .filter(|s| s.compliance.matched.contains(&policy.id))
    {
        let violations = violations(policy, object);
        status.matched += 1;
        status.compliant += i64::from(violations.is_empty());
        status.violations.extend(violations);
    }
    status.violations.sort();
    status.violations.truncate(MAX_LISTED);

    let sound = |reason| {
        policy
            .problem
            .clone()
            .unwrap_or(ConditionValue::yes(reason, "the policy is in force"))
    };
    let compliant = match status.violations.first() {
        None => ConditionValue::yes(
            Reason::Compliant,
            "nothing that the policy covers violates it",
        ),
        Some(first) => ConditionValue::no(
            first.reason.parse().unwrap_or(Reason::Pending),
            format!(
                "{} of {} do not comply; see status.violations",
                status.matched - status.compliant,
                status.matched
            ),
        ),
    };
    let previous = previous.map_or(&[][..], |status| &status.conditions);
    status.conditions = [
        (ConditionType::Admitted, sound(Reason::Accepted)),
        (ConditionType::PolicyCompliant, compliant),
        (ConditionType::Ready, sound(Reason::Ready)),
    ]
    .map(|(kind, verdict)| verdict.into_condition(kind, policy.generation, previous, now))
    .into();
    status
}

fn violations(policy: &Header, object: &ObjectCompliance) -> Vec<PolicyViolation> {
    let gateway = object
        .compliance
        .gateway
        .as_ref()
        .filter(|_| policy.kinds.contains(&FrontendKind::Gateway));
    let (kind, namespace, name) = match gateway {
        Some((namespace, name)) => ("Gateway", namespace, name),
        None => (&*object.kind, &object.namespace, &object.name),
    };
    let listed = |reason: Reason, message: &str| PolicyViolation {
        namespace: namespace.clone(),
        name: name.clone(),
        kind: kind.to_owned(),
        reason: reason.to_string(),
        message: clip(message.to_owned()),
    };
    let Compliance {
        violations,
        previewed,
        unverified,
        ..
    } = &object.compliance;
    let all = object.compliance.in_force().chain(previewed);
    let mut own: Vec<_> = all
        .filter(|it| it.policy == policy.id)
        .map(|it| listed(it.reason, &it.message))
        .collect();
    if own.is_empty() && policy.id.kind == PolicyKind::TagPolicy {
        own.extend(match violations {
            None => Some(listed(
                Reason::Pending,
                "it is not admitted or has no Service, so it does not get the policy's tags",
            )),
            Some(_) => unverified.as_ref().map(|it| listed(it.reason, &it.message)),
        });
    }
    own
}

pub fn exposure_status(
    policy: &ExposureRule,
    platform: Platform,
    ingress_classes: Vec<IngressClassStatus>,
    objects: &[ObjectCompliance],
    previous: Option<&ExposurePolicyStatus>,
    now: Timestamp,
) -> ExposurePolicyStatus {
    let mut exceptions = policy.unexpired.clone();
    for exception in &mut exceptions {
        exception.reason = exception.reason.take().map(clip);
    }
    ExposurePolicyStatus {
        summary: policy_status(&policy.header, objects, previous.map(|it| &it.summary), now),
        platform: Some(platform.to_string()),
        exceptions,
        ingress_classes,
    }
}
