//! Finishes one sync of a load balancer's tags. From the reads before and after the writes, it
//! builds the report and updates the state that the next sync starts from.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use k8s_openapi::jiff::Timestamp;

use super::{
    attempt::{History, SyncAttempt, SyncRequest, Writes, resource_tag_id},
    expected::ExpectedTags,
    inspection::{Inspection, Interest, Interests},
    judge,
    report::Report,
};
use crate::{
    cloud::{FailureKind, LoadBalancer, Reading},
    string_map::retain_shared,
};

/// The outcome of a finished sync.
pub struct Conclusion {
    pub request: SyncRequest,
    pub history: History,
    pub report: Report,
    /// The tags that the load balancer had before the writes, for the keys that the request asked
    /// about.
    pub inspection: Option<Inspection>,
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
    ) -> Conclusion {
        let expected = &self.request.expected;
        if let Reading::Found(balancer) = before {
            let wrong = wrong_tag_ids(balancer, expected);
            self.history
                .backoff
                .forget_settled(|key, _| wrong.contains(key), now);
        }
        let report = judge::report(&self, after, writes);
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
        Conclusion {
            inspection: inspection(&self.request.interests, before),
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

/// Returns the values in `reading` of the keys in `interests`.
fn inspection(interests: &Interests, reading: &Reading) -> Option<Inspection> {
    let (Reading::Found(balancer), false) = (reading, interests.is_empty()) else {
        return None;
    };
    let mut inspection = Inspection::of(balancer);
    // A resource that was not read may have a value that must be restored later. So an incomplete
    // read does not allow any key to be overwritten.
    if !balancer.unread.is_empty() {
        let watching = interests
            .keys()
            .map(|key| (key.clone(), Interest::Watching));
        inspection.interests = Some(watching.collect());
        inspection.has_failed = balancer
            .unread
            .iter()
            .any(|it| it.kind != FailureKind::Throttled);
    }
    inspection.narrow(interests);
    Some(inspection)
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
            judges_tls: false,
            interests: Interests::new(),
        },
        history: History::new(Duration::ZERO),
        started: Timestamp::UNIX_EPOCH,
        is_settled: false,
    };
    judge::report(&attempt, reading, &Writes::default())
}
