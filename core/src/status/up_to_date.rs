//! Computes an IngressController's `UpToDate` condition, which says whether the live load balancer
//! matches the spec.

use k8s_openapi::api::core::v1::Service;

use crate::{
    api::{LoadBalancerStatus, Scope},
    condition::{ConditionValue, Reason},
    frontend::{Frontend, service::load_balancer_class},
    plan::Plan,
    platform::PlatformSetup,
    report::Outcome,
};

const RECREATE_ADVICE: &str = "find what else writes to the Service or builds its load balancer, then delete the Service so that it is created again";

const OUTSIDE_RANGES_ADVICE: &str = "its address is outside --internal-ranges; check what gives it that address, and if it has just been changed, see the Service's Events";

/// Returns the value of `UpToDate`. `actual` is the new `status.loadBalancer`, and `exists` is the
/// value of `LoadBalancerReady`.
pub fn up_to_date(
    platform: PlatformSetup,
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
    // Report a withheld write, unless a replacement waits for approval. That is reported next.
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
    let service = outcome.frontend.as_ref().and_then(Frontend::service);
    let by_address = outcome
        .frontend
        .as_ref()
        .and_then(|it| plan.scope_by_address(it));
    // A private address does not contradict an `External` scope, because there may be NAT in front
    // of the load balancer.
    let actual_scope = actual.scope.filter(|_| by_address != Some(Scope::Internal));
    let scope_mismatch = mismatch(actual_scope, plan.scope, || match by_address {
        Some(_) => OUTSIDE_RANGES_ADVICE.to_owned(),
        None => scope_advice(platform, service, plan.scope),
    });
    let type_mismatch = || {
        mismatch(actual.kind.as_ref(), plan.kind.as_ref(), || {
            type_advice(service)
        })
    };
    if let Some(mismatch) = scope_mismatch.or_else(type_mismatch) {
        return mismatch;
    }
    if outcome.frontend.is_none() || !plan.admitted.is_true() {
        return ConditionValue::unknown(
            Reason::Pending,
            "there is no Service built from this spec yet",
        );
    }
    // If the cloud cannot be read and no earlier read is available, report the failed read.
    let is_unreadable = matches!(
        exists.reason,
        Reason::AccessDenied | Reason::Throttled | Reason::CloudUnreachable
    );
    if is_unreadable && actual.id.is_none() {
        return exists.clone();
    }
    progress.unwrap_or_else(|| {
        let message = match (actual.scope, actual.id) {
            _ if by_address.is_some() => "the Service's address agrees with the declared scope",
            (Some(_), None) => "the Service asks for the declared scope, which lbsteward cannot verify on this platform",
            _ => "the Service has the declared scope and type",
        };
        ConditionValue::yes(Reason::AsDeclared, message)
    })
}

/// Returns a `ScopeMismatch` condition if both values are known and differ. It is used for the load
/// balancer's type as well as its scope.
fn mismatch<T: PartialEq + std::fmt::Display>(
    actual: Option<T>,
    wanted: Option<T>,
    advice: impl FnOnce() -> String,
) -> Option<ConditionValue> {
    let (actual, wanted) = actual
        .zip(wanted)
        .filter(|(actual, wanted)| actual != wanted)?;
    let advice = advice();
    let message = format!("the load balancer is {actual}, but {wanted} is asked for; {advice}");
    Some(ConditionValue::no(Reason::ScopeMismatch, message))
}

fn scope_advice(
    platform: PlatformSetup,
    service: Option<&Service>,
    wanted: Option<Scope>,
) -> String {
    let profile = platform.profile();
    let advice = if profile.is_scope_immutable {
        RECREATE_ADVICE
    } else if service.and_then(|it| profile.scope(it)) == wanted {
        "the cloud controller changes the scope in place, and has not done so yet; if this lasts, see the Service's Events"
    } else {
        "the Service itself asks for the load balancer's current scope, so find what else writes to the Service"
    };
    advice.to_owned()
}

fn type_advice(service: Option<&Service>) -> String {
    match service.and_then(load_balancer_class) {
        Some(class) => format!(
            "the Service has loadBalancerClass {class}, perhaps from a webhook, and that controller builds no other type of load balancer"
        ),
        None => RECREATE_ADVICE.to_owned(),
    }
}
