//! The inputs of one sync of a load balancer's tags.

use super::inspection::Interest;
use std::collections::BTreeSet;
use std::{sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;

use super::{expected::ExpectedTags, inspection::Interests, rewrite_backoff::RewriteBackoff};
use crate::{
    access::Access,
    cloud::{CloudResource, Failure, Listing, Reading},
    string_map::{Diff, StringMap},
};

#[derive(Debug, Clone, PartialEq)]
pub struct SyncRequest {
    pub expected: ExpectedTags,
    pub may_write: bool,
    /// A replacement waits for it, so it is read often, and each reading wakes the reconcile.
    pub reads_health: bool,
    /// A policy requires a setting such as access logs.
    pub reads_settings: bool,
    /// A policy has a rule about TLS versions.
    pub judges_tls: bool,
    pub interests: Interests,
}

impl SyncRequest {
    /// Spells the keys of a reading as they are asked for, on a cloud that ignores their case.
    pub fn respell(&self, reading: &mut Reading) {
        let expected = &self.expected;
        let keys = self
            .interests
            .keys()
            .chain(expected.tags.keys())
            .map(String::as_str);
        let returning = expected.returning.keys().map(AsRef::as_ref);
        expected
            .platform
            .profile()
            .respell(reading, returning.chain(keys));
    }

    /// Whether a list of parts from an earlier look will not do. Those of an Ingress or a Gateway change
    /// with other objects, and a key that leaves is ours only until it has been seen gone.
    pub fn needs_every_part(&self) -> bool {
        self.reads_health
            || self.expected.lookup.stack.is_some()
            || (self.may_write && !self.expected.returning.is_empty())
            || self.interests.values().any(|it| *it == Interest::Taking)
    }

    pub fn is_same_work(&self, other: &Self) -> bool {
        self.expected == other.expected && self.may_write == other.may_write
    }

    /// Whether the step from `earlier` is an edit of the tags of an Ingress or a Gateway that only its controller
    /// may deliver at first. A reading before the controller has had time for that would only show the old tags.
    pub fn awaits_controller_since(&self, earlier: &Self) -> bool {
        let (now, before) = (&self.expected, &earlier.expected);
        // A plan writes a new key only once it knows the value that it would overwrite.
        let is_awaited = |(key, interest): (&String, &Interest)| {
            *interest == Interest::Taking && earlier.interests.get(key) != Some(interest)
        };
        self.may_write
            && now.lookup.stack.is_some()
            && now.annotated != before.annotated
            && now.direct.is_empty()
            && (&now.access, &now.frontend_nlb_access)
                == (&before.access, &before.frontend_nlb_access)
            && !self.interests.iter().any(is_awaited)
    }

    /// Whether it wants to have something read that `other` does not.
    pub fn reads_more_than(&self, other: &Self) -> bool {
        (self.reads_health && !other.reads_health)
            || (self.reads_settings && !other.reads_settings)
            || (self.interests.iter())
                .any(|(key, interest)| other.interests.get(key) != Some(interest))
    }
}

/// What one check of a load balancer hands to the next.
#[derive(Debug, Clone)]
pub struct History {
    pub backoff: RewriteBackoff,
    /// The tags last seen on every part. A write of one of these repairs drift.
    pub verified: Arc<StringMap>,
    /// The listeners that the object declared when its controller last had time to apply them.
    pub access: Option<Arc<Access>>,
    /// As last listed; `None` has them listed again.
    pub parts: Option<Arc<Listing>>,
}

impl History {
    pub fn new(drift_interval: Duration) -> Self {
        Self {
            backoff: RewriteBackoff::new(drift_interval),
            verified: Arc::default(),
            access: None,
            parts: None,
        }
    }
}

pub struct SyncAttempt {
    pub request: SyncRequest,
    pub history: History,
    pub started: Timestamp,
    /// The read begins after any sync that could still bring back a dropped tag.
    pub is_settled: bool,
}

/// What came of the writes to one load balancer.
#[derive(Default)]
pub struct Writes {
    /// Each [`spot`] written, with its value; `None` for a removal.
    pub made: BTreeSet<(String, Option<String>)>,
    pub failures: Vec<Failure>,
}

impl Writes {
    pub fn note(&mut self, resource: &CloudResource, diff: &Diff) {
        let set = diff
            .set
            .iter()
            .map(|(key, value)| (spot(resource, key), Some(value.clone())));
        let removed = diff.remove.iter().map(|key| (spot(resource, key), None));
        self.made.extend(set.chain(removed));
    }
}

/// Names one key on one resource: writes to several resources are no sign of a rival.
pub fn spot(resource: &CloudResource, key: &str) -> String {
    format!("{} {key}", resource.id)
}
