//! Starts the operator's tasks: the reconcilers, the cloud sync (the loop that reads and tags load
//! balancers), and the writers of Events, policy status, PolicyReports and admission rules.

use std::sync::Arc;

use kube::Client;

use super::{
    admission,
    context::{Context, Settings},
    driver::{CONCURRENT_RECONCILES, run_with_backoff},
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

/// Runs the operator until this future is dropped. Dropping it is safe at any point, because all
/// persistent state is in the cluster.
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
    let (events, sending_events) = Events::new(client.clone(), is_busy);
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
            run_with_backoff(
                &[object_id(&*controller)],
                &context,
                ingress_controller::reconcile(&controller, &context),
            )
            .await
        },
    );
    // This queue holds the Services, Ingresses and Gateways that have no IngressController.
    let frontends = caches.due_frontends.run(
        CONCURRENT_RECONCILES,
        |_| false,
        async |name: &Name| {
            if let Some(stack) = caches.frontends.stack(name) {
                let reconcile = policy_only::reconcile_stack(name, &stack, &context);
                let ids = Vec::from_iter(stack.iter().map(|it| ObjectId::of_frontend(it)));
                return run_with_backoff(&ids, &context, reconcile).await;
            }
            let service = caches.services.get(name)?;
            run_with_backoff(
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
        sending_events,
        policy::publish(&context),
        reports::publish(&context),
        admission::publish(&context)
    );
}
