//! Holds the state of the cloud sync (the loop that reads load balancers and writes their tags) for
//! one load balancer, and decides when to read it next. A load balancer with nothing pending is
//! read once per drift interval, in a "sweep" of all load balancers. It is read sooner after an
//! edit or a failure. "Parts" are a load balancer's listeners, rules and target groups, whose list
//! is cached between reads.

use std::{sync::Arc, time::Duration};

use backon::ExponentialBackoff;
use k8s_openapi::jiff::Timestamp;
use lbsteward_core::{
    cloud::Listing,
    condition::Reason,
    sync::{
        ExpectedTags, History, LastSync, Report, SyncAttempt, SyncOutcome, SyncRequest, TagSnapshot,
    },
};
use tokio::time::Instant;

use crate::kube::backoff::backoff;

/// How long the load balancer's controller gets to apply an edit. The same wait applies after a tag
/// is removed from the annotation, because a reconcile that the controller began earlier could
/// still put the tag back.
const SETTLE: Duration = Duration::from_secs(5);

/// After an edit that can add or remove parts, the load balancer is read again at each of these
/// delays. The controller applies the edit at some later time, and does not signal when it is done.
const AFTER_AN_EDIT: [Duration; 4] = [
    Duration::from_secs(2),
    Duration::from_secs(5),
    Duration::from_secs(30),
    Duration::from_secs(90),
];
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(16);

/// A load balancer's parts are listed again once in this many sweeps, because each listing costs an
/// extra call. After an edit that can change the parts, they are listed immediately.
const SWEEPS_PER_LISTING: u8 = 10;

/// The queue in which a load balancer waits to be read. The most urgent queue comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    /// The load balancer is new, or a replacement is waiting for it to become healthy.
    New,
    /// The object was edited, or an earlier read or write has to be retried.
    Edit,
    /// Only the periodic check for drift is due.
    Sweep,
}

/// The times of the sweeps: every `interval`, counted from `epoch`. All load balancers with nothing
/// pending become due at the same moment, so they can be read in full batches.
#[derive(Clone, Copy)]
pub struct SweepSchedule {
    pub epoch: Instant,
    pub interval: Duration,
}

/// The cloud sync's state for one load balancer of one object.
pub struct SyncSlot {
    /// The latest request from the object's reconcile.
    pub request: SyncRequest,
    /// When the load balancer is to be read next.
    pub due: Instant,
    pub lane: Lane,
    /// Identifies this slot's entry in its queue. `None` while the load balancer is being
    /// processed.
    pub ticket: Option<u64>,
    /// The number of sweeps until the parts are listed again.
    sweeps_until_listing: u8,
    pub last_sync: LastSync,
    /// When the expected state last changed. `SETTLE` is counted from this time.
    changed_at: Instant,
    /// The times of the reads from `AFTER_AN_EDIT` that are still to come.
    extra_reads: Vec<Instant>,
    retries: Option<Box<ExponentialBackoff>>,
    /// What earlier reads and writes left for the next one, such as the verified tags and the
    /// cached parts.
    history: History,
}

impl SweepSchedule {
    /// Returns the start of the next sweep.
    pub fn next(&self) -> Instant {
        let elapsed = self.epoch.elapsed();
        let into_interval = elapsed.as_nanos() % self.interval.as_nanos();
        self.epoch + elapsed + self.interval - Duration::from_nanos_u128(into_interval)
    }
}

impl SyncSlot {
    /// Creates a slot that is due immediately. The slot goes into `Lane::New` if the load balancer
    /// is new, or if a replacement is waiting for its health. Otherwise, as after a restart of the
    /// operator, it gets only the priority of a sweep.
    pub fn new(request: SyncRequest, is_new: bool, sweeps: SweepSchedule) -> Self {
        let now = Instant::now();
        // Derive an offset from the UID, so that each sweep lists the parts of only some load
        // balancers.
        let uid_offset = request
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
            sweeps_until_listing: uid_offset % SWEEPS_PER_LISTING,
            request,
            due: now,
            last_sync: LastSync::default(),
            changed_at: now,
            extra_reads: Vec::new(),
            retries: None,
            history: History::new(sweeps.interval),
        }
    }

    /// Whether `expected` is for the same object and address as this slot.
    pub fn is_about(&self, expected: &ExpectedTags) -> bool {
        let (ours, theirs) = (&self.request.expected.lookup, &expected.lookup);
        ours.frontend == theirs.frontend && ours.address == theirs.address
    }

    /// Replaces the request with a reconcile's latest request for the same load balancer. Schedules
    /// a read unless the last report (the result of the last read) is still valid for the new
    /// request.
    pub fn renew(&mut self, request: SyncRequest, sweeps: SweepSchedule) {
        let now = Instant::now();
        if let Some(tag_snapshot) = &mut self.last_sync.tag_snapshot {
            tag_snapshot.narrow(&request.keys_to_read);
        }
        let (before, after) = (&self.request.expected, &request.expected);
        // `layout` is a hash of the Service's spec and annotations. When it or the declared access
        // changes, the controller may add or remove parts.
        if (&before.layout, &before.access) != (&after.layout, &after.access) {
            self.extra_reads = AFTER_AN_EDIT.map(|delay| now + delay).into();
            self.sweeps_until_listing = 0;
        }
        let is_report_valid = self.report_covers(&request);
        if !is_report_valid {
            self.changed_at = now;
            self.last_sync.report = None;
        }
        if let Some(report) = &mut self.last_sync.report
            && request.reads_health != self.request.reads_health
        {
            report.health = None;
        }
        if !is_report_valid || request.reads_more_than(&self.request) {
            let waits_for_controller =
                self.last_sync.balancer.is_some() && request.awaits_controller_since(&self.request);
            // Each edit restarts the wait for the controller. The wait ends at the next sweep at
            // the latest, so that a stream of edits cannot postpone the read forever.
            self.due = if waits_for_controller {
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
        // If the two requests are equal, keep the old one. That saves memory, because the old
        // request and `history` share one copy of the tags.
        if self.request != request {
            self.request = request;
        }
    }

    /// Whether the last report is still valid for `request`. It is valid if `request` differs from
    /// the current request only in these ways:
    /// - It asks to read other things.
    /// - It no longer lists some tags that the report has confirmed as removed or restored.
    fn report_covers(&self, request: &SyncRequest) -> bool {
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

    /// Returns the inputs for the next read. Drops the cached list of parts if the parts have to be
    /// listed again.
    pub fn attempt(&mut self) -> SyncAttempt {
        // A Classic load balancer has listeners but no separate parts, so a new listing would only
        // refresh its attributes and TLS policies. (A TLS policy cannot be edited, but it can be
        // recreated under the same name.) So a sweep lists a Classic load balancer again only if
        // lbsteward has to check a setting or the TLS versions.
        let is_classic = |it: &Arc<Listing>| it.parts.is_empty() && !it.listeners.is_empty();
        let is_worth_listing = self.request.reads_settings
            || self.request.checks_tls
            || !self.history.parts.iter().any(is_classic);
        let is_listing_due =
            self.lane == Lane::Sweep && self.sweeps_until_listing == 0 && is_worth_listing;
        if self.lane == Lane::Sweep {
            self.sweeps_until_listing = self
                .sweeps_until_listing
                .checked_sub(1)
                .unwrap_or(SWEEPS_PER_LISTING - 1);
        }
        if is_listing_due || !self.extra_reads.is_empty() || self.request.needs_every_part() {
            self.history.parts = None;
        }

        SyncAttempt {
            request: self.request.clone(),
            history: self.history.clone(),
            started: Timestamp::now(),
            is_settled: Instant::now() >= self.changed_at + SETTLE,
        }
    }

    /// Stores the outcome of a read and its writes, and sets the time and queue of the next read.
    /// Returns whether the object has to be queued for a reconcile.
    pub fn record(&mut self, outcome: SyncOutcome, sweeps: SweepSchedule) -> bool {
        let SyncOutcome {
            request,
            history,
            mut report,
            mut tag_snapshot,
        } = outcome;
        self.history = history;
        if !self.request.is_same_work(&request) {
            // The request changed during the round, so the report is outdated.
            return false;
        }
        if !self.request.reads_health {
            report.health = None;
        }
        // If the request asked for tag values and got none, mark the previous values as failed.
        // Throttling does not count as a failure.
        if tag_snapshot.is_none()
            && !request.keys_to_read.is_empty()
            && report.tags.reason != Reason::Throttled
        {
            tag_snapshot = Some(TagSnapshot::failed(self.last_sync.tag_snapshot.clone()));
        }
        if let Some(tag_snapshot) = &mut tag_snapshot {
            tag_snapshot.narrow(&self.request.keys_to_read);
        }
        let has_snapshot_changed =
            tag_snapshot.is_some() && tag_snapshot != self.last_sync.tag_snapshot;
        if has_snapshot_changed {
            self.last_sync.tag_snapshot = tag_snapshot;
        }
        let now = Instant::now();
        self.extra_reads.retain(|&at| at > now);
        let next = self.next_read(&report, sweeps);
        // Exposure drift means that the load balancer admits more traffic than its object declares.
        // An outdated cache of listeners or targets can cause that result, so list them again at
        // the next read.
        let has_drift = (report.exposure.as_ref())
            .is_some_and(|it| it.is_under_way || it.verdict.reason == Reason::ExposureDrift);
        // The parts of an Ingress or Gateway are listed at every read, so caching them would only
        // waste memory.
        if has_drift || request.expected.lookup.stack.is_some() {
            self.history.parts = None;
        }
        self.due = self.extra_reads.iter().copied().fold(next, Instant::min);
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
        // If the cloud gave no answer, keep the summary from the previous read.
        if !matches!(
            report.exists.reason,
            Reason::Throttled | Reason::CloudUnreachable
        ) {
            self.last_sync.balancer.clone_from(&report.balancer);
        }
        // While lbsteward waits for the load balancer's controller or for healthy targets,
        // reconcile even if the report is unchanged. Once enough time has passed, the reconcile
        // edits the Service again to make its controller act, or advances a replacement.
        let is_waiting = report.needs_controller
            || report.has_repairable_exposure()
            || self.request.reads_health;
        let previous = self.last_sync.report.replace(report.clone());
        let has_report_changed = previous.is_none_or(|previous| {
            Report {
                read_at: report.read_at,
                ..previous
            } != report
        });
        is_waiting || has_report_changed || has_snapshot_changed
    }

    /// Returns when to read the load balancer next, given the latest report.
    fn next_read(&mut self, report: &Report, sweeps: SweepSchedule) -> Instant {
        let now = Instant::now();
        let is_interrupted = (self.history.parts.as_ref()).is_some_and(|it| it.is_interrupted);
        // An arm either returns the time directly, or chooses a backoff. `longest` limits the
        // backoff's delay, and `at_latest` is a time by which the read happens regardless.
        let (longest, at_latest) = match report.tags.reason {
            _ if report.exists.reason == Reason::Pending => (LONGEST_RETRY, Some(sweeps.next())),
            _ if report.exposure.as_ref().is_some_and(|it| it.is_under_way) => {
                return (self.changed_at + SETTLE).max(now);
            }
            _ if is_interrupted => (LONGEST_RETRY, None),
            // The load balancer may admit more traffic than its object declares. Keep polling,
            // because the controller does not signal when it has repaired a security group rule.
            Reason::Verified if report.exposure.is_some() && !self.request.reads_health => {
                (sweeps.interval, Some(sweeps.next()))
            }
            // Keep polling, because nothing signals when the first target becomes healthy.
            Reason::Verified | Reason::Contested if self.request.reads_health => {
                (LONGEST_RETRY, Some(sweeps.next()))
            }
            // Only the controller can correct the tags. It may just be slow, so keep polling.
            Reason::Contested if report.needs_controller && report.is_final => {
                (sweeps.interval, Some(sweeps.next()))
            }
            Reason::Verified | Reason::Contested | Reason::NotVerifiable | Reason::Conflict => {
                self.retries = None;
                return sweeps.next();
            }
            Reason::Pending if report.exists.is_true() => {
                return (self.changed_at + SETTLE).max(now);
            }
            // Back off even if the retry then comes after the next sweep.
            Reason::Throttled | Reason::CloudUnreachable => (LONGEST_RETRY, None),
            _ => (sweeps.interval, Some(sweeps.next())),
        };
        let retries = self
            .retries
            .get_or_insert_with(|| Box::new(backoff(FIRST_RETRY, longest.max(FIRST_RETRY))));
        // The backoff may have been created earlier with a larger `longest`, so limit the delay
        // here too. The factor 2 leaves room for jitter.
        let retry = now + retries.next().unwrap_or(longest).min(2 * longest);
        at_latest.map_or(retry, |latest| retry.min(latest))
    }
}
