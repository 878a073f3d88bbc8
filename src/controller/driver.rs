//! Wraps the reconciles of IngressControllers, Services, Ingresses and Gateways. It records their
//! duration and result in the metrics, and schedules a retry with backoff after a failure.

use std::time::{Duration, Instant};

use tracing::{debug, warn};

use super::context::Context;
use crate::kube::{
    backoff::backoff, client::cause, object_id::ObjectId, work::RequeueAfter, writer::is_race,
};

/// How many reconciles each work queue runs at once. This is enough to hide the API server's
/// latency without flooding it.
pub const CONCURRENT_RECONCILES: usize = 16;

/// How soon to reconcile again when waiting for a change that no watch reports, such as the
/// deletion of a ClusterIP Service whose name is needed.
pub const RECHECK_INTERVAL: Duration = Duration::from_secs(5);

/// Runs the reconcile of one object, or of several objects that share a load balancer. Returns when
/// to reconcile again. The backoff state is stored with the first object in `ids`.
pub async fn run_with_backoff(
    ids: &[ObjectId],
    context: &Context,
    reconcile: impl Future<Output = kube::Result<RequeueAfter>>,
) -> RequeueAfter {
    let (start, id) = (Instant::now(), ids.first()?);
    let result = reconcile.await;
    context
        .metrics
        .reconciled(result_label(&result), start.elapsed());
    let requeue_after = match result {
        Ok(requeue_after) => {
            context.states.if_known(id, |state| state.retries.take());
            requeue_after
        }
        Err(error) => {
            if is_race(&error) {
                debug!(object = %id, cause = cause(&error), "planning again from newer state");
            } else {
                warn!(object = %id, cause = cause(&error), "a reconcile failed and will be retried");
            }
            let fresh = || Box::new(backoff(Duration::from_millis(100), Duration::from_secs(15)));
            (context.states).update(id, |state| state.retries.get_or_insert_with(fresh).next())
        }
    };
    // Update the policies' counts with the new results. The recount also drops the state of an
    // object that was deleted during its reconcile.
    for id in ids {
        context.caches.recount.add(id.clone());
    }
    requeue_after
}

fn result_label<T>(result: &kube::Result<T>) -> &'static str {
    match result {
        Ok(_) => "ok",
        Err(error) if is_race(error) => "conflict",
        Err(_) => "error",
    }
}
