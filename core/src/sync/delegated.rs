//! What lbsteward may write to a load balancer whose controller sets all of its tags.
//!
//! That controller keeps a tag that the annotation has too, and its cache hides drift from it for
//! 20 minutes. So lbsteward lets it deliver an edit, and repairs what it then fails to.

use std::collections::{BTreeMap, BTreeSet};

use super::attempt::SyncAttempt;
use crate::{
    cloud::{CloudResource, LoadBalancer, Sharing},
    string_map::Diff,
};

/// A value that the controller sets whatever the annotation says, as by its `--default-tags`.
struct DefaultTag<'a> {
    value: &'a String,
    /// No setting shows it. The controller has only kept the value after it had time to change it.
    is_presumed: bool,
}

/// One load balancer, with those of the keys that differ on it for which its controller has a default.
/// Under any other controller there are none.
pub struct Defaults<'a> {
    attempt: &'a SyncAttempt,
    balancer: &'a LoadBalancer,
    tags: BTreeMap<String, DefaultTag<'a>>,
}

impl<'a> Defaults<'a> {
    pub fn of(attempt: &'a SyncAttempt, balancer: &'a LoadBalancer) -> Self {
        let default = |key: String| {
            let shown = shown(attempt, balancer, &key);
            let tag = DefaultTag {
                value: shown.or_else(|| presumed(attempt, balancer, &key))?,
                is_presumed: shown.is_none(),
            };
            Some((key, tag))
        };
        let expected = &attempt.request.expected;
        let diffs = (balancer.delivered()).map(|it| expected.difference(balancer, it));
        let wrong = BTreeSet::from_iter(diffs.flat_map(|it| it.set.into_keys().chain(it.remove)));
        Self {
            attempt,
            balancer,
            tags: wrong.into_iter().filter_map(default).collect(),
        }
    }

    /// The wanted keys that have the controller's value instead.
    pub fn overruled(&self) -> BTreeSet<&String> {
        self.tags.keys().filter(|key| self.is_wanted(key)).collect()
    }

    /// Whether one of those may be only drift, which the controller's next sync would mend.
    pub fn has_doubt(&self) -> bool {
        (self.tags.iter()).any(|(key, tag)| tag.is_presumed && self.is_wanted(key))
    }

    fn is_wanted(&self, key: &str) -> bool {
        self.attempt.request.expected.tags.contains_key(key)
    }

    /// The keys that differ on any resource, in a way that the defaults do not explain.
    pub fn wrong_keys(&self) -> BTreeSet<String> {
        let diffs = self.balancer.resources.iter().map(|it| self.difference(it));
        diffs
            .flat_map(|diff| diff.set.into_keys().chain(diff.remove))
            .collect()
    }

    /// Returns a resource that differs, if all differences are in keys that a frontend NLB's annotation lacks.
    pub fn only_unlisted(&self) -> Option<&'a CloudResource> {
        let resources = self.balancer.resources.iter();
        let mut wrong = resources.filter(|it| self.difference(it) != Diff::default());
        let expected = &self.attempt.request.expected;
        let is_unlisted = |it: &CloudResource| {
            self.difference(it)
                .keys()
                .all(|key| expected.is_unlisted(it, key))
        };
        let first = wrong.next()?;
        (is_unlisted(first) && wrong.all(is_unlisted)).then_some(first)
    }

    /// A wanted key is left to the controller's default, and a dropped one goes back to it.
    fn difference(&self, resource: &CloudResource) -> Diff {
        let expected = &self.attempt.request.expected;
        let mut diff = expected.difference(self.balancer, resource);
        if self.balancer.delegate_of(resource).is_none() {
            return diff;
        }
        // In a group, the value may come from another Ingress, and then this one's parts do not get it.
        let is_group = (self.balancer.resources.iter()).any(|it| it.sharing == Sharing::Joint);
        for (key, DefaultTag { value, .. }) in &self.tags {
            let is_left_over = !self.is_wanted(key)
                && resource.tags.get(key) != Some(value)
                && diff.keys().any(|it| it == key);
            if is_left_over && is_group {
                continue;
            }
            diff.remove.remove(key);
            diff.set.remove(key);
            if is_left_over {
                diff.set.insert(key.clone(), (*value).clone());
            }
        }
        diff
    }

    /// What to write to one resource, without what the controller would undo or is about to do itself.
    pub fn writable(&self, resource: &CloudResource) -> Diff {
        let mut diff = self.difference(resource);
        let (attempt, expected) = (self.attempt, &self.attempt.request.expected);
        if let Some(nlb) = expected.nlb_tags(resource) {
            diff.set.retain(|key, _| {
                expected.direct.contains(key)
                    || (has_had_its_time(attempt, key) && !nlb.unlisted.contains(key))
            });
        }
        if self.balancer.delegate_of(resource).is_none() {
            return diff;
        }
        // The controller's cache has not seen what lbsteward wrote directly, so it would never undo that.
        let may_take_back = |key: &String| {
            let verified = attempt.history.verified.get(key);
            attempt.is_settled
                && !self.is_wanted(key)
                && (!expected.annotated.contains_key(key) || self.tags.contains_key(key))
                && (verified.is_none() || verified == resource.tags.get(key))
        };
        diff.remove
            .retain(|key| expected.direct.contains(key) || may_take_back(key));
        diff.set.retain(|key, value| {
            expected.direct.contains(key)
                || may_take_back(key)
                || (has_had_its_time(attempt, key) && expected.annotated.get(key) == Some(value))
        });
        diff
    }
}

/// Whether the controller should have delivered what the annotation says of this key by now.
fn has_had_its_time(attempt: &SyncAttempt, key: &str) -> bool {
    let annotated = attempt.request.expected.annotated.get(key);
    attempt.is_settled || (annotated.is_some() && attempt.history.verified.get(key) == annotated)
}

/// The load balancer's value, if the controller's settings are known to have it.
fn shown<'a>(attempt: &SyncAttempt, balancer: &'a LoadBalancer, key: &str) -> Option<&'a String> {
    let defaults = &balancer.delegate()?.default_tags;
    let value = balancer.resources.first()?.tags.get(key)?;
    let stack = attempt.request.expected.lookup.stack.as_ref();
    let mut settings = stack.map(|it| &it.fixed_tags).into_iter().chain([defaults]);
    settings
        .any(|it| it.get(key) == Some(value))
        .then_some(value)
}

/// A value that was never ours, and that the controller has left in place of the annotation's.
fn presumed<'a>(
    attempt: &SyncAttempt,
    balancer: &'a LoadBalancer,
    key: &str,
) -> Option<&'a String> {
    let expected = &attempt.request.expected;
    let value = balancer.controllers_value(key)?;
    let verified = attempt.history.verified.get(key);
    // If the cache hides every resource from the controller, a tag that did arrive has most likely drifted.
    let is_drift = balancer.delegate()?.uncached.is_none()
        && verified.is_some()
        && expected.tags.contains_key(key);
    let is_presumed = has_had_its_time(attempt, key)
        && !is_drift
        && !expected.direct.contains(key)
        && verified != Some(value)
        && expected.annotated.get(key) != Some(value);
    is_presumed.then_some(value)
}
