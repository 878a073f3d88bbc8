//! Updates an object's annotations after its load balancer has been read from the cloud. It clears
//! finished tag removals from the ledger (the annotation that records what lbsteward wrote). If
//! only the load balancer's controller can fix a problem, it edits the object so that the
//! controller reconciles it again.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::report::Report;
use crate::{ledger::Ledger, string_map::StringMap};

/// The annotation that lbsteward changes to make a cloud controller reconcile a Service. Those
/// controllers reconcile a Service only when it changes.
pub const RESYNC_REQUESTED: &str = "lbsteward.io/resync-requested";
/// The minimum time between two changes of [`RESYNC_REQUESTED`].
const RESYNC_AGAIN_AFTER: SignedDuration = SignedDuration::from_mins(5);
/// The minimum time between two changes of [`RESYNC_REQUESTED`] when a tag's wrong value most
/// likely comes from the controller's own settings.
const CHECK_AGAIN_AFTER: SignedDuration = SignedDuration::from_hours(1);

/// Updates `annotations` and `ledger` from a report that was made for the object as it is stored.
/// `is_own` is true for a Service that lbsteward created.
pub fn follow_up(
    annotations: &mut StringMap,
    ledger: &mut Ledger,
    report: &Report,
    is_own: bool,
    now: Timestamp,
) {
    if report.cleared {
        ledger.removing.clear();
        ledger
            .existing
            .displaced
            .retain(|key, _| ledger.tags.contains_key(key.as_str()));
        ledger.prune();
    }
    let last = annotations
        .get(RESYNC_REQUESTED)
        .and_then(|time| time.parse().ok());
    // For a Service that it created, lbsteward makes the controller remove undeclared rules and
    // listeners. For other objects, it only reports them.
    let repairs_exposure = is_own && report.has_repairable_exposure();
    if report.needs_controller || repairs_exposure {
        let pause = if report.is_final && !repairs_exposure {
            CHECK_AGAIN_AFTER
        } else {
            RESYNC_AGAIN_AFTER
        };
        if last.is_none_or(|last| now.duration_since(last).abs() >= pause) {
            annotations.insert(RESYNC_REQUESTED.to_owned(), now.to_string());
        }
    } else if report.tags.is_true() {
        annotations.remove(RESYNC_REQUESTED);
    }
}
