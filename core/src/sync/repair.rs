//! What an attempt may write to each resource of a load balancer.

use std::time::Instant;

use super::{
    attempt::{SyncAttempt, spot},
    delegated::Defaults,
};
use crate::{
    cloud::{CloudResource, Failure, FailureKind, LoadBalancer, Sharing},
    string_map::{Diff, quoted},
    tags::TagRules,
};

pub struct Repair<'a> {
    pub resource: &'a CloudResource,
    pub diff: Diff,
    /// Why some keys are not in `diff`.
    pub left_out: Vec<Failure>,
}

impl SyncAttempt {
    pub fn repairs<'a>(&self, balancer: &'a LoadBalancer, now: Instant) -> Vec<Repair<'a>> {
        let expected = &self.request.expected;
        let Some(tagging) = &expected.platform.profile().tagging else {
            return Vec::new();
        };
        let defaults = Defaults::of(self, balancer);
        let backoff = &self.history.backoff;
        let repair = |resource| {
            let mut diff = defaults.writable(resource);
            diff.set
                .retain(|key, value| backoff.may_write(&spot(resource, key), Some(value), now));
            diff.remove
                .retain(|key| backoff.may_write(&spot(resource, key), None, now));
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
                && it.sharing != Sharing::Shared
        });
        writable.map(repair).collect()
    }
}

/// A ledger can be older than the platform's rules, or forged. A controller's marks are neither set nor removed.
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

/// Takes new keys out of `diff` when the resource has no room for them, since they would fail the rest.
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
