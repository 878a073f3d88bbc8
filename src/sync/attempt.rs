//! What goes into one look at a load balancer.

use k8s_openapi::jiff::Timestamp;
use lbsteward_core::{
    string_map::StringMap,
    sync::{Balancer, ExpectedTags, Inspection, Interests, Report, RewriteBackoff},
};

use crate::kube::object_id::ObjectId;

#[derive(Debug, Clone, PartialEq)]
pub struct SyncRequest {
    pub expected: ExpectedTags,
    pub may_write: bool,
    /// A replacement waits for it, so it is read often, and each reading wakes the reconcile.
    pub reads_health: bool,
    pub interests: Interests,
}

impl SyncRequest {
    pub fn is_same_work(&self, other: &Self) -> bool {
        self.expected == other.expected && self.may_write == other.may_write
    }

    /// Whether it wants to have something read that `other` does not.
    pub fn reads_more_than(&self, other: &Self) -> bool {
        (self.reads_health && !other.reads_health)
            || (self.interests.iter())
                .any(|(key, interest)| other.interests.get(key) != Some(interest))
    }
}

#[derive(Debug, Clone, Default)]
pub struct LastSync {
    /// About exactly the target that was asked for.
    pub report: Option<Report>,
    /// From any check of this Service at this address.
    pub balancer: Option<Balancer>,
    pub inspection: Option<Inspection>,
}

/// What one check of a load balancer hands to the next.
#[derive(Debug, Clone)]
pub struct History {
    pub backoff: RewriteBackoff,
    /// The tags last seen on every part. A write of one of these repairs drift.
    pub verified: StringMap,
}

pub struct SyncAttempt {
    pub id: ObjectId,
    pub request: SyncRequest,
    pub history: History,
    pub started: Timestamp,
    /// The read begins after any sync that could still bring back a dropped tag.
    pub is_settled: bool,
    pub report: Option<Report>,
    pub inspection: Option<Inspection>,
}
