//! The condition `UpToDate`: whether the live load balancer is the one that the spec asks for.

use super::outcome::Outcome;
use crate::{
    api::LoadBalancerStatus,
    condition::{ConditionValue, Reason},
    frontend::service::load_balancer_class,
    plan::Plan,
};

/// `exists` is the verdict of `LoadBalancerReady`.
pub fn up_to_date(
    plan: &Plan,
    outcome: &Outcome,
    actual: Option<&LoadBalancerStatus>,
    exists: &ConditionValue,
) -> ConditionValue {
    if let Some(failed) = &outcome.failed {
        return ConditionValue::no(Reason::WriteFailed, &failed.message);
    }
    let progress = plan.progress.clone();
    let awaits_approval = progress
        .as_ref()
        .is_some_and(|it| it.reason == Reason::ReplacementRequired);
    if let Some((why, write)) = outcome
        .withheld
        .zip(plan.writes.first())
        .filter(|_| !awaits_approval)
    {
        return ConditionValue::no(Reason::WritesWithheld, format!("would {write}, but {why}"));
    }
    if let Some(unfinished) = progress.clone().filter(|progress| !progress.is_true()) {
        return unfinished;
    }
    let actual = actual.cloned().unwrap_or_default();
    let class = outcome.service.as_ref().and_then(load_balancer_class);
    if let Some(mismatch) = mismatch(actual.scope, plan.scope, None)
        .or_else(|| mismatch(actual.kind.as_ref(), plan.kind.as_ref(), class))
    {
        return mismatch;
    }
    if outcome.service.is_none() || !plan.admitted.is_true() {
        return ConditionValue::unknown(
            Reason::Pending,
            "there is no Service built from this spec yet",
        );
    }
    let is_unreadable = matches!(
        exists.reason,
        Reason::AccessDenied | Reason::Throttled | Reason::CloudUnreachable
    );
    if is_unreadable && actual.id.is_none() {
        return exists.clone();
    }
    progress.unwrap_or_else(|| {
        let message = match (actual.scope, actual.id) {
            (Some(_), None) => "the Service asks for the declared scope, which lbsteward cannot verify on this platform",
            _ => "the Service has the scope and type asked for",
        };
        ConditionValue::yes(Reason::AsDeclared, message)
    })
}

fn mismatch<T: PartialEq + std::fmt::Display>(
    actual: Option<T>,
    wanted: Option<T>,
    class: Option<&str>,
) -> Option<ConditionValue> {
    let (actual, wanted) = actual
        .zip(wanted)
        .filter(|(actual, wanted)| actual != wanted)?;
    let advice = match class {
        Some(class) => format!("the Service has loadBalancerClass {class}, perhaps from a webhook, and that controller builds no other"),
        None => "find what else writes to the Service or builds its load balancer, then have the Service created again".to_owned(),
    };
    let message = format!("the load balancer is {actual}, but {wanted} is asked for; {advice}");
    Some(ConditionValue::no(Reason::ScopeMismatch, message))
}
