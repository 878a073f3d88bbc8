//! One reconcile of a Service that has no IngressController.

use crate::kube::work::Again;
use std::sync::Arc;

use k8s_openapi::{api::core::v1::Service, jiff::Timestamp};
use lbsteward_core::{
    api::IngressControllerStatus,
    condition::{ConditionStatus, ConditionType, ConditionValue, Reason},
    plan::{self, Cluster, Plan},
    policy::Compliance,
    status::{self, Outcome},
};

use super::{apply::apply, context::Context, driver::LOOK_AGAIN, gather};
use crate::kube::object_id::{ObjectId, object_id};

pub async fn reconcile(service: Arc<Service>, context: &Context) -> kube::Result<Again> {
    let id = object_id(&*service);
    if context.caches.is_claimed(&service) {
        context.states.forget(&id);
        return Ok(None);
    }
    let gateway = context
        .caches
        .gateway_of(&service, context.settings.platform);
    let (Ok(gateway), Some(mut observed)) =
        (gateway, gather::for_services(vec![service], &id, context))
    else {
        return Ok(Some(LOOK_AGAIN));
    };
    observed.gateway = gateway;
    let cluster = context.caches.cluster(context.settings.platform);
    let Some(plan) = plan::plan_policy_only(&cluster, &observed) else {
        context.states.forget(&id);
        context.record_compliance(&id, &Compliance::default(), &cluster);
        return Ok(None);
    };

    let (outcome, error) =
        apply(&plan, &cluster, &observed, context.withheld(), &id, context).await?;

    report(&id, &plan, &outcome, &cluster, context);
    error.map_or(Ok(None), Err)
}

/// It has no status of ours, so this goes to Events, metrics and the policies.
pub fn report(id: &ObjectId, plan: &Plan, outcome: &Outcome, cluster: &Cluster, context: &Context) {
    let before = context.states.if_known(id, |state| state.status.clone());
    let mut status = status::status(
        None,
        before.as_deref(),
        cluster.platform,
        plan,
        outcome,
        Timestamp::now(),
    );
    let is_read = !awaits_reading(&status);
    let Some(compliance) = status::counted(cluster.platform, plan, outcome, &status) else {
        return;
    };
    if plan.is_read_only {
        let shown =
            [ConditionType::Admitted, ConditionType::PolicyCompliant].map(|it| it.to_string());
        status.conditions.retain(|it| shown.contains(&it.type_));
    }
    context.report_without_status(id, status, is_read, &compliance, cluster);
}

fn awaits_reading(status: &IngressControllerStatus) -> bool {
    let exists = ConditionValue::recall(ConditionType::LoadBalancerReady, &status.conditions);
    exists.is_some_and(|it| it.status == ConditionStatus::Unknown && it.reason == Reason::Pending)
}
