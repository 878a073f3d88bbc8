//! Follows the hashes of lbsteward's PolicyReports, and says once why it cannot.

use std::{collections::HashMap, time::Duration};

use futures::StreamExt;
use kube::{
    Api,
    api::DynamicObject,
    runtime::watcher::{
        Config,
        Error::{InitialListFailed, WatchStartFailed},
        Event,
    },
};
use lbsteward_core::report::PolicyReport;
use parking_lot::Mutex;
use tracing::{info, warn};

use crate::{
    controller::context::{Context, ReportCause},
    kube::{
        discovery::means_unserved,
        object_id::Name,
        watch::{describe, events, is_forbidden},
    },
};

/// How often a missing CRD or right is looked for.
const LOOK_AGAIN: Duration = Duration::from_secs(10);

/// The hash of each report, by the report's name. It is `None` while the reports cannot be listed.
pub type Stored = Mutex<Option<HashMap<Name, u64>>>;

#[derive(Clone, Copy, PartialEq)]
enum Obstacle {
    NoCrd,
    NoRight,
}

/// `None` stands for every namespace.
pub fn api(context: &Context, namespace: Option<&str>) -> Api<DynamicObject> {
    let (client, resource) = (context.writer.client.clone(), PolicyReport::resource());
    match namespace {
        Some(namespace) => Api::namespaced_with(client, namespace, &resource),
        None => Api::all_with(client, &resource),
    }
}

pub async fn follow(stored: &Stored, context: &Context) {
    let mut reported = None;
    loop {
        let (obstacle, cause) = watch(stored, &mut reported, context).await;
        *stored.lock() = None;
        match obstacle {
            _ if reported == Some(obstacle) => {}
            Obstacle::NoCrd => warn!(
                "no PolicyReports are written, because the cluster does not serve version v1alpha2 of the CRD \
                 policyreports.wgpolicyk8s.io; they start by themselves once it is installed"
            ),
            Obstacle::NoRight => warn!(
                "no PolicyReports are written, because lbsteward lacks a right; they start by themselves once it \
                 has those of manifests/policy-reports: {cause}"
            ),
        }
        reported = Some(obstacle);
        tokio::time::sleep(LOOK_AGAIN).await;
    }
}

/// Returns when it meets something that only an administrator can remove, with the API server's words for it.
async fn watch(
    stored: &Stored,
    reported: &mut Option<Obstacle>,
    context: &Context,
) -> (Obstacle, String) {
    let api = api(context, context.caches.only_namespace.as_deref());
    let config = Config::default().labels(&PolicyReport::selector());
    let mut events = std::pin::pin!(events(api, config));
    let mut listing = HashMap::new();
    loop {
        let Some(event) = events.next().await else {
            unreachable!("a watcher never ends");
        };
        match event {
            Ok(Event::Init) => listing.clear(),
            Ok(Event::InitApply(report)) => note(&mut listing, &report),
            Ok(Event::InitDone) => {
                *stored.lock() = Some(std::mem::take(&mut listing));
                context.reports_due.add_everything();
            }
            Ok(Event::Apply(report)) => {
                // Only an event shows that the watch works too, and not only the list.
                if reported.take().is_some() {
                    info!("PolicyReports are being written now");
                }
                stored.lock().iter_mut().for_each(|it| note(it, &report));
                context
                    .reports_due
                    .add(ReportCause::Stored(Name::of(&report)));
            }
            Ok(Event::Delete(report)) => {
                (stored.lock().iter_mut()).for_each(|it| _ = it.remove(&Name::of(&report)));
                context
                    .reports_due
                    .add(ReportCause::Stored(Name::of(&report)));
            }
            Err(error) => {
                let (client, resource) = (&context.writer.client, PolicyReport::resource());
                if let InitialListFailed(cause) | WatchStartFailed(cause) = &error
                    && means_unserved(client, &resource, cause).await
                {
                    return (Obstacle::NoCrd, describe(&error));
                }
                if is_forbidden(&error) {
                    return (Obstacle::NoRight, describe(&error));
                }
                warn!(
                    cause = describe(&error),
                    "the watch on PolicyReports failed and will be restarted"
                );
            }
        }
    }
}

fn note(hashes: &mut HashMap<Name, u64>, report: &DynamicObject) {
    if PolicyReport::is_ours(report) {
        hashes.insert(Name::of(report), PolicyReport::hash_of(report));
    }
}
