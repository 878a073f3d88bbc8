//! Reconciles one IngressController in four steps: gather the inputs, compute the plan (the writes
//! that are needed), apply the plan, and write the status.

use crate::kube::work::RequeueAfter;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use lbsteward_core::{
    api::{IngressController, IngressControllerStatus},
    condition::{ConditionType, ConditionValue, Reason},
    plan::{self, Plan, Role, deletion},
    report::FailedWrite,
    status,
};

use super::{
    apply::{apply, is_reading_due},
    context::Context,
    deletion::{finalize, update_finalizer, write_all},
    driver::RECHECK_INTERVAL,
    gather,
};
use crate::kube::{
    client::{cause, scoped},
    object_id::{ObjectId, object_id},
    writer::is_race,
};

pub async fn reconcile(
    controller: &IngressController,
    context: &Context,
) -> kube::Result<RequeueAfter> {
    let id = object_id(controller);
    let observed = match gather::for_controller(controller, &id, context).await {
        Ok(Some(observed)) => observed,
        Ok(None) => return Ok(Some(RECHECK_INTERVAL)),
        Err(error) => return Err(report_if_denied(controller, error, &id, context).await),
    };
    let is_deleting = controller.metadata.deletion_timestamp.is_some();
    if is_deleting {
        // An empty list of requests stops the reading and tagging of its load balancers.
        context.cloud_sync.submit(&id, Vec::new(), None);
    }
    if is_deleting && deletion::has_finalizer(controller) {
        return match finalize(controller, &observed, &id, context).await {
            Ok(()) => Ok(None),
            Err(error) => Err(report_if_denied(controller, error, &id, context).await),
        };
    }
    // Two writes come before the plan's writes: the owner references, which decide what the garbage
    // collector may delete, and the finalizer. If either fails, keep the error in `early_failure`
    // for the status and carry on, so that an existing Service is still repaired.
    let mut early_failure = None;
    let protections = deletion::protect(controller, &observed);
    if context.withheld().is_none() && !protections.is_empty() {
        match write_all(&protections, &id, context).await {
            Ok(()) => return Ok(None),
            Err(error) if is_deleting || is_race(&error) => return Err(error),
            Err(error) => early_failure = Some(("update the owner references", error)),
        }
    }
    if is_deleting {
        return Ok(None);
    }
    let cluster = context.caches.cluster(context.settings.platform);
    let mut plan = plan::plan(controller, &cluster, &observed);
    // `withheld` is the reason not to make the plan's writes, if there is one.
    let mut withheld = context
        .withheld()
        .or(controller.spec.paused.then_some("spec.paused is true"));
    let takes_ownership = (plan.writes.iter()).any(|it| it.adds_owner() || it.creates());

    let mut with_updated_finalizer = None;
    if context.withheld().is_none() {
        let may_own = !controller.spec.paused || deletion::has_finalizer(controller);
        let will_own = may_own && plan.role == Role::Owner && plan.active.is_some();
        match update_finalizer(controller, &observed, will_own, context).await {
            Ok(stored) => with_updated_finalizer = stored,
            Err(error) if is_race(&error) => return Err(error),
            Err(error) => {
                early_failure = Some(("update the finalizers of this object", error));
                withheld = withheld
                    .or(takes_ownership.then_some("the IngressController's finalizer is missing"));
            }
        }
    }
    // Deleting an IngressController orphans or deletes its Service, and the cache may show the
    // Service's change before the IngressController's deletion. The plan would then wrongly own or
    // create the Service again. So check first that the cached IngressController is current, unless
    // a successful write of the finalizer has already proved that.
    if takes_ownership
        && withheld.is_none()
        && with_updated_finalizer.is_none()
        && !gather::is_current(controller, &context.writer.client).await?
    {
        return Ok(None);
    }
    let controller = with_updated_finalizer.as_ref().unwrap_or(controller);
    // The annotation `lbsteward.io/held-scope` keeps an internal load balancer internal after a
    // restore from backup. Add or remove that annotation before the plan's writes. The watch event
    // of this write triggers the next reconcile.
    if let Some(next) = plan
        .with_updated_held_scope(controller)
        .filter(|_| withheld.is_none())
    {
        let api = scoped(&context.writer.client, id.namespace());
        context.writer.update(&api, controller, &next).await?;
        return Ok(None);
    }
    let is_being_reverted = context
        .states
        .update(&id, |state| state.reverts.must_pause(&plan));
    let withheld = withheld.or(is_being_reverted
        .then_some("something else keeps reverting that change, so lbsteward pauses"));
    let (mut outcome, mut error) =
        apply(&plan, &cluster, &observed, withheld, &id, context).await?;
    // If the API server rejected the Service as invalid, the writes after it were skipped. Apply
    // a second plan that only repairs the existing Services.
    if let Some(failed) = outcome
        .failed
        .clone()
        .filter(|it| it.is_invalid && plan.role == Role::Owner && plan.admitted.is_true())
    {
        plan = plan::plan_refused(controller, &cluster, &observed, &failed.message);
        (outcome, _) = apply(&plan, &cluster, &observed, None, &id, context).await?;
        outcome.failed = Some(failed);
    }
    if let Some((action, refusal)) = early_failure {
        outcome.failed.get_or_insert(FailedWrite {
            is_invalid: false,
            message: format!("cannot {action}: {}", cause(&refusal)),
        });
        error.get_or_insert(refusal);
    }
    let (status, compliance) = status::status(
        controller.metadata.generation,
        controller.status.as_ref(),
        &cluster,
        &plan,
        &outcome,
        Timestamp::now(),
    );
    if let Some(compliance) = compliance {
        let is_due = is_reading_due(&plan, &outcome, &cluster);
        context.record_compliance(&id, &compliance, is_due, &cluster);
    }
    report(controller, &status, &id, context).await?;
    // Poll while waiting to adopt a Service, because the watch does not report changes to a Service
    // that lbsteward does not own yet.
    let awaits_adoption = controller.spec.adopt_service.is_some() && plan.role != Role::Owner;
    error.map_or(
        Ok(requeue_after(
            &plan,
            is_being_reverted || awaits_adoption,
            observed.now,
        )),
        Err,
    )
}

/// Sets `Ready` to Unknown if `error` is a 403. A missing permission does not fix itself, so the
/// old condition could otherwise stay in the status indefinitely. The API server's message includes
/// the verb and the resource.
///
/// Always returns an error, so that the reconcile is retried.
async fn report_if_denied(
    controller: &IngressController,
    error: kube::Error,
    id: &ObjectId,
    context: &Context,
) -> kube::Error {
    if !matches!(&error, kube::Error::Api(status) if status.code == 403) {
        return error;
    }
    let mut status = controller.status.clone().unwrap_or_default();
    let message = format!(
        "lbsteward lacks a permission in Kubernetes: {}",
        cause(&error)
    );
    let ready = ConditionValue::unknown(Reason::AccessDenied, message).into_condition(
        ConditionType::Ready,
        controller.metadata.generation,
        &status.conditions,
        Timestamp::now(),
    );
    status.conditions.retain(|it| it.type_ != ready.type_);
    status.conditions.push(ready);
    let reported = report(controller, &status, id, context).await;
    reported.err().unwrap_or(error)
}

/// Updates the metrics, writes the status if it has changed, and records an Event for each new
/// warning.
async fn report(
    controller: &IngressController,
    after: &IngressControllerStatus,
    id: &ObjectId,
    context: &Context,
) -> kube::Result<()> {
    context
        .metrics
        .observe(id, |kind| ConditionValue::recall(kind, &after.conditions));
    context.metrics.replacement(id, after);
    let before = controller.status.as_ref();
    if before != Some(after) {
        let api = scoped(
            &context.writer.client,
            controller.metadata.namespace.as_deref(),
        );
        context
            .writer
            .status(&api, controller, before, after, |it| &it.conditions)
            .await?;
        let is_new = |warning: &&String| before.is_none_or(|it| !it.warnings.contains(warning));
        for warning in after.warnings.iter().filter(is_new) {
            context.events.warning(id, "UnsafeSpec", warning.clone());
        }
    }
    Ok(())
}

/// Returns when to reconcile the IngressController again if nothing changes. `must_poll` means that
/// the reconcile is waiting for something that no watch reports.
fn requeue_after(plan: &Plan, must_poll: bool, now: Timestamp) -> RequeueAfter {
    match plan.wake_at {
        _ if must_poll => Some(RECHECK_INTERVAL),
        // Wait a day at most, because a replacement's drain period can be long enough to overflow
        // an `Instant`.
        Some(at) => Some(
            at.duration_since(now)
                .unsigned_abs()
                .min(Duration::from_hours(24)),
        ),
        // Poll during a conflict, because the other object may go away without a watch event.
        None if plan
            .progress
            .iter()
            .chain([&plan.admitted])
            .any(|it| it.reason == Reason::Conflict) =>
        {
            Some(RECHECK_INTERVAL)
        }
        None => None,
    }
}
