//! Counts how often lbsteward has had to write the same thing to a Service. After a restart, a rival
//! gets a few more rounds.

use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use lbsteward_core::{
    ledger::LEDGER,
    plan::{OwnerReverts, Plan, Step, Write, reassertions},
    platform::Platform,
    string_map::StringMap,
    sync::RewriteBackoff,
};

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
    ledger: Option<String>,
}

impl RevertTracker {
    fn tracked(&self, service: &Service) -> Option<&Tracked> {
        self.0
            .as_deref()
            .filter(|it| it.uid == service.metadata.uid)
    }

    /// `None` but for someone else's Service.
    pub fn about(&self, service: &Service) -> Option<OwnerReverts> {
        let tracked = self.tracked(service)?;
        Some(OwnerReverts {
            ledger: Some(tracked.ledger.clone()?),
            contested: tracked.backoff.contested().map(str::to_owned).collect(),
        })
    }

    /// Whether the plan for our own Service would only repeat what a rival has just undone again.
    pub fn must_pause(&self, plan: &Plan, platform: Platform) -> bool {
        let Some(Write::Service(Step::Update { live, next })) = plan.writes.first() else {
            return false;
        };
        let Some(tracked) = self.tracked(live) else {
            return false;
        };
        let (set, now) = (reassertions(platform, live, next), Instant::now());
        !plan.is_existing
            && !set.is_empty()
            && set
                .iter()
                .all(|(key, value)| !tracked.backoff.may_write(key, Some(value), now))
    }

    /// Notes a plan whose writes were all made.
    pub fn note(&mut self, plan: &Plan, platform: Platform) {
        let Some(active) = &plan.active else { return };
        let set = match plan.writes.first() {
            Some(Write::Service(Step::Update { live, next })) => reassertions(platform, live, next),
            _ if plan.is_existing => StringMap::new(),
            _ => return,
        };
        self.0
            .take_if(|it| it.uid != active.metadata.uid || plan.is_retry);
        let tracked = self.0.get_or_insert_with(|| {
            Box::new(Tracked {
                uid: active.uid(),
                backoff: RewriteBackoff::new(if plan.is_existing {
                    EXISTING_PERIOD
                } else {
                    OWN_PERIOD
                }),
                ledger: None,
            })
        });
        let now = Instant::now();
        tracked.backoff.forget_settled(
            |key, is_contested| is_contested && (plan.is_existing || set.contains_key(key)),
            now,
        );
        for (key, value) in &set {
            tracked.backoff.wrote(key, Some(value), now);
        }
        if plan.is_existing
            && let Some(ledger) = active.annotations().get(LEDGER)
        {
            tracked.ledger = Some(ledger.clone());
        }
    }
}
