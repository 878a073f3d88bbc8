//! Starts the reconcilers and the cloud sync.

use std::sync::Arc;

use kube::Client;

use super::{
    admission,
    context::{Context, Settings},
    driver::{CONCURRENT_RECONCILES, supervised},
    ingress_controller,
    listener::Listener,
    policy, policy_only, reports,
};
use crate::kube::object_id::{Name, ObjectId, object_id};
use crate::{
    cache::Caches,
    cloud::Cloud,
    kube::{events::Events, writer::Writer},
    state::ObjectStates,
    sync::CloudSync,
    telemetry::Metrics,
};

/// Reconciles until dropped. All state is in the cluster, so it can be dropped at any point.
pub async fn run(
    client: Client,
    caches: Arc<Caches>,
    cloud: Option<Arc<dyn Cloud>>,
    metrics: Arc<Metrics>,
    settings: Settings,
) {
    let is_busy = || {
        [&caches.due_controllers, &caches.due_frontends]
            .iter()
            .any(|it| it.is_longer_than(CONCURRENT_RECONCILES))
    };
    let (events, publishing) = Events::new(client.clone(), is_busy);
    let states = Arc::new(ObjectStates::new(metrics.clone()));
    let listener = Listener {
        caches: caches.clone(),
        events: events.clone(),
        metrics: metrics.clone(),
    };
    let cloud_sync = Arc::new(CloudSync::new(
        settings.drift_interval,
        states.clone(),
        Box::new(listener),
    ));
    let syncing = async {
        match &cloud {
            Some(cloud) => cloud_sync.run(&**cloud).await,
            None => std::future::pending().await,
        }
    };
    let context = Arc::new(Context {
        settings,
        caches: caches.clone(),
        writer: Writer::new(client, events.clone()),
        cloud_sync: cloud_sync.clone(),
        events,
        states,
        metrics,
        reports_due: Default::default(),
    });
    let controllers = caches.due_controllers.run(
        CONCURRENT_RECONCILES,
        |name| caches.is_urgent(name),
        async |name: &Name| {
            let controller = caches.controllers.get(name)?;
            supervised(
                &[object_id(&*controller)],
                &context,
                ingress_controller::reconcile(&controller, &context),
            )
            .await
        },
    );
    let frontends = caches.due_frontends.run(
        CONCURRENT_RECONCILES,
        |_| false,
        async |name: &Name| {
            if let Some(stack) = caches.frontends.stack(name) {
                let reconcile = policy_only::reconcile_stack(name, &stack, &context);
                let ids = Vec::from_iter(stack.iter().map(|it| ObjectId::of_frontend(it)));
                return supervised(&ids, &context, reconcile).await;
            }
            let service = caches.services.get(name)?;
            supervised(
                &[object_id(&*service)],
                &context,
                policy_only::reconcile_service(service, &context),
            )
            .await
        },
    );
    caches.due_controllers.open();
    caches.due_frontends.open();
    caches.wake_all();
    tokio::join!(
        controllers,
        frontends,
        syncing,
        publishing,
        policy::publish(&context),
        reports::publish(&context),
        admission::publish(&context)
    );
}
