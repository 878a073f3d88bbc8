//! Reports the problems that do not come from a policy rule. There are three kinds:
//!
//! - A fault was recorded for the object, such as a refused spec or a failed write.
//! - The TagPolicies cannot be checked yet, because the spec is refused or its Service is missing.
//! - Some of the tags in the cloud are not known.

use crate::{
    condition::{ConditionValue, Reason},
    policy::{compile::Policy, finding::Finding, selection::Selection},
    subject::{FaultAudience, Subject},
};

/// The message for an IngressController whose spec is refused or whose Service does not exist.
pub const NOT_JUDGED: &str =
    "policies are checked once the spec is admitted and its Service exists";

pub fn check(selection: &Selection, subject: &Subject) -> Vec<Finding> {
    let mut findings = Vec::new();
    for fault in &subject.faults {
        let tag = || {
            subject
                .declared
                .as_ref()?
                .sources
                .get(fault.key.as_deref()?)
        };
        let policies = match fault.audience {
            FaultAudience::NoPolicy => Vec::new(),
            FaultAudience::Writers => selection.writing.clone(),
            FaultAudience::Source => Vec::from_iter(tag().and_then(|it| selection.source_of(it))),
        };
        let finding = Finding {
            key: fault.key.clone(),
            basis: fault.basis,
            ports: fault.ports.clone(),
            ..Finding::from(&fault.verdict)
        };
        findings.extend(copy_per_policy(policies, finding));
    }
    let in_force = || selection.in_force().collect();
    if subject.declared.is_none() && selection.in_force().next().is_some() {
        let verdict = ConditionValue::unknown(Reason::Pending, NOT_JUDGED);
        findings.extend(copy_per_policy(in_force(), Finding::from(&verdict)));
    }
    if let Some(doubt) = &subject.cloud.doubt {
        findings.extend(copy_per_policy(in_force(), Finding::from(doubt).unknown()));
    }
    findings
}

/// Returns a copy of the finding for each policy. If there is no policy, returns the finding alone.
fn copy_per_policy(policies: Vec<&Policy>, finding: Finding) -> Vec<Finding> {
    if policies.is_empty() {
        return vec![finding];
    }
    let copy = |policy: &Policy| finding.clone().of(policy.header.id.clone());
    policies.into_iter().map(copy).collect()
}
