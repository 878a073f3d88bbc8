//! A plan judges the tags that it asks for. Here that verdict meets what was read back.

use super::{load_balancer::not_read_back, outcome::Outcome};
use crate::{
    api::IngressControllerStatus,
    condition::{ConditionStatus, ConditionType, ConditionValue, Reason},
    frontend::service::address,
    plan::Plan,
    platform::Platform,
    policy::Compliance,
};

/// What the policies count, given the object's new status. `None` while that has to wait for a reading.
pub fn counted(
    platform: Platform,
    plan: &Plan,
    outcome: &Outcome,
    status: &IngressControllerStatus,
) -> Option<Compliance> {
    let mut compliance = plan.compliance.clone();
    // A load balancer of our own will be born with the tags that were judged.
    let is_unborn = plan.may_own && outcome.service.as_ref().and_then(address).is_none();
    if !platform.profile().has_tag_api() || is_unborn {
        return Some(compliance);
    }
    let tags = ConditionValue::recall(ConditionType::TagsSynced, &status.conditions)?;
    if awaits_unwritable_tags(platform, outcome, &tags) {
        return None;
    }
    match tags.status {
        ConditionStatus::False => compliance.unverified = Some(tags),
        ConditionStatus::Unknown if tags.reason != Reason::NotVerifiable => {
            compliance.unverified = Some(ConditionValue::unknown(Reason::Pending, tags.message));
        }
        // Status does not list the owner's tags that a policy relies on, so it may recall a verdict on others.
        _ if !plan.may_own && outcome.balancer.is_some() && outcome.report.is_none() => {
            compliance.unverified = Some(not_read_back());
        }
        _ => {}
    }
    Some(compliance)
}

/// The condition `PolicyCompliant`. `tags` is the verdict of `TagsSynced`.
pub fn policy_compliant(
    platform: Platform,
    plan: &Plan,
    outcome: &Outcome,
    tags: &ConditionValue,
    previous: &IngressControllerStatus,
) -> ConditionValue {
    let verdict = plan.compliance.verdict();
    ConditionValue::recall(ConditionType::PolicyCompliant, &previous.conditions)
        .filter(|_| verdict.is_true() && awaits_unwritable_tags(platform, outcome, tags))
        .unwrap_or(verdict)
}

/// After a restart, status still says that there is nothing to tag, but not which tags are there.
fn awaits_unwritable_tags(platform: Platform, outcome: &Outcome, tags: &ConditionValue) -> bool {
    platform.profile().has_tag_api()
        && tags.reason == Reason::NotVerifiable
        && outcome.balancer.is_none()
}
