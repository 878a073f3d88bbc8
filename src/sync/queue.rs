//! Which load balancers are due, and when each is looked at next.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use backon::ExponentialBackoff;
use k8s_openapi::jiff::Timestamp;
use lbsteward_core::{
    condition::Reason,
    string_map::StringMap,
    sync::{ExpectedTags, Report, RewriteBackoff},
};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::attempt::{History, LastSync, SyncAttempt, SyncRequest};
use crate::{
    cache::Caches,
    cloud::Cloud,
    kube::{backoff::backoff, events::Events, object_id::ObjectId},
    telemetry::Metrics,
};

/// Targets that arrive this close together share their calls.
const GATHER: Duration = Duration::from_millis(50);

/// A new target waits for at most this many others.
const ROUND: usize = 100;

/// The cloud controller adds a Classic load balancer's tags again at every sync, and one that began
/// before a tag left the annotation can take this long to finish.
const SETTLE: Duration = Duration::from_secs(5);

/// The cloud controller builds the parts for new ports in its own time, and does not say when.
const AFTER_NEW_PORTS: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(30)];
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(16);

pub(super) struct Entry {
    request: SyncRequest,
    submitted: Instant,
    due: Instant,
    extra_checks: Vec<Instant>,
    retries: Option<ExponentialBackoff>,
    last_sync: LastSync,
    history: History,
}

pub struct CloudSync {
    pub(super) interval: Duration,
    pub(super) epoch: Instant,
    pub(super) entries: Mutex<HashMap<ObjectId, Vec<Entry>>>,
    pub(super) submitted: Notify,
    pub(super) caches: Arc<Caches>,
    pub(super) events: Events,
    pub(super) metrics: Arc<Metrics>,
}

impl CloudSync {
    pub fn new(
        interval: Duration,
        caches: Arc<Caches>,
        events: Events,
        metrics: Arc<Metrics>,
    ) -> Self {
        Self {
            interval,
            epoch: Instant::now(),
            entries: Mutex::default(),
            submitted: Notify::new(),
            caches,
            events,
            metrics,
        }
    }

    /// Replaces the jobs of `id`.
    pub fn submit(&self, id: &ObjectId, requests: Vec<SyncRequest>) {
        let mut entries = self.entries.lock();
        let mut old = entries.remove(id).unwrap_or_default();
        let renewed: Vec<Entry> = (requests.into_iter())
            .map(|request| {
                let index = old
                    .iter()
                    .position(|entry| entry.is_about(&request.expected));
                self.renew(index.map(|index| old.swap_remove(index)), request)
            })
            .collect();
        if !renewed.is_empty() {
            entries.insert(id.clone(), renewed);
        }
    }

    pub fn last_sync(&self, id: &ObjectId, expected: &ExpectedTags) -> LastSync {
        let entries = self.entries.lock();
        let entry = entries
            .get(id)
            .into_iter()
            .flatten()
            .find(|e| e.is_about(expected));
        entry.map_or_else(LastSync::default, |entry| LastSync {
            report: entry
                .last_sync
                .report
                .clone()
                .filter(|_| entry.request.expected == *expected),
            ..entry.last_sync.clone()
        })
    }

    pub(super) fn renew(&self, mut old: Option<Entry>, request: SyncRequest) -> Entry {
        let now = Instant::now();
        if let Some(inspection) = old.as_mut().and_then(|it| it.last_sync.inspection.as_mut()) {
            inspection.narrow(&request.interests);
        }
        let extra_checks = match &old {
            Some(entry) if entry.request.expected.ports != request.expected.ports => {
                AFTER_NEW_PORTS.map(|delay| now + delay).into()
            }
            Some(entry) => entry.extra_checks.clone(),
            None => Vec::new(),
        };
        let (last_sync, history) = match old {
            Some(mut entry) if entry.answers(&request) => {
                if request.reads_health != entry.request.reads_health {
                    (entry.last_sync.report.iter_mut()).for_each(|report| report.health = None);
                }
                if request.reads_more_than(&entry.request) {
                    (entry.due, entry.retries) = (now, None);
                    self.submitted.notify_one();
                }
                return Entry { request, ..entry };
            }
            Some(entry) => (entry.last_sync, entry.history),
            None => (
                LastSync::default(),
                History {
                    backoff: RewriteBackoff::new(self.interval),
                    verified: StringMap::new(),
                },
            ),
        };
        self.submitted.notify_one();
        Entry {
            request,
            submitted: now,
            due: now,
            extra_checks,
            retries: None,
            last_sync: LastSync {
                report: None,
                ..last_sync
            },
            history,
        }
    }

    pub async fn run(&self, cloud: &impl Cloud) {
        loop {
            let next = self
                .entries
                .lock()
                .values()
                .flatten()
                .map(|entry| entry.due)
                .min();
            let next = next.unwrap_or_else(|| self.next_sweep());
            let _ = tokio::time::timeout_at(next.into(), self.submitted.notified()).await;
            tokio::time::sleep(GATHER).await;
            let mut attempts = self.take_due();
            self.run_round(cloud, &mut attempts).await;
            attempts
                .into_iter()
                .for_each(|attempt| self.record(attempt));
        }
    }

    /// Every settled target falls due at the same moments, which is what fills the batches.
    pub(super) fn next_sweep(&self) -> Instant {
        let elapsed = self.epoch.elapsed();
        let into_interval = elapsed.as_nanos() % self.interval.as_nanos();
        self.epoch + elapsed + self.interval - Duration::from_nanos_u128(into_interval)
    }

    pub(super) fn take_due(&self) -> Vec<SyncAttempt> {
        let now = Instant::now();
        let mut entries = self.entries.lock();
        entries.retain(|id, _| self.caches.exists(id));
        let mut due: Vec<(&ObjectId, &Entry)> = (entries.iter())
            .flat_map(|(id, entries)| entries.iter().map(move |entry| (id, entry)))
            .filter(|(_, entry)| entry.due <= now)
            .collect();
        due.sort_by_key(|(_, entry)| (entry.last_sync.report.is_some(), entry.due));
        (due.into_iter().take(ROUND))
            .map(|(id, entry)| SyncAttempt {
                id: id.clone(),
                request: entry.request.clone(),
                history: entry.history.clone(),
                started: Timestamp::now(),
                is_settled: now >= entry.submitted + SETTLE,
                report: None,
                inspection: None,
            })
            .collect()
    }

    pub(super) fn is_current(&self, attempt: &SyncAttempt) -> bool {
        let entries = self.entries.lock();
        let mut entries = entries.get(&attempt.id).into_iter().flatten();
        entries.any(|entry| entry.request.is_same_work(&attempt.request))
            && self.caches.exists(&attempt.id)
    }

    pub(super) fn record(&self, attempt: SyncAttempt) {
        let mut entries = self.entries.lock();
        let mut entries = entries.get_mut(&attempt.id).into_iter().flatten();
        let Some(entry) = entries.find(|entry| entry.is_about(&attempt.request.expected)) else {
            return;
        };
        entry.history = attempt.history;
        let Some(mut report) = attempt
            .report
            .filter(|_| entry.request.is_same_work(&attempt.request))
        else {
            return;
        };
        report.health.take_if(|_| !entry.request.reads_health);
        let mut inspection = attempt.inspection;
        inspection
            .iter_mut()
            .for_each(|it| it.narrow(&entry.request.interests));
        let has_found_more = inspection.is_some() && inspection != entry.last_sync.inspection;
        if has_found_more {
            entry.last_sync.inspection = inspection;
        }
        if report.tags.is_true() {
            self.metrics.verified(&attempt.id);
        }
        entry.extra_checks.retain(|&at| at > Instant::now());
        let next = self.next_check(entry, &report);
        entry.due = entry.extra_checks.iter().copied().fold(next, Instant::min);
        if entry.request.reads_more_than(&attempt.request) {
            entry.due = Instant::now();
        }
        let was_read = !matches!(
            report.exists.reason,
            Reason::Throttled | Reason::CloudUnreachable
        );
        if was_read {
            entry.last_sync.balancer.clone_from(&report.balancer);
        }
        // The plan nudges again once enough time has passed.
        let is_awaited = report.needs_controller || entry.request.reads_health;
        let previous = entry.last_sync.report.replace(report.clone());
        let is_news = previous.is_none_or(|previous| {
            Report {
                read_at: report.read_at,
                ..previous
            } != report
        });
        if is_awaited || is_news || has_found_more {
            self.caches.wake(&attempt.id);
        }
    }

    pub(super) fn next_check(&self, entry: &mut Entry, report: &Report) -> Instant {
        let now = Instant::now();
        let settled = entry.submitted + SETTLE;
        let (longest, at_latest) = match report.tags.reason {
            _ if report.exists.reason == Reason::Pending => {
                (LONGEST_RETRY, Some(self.next_sweep()))
            }
            Reason::Verified | Reason::Contested if entry.request.reads_health => {
                (LONGEST_RETRY, Some(self.next_sweep()))
            }
            Reason::Verified | Reason::Contested => {
                entry.retries = None;
                return self.next_sweep();
            }
            Reason::Pending if report.exists.is_true() => return settled.max(now),
            // Backing off matters more here than a short drift interval.
            Reason::Throttled | Reason::CloudUnreachable => (LONGEST_RETRY, None),
            _ => (self.interval, Some(self.next_sweep())),
        };
        let retries = entry
            .retries
            .get_or_insert_with(|| backoff(FIRST_RETRY, longest.max(FIRST_RETRY)));
        let retry = now + retries.next().unwrap_or(longest).min(2 * longest);
        at_latest.map_or(retry, |latest| retry.min(latest))
    }
}

impl Entry {
    fn is_about(&self, expected: &ExpectedTags) -> bool {
        (&self.request.expected.uid, &self.request.expected.address)
            == (&expected.uid, &expected.address)
    }

    /// Pruning keys that this entry saw gone voids no report, and nor does asking for more to be read.
    fn answers(&self, request: &SyncRequest) -> bool {
        let is_cleared = self
            .last_sync
            .report
            .as_ref()
            .is_some_and(|report| report.cleared);
        self.request.is_same_work(request)
            || (is_cleared
                && self.request.may_write == request.may_write
                && self.request.expected.clone().pruned_like(&request.expected) == request.expected)
    }
}
