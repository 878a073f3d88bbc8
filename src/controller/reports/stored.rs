//! Watches the PolicyReports that lbsteward has written, and keeps a hash of each. If the CRD or a
//! permission is missing, this logs one warning and keeps trying.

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

/// How often to try again while the CRD or a permission is missing.
const RECHECK_INTERVAL: Duration = Duration::from_secs(10);

/// The hash of each report, by the report's name. It is `None` while the reports cannot be listed.
pub type StoredHashes = Mutex<Option<HashMap<Name, u64>>>;

/// Why the reports cannot be watched.
#[derive(Clone, Copy, PartialEq)]
enum WatchBlocker {
    NoCrd,
    NoPermission,
}

/// Returns the API for the PolicyReports in `namespace`, or in all namespaces if it is `None`.
pub fn api(context: &Context, namespace: Option<&str>) -> Api<DynamicObject> {
    let (client, resource) = (context.writer.client.clone(), PolicyReport::resource());
    match namespace {
        Some(namespace) => Api::namespaced_with(client, namespace, &resource),
        None => Api::all_with(client, &resource),
    }
}

/// Keeps `stored` up to date. Runs forever.
pub async fn follow(stored: &StoredHashes, context: &Context) {
    let mut last_logged = None;
    loop {
        let (blocker, cause) = watch(stored, &mut last_logged, context).await;
        *stored.lock() = None;
        match blocker {
            _ if last_logged == Some(blocker) => {}
            WatchBlocker::NoCrd => warn!(
                "no PolicyReports are written, because the cluster does not serve version v1alpha2 of the CRD \
                 policyreports.wgpolicyk8s.io; writing starts automatically once the CRD is installed"
            ),
            WatchBlocker::NoPermission => warn!(
                "no PolicyReports are written, because lbsteward lacks a permission; writing starts automatically once it \
                 has the permissions in manifests/policy-reports: {cause}"
            ),
        }
        last_logged = Some(blocker);
        tokio::time::sleep(RECHECK_INTERVAL).await;
    }
}

/// Runs the watch until it hits a problem that only an administrator can fix. Returns the problem
/// and the API server's error message. `last_logged` is the problem that the caller last warned
/// about. It is cleared once the watch works.
async fn watch(
    stored: &StoredHashes,
    last_logged: &mut Option<WatchBlocker>,
    context: &Context,
) -> (WatchBlocker, String) {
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
            Ok(Event::InitApply(report)) => record_hash(&mut listing, &report),
            Ok(Event::InitDone) => {
                *stored.lock() = Some(std::mem::take(&mut listing));
                context.reports_due.add_everything();
            }
            Ok(Event::Apply(report)) => {
                // A successful list does not prove that the watch is permitted, but an event does.
                if last_logged.take().is_some() {
                    info!("PolicyReports are being written now");
                }
                stored
                    .lock()
                    .iter_mut()
                    .for_each(|it| record_hash(it, &report));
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
                    return (WatchBlocker::NoCrd, describe(&error));
                }
                if is_forbidden(&error) {
                    return (WatchBlocker::NoPermission, describe(&error));
                }
                warn!(
                    cause = describe(&error),
                    "the watch on PolicyReports failed and will be restarted"
                );
            }
        }
    }
}

fn record_hash(hashes: &mut HashMap<Name, u64>, report: &DynamicObject) {
    if PolicyReport::is_ours(report) {
        hashes.insert(Name::of(report), PolicyReport::hash_of(report));
    }
}
