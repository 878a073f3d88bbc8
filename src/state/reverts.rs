//! Counts how often lbsteward has had to write the same thing to a Service. After a restart, a rival
//! gets a few more rounds.

use std::time::{Duration, Instant};

use lbsteward_core::{
    frontend::Frontend,
    ledger::LEDGER,
    plan::{OwnerReverts, Plan, Role},
    sync::RewriteBackoff,
};

use crate::kube::compressed::Compressed;

/// An owner such as Argo CD may take minutes over each revert.
const EXISTING_PERIOD: Duration = Duration::from_mins(10);

/// On our own Service nothing is ever given up, so only a tight loop is slowed.
const OWN_PERIOD: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct RevertTracker(Option<Box<Tracked>>);

struct Tracked {
    uid: Option<String>,
    backoff: RewriteBackoff,
    /// Of someone else's Service, as last planned.
    ledger: Option<Compressed<String>>,
}

impl RevertTracker {
    fn tracked(&self, uid: &Option<String>) -> Option<&Tracked> {
        self.0.as_deref().filter(|it| it.uid == *uid)
    }

    /// Returns `None` unless the object is someone else's.
    pub fn about(&self, frontend: &Frontend) -> Option<OwnerReverts> {
        let tracked = self.tracked(&frontend.meta().uid)?;
        Some(OwnerReverts {
            ledger: Some(tracked.ledger.as_ref()?.read().ok()?),
            contested: tracked.backoff.contested().map(str::to_owned).collect(),
        })
    }

    /// Whether the plan for our own Service would only repeat what a rival has just undone again.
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

    /// Notes a plan whose writes were all made. With `is_retry`, the owner has asked for a fresh start.
    pub fn note(&mut self, plan: &Plan, is_retry: bool) {
        let (set, is_guest) = (&plan.reassertions, plan.role == Role::Guest);
        let Some(active) = plan.active.as_ref().filter(|_| is_guest || !set.is_empty()) else {
            return;
        };
        let uid = &active.meta().uid;
        self.0
            .take_if(|it| it.uid != *uid || (is_guest && is_retry));
        let tracked = self.0.get_or_insert_with(|| {
            Box::new(Tracked {
                uid: uid.clone(),
                backoff: RewriteBackoff::new(if is_guest {
                    EXISTING_PERIOD
                } else {
                    OWN_PERIOD
                }),
                ledger: None,
            })
        });
        let now = Instant::now();
        tracked.backoff.forget_settled(
            |key, is_contested| is_contested && (is_guest || set.contains_key(key)),
            now,
        );
        for (key, value) in set {
            tracked.backoff.wrote(key, Some(value), now);
        }
        if let Some(ledger) = active.annotations().get(LEDGER).filter(|_| is_guest) {
            tracked.ledger = Some(Compressed::of(ledger));
        }
    }
}
