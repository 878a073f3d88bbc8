//! Times and retries the reconciles of every kind.

use std::time::{Duration, Instant};

use tracing::{debug, warn};

use super::context::Context;
use crate::kube::{
    backoff::backoff, client::cause, object_id::ObjectId, work::Again, writer::is_race,
};

/// Enough to hide the API server's latency without flooding it.
pub const CONCURRENT_RECONCILES: usize = 16;

/// For what no watch would report, such as the removal of a ClusterIP Service that is in the way.
pub const LOOK_AGAIN: Duration = Duration::from_secs(5);

/// Runs the reconcile of one object, or of the objects that share a load balancer. The first of them keeps the backoff.
pub async fn supervised(
    ids: &[ObjectId],
    context: &Context,
    reconcile: impl Future<Output = kube::Result<Again>>,
) -> Again {
    let (start, id) = (Instant::now(), ids.first()?);
    let result = reconcile.await;
    context
        .metrics
        .reconciled(result_label(&result), start.elapsed());
    let again = match result {
        Ok(again) => {
            context.states.if_known(id, |state| state.retries.take());
            again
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
    // The count takes in the new verdicts, and forgets an object that was deleted during its reconcile.
    for id in ids {
        context.caches.recount.add(id.clone());
    }
    again
}

fn result_label<T>(result: &kube::Result<T>) -> &'static str {
    match result {
        Ok(_) => "ok",
        Err(error) if is_race(error) => "conflict",
        Err(_) => "error",
    }
}
