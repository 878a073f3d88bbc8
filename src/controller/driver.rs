//! Runs the reconciles of one kind, and times and retries them.

use std::{
    fmt::Debug,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::StreamExt;
use kube::{
    Resource,
    runtime::{
        Controller,
        controller::{self, Action},
        reflector::Store,
    },
};
use serde::de::DeserializeOwned;
use tracing::{debug, warn};

use super::context::Context;
use crate::kube::{
    backoff::backoff, client::cause, object_id::object_id, queue::Queue, writer::is_race,
};

/// Enough to hide the API server's latency without flooding it.
const CONCURRENT_RECONCILES: u16 = 16;

/// Reconciles the objects of one kind as they fall due.
pub fn drive<K, Reconcile>(
    cache: &Store<K>,
    due: &Queue<K>,
    context: &Arc<Context>,
    reconcile: fn(Arc<K>, Arc<Context>) -> Reconcile,
) -> impl Future<Output = ()> + use<K, Reconcile>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + Sync + 'static,
    Reconcile: Future<Output = kube::Result<Action>> + Send + 'static,
{
    let measured = move |object: Arc<K>, context: Arc<Context>| async move {
        measured(
            &*object,
            &context,
            reconcile(object.clone(), context.clone()),
        )
        .await
    };
    Controller::for_stream(futures::stream::pending(), cache.clone())
        .with_config(controller::Config::default().concurrency(CONCURRENT_RECONCILES))
        .reconcile_on(due.subscribe())
        .run(measured, retry, context.clone())
        .for_each(async |_| ())
}

/// For what no watch would report, such as the removal of a ClusterIP Service that is in the way.
pub const LOOK_AGAIN: Duration = Duration::from_secs(5);

/// Counts and times a reconcile.
pub async fn measured<K: Resource<DynamicType = ()>>(
    object: &K,
    context: &Context,
    reconcile: impl Future<Output = kube::Result<Action>>,
) -> kube::Result<Action> {
    let start = Instant::now();
    let result = reconcile.await;
    context
        .metrics
        .reconciled(result_label(&result), start.elapsed());
    if result.is_ok() {
        context
            .states
            .if_known(&object_id(object), |state| state.retries.take());
    }
    result
}

pub fn result_label<T>(result: &kube::Result<T>) -> &'static str {
    match result {
        Ok(_) => "ok",
        Err(error) if is_race(error) => "conflict",
        Err(_) => "error",
    }
}

pub fn retry<K: Resource<DynamicType = ()>>(
    object: Arc<K>,
    error: &kube::Error,
    context: Arc<Context>,
) -> Action {
    let (id, cause) = (object_id(&*object), cause(error));
    if is_race(error) {
        debug!(object = %id, cause, "planning again from newer state");
    } else {
        warn!(object = %id, cause, "a reconcile failed and will be retried");
    }
    let fresh = || backoff(Duration::from_millis(100), Duration::from_secs(15));
    let delay = context
        .states
        .update(&id, |state| state.retries.get_or_insert_with(fresh).next());
    Action::requeue(delay.unwrap_or_default())
}
