//! Reconciles the objects that have no IngressController. Only policies apply to these objects.
//! The unit of work is either one Service or one *stack*. A stack is the set of Ingresses that
//! share a load balancer, or a single Gateway.

use std::sync::Arc;

use k8s_openapi::{api::core::v1::Service, jiff::Timestamp};
use lbsteward_core::{
    api::IngressControllerStatus,
    condition::{ConditionStatus, ConditionType, ConditionValue, Reason},
    frontend::{Frontend, Members},
    plan::{self, Cluster, ClusterView, ObservedState, Plan, Role},
    policy::Selection,
    status,
};

use super::{
    apply::{apply, is_reading_due},
    context::Context,
    driver::RECHECK_INTERVAL,
    gather,
};
use crate::kube::{
    object_id::{Name, ObjectId, object_id},
    work::RequeueAfter,
};

/// Reconciles one Service, unless an IngressController owns it or has it as its `existingService`.
pub async fn reconcile_service(
    service: Arc<Service>,
    context: &Context,
) -> kube::Result<RequeueAfter> {
    let (id, caches) = (object_id(&*service), &context.caches);
    if caches.is_claimed(&service) {
        context.states.forget(&id);
        return Ok(None);
    }
    let cluster = caches.cluster(context.settings.platform);
    if !cluster.platform.profile().has_load_balancer(&service) {
        context.leave_alone(&id, &cluster);
        return Ok(None);
    }
    let observed = caches
        .knows_gateway_of(&service)
        .then(|| caches.observe_frontend(Frontend::Service(service)));
    let Some(observed) = observed.and_then(|it| gather::with_remembered_state(it, &id, context))
    else {
        return Ok(Some(RECHECK_INTERVAL));
    };
    let plan = plan::plan_policy_only(&cluster, &observed);
    apply_and_report(&id, &plan, &observed, &cluster, context)
        .await
        .map(|()| None)
}

/// Reconciles the members of a stack together. Does nothing until the cache reflects lbsteward's
/// last write to every member.
pub async fn reconcile_stack(
    name: &Name,
    stack: &Members,
    context: &Context,
) -> kube::Result<RequeueAfter> {
    // Yield to other tasks. A stack with nothing to write never awaits, so thousands of them in a
    // row would delay the renewal of the Lease.
    tokio::task::coop::consume_budget().await;
    // If a Gateway has a LoadBalancerConfiguration, lbsteward writes to that object instead.
    let is_outdated = |it: Frontend| {
        let configuration = it.configuration().map(|it| &it.object);
        let written = configuration.or(it.direct().map(|it| &it.object));
        written.is_some_and(|it| context.writer.is_outdated(&**it))
    };
    if Frontend::each_of(stack).any(is_outdated) {
        return Ok(None);
    }
    let caches = &context.caches;
    let cluster = caches.cluster(context.settings.platform);
    let id = |frontend: &Frontend| frontend.direct().map(ObjectId::of_frontend);
    let observe = |it: &Frontend| {
        gather::with_remembered_state(caches.observe_frontend(it.clone()), &id(it)?, context)
    };
    let mut result = Ok(None);
    for (observed, plan) in plan::plan_stack(&cluster, stack, observe) {
        // A member can move to another stack during this loop. The last write to that member must
        // come from the new stack's reconcile. So skip a member that has already moved. If a member
        // moves while its plan is being applied, queue it again.
        let is_member = |id: &ObjectId| caches.frontends.is_in_stack(id, name);
        if let Some(id) = observed.direct.as_ref().and_then(id).filter(is_member) {
            result = apply_and_report(&id, &plan, &observed, &cluster, context)
                .await
                .and(result);
            if !is_member(&id) {
                caches.wake(&id);
            }
        }
    }
    result
}

/// Applies the plan for one object and reports the result. lbsteward writes no status on these
/// objects, so the result goes to Events, metrics and the policies' status.
async fn apply_and_report(
    id: &ObjectId,
    plan: &Plan,
    observed: &ObservedState,
    cluster: &Cluster,
    context: &Context,
) -> kube::Result<()> {
    // `Role::Reader` means that lbsteward only reads this object's load balancer. If no policy
    // selects the object either, there is nothing to do.
    let selection = Selection::new(&cluster.policies, &plan.identity);
    if plan.role == Role::Reader && selection.ids().is_empty() {
        context.leave_alone(id, cluster);
        return Ok(());
    }
    let (outcome, error) = apply(plan, cluster, observed, context.withheld(), id, context).await?;
    let before = context
        .states
        .if_known(id, |state| state.status.as_ref()?.read().ok());
    let (before, now) = (before.as_ref(), Timestamp::now());
    // This status is kept only in memory. Its changes become Events.
    let (mut status, compliance) = status::status(None, before, cluster, plan, &outcome, now);
    let is_read = !awaits_reading(&status);
    if plan.role == Role::Reader {
        // Report only the conditions that matter when lbsteward writes nothing.
        let mut shown = vec![ConditionType::Admitted, ConditionType::PolicyCompliant];
        // Add `UpToDate` if there is a fault. Also add it if the previous status had one, so that
        // the recovery produces an Event.
        let has_error = compliance.iter().any(|it| it.controller_error().is_some());
        if has_error || before.into_iter().chain([&status]).any(differs_from_object) {
            shown.push(ConditionType::UpToDate);
        }
        let is_shown = |kind: &str| shown.iter().any(|it| it.to_string() == kind);
        status.conditions.retain(|it| is_shown(&it.type_));
    }
    if let Some(compliance) = compliance {
        let is_due = is_reading_due(plan, &outcome, cluster);
        if context.report_without_status(id, before, &status, is_read) {
            context.record_compliance(id, &compliance, is_due, cluster);
        }
    }
    error.map_or(Ok(()), Err)
}

/// Returns whether the status shows one of two faults: the load balancer admits more traffic than
/// its object declares, or the load balancer's controller fails to apply the object.
fn differs_from_object(status: &IngressControllerStatus) -> bool {
    ConditionValue::recall(ConditionType::UpToDate, &status.conditions).is_some_and(|it| {
        matches!(
            it.reason,
            Reason::ExposureDrift | Reason::ProvisioningFailed
        )
    })
}

/// Returns whether the status is still waiting for a read of the load balancer.
fn awaits_reading(status: &IngressControllerStatus) -> bool {
    let exists = ConditionValue::recall(ConditionType::LoadBalancerReady, &status.conditions);
    exists.is_some_and(|it| it.status == ConditionStatus::Unknown && it.reason == Reason::Pending)
}
