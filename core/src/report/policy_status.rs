//! A policy's status, from the findings of every object.

use k8s_openapi::jiff::Timestamp;

use super::{compliance::Compliance, exceptions::exception_warnings};
use crate::{
    api::{ExposurePolicyStatus, IngressClassStatus, PolicyStatus, PolicyViolation},
    condition::{ConditionType, ConditionValue, MAX_LISTED, Reason, clip},
    platform::Platform,
    policy::{ExposureRule, Finding, Header, Outcome},
    subject::Title,
};

/// All that was judged.
#[derive(Clone, Copy)]
pub struct Tally<'a> {
    pub objects: &'a [Compliance],
    /// Why further objects, which the policy may cover, could not be listed.
    pub unlisted: Option<&'a str>,
    pub now: Timestamp,
}

/// The order of `status.violations`. A long list loses its end, so what is certain comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Violation,
    Unknown,
    WouldChange,
}

pub fn policy_status(
    policy: &Header,
    tally: Tally,
    previous: Option<&PolicyStatus>,
) -> PolicyStatus {
    let mut status = PolicyStatus {
        observed_generation: policy.generation,
        ..PolicyStatus::default()
    };
    let (mut listed, mut failing) = (Vec::new(), 0);
    for object in tally
        .objects
        .iter()
        .filter(|it| it.matched.contains(&policy.id))
    {
        let findings = object.findings.iter().chain(&object.previewed);
        let own = findings.filter(|it| it.is_of(&policy.id) && it.outcome != Outcome::Exempt);
        let own: Vec<&Finding> = own.collect();
        let fails = own.iter().any(|it| it.fails());
        status.matched += 1;
        status.compliant += i64::from(own.is_empty());
        failing += i64::from(fails);
        let worst = own.into_iter().filter(|it| it.fails() == fails);
        listed.extend(worst.map(|it| entry(&object.object, it)));
    }
    listed.sort();
    let (matched, unknown) = (status.matched, status.matched - status.compliant - failing);
    let first_failure = listed.iter().find(|(rank, ..)| *rank != Rank::Unknown);
    let compliant = match (first_failure, tally.unlisted, &policy.problem) {
        (Some((.., reason)), ..) => ConditionValue::no(
            *reason,
            format!("{failing} of {matched} do not comply; see status.violations"),
        ),
        (_, Some(why), _) => ConditionValue::unknown(Reason::Pending, why),
        _ if unknown > 0 => {
            let message =
                format!("{unknown} of {matched} could not be judged; see status.violations");
            ConditionValue::unknown(Reason::Pending, message)
        }
        (.., Some(_)) => ConditionValue::unknown(
            Reason::Pending,
            "the policy is broken, so not all of it was judged",
        ),
        _ => ConditionValue::yes(
            Reason::Compliant,
            "nothing that the policy covers violates it",
        ),
    };
    status.violations = listed
        .into_iter()
        .take(MAX_LISTED)
        .map(|(_, it, _)| it)
        .collect();

    let sound = |reason| {
        policy
            .problem
            .clone()
            .unwrap_or(ConditionValue::yes(reason, "the policy is in force"))
    };
    let previous = previous.map_or(&[][..], |status| &status.conditions);
    status.conditions = [
        (ConditionType::Admitted, sound(Reason::Accepted)),
        (ConditionType::PolicyCompliant, compliant),
        (ConditionType::Ready, sound(Reason::Ready)),
    ]
    .map(|(kind, verdict)| verdict.into_condition(kind, policy.generation, previous, tally.now))
    .into();
    status
}

fn entry(object: &Title, finding: &Finding) -> (Rank, PolicyViolation, Reason) {
    let rank = match finding.reason {
        Reason::WouldChange => Rank::WouldChange,
        _ if finding.fails() => Rank::Violation,
        _ => Rank::Unknown,
    };
    let violation = PolicyViolation {
        namespace: object.namespace.clone(),
        name: object.name.clone(),
        kind: object.kind.clone(),
        reason: finding.reason.to_string(),
        message: clip(finding.sentence()),
    };
    (rank, violation, finding.reason)
}

/// `is_missing` says whether a namespace is known not to exist.
pub fn exposure_status(
    policy: &ExposureRule,
    platform: Platform,
    ingress_classes: Vec<IngressClassStatus>,
    is_missing: impl Fn(&str) -> bool,
    tally: Tally,
    previous: Option<&ExposurePolicyStatus>,
) -> ExposurePolicyStatus {
    let mut exceptions = Vec::from_iter(policy.unexpired.iter().map(|it| it.spec.clone()));
    for exception in &mut exceptions {
        exception.reason = exception.reason.take().map(clip);
        exception.approved_by = exception.approved_by.take().map(clip);
    }
    ExposurePolicyStatus {
        summary: policy_status(&policy.header, tally, previous.map(|it| &it.summary)),
        platform: Some(platform.to_string()),
        exceptions,
        warnings: exception_warnings(policy, is_missing),
        ingress_classes,
    }
}
