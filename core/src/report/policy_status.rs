//! Builds the status of a TagPolicy or an ExposurePolicy from the findings of all objects that the
//! policy covers.

use k8s_openapi::jiff::Timestamp;

use super::{
    exceptions::exception_warnings,
    policy_counts::{PolicyCounts, ViolationOrder},
};
use crate::{
    api::{ExposurePolicyStatus, IngressClassStatus, PolicyStatus},
    condition::{ConditionType, ConditionValue, MAX_LISTED, Reason, clip},
    platform::Platform,
    policy::{CompiledExposurePolicy, PolicyHeader},
};

/// The evaluation results from which a policy's status is built.
#[derive(Clone, Copy)]
pub struct StatusInput<'a> {
    pub objects: &'a PolicyCounts,
    /// If lbsteward failed to list some objects that the policy may cover, this is the reason.
    pub unlisted: Option<&'a str>,
    pub now: Timestamp,
}

/// Returns the status fields that both kinds of policy have: counts, violations and conditions.
pub fn policy_status(
    policy: &PolicyHeader,
    input: StatusInput,
    previous: Option<&PolicyStatus>,
) -> PolicyStatus {
    let counts = input.objects.of(&policy.id);
    let listed = |rank| counts.violations(&policy.id, rank);
    let ranks = [
        ViolationOrder::Violation,
        ViolationOrder::Unknown,
        ViolationOrder::WouldChange,
    ];
    let violations = ranks.into_iter().flat_map(listed).take(MAX_LISTED);
    let mut status = PolicyStatus {
        observed_generation: policy.generation,
        matched: counts.matched,
        compliant: counts.compliant,
        violations: violations.map(|(it, _)| it).collect(),
        ..PolicyStatus::default()
    };
    let (matched, failing) = (counts.matched, counts.failing);
    let unknown = matched - counts.compliant - failing;
    let first_failure = listed(ViolationOrder::Violation)
        .chain(listed(ViolationOrder::WouldChange))
        .next();
    let compliant = match (first_failure, input.unlisted, &policy.problem) {
        (Some((_, reason)), ..) => ConditionValue::no(
            reason,
            format!("{failing} of {matched} do not comply; see status.violations"),
        ),
        (_, Some(why), _) => ConditionValue::unknown(Reason::Pending, why),
        _ if unknown > 0 => {
            let message =
                format!("{unknown} of {matched} could not be checked; see status.violations");
            ConditionValue::unknown(Reason::Pending, message)
        }
        (.., Some(_)) => ConditionValue::unknown(
            Reason::Pending,
            "the policy is broken, so some of its rules were not checked",
        ),
        _ => ConditionValue::yes(
            Reason::Compliant,
            "nothing that the policy covers violates it",
        ),
    };

    let true_unless_broken = |reason| {
        policy
            .problem
            .clone()
            .unwrap_or(ConditionValue::yes(reason, "the policy is in force"))
    };
    let previous = previous.map_or(&[][..], |status| &status.conditions);
    status.conditions = [
        (
            ConditionType::Admitted,
            true_unless_broken(Reason::Accepted),
        ),
        (ConditionType::PolicyCompliant, compliant),
        (ConditionType::Ready, true_unless_broken(Reason::Ready)),
    ]
    .map(|(kind, verdict)| verdict.into_condition(kind, policy.generation, previous, input.now))
    .into();
    status
}

/// Returns the status of an ExposurePolicy. `is_missing` returns true for a namespace that is known
/// not to exist.
pub fn exposure_status(
    policy: &CompiledExposurePolicy,
    platform: Platform,
    ingress_classes: Vec<IngressClassStatus>,
    is_missing: impl Fn(&str) -> bool,
    input: StatusInput,
    previous: Option<&ExposurePolicyStatus>,
) -> ExposurePolicyStatus {
    let mut exceptions = Vec::from_iter(policy.unexpired.iter().map(|it| it.spec.clone()));
    for exception in &mut exceptions {
        exception.reason = exception.reason.take().map(clip);
        exception.approved_by = exception.approved_by.take().map(clip);
    }
    ExposurePolicyStatus {
        summary: policy_status(&policy.header, input, previous.map(|it| &it.summary)),
        platform: Some(platform.to_string()),
        exceptions,
        warnings: exception_warnings(policy, is_missing),
        ingress_classes,
    }
}
