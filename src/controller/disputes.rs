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
    plan::{Disputes, Plan, Step, Write, reassertions},
    platform::Platform,
    sync::Contest,
};
use parking_lot::Mutex;

use crate::kube::object_id::Subject;

/// An owner such as Argo CD may take minutes over each revert.
const GUEST_PERIOD: Duration = Duration::from_mins(10);

/// On our own Service nothing is ever given up, so only a tight loop is slowed.
const OWN_PERIOD: Duration = Duration::from_millis(500);

struct Record {
    uid: Option<String>,
    contest: Contest,
    ledger: Option<String>,
}

#[derive(Default)]
pub struct DisputeLog(Mutex<HashMap<Subject, Record>>);

impl DisputeLog {
    /// `None` but for someone else's Service.
    pub fn about(&self, subject: &Subject, service: &Service) -> Option<Disputes> {
        let records = self.0.lock();
        let record = records
            .get(subject)
            .filter(|record| record.uid == service.metadata.uid)?;
        Some(Disputes {
            ledger: Some(record.ledger.clone()?),
            contested: record.contest.contested().cloned().collect(),
        })
    }

    /// Whether the plan for our own Service would only repeat what a rival has just undone again.
    pub fn must_pause(&self, subject: &Subject, plan: &Plan, platform: Platform) -> bool {
        let Some(Write::Service(Step::Update { live, next })) =
            plan.writes.first().filter(|_| !plan.is_guest)
        else {
            return false;
        };
        let (records, now) = (self.0.lock(), Instant::now());
        let set = reassertions(platform, live, next);
        records
            .get(subject)
            .filter(|record| record.uid == live.metadata.uid)
            .is_some_and(|record| {
                !set.is_empty()
                    && set
                        .iter()
                        .all(|(key, value)| !record.contest.may_write(key, Some(value), now))
            })
    }

    /// Notes a plan whose writes were all made.
    pub fn note(&self, subject: &Subject, plan: &Plan, platform: Platform) {
        let Some(active) = &plan.active else { return };
        let set = match plan.writes.first() {
            Some(Write::Service(Step::Update { live, next })) => reassertions(platform, live, next),
            _ if plan.is_guest => Default::default(),
            _ => return,
        };
        let fresh = || Record {
            uid: active.uid(),
            contest: Contest::new(if plan.is_guest {
                GUEST_PERIOD
            } else {
                OWN_PERIOD
            }),
            ledger: None,
        };
        let (mut records, now) = (self.0.lock(), Instant::now());
        let mut record = records
            .remove(subject)
            .filter(|record| record.uid == active.metadata.uid)
            .unwrap_or_else(fresh);
        record.contest.forget_settled(
            |key, is_contested| is_contested && (plan.is_guest || set.contains_key(key)),
            now,
        );
        set.iter()
            .for_each(|(key, value)| record.contest.wrote(key, Some(value), now));
        if plan.is_guest {
            record.ledger = active.annotations().get(LEDGER).cloned().or(record.ledger);
        }
        records.insert(subject.clone(), record);
    }

    pub fn forget(&self, subject: &Subject) {
        self.0.lock().remove(subject);
    }
}
