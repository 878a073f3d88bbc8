//! One reconcile of one IngressController: gather, plan, apply, report.

use crate::kube::work::Again;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use lbsteward_core::{
    api::{IngressController, IngressControllerStatus},
    condition::{ConditionType, ConditionValue, Reason},
    plan::{self, Observed, Plan, Step, Write, deletion},
    status,
};

use super::{apply::apply, context::Context, driver::LOOK_AGAIN, gather};
use crate::kube::{
    client::{cause, scoped},
    object_id::{ObjectId, object_id},
};

pub async fn reconcile(controller: &IngressController, context: &Context) -> kube::Result<Again> {
    let id = object_id(controller);
    let observed = match gather::for_controller(controller, &id, context).await {
        Ok(Some(observed)) => observed,
        Ok(None) => return Ok(Some(LOOK_AGAIN)),
        Err(error) => return Err(report_if_denied(controller, error, &id, context).await),
    };
    let releases = deletion::release(controller, &observed);
    if context.withheld().is_none() && !releases.is_empty() {
        for write in &releases {
            context.writer.apply(&id, write).await?;
        }
        return Ok(None);
    }
    if controller.metadata.deletion_timestamp.is_some() {
        return finalize(controller, &observed, &id, context).await;
    }
    let cluster = context.caches.cluster(context.settings.platform);
    let mut plan = plan::plan(controller, &cluster, &observed);
    if deletion::refinalized(controller, plan.may_own).is_some() {
        // That write may keep failing, and the policies' status waits for every object.
        context.record_compliance(&id, &plan.compliance, &cluster);
    }

    let withheld = context
        .withheld()
        .or(controller.spec.paused.then_some("spec.paused is true"));
    if withheld.is_none() && refinalize(controller, plan.may_own, context).await? {
        return Ok(None);
    }
    // The cache may show that a Service was orphaned or deleted before it shows why.
    if withheld.is_none()
        && plan.writes.iter().any(|it| it.adds_owner() || it.creates())
        && !gather::is_current(controller, &context.writer.client).await?
    {
        return Ok(None);
    }
    // The watch event of this write brings the next reconcile.
    if let Some(next) = plan.reannotated(controller).filter(|_| withheld.is_none()) {
        let api = scoped(&context.writer.client, id.namespace.as_deref());
        context.writer.update(&api, controller, &next).await?;
        return Ok(None);
    }
    let is_fought_over = context.states.update(&id, |state| {
        state.reverts.must_pause(&plan, cluster.platform)
    });
    let withheld = withheld
        .or(is_fought_over.then_some("something else keeps reverting that, so lbsteward pauses"));
    let (mut outcome, error) = apply(&plan, &cluster, &observed, withheld, &id, context).await?;
    if let Some(failed) = outcome
        .failed
        .clone()
        .filter(|it| it.is_invalid && plan.may_own && plan.admitted.is_true())
    {
        plan = plan::plan_refused(controller, &cluster, &observed, &failed.message);
        (outcome, _) = apply(&plan, &cluster, &observed, None, &id, context).await?;
        outcome.failed = Some(failed);
    }
    let status = status::status(
        controller.metadata.generation,
        controller.status.as_ref(),
        cluster.platform,
        &plan,
        &outcome,
        Timestamp::now(),
    );
    if let Some(compliance) = status::counted(cluster.platform, &plan, &outcome, &status) {
        context.record_compliance(&id, &compliance, &cluster);
    }
    report(controller, &status, &id, context).await?;
    // No watch tells of a Service that is not ours yet.
    let awaits_adoption = controller.spec.adopt_service.is_some() && !plan.may_own;
    error.map_or(
        Ok(next_action(
            &plan,
            is_fought_over || awaits_adoption,
            observed.now,
        )),
        Err,
    )
}

async fn finalize(
    controller: &IngressController,
    observed: &Observed,
    id: &ObjectId,
    context: &Context,
) -> kube::Result<Again> {
    context.cloud_sync.submit(id, Vec::new(), None);
    if context.withheld().is_none() {
        let writes = deletion::teardown(controller, observed);
        for write in &writes {
            context.writer.apply(id, write).await?;
        }
        // After an update there is more to do, and its watch event brings the next reconcile.
        if !matches!(writes[..], [Write::OpenShiftObject(_, Step::Update { .. })]) {
            refinalize(controller, false, context).await?;
        }
    }
    Ok(None)
}

/// Returns whether it wrote; the watch then brings the next reconcile.
async fn refinalize(
    controller: &IngressController,
    may_own: bool,
    context: &Context,
) -> kube::Result<bool> {
    let Some(next) = deletion::refinalized(controller, may_own) else {
        return Ok(false);
    };
    let api = scoped(
        &context.writer.client,
        controller.metadata.namespace.as_deref(),
    );
    context.writer.update(&api, controller, &next).await?;
    Ok(true)
}

/// A missing right does not pass by itself, so `Ready` must not stay as it was. The API server's message
/// names the verb and the resource. Returns the error, so that the reconcile is retried.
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
    let message = format!("lbsteward lacks a right in Kubernetes: {}", cause(&error));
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

fn next_action(plan: &Plan, must_poll: bool, now: Timestamp) -> Again {
    match plan.wake_at {
        _ if must_poll => Some(LOOK_AGAIN),
        // A day at most, as an instant has a limit and a drain has none.
        Some(at) => Some(
            at.duration_since(now)
                .unsigned_abs()
                .min(Duration::from_hours(24)),
        ),
        None if plan
            .progress
            .iter()
            .chain([&plan.admitted])
            .any(|it| it.reason == Reason::Conflict) =>
        {
            Some(LOOK_AGAIN)
        }
        None => None,
    }
}
