//! What goes into one look at a load balancer.

use k8s_openapi::jiff::Timestamp;
use lbsteward_core::{
    string_map::Pairs,
    sync::{Balancer, Contest, Inspection, Interests, Report, Target},
};

use crate::kube::object_id::Subject;

#[derive(Debug, Clone, PartialEq)]
pub struct Job {
    pub target: Target,
    pub may_write: bool,
    /// A replacement waits for it, so it is read often, and each reading wakes the reconcile.
    pub reads_health: bool,
    pub interests: Interests,
}

impl Job {
    pub fn is_same_work(&self, other: &Self) -> bool {
        self.target == other.target && self.may_write == other.may_write
    }

    /// Whether it wants to have something read that `other` does not.
    pub fn reads_more_than(&self, other: &Self) -> bool {
        (self.reads_health && !other.reads_health)
            || (self.interests.iter())
                .any(|(key, interest)| other.interests.get(key) != Some(interest))
    }
}

#[derive(Debug, Clone, Default)]
pub struct Evidence {
    /// About exactly the target that was asked for.
    pub report: Option<Report>,
    /// From any check of this Service at this address.
    pub balancer: Option<Balancer>,
    pub inspection: Option<Inspection>,
}

/// What one check of a load balancer hands to the next.
#[derive(Debug, Clone)]
pub struct History {
    pub contest: Contest,
    /// The tags last seen on every part. A write of one of these repairs drift.
    pub verified: Pairs,
}

pub struct Check {
    pub subject: Subject,
    pub job: Job,
    pub history: History,
    pub started: Timestamp,
    /// The read begins after any sync that could still bring back a dropped tag.
    pub is_settled: bool,
    pub report: Option<Report>,
    pub inspection: Option<Inspection>,
}
