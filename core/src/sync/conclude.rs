//! The end of an attempt: its report, and what it hands to the next.

use std::{collections::BTreeSet, time::Instant};

use super::{
    attempt::{History, SyncAttempt, SyncRequest, Writes, spot},
    expected::ExpectedTags,
    inspection::{Inspection, Interests},
    judge,
    report::Report,
};
use crate::{
    cloud::{LoadBalancer, Reading},
    string_map::retain_shared,
};

pub struct Conclusion {
    pub request: SyncRequest,
    pub history: History,
    pub report: Report,
    pub inspection: Option<Inspection>,
}

impl SyncAttempt {
    /// `before` and `after` are the readings on either side of `writes`.
    pub fn conclude(
        mut self,
        before: &Reading,
        writes: &Writes,
        after: &Reading,
        now: Instant,
    ) -> Conclusion {
        let expected = &self.request.expected;
        if let Reading::Found(balancer) = before {
            let wrong = wrong_spots(balancer, expected);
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
        Conclusion {
            inspection: inspection(&self.request.interests, before),
            request: self.request,
            history: self.history,
            report,
        }
    }
}

fn wrong_spots(balancer: &LoadBalancer, expected: &ExpectedTags) -> BTreeSet<String> {
    let spots = |resource| {
        let diff = expected.difference(balancer, resource);
        Vec::from_iter(diff.keys().map(|key| spot(resource, key)))
    };
    balancer.resources.iter().flat_map(spots).collect()
}

/// `None` unless every resource was read: one that was not may have a value to give back.
fn inspection(interests: &Interests, reading: &Reading) -> Option<Inspection> {
    let Reading::Found(balancer) = reading else {
        return None;
    };
    if interests.is_empty() || !balancer.unread.is_empty() {
        return None;
    }
    let mut inspection = Inspection::of(balancer);
    inspection.narrow(interests);
    Some(inspection)
}
