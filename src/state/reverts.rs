//! Detects another tool that keeps reverting lbsteward's annotations or labels on an object, so
//! that lbsteward can back off. This module counts how often lbsteward has had to write the same
//! value. The counts are kept only in memory, so after a restart lbsteward repeats the write a few
//! more times before it backs off again.

use std::time::{Duration, Instant};

use lbsteward_core::{
    frontend::Frontend,
    ledger::LEDGER,
    plan::{OwnerReverts, Plan, Role},
    sync::RewriteBackoff,
};

use crate::kube::compressed::CompressedJson;

/// The backoff period for an object that another tool or team owns (`Role::Guest`).
/// `RewriteBackoff` measures its pauses in such periods, and forgets a write after a few of them.
/// This period is long, because a tool such as Argo CD may take minutes to revert a write.
const GUEST_PERIOD: Duration = Duration::from_mins(10);

/// The backoff period for a Service that lbsteward created. lbsteward never stops correcting such a
/// Service, so the backoff only slows down a tight loop.
const OWN_PERIOD: Duration = Duration::from_millis(500);

/// Counts the repeated writes to one object. The history is allocated only when the first write is
/// recorded.
#[derive(Default)]
pub struct RevertTracker(Option<Box<RevertHistory>>);

/// The repeated writes to the object with this UID.
struct RevertHistory {
    uid: Option<String>,
    backoff: RewriteBackoff,
    /// The latest ledger (the annotation that records what lbsteward wrote), in case the object's
    /// owner removes it. Kept only for an object that another tool or team owns.
    ledger: Option<CompressedJson<String>>,
}

impl RevertTracker {
    fn tracked(&self, uid: &Option<String>) -> Option<&RevertHistory> {
        self.0.as_deref().filter(|it| it.uid == *uid)
    }

    /// Returns the keys that the object's owner keeps reverting, and the saved copy of the ledger.
    /// Returns `None` if no ledger is saved for the object. That is always so for a Service that
    /// lbsteward created.
    pub fn about(&self, frontend: &Frontend) -> Option<OwnerReverts> {
        let tracked = self.tracked(&frontend.meta().uid)?;
        Some(OwnerReverts {
            ledger: Some(tracked.ledger.as_ref()?.read().ok()?),
            contested: tracked.backoff.contested().map(str::to_owned).collect(),
        })
    }

    /// Whether to postpone the planned writes to a Service that lbsteward created. If something
    /// keeps reverting an annotation or label, each write of that key is followed by a pause. The
    /// plan is postponed only while every key that it would set is in such a pause.
    pub fn must_pause(&self, plan: &Plan) -> bool {
        let Some(tracked) = plan
            .writes
            .first()
            .and_then(|it| self.tracked(&it.metadata().uid))
        else {
            return false;
        };
        let (set, now) = (&plan.reassertions, Instant::now());
        plan.role != Role::Guest
            && !set.is_empty()
            && set
                .iter()
                .all(|(key, value)| !tracked.backoff.may_write(key, Some(value), now))
    }

    /// Counts the writes of a plan that was applied in full. `is_retry` means that the object's
    /// owner has asked lbsteward to try again, which resets the counts.
    pub fn note(&mut self, plan: &Plan, is_retry: bool) {
        let (set, is_guest) = (&plan.reassertions, plan.role == Role::Guest);
        let Some(active) = plan.active.as_ref().filter(|_| is_guest || !set.is_empty()) else {
            return;
        };
        let uid = &active.meta().uid;
        self.0
            .take_if(|it| it.uid != *uid || (is_guest && is_retry));
        let tracked = self.0.get_or_insert_with(|| {
            Box::new(RevertHistory {
                uid: uid.clone(),
                backoff: RewriteBackoff::new(if is_guest { GUEST_PERIOD } else { OWN_PERIOD }),
                ledger: None,
            })
        });
        let now = Instant::now();
        // Old counts expire, except those of contested keys (keys that keep being reverted). On a
        // Service that lbsteward created, those expire too unless this plan sets the key again.
        tracked.backoff.forget_settled(
            |key, is_contested| is_contested && (is_guest || set.contains_key(key)),
            now,
        );
        for (key, value) in set {
            tracked.backoff.wrote(key, Some(value), now);
        }
        if let Some(ledger) = active.annotations().get(LEDGER).filter(|_| is_guest) {
            tracked.ledger = Some(CompressedJson::of(ledger));
        }
    }
}
