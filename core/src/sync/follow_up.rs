//! What a report changes on the Service and in its ledger.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::report::Report;
use crate::{ledger::Ledger, string_map::StringMap};

/// Cloud controllers look at a Service only when it changes, so a change here makes them look.
pub const NUDGE: &str = "lbsteward.io/resync-requested";
const NUDGE_AGAIN_AFTER: SignedDuration = SignedDuration::from_mins(5);
/// The same where the controller most likely means the value that it keeps.
const CHECK_AGAIN_AFTER: SignedDuration = SignedDuration::from_hours(1);

/// Acts on a report about an object as it is stored.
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
    let last = annotations.get(NUDGE).and_then(|time| time.parse().ok());
    // lbsteward repairs the exposure of its own load balancers only, and merely reports that of others.
    let repairs_exposure = is_own && report.has_repairable_exposure();
    if report.needs_controller || repairs_exposure {
        let pause = if report.is_final && !repairs_exposure {
            CHECK_AGAIN_AFTER
        } else {
            NUDGE_AGAIN_AFTER
        };
        if last.is_none_or(|last| now.duration_since(last).abs() >= pause) {
            annotations.insert(NUDGE.to_owned(), now.to_string());
        }
    } else if report.tags.is_true() {
        annotations.remove(NUDGE);
    }
}
