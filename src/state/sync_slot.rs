//! What the cloud sync remembers about one load balancer, and when it looks at it next.

use std::{sync::Arc, time::Duration};

use backon::ExponentialBackoff;
use k8s_openapi::jiff::Timestamp;
use lbsteward_core::{
    cloud::Listing,
    condition::Reason,
    sync::{
        Conclusion, ExpectedTags, History, Inspection, LastSync, Report, SyncAttempt, SyncRequest,
    },
};
use tokio::time::Instant;

use crate::kube::backoff::backoff;

/// A controller gets this long to deliver an edit. A sync that began before a tag left the annotation can take as long
/// to bring that tag back.
const SETTLE: Duration = Duration::from_secs(5);

/// The cloud controller builds the resources for an edit in its own time, and does not say when.
const AFTER_AN_EDIT: [Duration; 4] = [
    Duration::from_secs(2),
    Duration::from_secs(5),
    Duration::from_secs(30),
    Duration::from_secs(90),
];
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(16);

/// Listing a load balancer's parts takes a call of its own, so only one sweep in this many does. After an
/// edit they are listed at once.
const SWEEPS_FOR_A_LISTING: u8 = 10;

/// Why a load balancer is due, the most pressing first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    /// It is new, or a replacement waits for it.
    New,
    /// An edit, or a retry.
    Edit,
    Sweep,
}

/// Every settled load balancer falls due at the same moments, which is what fills the batches.
#[derive(Clone, Copy)]
pub struct Sweeps {
    pub epoch: Instant,
    pub interval: Duration,
}

pub struct SyncSlot {
    pub request: SyncRequest,
    pub due: Instant,
    pub lane: Lane,
    /// Its place in the schedule; `None` while a round has it.
    pub ticket: Option<u64>,
    /// The sweeps that are left until its parts are listed again.
    recalls: u8,
    pub last_sync: LastSync,
    submitted: Instant,
    extra_looks: Vec<Instant>,
    retries: Option<Box<ExponentialBackoff>>,
    history: History,
}

impl Sweeps {
    pub fn next(&self) -> Instant {
        let elapsed = self.epoch.elapsed();
        let into_interval = elapsed.as_nanos() % self.interval.as_nanos();
        self.epoch + elapsed + self.interval - Duration::from_nanos_u128(into_interval)
    }
}

impl SyncSlot {
    /// The first look at a load balancer that is not new, as after a restart, is a sweep like any other.
    pub fn new(request: SyncRequest, is_new: bool, sweeps: Sweeps) -> Self {
        let now = Instant::now();
        // So that each sweep lists a few.
        let spread = request
            .expected
            .lookup
            .frontend
            .uid
            .bytes()
            .fold(0, u8::wrapping_add);
        Self {
            lane: if is_new || request.reads_health {
                Lane::New
            } else {
                Lane::Sweep
            },
            ticket: None,
            recalls: spread % SWEEPS_FOR_A_LISTING,
            request,
            due: now,
            last_sync: LastSync::default(),
            submitted: now,
            extra_looks: Vec::new(),
            retries: None,
            history: History::new(sweeps.interval),
        }
    }

    pub fn is_about(&self, expected: &ExpectedTags) -> bool {
        let (ours, theirs) = (&self.request.expected.lookup, &expected.lookup);
        ours.frontend == theirs.frontend && ours.address == theirs.address
    }

    /// Takes a reconcile's latest request for the same load balancer.
    pub fn renew(&mut self, request: SyncRequest, sweeps: Sweeps) {
        let now = Instant::now();
        if let Some(inspection) = &mut self.last_sync.inspection {
            inspection.narrow(&request.interests);
        }
        let (before, after) = (&self.request.expected, &request.expected);
        if (&before.layout, &before.access) != (&after.layout, &after.access) {
            self.extra_looks = AFTER_AN_EDIT.map(|delay| now + delay).into();
            self.recalls = 0;
        }
        let is_answered = self.answers(&request);
        if !is_answered {
            self.submitted = now;
            self.last_sync.report = None;
        }
        if let Some(report) = &mut self.last_sync.report
            && request.reads_health != self.request.reads_health
        {
            report.health = None;
        }
        if !is_answered || request.reads_more_than(&self.request) {
            let waits =
                self.last_sync.balancer.is_some() && request.awaits_controller_since(&self.request);
            // Each edit starts the wait again, so only the sweep keeps a stream of edits from putting the look off for ever.
            self.due = if waits {
                sweeps.next().min(now + SETTLE)
            } else {
                now
            };
            self.retries = None;
            self.lane = if request.reads_health || self.lane == Lane::New {
                Lane::New
            } else {
                Lane::Edit
            };
        }
        // The old one shares its tags with the history.
        if self.request != request {
            self.request = request;
        }
    }

    /// Pruning keys that were seen gone voids no report, and nor does asking for more to be read.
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

    pub fn attempt(&mut self) -> SyncAttempt {
        // A listing of listeners with no parts only adds their TLS policies, which cannot be edited. One can be deleted
        // and created again under its name, and that matters only to a policy.
        let is_fixed = |it: &Arc<Listing>| it.parts.is_empty() && !it.listeners.is_empty();
        let may_change = self.request.reads_settings
            || self.request.judges_tls
            || !self.history.parts.iter().any(is_fixed);
        let is_its_turn = self.lane == Lane::Sweep && self.recalls == 0 && may_change;
        if self.lane == Lane::Sweep {
            self.recalls = self
                .recalls
                .checked_sub(1)
                .unwrap_or(SWEEPS_FOR_A_LISTING - 1);
        }
        if is_its_turn || !self.extra_looks.is_empty() || self.request.needs_every_part() {
            self.history.parts = None;
        }

        SyncAttempt {
            request: self.request.clone(),
            history: self.history.clone(),
            started: Timestamp::now(),
            is_settled: Instant::now() >= self.submitted + SETTLE,
        }
    }

    /// Returns whether the object's reconcile has to hear of it.
    pub fn record(&mut self, conclusion: Conclusion, sweeps: Sweeps) -> bool {
        let Conclusion {
            request,
            history,
            mut report,
            mut inspection,
        } = conclusion;
        self.history = history;
        if !self.request.is_same_work(&request) {
            return false;
        }
        if !self.request.reads_health {
            report.health = None;
        }
        if inspection.is_none()
            && !request.interests.is_empty()
            && report.tags.reason != Reason::Throttled
        {
            inspection = Some(Inspection::failed(self.last_sync.inspection.clone()));
        }
        if let Some(inspection) = &mut inspection {
            inspection.narrow(&self.request.interests);
        }
        let has_found_more = inspection.is_some() && inspection != self.last_sync.inspection;
        if has_found_more {
            self.last_sync.inspection = inspection;
        }
        let now = Instant::now();
        self.extra_looks.retain(|&at| at > now);
        let next = self.next_look(&report, sweeps);
        // The listeners or the targets that lead to a drift may have changed since they were listed.
        let has_drift = (report.exposure.as_ref())
            .is_some_and(|it| it.is_under_way || it.verdict.reason == Reason::ExposureDrift);
        // The parts of an Ingress or a Gateway are listed at every look, so keeping them would only take memory.
        if has_drift || request.expected.lookup.stack.is_some() {
            self.history.parts = None;
        }
        self.due = self.extra_looks.iter().copied().fold(next, Instant::min);
        if self.request.reads_more_than(&request) {
            self.due = now;
        }
        let is_unfinished = matches!(report.exists.reason, Reason::Pending | Reason::Missing)
            || matches!(
                report.tags.reason,
                Reason::Throttled | Reason::CloudUnreachable
            );
        self.lane = if self.request.reads_health || (self.lane == Lane::New && is_unfinished) {
            Lane::New
        } else if self.due == sweeps.next() {
            Lane::Sweep
        } else {
            Lane::Edit
        };
        if !matches!(
            report.exists.reason,
            Reason::Throttled | Reason::CloudUnreachable
        ) {
            self.last_sync.balancer.clone_from(&report.balancer);
        }
        // The plan nudges again once enough time has passed.
        let is_awaited = report.needs_controller
            || report.has_repairable_exposure()
            || self.request.reads_health;
        let previous = self.last_sync.report.replace(report.clone());
        let is_news = previous.is_none_or(|previous| {
            Report {
                read_at: report.read_at,
                ..previous
            } != report
        });
        is_awaited || is_news || has_found_more
    }

    fn next_look(&mut self, report: &Report, sweeps: Sweeps) -> Instant {
        let now = Instant::now();
        let is_interrupted = (self.history.parts.as_ref()).is_some_and(|it| it.is_interrupted);
        let (longest, at_latest) = match report.tags.reason {
            _ if report.exists.reason == Reason::Pending => (LONGEST_RETRY, Some(sweeps.next())),
            _ if report.exposure.as_ref().is_some_and(|it| it.is_under_way) => {
                return (self.submitted + SETTLE).max(now);
            }
            _ if is_interrupted => (LONGEST_RETRY, None),
            // The controller does not say when it has repaired a rule, or registered the first target.
            Reason::Verified if report.exposure.is_some() && !self.request.reads_health => {
                (sweeps.interval, Some(sweeps.next()))
            }
            Reason::Verified | Reason::Contested if self.request.reads_health => {
                (LONGEST_RETRY, Some(sweeps.next()))
            }
            // The controller may only be slow.
            Reason::Contested if report.needs_controller && report.is_final => {
                (sweeps.interval, Some(sweeps.next()))
            }
            Reason::Verified | Reason::Contested | Reason::NotVerifiable | Reason::Conflict => {
                self.retries = None;
                return sweeps.next();
            }
            Reason::Pending if report.exists.is_true() => {
                return (self.submitted + SETTLE).max(now);
            }
            // Backing off matters more here than a short drift interval.
            Reason::Throttled | Reason::CloudUnreachable => (LONGEST_RETRY, None),
            _ => (sweeps.interval, Some(sweeps.next())),
        };
        let retries = self
            .retries
            .get_or_insert_with(|| Box::new(backoff(FIRST_RETRY, longest.max(FIRST_RETRY))));
        let retry = now + retries.next().unwrap_or(longest).min(2 * longest);
        at_latest.map_or(retry, |latest| retry.min(latest))
    }
}
