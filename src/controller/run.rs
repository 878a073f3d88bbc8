//! Starts the reconcilers and the cloud sync.

use std::sync::Arc;

use kube::Client;

use super::{
    context::{Context, Settings},
    driver::drive,
    ingress_controller, policy_only,
    reverts::RevertTracker,
    standings::{ComplianceIndex, Reported},
    tag_policy,
};
use crate::{
    cache::Caches,
    cloud::Cloud,
    kube::{events::Events, queue::Retries, writer::Writer},
    sync::CloudSync,
    telemetry::Metrics,
};

/// Reconciles until dropped. All state is in the cluster, so it can be dropped at any point.
pub async fn run(
    client: Client,
    caches: Arc<Caches>,
    cloud: Option<impl Cloud>,
    metrics: Arc<Metrics>,
    settings: Settings,
) {
    let (events, publishing) = Events::new(client.clone());
    let cloud_sync = Arc::new(CloudSync::new(
        settings.drift_interval,
        caches.clone(),
        events.clone(),
        metrics.clone(),
    ));
    let syncing = async {
        match &cloud {
            Some(cloud) => cloud_sync.run(cloud).await,
            None => std::future::pending().await,
        }
    };
    let context = Arc::new(Context {
        settings,
        caches: caches.clone(),
        writer: Writer::new(client, events.clone()),
        cloud_sync: cloud_sync.clone(),
        events,
        retries: Retries::default(),
        standings: ComplianceIndex::default(),
        reverts: RevertTracker::default(),
        reported: Reported::default(),
        metrics,
    });
    let controllers = drive(
        &caches.controllers,
        &caches.due_controllers,
        &context,
        |object, context| async move { ingress_controller::reconcile(&object, &context).await },
    );
    let services = drive(
        &caches.services,
        &caches.due_services,
        &context,
        |object, context| async move { policy_only::reconcile(object, &context).await },
    );
    caches.wake_all();
    tokio::join!(
        controllers,
        services,
        syncing,
        publishing,
        tag_policy::publish(&context)
    );
}
