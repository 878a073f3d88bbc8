//! Reconciles Ingresses and Gateways that have a load balancer of their own. Those of one load balancer are
//! planned together, from a cache that has our last writes to all of them.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Service;
use kube::{Api, ResourceExt};
use lbsteward_core::{
    condition::{ConditionValue, Reason},
    frontend::{Catalog, DirectFrontend},
    plan::{
        Cluster,
        direct::{self, DirectPlan, plan_stack},
    },
    policy::Compliance,
    status::{FailedWrite, Outcome},
    sync::{ExpectedTags, SyncRequest},
};
use tracing::warn;

use super::{context::Context, driver::result_label, gather, policy_only};
use crate::kube::{client::cause, object_id::ObjectId, writer::is_race};

const GATHER: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_secs(2);
const CONCURRENT_STACKS: usize = 16;

pub async fn run(context: &Context) {
    let frontends = &context.caches.frontends;
    let (mut last, mut must_retry) = (Arc::<Catalog>::default(), false);
    loop {
        match must_retry {
            true => tokio::time::sleep(RETRY).await,
            false => frontends.changed().await,
        }
        tokio::time::sleep(GATHER).await;
        let Ok(catalog) = frontends.catalog(context.settings.platform) else {
            continue;
        };
        let due = frontends.take_due();
        let is_due = |stack: &&[Arc<DirectFrontend>]| {
            due.all
                || *stack != last.stack_of(&stack[0])
                || stack.iter().any(|it| due.names(&frontends.id(it)))
        };
        let stacks: Vec<_> = catalog
            .stacks()
            .filter(is_due)
            .map(|stack| measured(stack, context))
            .collect();
        let done: Vec<bool> = futures::stream::iter(stacks)
            .buffer_unordered(CONCURRENT_STACKS)
            .collect()
            .await;
        must_retry = done.contains(&false);
        if !Arc::ptr_eq(&last, &catalog) {
            let current: HashSet<ObjectId> =
                catalog.frontends().map(|it| frontends.id(it)).collect();
            let former = last
                .frontends()
                .map(|it| frontends.id(it))
                .filter(|id| !current.contains(id));
            former.for_each(|id| context.states.forget(&id));
        }
        last = catalog;
    }
}

/// Returns false if it has to be tried again after a while.
async fn measured(stack: &[Arc<DirectFrontend>], context: &Context) -> bool {
    // A stack with nothing to write never waits, and thousands of them would hold up the Lease.
    tokio::task::coop::consume_budget().await;
    let start = Instant::now();
    let result = reconcile(stack, context).await;
    context
        .metrics
        .reconciled(result_label(&result), start.elapsed());
    match result {
        // The watch brings what the other writer did, and with it the next reconcile.
        Err(error) if !is_race(&error) => {
            let id = context.caches.frontends.id(&stack[0]);
            warn!(object = %id, cause = cause(&error), "a reconcile failed and will be retried");
            context.caches.frontends.wake(&id);
            false
        }
        _ => true,
    }
}

async fn reconcile(stack: &[Arc<DirectFrontend>], context: &Context) -> kube::Result<()> {
    if stack
        .iter()
        .any(|it| context.writer.is_outdated(&*it.object))
    {
        return Ok(());
    }
    let (frontends, platform) = (&context.caches.frontends, context.settings.platform);
    let cluster = context.caches.cluster(platform);
    let observe = |frontend: &DirectFrontend, service| {
        let withheld = direct::withheld(frontend);
        let expected = |service: &Service| {
            let expected = ExpectedTags::of(service, platform)
                .or_else(|| ExpectedTags::none(service, platform));
            expected?.for_direct(frontend, stack, |key| withheld.contains_key(key))
        };
        gather::with_expectation(vec![service], &frontends.id(frontend), context, expected)
    };
    let mut result = Ok(());
    for plan in plan_stack(&cluster, stack, observe) {
        result = result.and(apply(&plan, &cluster, context).await);
    }
    result
}

async fn apply(direct: &DirectPlan, cluster: &Cluster, context: &Context) -> kube::Result<()> {
    let (frontend, id) = (
        &direct.frontend,
        context.caches.frontends.id(&direct.frontend),
    );
    let namespace = id.namespace.as_deref().unwrap_or_default();
    let mut outcome = Outcome {
        withheld: context.withheld(),
        ..Outcome::default()
    };
    let mut result = Ok(());
    if outcome.withheld.is_none() && direct.next.annotations() != frontend.object.annotations() {
        let api = Api::namespaced_with(context.writer.client.clone(), namespace, &id.dyntype);
        result = context
            .writer
            .update(&api, &*frontend.object, &direct.next)
            .await
            .map(drop);
        match &result {
            Ok(()) => context.events.normal(
                &id,
                &format!("{}Updated", frontend.kind),
                format!("updated the tags of {}", frontend.title()),
            ),
            Err(error) if is_race(error) => return result,
            Err(error) => {
                outcome.failed = Some(FailedWrite {
                    is_invalid: false,
                    message: format!("cannot update {}: {}", frontend.title(), cause(error)),
                })
            }
        }
    }
    let Some(plan) = &direct.plan else {
        context.states.forget(&id);
        if cluster.policies.cover(frontend.kind) && context.caches.namespace(namespace).is_some() {
            context.record_compliance(&id, &Compliance::default(), cluster);
        }
        return result;
    };
    let may_write = outcome.withheld.is_none() && outcome.failed.is_none() && !plan.is_read_only;
    if may_write {
        context
            .states
            .update(&id, |state| state.reverts.note(plan, cluster.platform));
    }
    let expected = direct.expected(cluster.platform);
    let request = |expected| SyncRequest {
        expected,
        may_write,
        reads_health: false,
        interests: plan.interests.clone(),
    };
    context.cloud_sync.submit(
        &id,
        expected.iter().cloned().map(request).collect(),
        frontend.object.creation_timestamp().map(|it| it.0),
    );
    let last_sync = expected
        .map(|it| context.cloud_sync.last_sync(&id, &it))
        .unwrap_or_default();
    (outcome.service, outcome.report, outcome.balancer) =
        (plan.active.clone(), last_sync.report, last_sync.balancer);
    let mut plan = plan.clone();
    if frontend.address().is_none() {
        plan.no_service_reason = Some(ConditionValue::no(
            Reason::Pending,
            format!(
                "waiting for its controller to give {} an address",
                frontend.title()
            ),
        ));
    }
    if let Some(failed) = &outcome.failed {
        let refused = cluster
            .policies
            .tags
            .iter()
            .filter(|it| plan.compliance.matched.contains(&it.header.id));
        let violations: Vec<_> = refused
            .map(|it| {
                it.header
                    .violation(Reason::WriteFailed, "", failed.message.clone())
            })
            .collect();
        plan.compliance
            .violations
            .get_or_insert_default()
            .extend(violations);
    }
    policy_only::report(&id, &plan, &outcome, cluster, context);
    result
}
