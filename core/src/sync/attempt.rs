//! The inputs of one sync of a load balancer, and the record of its writes. A sync reads the load
//! balancer from the cloud, writes the tags that differ, and reads them back. A part is a listener,
//! rule, target group or security group of the load balancer.

use super::tag_snapshot::ReadPurpose;
use std::collections::BTreeSet;
use std::{sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;

use super::{expected::ExpectedTags, rewrite_backoff::RewriteBackoff, tag_snapshot::KeysToRead};
use crate::{
    access::Access,
    cloud::{CloudResource, Failure, Listing, Reading},
    string_map::{Diff, StringMap},
};

/// A reconcile's request for one load balancer: what to read, and which tags to write.
#[derive(Debug, Clone, PartialEq)]
pub struct SyncRequest {
    pub expected: ExpectedTags,
    pub may_write: bool,
    /// Whether to read the health of the targets. This is true while a replacement waits for
    /// healthy targets. The load balancer is then read often, and each read queues a reconcile.
    pub reads_health: bool,
    /// Whether to read settings such as access logs, because a policy requires one.
    pub reads_settings: bool,
    /// Whether to reread the TLS policies of a Classic load balancer periodically, because a policy
    /// has a rule about TLS versions.
    pub checks_tls: bool,
    /// The tag keys whose values in the cloud the next reconcile needs to know.
    pub keys_to_read: KeysToRead,
}

impl SyncRequest {
    /// On a cloud that ignores the case of tag keys, changes the keys in `reading` to the case that
    /// this request uses.
    pub fn respell(&self, reading: &mut Reading) {
        let expected = &self.expected;
        let keys = self
            .keys_to_read
            .keys()
            .chain(expected.tags.keys())
            .map(String::as_str);
        let returning = expected.returning.keys().map(AsRef::as_ref);
        expected
            .platform
            .profile()
            .respell(reading, returning.chain(keys));
    }

    /// Whether the parts must be listed again instead of being reused from an earlier read.
    ///
    /// A new list is needed in these cases:
    ///
    /// - The health of the targets is read.
    /// - The object is an Ingress or a Gateway, whose parts change when other objects change.
    /// - A tag is about to be removed or restored. lbsteward stops tracking the key once all listed
    ///   parts are correct. A cached list could lack a new part, and that part would keep the tag.
    /// - A tag is about to be overwritten, so its original value must be read from every part.
    pub fn needs_every_part(&self) -> bool {
        self.reads_health
            || self.expected.lookup.stack.is_some()
            || (self.may_write && !self.expected.returning.is_empty())
            || self
                .keys_to_read
                .values()
                .any(|it| *it == ReadPurpose::Overwriting)
    }

    /// Whether both requests would lead to the same writes.
    pub fn is_same_work(&self, other: &Self) -> bool {
        self.expected == other.expected && self.may_write == other.may_write
    }

    /// Whether the sync should wait for the load balancer's controller, because the tags annotation
    /// of an Ingress or a Gateway has changed since `earlier`. A read before the controller has
    /// applied that edit would show only the old tags.
    pub fn awaits_controller_since(&self, earlier: &Self) -> bool {
        let (now, before) = (&self.expected, &earlier.expected);
        // Do not wait if the request has a new key to overwrite. lbsteward must read the key's
        // current value before it can write a new one.
        let needs_read_now = |(key, purpose): (&String, &ReadPurpose)| {
            *purpose == ReadPurpose::Overwriting && earlier.keys_to_read.get(key) != Some(purpose)
        };
        self.may_write
            && now.lookup.stack.is_some()
            && now.annotated != before.annotated
            // No tag has to be written directly through the cloud's API.
            && now.direct.is_empty()
            && (&now.access, &now.frontend_nlb_access)
                == (&before.access, &before.frontend_nlb_access)
            && !self.keys_to_read.iter().any(needs_read_now)
    }

    /// Whether this request reads health or settings that `other` does not, or reads a tag key that
    /// `other` does not read for the same purpose.
    pub fn reads_more_than(&self, other: &Self) -> bool {
        (self.reads_health && !other.reads_health)
            || (self.reads_settings && !other.reads_settings)
            || (self.keys_to_read.iter())
                .any(|(key, purpose)| other.keys_to_read.get(key) != Some(purpose))
    }
}

/// The state that one sync of a load balancer passes to the next.
#[derive(Debug, Clone)]
pub struct History {
    pub backoff: RewriteBackoff,
    /// The expected tags that were last confirmed on the load balancer and all its parts. Writing
    /// one of these again is a repair of drift.
    pub verified: Arc<StringMap>,
    /// The listeners and settings that the object declared at an earlier sync. They are kept to
    /// detect a recent edit, which the controller may not have applied yet.
    pub access: Option<Arc<Access>>,
    /// The parts as they were last listed. `None` makes the next sync list them again.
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

/// One sync of one load balancer: the request, and the state from earlier syncs.
pub struct SyncAttempt {
    pub request: SyncRequest,
    pub history: History,
    pub started: Timestamp,
    /// Whether the load balancer's controller has had time to apply the last edit. Until then, the
    /// controller may still be working from the object as it was before the edit, and can put back
    /// a tag that was removed.
    pub is_settled: bool,
}

/// The outcome of the tag writes to one load balancer.
#[derive(Default)]
pub struct Writes {
    /// The [`resource_tag_id`] and the value of each tag that was written. The value is `None` for
    /// a removal.
    pub made: BTreeSet<(String, Option<String>)>,
    pub failures: Vec<Failure>,
}

impl Writes {
    /// Records that `diff` was written to `resource`.
    pub fn note(&mut self, resource: &CloudResource, diff: &Diff) {
        let set = diff
            .set
            .iter()
            .map(|(key, value)| (resource_tag_id(resource, key), Some(value.clone())));
        let removed = diff
            .remove
            .iter()
            .map(|key| (resource_tag_id(resource, key), None));
        self.made.extend(set.chain(removed));
    }
}

/// Returns an id for one tag key on one resource. Rewrites are counted under this id, so that
/// writing a key to several resources is not mistaken for a fight with another tool.
pub fn resource_tag_id(resource: &CloudResource, key: &str) -> String {
    format!("{} {key}", resource.id)
}
