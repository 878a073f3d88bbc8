//! Decides which tags one sync writes to each resource of a load balancer. It leaves out the tags
//! that are invalid, that do not fit, or that another tool keeps rewriting.

use std::time::Instant;

use super::{
    attempt::{SyncAttempt, resource_tag_id},
    tag_controller::ControllerDefaults,
};
use crate::{
    cloud::{CloudResource, Failure, FailureKind, LoadBalancer, ResourceSharing},
    string_map::{Diff, quoted},
    tags::TagRules,
};

/// The tag changes to write to one cloud resource.
pub struct Repair<'a> {
    pub resource: &'a CloudResource,
    pub diff: Diff,
    /// The tags that were left out of `diff` because they are forbidden or do not fit.
    pub left_out: Vec<Failure>,
}

impl SyncAttempt {
    /// Returns the tag changes for each resource that lbsteward may write to.
    pub fn repairs<'a>(&self, balancer: &'a LoadBalancer, now: Instant) -> Vec<Repair<'a>> {
        let expected = &self.request.expected;
        let Some(tagging) = &expected.platform.profile().tagging else {
            return Vec::new();
        };
        let defaults = ControllerDefaults::of(self, balancer);
        let backoff = &self.history.backoff;
        let repair = |resource| {
            let mut diff = defaults.writable(resource);
            diff.set.retain(|key, value| {
                backoff.may_write(&resource_tag_id(resource, key), Some(value), now)
            });
            diff.remove
                .retain(|key| backoff.may_write(&resource_tag_id(resource, key), None, now));
            let mut left_out = leave_out_refused(tagging.rules, &mut diff);
            left_out.extend(leave_out_overflow(tagging.rules, resource, &mut diff));
            Repair {
                resource,
                diff,
                left_out,
            }
        };
        let writable = balancer.resources.iter().filter(|it| {
            self.request.may_write
                && balancer.why_unwritten().is_none()
                && it.sharing != ResourceSharing::Shared
        });
        writable.map(repair).collect()
    }
}

/// Removes from `diff` the tags that the platform's rules forbid, whether they would be set or
/// removed. Returns a failure for each forbidden tag that would have been set.
///
/// The expected tags come from the ledger annotation. Someone may have forged it, or it may have
/// been written before one of the rules existed. This check ensures that a controller's ownership
/// tags are never set or removed.
fn leave_out_refused(rules: &TagRules, diff: &mut Diff) -> Vec<Failure> {
    diff.remove.retain(|key| (rules.refuses)(key, "").is_none());
    let refused = diff
        .set
        .extract_if(.., |key, value| (rules.refuses)(key, value).is_some());
    let failure = |(key, value): (String, String)| {
        Some(Failure {
            kind: FailureKind::Refused,
            message: format!("tag {key:?}: {}", (rules.refuses)(&key, &value)?),
        })
    };
    refused.filter_map(failure).collect()
}

/// Removes the new keys from `diff` if the resource has no room for all of them, because they would
/// make the whole write fail. Returns a failure that lists those keys.
fn leave_out_overflow(
    rules: &TagRules,
    resource: &CloudResource,
    diff: &mut Diff,
) -> Option<Failure> {
    let held = rules
        .count(&resource.tags)
        .saturating_sub(diff.remove.len());
    let mut new: Vec<String> = diff.set.keys().cloned().collect();
    new.retain(|key| !resource.tags.contains_key(key));
    if new.is_empty() || held + new.len() <= rules.max_tags {
        return None;
    }
    diff.set.retain(|key, _| !new.contains(key));
    Some(Failure {
        kind: FailureKind::TooManyTags,
        message: format!(
            "{resource} holds {held} of {} tags, and has no room for {}; remove some",
            rules.max_tags,
            quoted(new)
        ),
    })
}
