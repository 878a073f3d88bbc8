//! Finishes one sync of a load balancer's tags. A sync reads the tags from the cloud, corrects them
//! and reads them back. This file builds the report from those two reads, and updates the state
//! that the next sync starts from.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use k8s_openapi::jiff::Timestamp;

use super::{
    attempt::{History, SyncAttempt, SyncRequest, Writes, resource_tag_id},
    build_report,
    expected::ExpectedTags,
    report::Report,
    tag_snapshot::{EVERY_KEY, KeysToRead, ReadPurpose, TagSnapshot},
};
use crate::{
    cloud::{FailureKind, LoadBalancer, Reading},
    string_map::retain_shared,
};

/// The outcome of a finished sync.
pub struct SyncOutcome {
    pub request: SyncRequest,
    pub history: History,
    pub report: Report,
    /// The load balancer's tags, for the keys that the request asked about.
    pub tag_snapshot: Option<TagSnapshot>,
}

impl SyncAttempt {
    /// Finishes the sync. `before` and `after` are the load balancer as it was read before and
    /// after `writes`.
    pub fn conclude(
        mut self,
        before: &Reading,
        writes: &Writes,
        after: &Reading,
        now: Instant,
    ) -> SyncOutcome {
        let expected = &self.request.expected;
        if let Reading::Found(balancer) = before {
            let wrong = wrong_tag_ids(balancer, expected);
            self.history
                .backoff
                .forget_settled(|key, _| wrong.contains(key), now);
        }
        let report = build_report::report(&self, after, writes);
        for (key, value) in &writes.made {
            self.history.backoff.wrote(key, value.as_deref(), now);
        }
        if let Reading::Found(balancer) = after
            && (report.tags.is_true() || report.is_final)
        {
            let wrong = expected.wrong_keys(balancer);
            self.history.verified = expected.tags.clone();
            retain_shared(&mut self.history.verified, |key| !wrong.contains(key));
        }
        if report.exposure.as_ref().is_none_or(|it| !it.is_under_way) {
            self.history.access = Some(expected.access.clone());
        }
        // Single keys are read to learn the values that the writes overwrite. All keys are read to
        // copy them to a new load balancer, which must not get a tag that the writes just removed.
        let keys_to_read = &self.request.keys_to_read;
        let reading = match keys_to_read.contains_key(EVERY_KEY) {
            true => after,
            false => before,
        };
        SyncOutcome {
            tag_snapshot: tag_snapshot(keys_to_read, reading),
            request: self.request,
            history: self.history,
            report,
        }
    }
}

/// Returns the [`resource_tag_id`] of each tag that differs from its expected value.
fn wrong_tag_ids(balancer: &LoadBalancer, expected: &ExpectedTags) -> BTreeSet<String> {
    let tag_ids = |resource| {
        let diff = expected.difference(balancer, resource);
        Vec::from_iter(diff.keys().map(|key| resource_tag_id(resource, key)))
    };
    balancer.resources.iter().flat_map(tag_ids).collect()
}

/// Returns the values in `reading` of the keys in `keys_to_read`, or `None` if there are no such
/// keys or the load balancer was not found.
fn tag_snapshot(keys_to_read: &KeysToRead, reading: &Reading) -> Option<TagSnapshot> {
    let (Reading::Found(balancer), false) = (reading, keys_to_read.is_empty()) else {
        return None;
    };
    let mut tag_snapshot = TagSnapshot::of(balancer);
    // lbsteward must not overwrite a key after an incomplete read, because an unread resource may
    // have a value that has to be restored later. Marking a key as `Watching` prevents that,
    // because only an `Overwriting` key counts as freshly read.
    if !balancer.unread.is_empty() {
        let watching = keys_to_read
            .keys()
            .map(|key| (key.clone(), ReadPurpose::Watching));
        tag_snapshot.keys_to_read = Some(watching.collect());
        tag_snapshot.has_failed = balancer
            .unread
            .iter()
            .any(|it| it.kind != FailureKind::Throttled);
    }
    tag_snapshot.narrow(keys_to_read);
    Some(tag_snapshot)
}

/// Returns the report for a single read, with no writes and no earlier state. The CLI commands use
/// this.
pub fn report_once(expected: ExpectedTags, reading: &Reading) -> Report {
    let attempt = SyncAttempt {
        request: SyncRequest {
            expected,
            may_write: false,
            reads_health: false,
            reads_settings: false,
            checks_tls: false,
            keys_to_read: KeysToRead::new(),
        },
        history: History::new(Duration::ZERO),
        started: Timestamp::UNIX_EPOCH,
        is_settled: false,
    };
    build_report::report(&attempt, reading, &Writes::default())
}
