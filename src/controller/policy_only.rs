//! One reconcile of a Service that has no IngressController. It has no status to report in, so its
//! conditions are kept in memory, and their changes become Events.

use std::sync::Arc;

use k8s_openapi::{api::core::v1::Service, jiff::Timestamp};
use kube::runtime::controller::Action;
use lbsteward_core::{
    api::IngressControllerStatus,
    condition::{ConditionStatus, ConditionType, ConditionValue, Reason, is_trouble},
    plan,
    policy::Compliance,
    status,
};

use super::{apply::apply, context::Context, driver::LOOK_AGAIN, gather};
use crate::kube::object_id::object_id;

pub async fn reconcile(service: Arc<Service>, context: &Context) -> kube::Result<Action> {
    let id = object_id(&*service);
    if context.caches.is_claimed(&service) {
        context.states.forget(&id);
        return Ok(Action::await_change());
    }
    let Some(observed) = gather::for_services(vec![service], &id, context) else {
        return Ok(Action::requeue(LOOK_AGAIN));
    };
    let cluster = context.caches.cluster(context.settings.platform);
    let Some(plan) = plan::plan_policy_only(&cluster, &observed) else {
        context.states.forget(&id);
        context.record_compliance(&id, &Compliance::default(), &cluster);
        return Ok(Action::await_change());
    };
    context.record_compliance(&id, &plan.compliance, &cluster);
    let (outcome, error) = apply(&plan, &observed, context.withheld(), &id, context).await?;

    let before = context.states.update(&id, |state| state.status.take());
    let after = status::status(
        None,
        before.as_deref(),
        cluster.platform,
        &plan,
        &outcome,
        Timestamp::now(),
    );
    context
        .metrics
        .observe(&id, |kind| ConditionValue::recall(kind, &after.conditions));
    match &before {
        Some(before) => context
            .events
            .transitions(&id, &before.conditions, &after.conditions),
        None => after
            .conditions
            .iter()
            .filter(|it| is_trouble(it))
            .for_each(|it| context.events.once(&id, it)),
    }
    // What the first reading of the cloud after a restart finds is no transition.
    if before.is_some() || !awaits_reading(&after) {
        context
            .states
            .update(&id, |state| state.status = Some(Box::new(after)));
    }
    error.map_or(Ok(Action::await_change()), Err)
}

fn awaits_reading(status: &IngressControllerStatus) -> bool {
    let exists = ConditionValue::recall(ConditionType::LoadBalancerReady, &status.conditions);
    exists.is_some_and(|it| it.status == ConditionStatus::Unknown && it.reason == Reason::Pending)
}
