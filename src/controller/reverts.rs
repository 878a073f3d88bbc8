//! Counts how often lbsteward has had to write the same thing to a Service. This is the one state
//! that is only in memory: after a restart, a rival gets a few more rounds.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use lbsteward_core::{
    ledger::LEDGER,
    plan::{OwnerReverts, Plan, Step, Write, reassertions},
    platform::Platform,
    sync::RewriteBackoff,
};
use parking_lot::Mutex;

use crate::kube::object_id::ObjectId;

/// An owner such as Argo CD may take minutes over each revert.
const EXISTING_PERIOD: Duration = Duration::from_mins(10);

/// On our own Service nothing is ever given up, so only a tight loop is slowed.
const OWN_PERIOD: Duration = Duration::from_millis(500);

struct Record {
    uid: Option<String>,
    backoff: RewriteBackoff,
    ledger: Option<String>,
}

#[derive(Default)]
pub struct RevertTracker(Mutex<HashMap<ObjectId, Record>>);

impl RevertTracker {
    /// `None` but for someone else's Service.
    pub fn about(&self, id: &ObjectId, service: &Service) -> Option<OwnerReverts> {
        let records = self.0.lock();
        let record = records
            .get(id)
            .filter(|record| record.uid == service.metadata.uid)?;
        Some(OwnerReverts {
            ledger: Some(record.ledger.clone()?),
            contested: record.backoff.contested().cloned().collect(),
        })
    }

    /// Whether the plan for our own Service would only repeat what a rival has just undone again.
    pub fn must_pause(&self, id: &ObjectId, plan: &Plan, platform: Platform) -> bool {
        let Some(Write::Service(Step::Update { live, next })) =
            plan.writes.first().filter(|_| !plan.is_existing)
        else {
            return false;
        };
        let (records, now) = (self.0.lock(), Instant::now());
        let set = reassertions(platform, live, next);
        records
            .get(id)
            .filter(|record| record.uid == live.metadata.uid)
            .is_some_and(|record| {
                !set.is_empty()
                    && set
                        .iter()
                        .all(|(key, value)| !record.backoff.may_write(key, Some(value), now))
            })
    }

    /// Notes a plan whose writes were all made.
    pub fn note(&self, id: &ObjectId, plan: &Plan, platform: Platform) {
        let Some(active) = &plan.active else { return };
        let set = match plan.writes.first() {
            Some(Write::Service(Step::Update { live, next })) => reassertions(platform, live, next),
            _ if plan.is_existing => Default::default(),
            _ => return,
        };
        let fresh = || Record {
            uid: active.uid(),
            backoff: RewriteBackoff::new(if plan.is_existing {
                EXISTING_PERIOD
            } else {
                OWN_PERIOD
            }),
            ledger: None,
        };
        let (mut records, now) = (self.0.lock(), Instant::now());
        let mut record = records
            .remove(id)
            .filter(|record| record.uid == active.metadata.uid)
            .unwrap_or_else(fresh);
        record.backoff.forget_settled(
            |key, is_contested| is_contested && (plan.is_existing || set.contains_key(key)),
            now,
        );
        set.iter()
            .for_each(|(key, value)| record.backoff.wrote(key, Some(value), now));
        if plan.is_existing {
            record.ledger = active.annotations().get(LEDGER).cloned().or(record.ledger);
        }
        records.insert(id.clone(), record);
    }

    pub fn forget(&self, id: &ObjectId) {
        self.0.lock().remove(id);
    }
}
