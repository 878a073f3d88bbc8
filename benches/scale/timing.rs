//! The timed steps of the IngressController benchmark: creating the objects, changing a policy, and
//! recreating a deleted Service. Each step is done by the operator, and for comparison by a bare
//! Kubernetes client that makes the same writes. The first two steps end when the status of every
//! IngressController shows the change. A status is written after its Service, so the Services are
//! up to date by then.

use std::{
    pin::pin,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{DeleteParams, WatchEvent, WatchParams};
use serde_json::{Value, json};

use crate::{observer::Stage, sandbox::Sandbox};

/// The number of concurrent requests. It equals the operator's number of concurrent reconciles.
const CONCURRENCY: usize = 16;
const RECREATIONS: usize = 21;

/// How long each step took.
#[derive(Debug)]
pub struct Timings {
    pub converge: Duration,
    pub policy_change: Duration,
    /// The median time to recreate one deleted Service.
    pub recreate: Duration,
}

/// What the operator wrote for one IngressController. The bare client sends the same payloads.
pub struct Sample {
    finalizers: Value,
    service: Value,
    status: Value,
}

/// Runs `work` for each number in `0..count`, `CONCURRENCY` at a time.
pub async fn for_each(count: usize, work: impl AsyncFn(usize) -> Result<()>) -> Result<()> {
    stream::iter(0..count)
        .map(|n| work(n))
        .buffer_unordered(CONCURRENCY)
        .try_collect()
        .await
}

pub fn controller(n: usize) -> Value {
    json!({
        "apiVersion": "lbsteward.io/v1", "kind": "IngressController", "metadata": {"name": format!("r{n}")},
        "spec": {"selector": {"app": "router"}, "tags": {"environment": "prod", "owner": "devops"}},
    })
}

/// Creates `size` IngressControllers, and returns the time until all have a Service and a status.
pub async fn converge(sandbox: &Sandbox, size: usize) -> Result<Duration> {
    let create = for_each(size, async |n| {
        sandbox.create(&sandbox.controllers, &controller(n)).await
    });
    until_all_have(sandbox, size, 1, create).await
}

pub async fn change_policy(sandbox: &Sandbox, size: usize) -> Result<Duration> {
    until_all_have(sandbox, size, 2, sandbox.set_policy(2)).await
}

impl Timings {
    pub async fn of_bare_client(sandbox: &Sandbox, size: usize, sample: &Sample) -> Result<Self> {
        let Sandbox {
            controllers,
            services,
            ..
        } = sandbox;
        let write_status = async |n: usize, status: &Value| {
            sandbox.patch(controllers, &format!("r{n}"), status).await
        };
        let service = sample.new_service();
        let create_service = async |n: usize| {
            let mut service = service.clone();
            service["metadata"]["name"] = format!("r{n}-lb").into();
            sandbox.create(services, &service).await
        };

        let status = json!({"status": at_first_revision(&sample.status)});
        let finalizer = json!({"metadata": {"finalizers": sample.finalizers}});
        let create = for_each(size, async |n| {
            sandbox.create(controllers, &controller(n)).await?;
            sandbox
                .patch(controllers, &format!("r{n}"), &finalizer)
                .await?;
            create_service(n).await?;
            write_status(n, &status).await
        });
        let converge = until_all_have(sandbox, size, 1, create).await?;

        let status = json!({"status": sample.status});
        let patch = json!({"metadata": {"annotations": sample.service["metadata"]["annotations"]}});
        let change = for_each(size, async |n| {
            sandbox.patch(services, &format!("r{n}-lb"), &patch).await?;
            write_status(n, &status).await
        });
        Ok(Self {
            converge,
            policy_change: until_all_have(sandbox, size, 2, change).await?,
            recreate: recreate(sandbox, size, create_service).await?,
        })
    }
}

impl Sample {
    /// Copies what the operator wrote for the first IngressController. Call this after the policy
    /// change.
    pub async fn take(sandbox: &Sandbox) -> Result<Self> {
        let mut controller = sandbox.controllers.get("r0").await?;
        Ok(Self {
            finalizers: json!(controller.metadata.finalizers),
            service: json!(sandbox.services.get("r0-lb").await?),
            status: controller.data["status"].take(),
        })
    }

    /// Returns the Service as it was before the policy change, without a name.
    fn new_service(&self) -> Value {
        let Self { service, .. } = self;
        let metadata = &service["metadata"];
        let ports = service["spec"]["ports"].as_array().into_iter().flatten();
        let ports: Vec<Value> = ports.map(|it| json!({"name": it["name"], "port": it["port"], "targetPort": it["targetPort"]})).collect();
        json!({
            "metadata": {
                "labels": metadata["labels"],
                "annotations": at_first_revision(&metadata["annotations"]),
                "ownerReferences": metadata["ownerReferences"],
            },
            "spec": {"type": "LoadBalancer", "externalTrafficPolicy": "Local", "selector": service["spec"]["selector"], "ports": ports},
        })
    }
}

/// Returns `sample` with the value of the `revision` tag changed from 2 back to 1.
fn at_first_revision(sample: &Value) -> Value {
    let text = sample.to_string().replace("revision=2", "revision=1");
    let text = text.replace(r#""value":"2""#, r#""value":"1""#);
    serde_json::from_str(&text).expect("only a digit has changed")
}

/// Runs `cause`, and returns the time until `size` IngressControllers list `revision` in their
/// status.
async fn until_all_have(
    sandbox: &Sandbox,
    size: usize,
    revision: u32,
    cause: impl Future<Output = Result<()>>,
) -> Result<Duration> {
    let start = Instant::now();
    tokio::try_join!(
        sandbox.observer.until_all(size, Stage::Declared(revision)),
        cause
    )?;
    Ok(start.elapsed())
}

/// Deletes Services one at a time, and returns the median time until a watch shows the Service
/// again. `restore` recreates the Service, or does nothing if the operator is running.
pub async fn recreate(
    sandbox: &Sandbox,
    size: usize,
    restore: impl AsyncFn(usize) -> Result<()>,
) -> Result<Duration> {
    let mut times = Vec::new();
    for n in 0..RECREATIONS.min(size) {
        let name = format!("r{n}-lb");
        let version = sandbox
            .services
            .get(&name)
            .await?
            .metadata
            .resource_version
            .unwrap_or_default();
        let events = sandbox
            .services
            .watch(
                &WatchParams::default().fields(&format!("metadata.name={name}")),
                &version,
            )
            .await?;
        let mut added = pin!(
            events.try_filter(|event| std::future::ready(matches!(event, WatchEvent::Added(_))))
        );
        let start = Instant::now();
        sandbox
            .services
            .delete(&name, &DeleteParams::default())
            .await?;
        restore(n).await?;
        added.try_next().await?.context("the watch ended")?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times[times.len() / 2])
}
