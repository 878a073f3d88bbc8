//! A TagPolicy's status, from the compliance of every object.

use k8s_openapi::jiff::Timestamp;

use super::{compile::Policy, compliance::Compliance};
use crate::{
    api::{PolicyViolation, TagPolicyStatus},
    condition::{ConditionType, ConditionValue, MAX_LISTED, Reason, clip},
};

#[derive(Debug, Clone, PartialEq)]
pub struct ObjectCompliance {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub compliance: Compliance,
}

pub fn policy_status(
    policy: &Policy,
    objects: &[ObjectCompliance],
    previous: Option<&TagPolicyStatus>,
    now: Timestamp,
) -> TagPolicyStatus {
    let mut status = TagPolicyStatus {
        observed_generation: policy.generation,
        ..TagPolicyStatus::default()
    };
    for object in objects
        .iter()
        .filter(|s| s.compliance.matched.contains(&policy.name))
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

fn violations(policy: &Policy, object: &ObjectCompliance) -> Vec<PolicyViolation> {
    let listed = |reason: Reason, message: &str| PolicyViolation {
        namespace: object.namespace.clone(),
        name: object.name.clone(),
        kind: object.kind.clone(),
        reason: reason.to_string(),
        message: clip(message.to_owned()),
    };
    match &object.compliance.violations {
        None => vec![listed(
            Reason::Pending,
            "it is not admitted or has no Service, so it does not get the policy's tags",
        )],
        Some(violations) => (violations.iter())
            .filter(|violation| violation.policy == policy.name)
            .map(|violation| listed(violation.reason, &violation.message))
            .collect(),
    }
}
