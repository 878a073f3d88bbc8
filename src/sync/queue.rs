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
    string_map::Pairs,
    sync::{Contest, Report, Target},
};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::attempt::{Check, Evidence, History, Job};
use crate::{
    cache::Caches,
    cloud::Cloud,
    kube::{backoff::backoff, events::Events, object_id::Subject},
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
    job: Job,
    submitted: Instant,
    due: Instant,
    extra_checks: Vec<Instant>,
    retries: Option<ExponentialBackoff>,
    evidence: Evidence,
    history: History,
}

pub struct Verifier {
    pub(super) interval: Duration,
    pub(super) epoch: Instant,
    pub(super) entries: Mutex<HashMap<Subject, Vec<Entry>>>,
    pub(super) submitted: Notify,
    pub(super) caches: Arc<Caches>,
    pub(super) events: Events,
    pub(super) metrics: Arc<Metrics>,
}

impl Verifier {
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

    /// Replaces the jobs of `subject`.
    pub fn submit(&self, subject: &Subject, jobs: Vec<Job>) {
        let mut entries = self.entries.lock();
        let mut old = entries.remove(subject).unwrap_or_default();
        let renewed: Vec<Entry> = (jobs.into_iter())
            .map(|job| {
                let index = old.iter().position(|entry| entry.is_about(&job.target));
                self.renew(index.map(|index| old.swap_remove(index)), job)
            })
            .collect();
        if !renewed.is_empty() {
            entries.insert(subject.clone(), renewed);
        }
    }

    pub fn evidence(&self, subject: &Subject, target: &Target) -> Evidence {
        let entries = self.entries.lock();
        let entry = entries
            .get(subject)
            .into_iter()
            .flatten()
            .find(|e| e.is_about(target));
        entry.map_or_else(Evidence::default, |entry| Evidence {
            report: entry
                .evidence
                .report
                .clone()
                .filter(|_| entry.job.target == *target),
            ..entry.evidence.clone()
        })
    }

    pub(super) fn renew(&self, mut old: Option<Entry>, job: Job) -> Entry {
        let now = Instant::now();
        if let Some(inspection) = old.as_mut().and_then(|it| it.evidence.inspection.as_mut()) {
            inspection.narrow(&job.interests);
        }
        let extra_checks = match &old {
            Some(entry) if entry.job.target.ports != job.target.ports => {
                AFTER_NEW_PORTS.map(|delay| now + delay).into()
            }
            Some(entry) => entry.extra_checks.clone(),
            None => Vec::new(),
        };
        let (evidence, history) = match old {
            Some(mut entry) if entry.answers(&job) => {
                if job.reads_health != entry.job.reads_health {
                    (entry.evidence.report.iter_mut()).for_each(|report| report.health = None);
                }
                if job.reads_more_than(&entry.job) {
                    (entry.due, entry.retries) = (now, None);
                    self.submitted.notify_one();
                }
                return Entry { job, ..entry };
            }
            Some(entry) => (entry.evidence, entry.history),
            None => (
                Evidence::default(),
                History {
                    contest: Contest::new(self.interval),
                    verified: Pairs::new(),
                },
            ),
        };
        self.submitted.notify_one();
        Entry {
            job,
            submitted: now,
            due: now,
            extra_checks,
            retries: None,
            evidence: Evidence {
                report: None,
                ..evidence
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
            let mut checks = self.take_due();
            self.check_all(cloud, &mut checks).await;
            checks.into_iter().for_each(|check| self.record(check));
        }
    }

    /// Every settled target falls due at the same moments, which is what fills the batches.
    pub(super) fn next_sweep(&self) -> Instant {
        let elapsed = self.epoch.elapsed();
        let into_interval = elapsed.as_nanos() % self.interval.as_nanos();
        self.epoch + elapsed + self.interval - Duration::from_nanos_u128(into_interval)
    }

    pub(super) fn take_due(&self) -> Vec<Check> {
        let now = Instant::now();
        let mut entries = self.entries.lock();
        entries.retain(|subject, _| self.caches.exists(subject));
        let mut due: Vec<(&Subject, &Entry)> = (entries.iter())
            .flat_map(|(subject, entries)| entries.iter().map(move |entry| (subject, entry)))
            .filter(|(_, entry)| entry.due <= now)
            .collect();
        due.sort_by_key(|(_, entry)| (entry.evidence.report.is_some(), entry.due));
        (due.into_iter().take(ROUND))
            .map(|(subject, entry)| Check {
                subject: subject.clone(),
                job: entry.job.clone(),
                history: entry.history.clone(),
                started: Timestamp::now(),
                is_settled: now >= entry.submitted + SETTLE,
                report: None,
                inspection: None,
            })
            .collect()
    }

    pub(super) fn is_current(&self, check: &Check) -> bool {
        let entries = self.entries.lock();
        let mut entries = entries.get(&check.subject).into_iter().flatten();
        entries.any(|entry| entry.job.is_same_work(&check.job))
            && self.caches.exists(&check.subject)
    }

    pub(super) fn record(&self, check: Check) {
        let mut entries = self.entries.lock();
        let mut entries = entries.get_mut(&check.subject).into_iter().flatten();
        let Some(entry) = entries.find(|entry| entry.is_about(&check.job.target)) else {
            return;
        };
        entry.history = check.history;
        let Some(mut report) = check.report.filter(|_| entry.job.is_same_work(&check.job)) else {
            return;
        };
        report.health.take_if(|_| !entry.job.reads_health);
        let mut inspection = check.inspection;
        inspection
            .iter_mut()
            .for_each(|it| it.narrow(&entry.job.interests));
        let has_found_more = inspection.is_some() && inspection != entry.evidence.inspection;
        if has_found_more {
            entry.evidence.inspection = inspection;
        }
        if report.tags.holds() {
            self.metrics.verified(&check.subject);
        }
        entry.extra_checks.retain(|&at| at > Instant::now());
        let next = self.next_check(entry, &report);
        entry.due = entry.extra_checks.iter().copied().fold(next, Instant::min);
        if entry.job.reads_more_than(&check.job) {
            entry.due = Instant::now();
        }
        let was_read = !matches!(
            report.exists.reason,
            Reason::Throttled | Reason::CloudUnreachable
        );
        if was_read {
            entry.evidence.balancer.clone_from(&report.balancer);
        }
        // The plan nudges again once enough time has passed.
        let is_awaited = report.needs_controller || entry.job.reads_health;
        let previous = entry.evidence.report.replace(report.clone());
        let is_news = previous.is_none_or(|previous| {
            Report {
                read_at: report.read_at,
                ..previous
            } != report
        });
        if is_awaited || is_news || has_found_more {
            self.caches.wake(&check.subject);
        }
    }

    pub(super) fn next_check(&self, entry: &mut Entry, report: &Report) -> Instant {
        let now = Instant::now();
        let settled = entry.submitted + SETTLE;
        let (longest, at_latest) = match report.tags.reason {
            _ if report.exists.reason == Reason::Pending => {
                (LONGEST_RETRY, Some(self.next_sweep()))
            }
            Reason::Verified | Reason::Contested if entry.job.reads_health => {
                (LONGEST_RETRY, Some(self.next_sweep()))
            }
            Reason::Verified | Reason::Contested => {
                entry.retries = None;
                return self.next_sweep();
            }
            Reason::Pending if report.exists.holds() => return settled.max(now),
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
    fn is_about(&self, target: &Target) -> bool {
        (&self.job.target.uid, &self.job.target.address) == (&target.uid, &target.address)
    }

    /// Pruning keys that this entry saw gone voids no report, and nor does asking for more to be read.
    fn answers(&self, job: &Job) -> bool {
        let is_cleared = self
            .evidence
            .report
            .as_ref()
            .is_some_and(|report| report.cleared);
        self.job.is_same_work(job)
            || (is_cleared
                && self.job.may_write == job.may_write
                && self.job.target.clone().pruned_like(&job.target) == job.target)
    }
}
