//! Decides what lbsteward may write to a load balancer whose controller manages all tags itself, as
//! the AWS Load Balancer Controller does.
//!
//! Such a controller keeps a tag only if the tags annotation has it too, and its cache hides drift
//! from it for 20 minutes. So lbsteward first lets the controller apply an edit, and then repairs
//! what the controller has missed.

use std::collections::{BTreeMap, BTreeSet};

use super::attempt::SyncAttempt;
use crate::{
    cloud::{CloudResource, LoadBalancer, ResourceSharing},
    string_map::Diff,
};

/// A value that the controller sets regardless of the annotation, for example because of its
/// `--default-tags` flag.
struct DefaultTag<'a> {
    value: &'a String,
    /// Whether lbsteward only infers that the value is a default. No known setting has the value,
    /// but the controller has had time to change it and has not done so.
    is_presumed: bool,
}

/// The controller's default tags that explain differences on one load balancer. There are none
/// unless the controller manages all tags itself.
pub struct ControllerDefaults<'a> {
    attempt: &'a SyncAttempt,
    balancer: &'a LoadBalancer,
    tags: BTreeMap<String, DefaultTag<'a>>,
}

impl<'a> ControllerDefaults<'a> {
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

    /// Returns the expected keys that have the controller's default instead of the expected value.
    pub fn overruled(&self) -> BTreeSet<&String> {
        self.tags.keys().filter(|key| self.is_wanted(key)).collect()
    }

    /// Whether any key of [`Self::overruled`] may simply have drifted, so that the controller's
    /// next reconcile would fix it.
    pub fn has_doubt(&self) -> bool {
        (self.tags.iter()).any(|(key, tag)| tag.is_presumed && self.is_wanted(key))
    }

    fn is_wanted(&self, key: &str) -> bool {
        self.attempt.request.expected.tags.contains_key(key)
    }

    /// Returns the keys that differ on any resource in a way that the controller's defaults do not
    /// explain.
    pub fn wrong_keys(&self) -> BTreeSet<String> {
        let diffs = self.balancer.resources.iter().map(|it| self.difference(it));
        diffs
            .flat_map(|diff| diff.set.into_keys().chain(diff.remove))
            .collect()
    }

    /// Returns the first resource that differs, if the annotation `frontend-nlb-tags` explains
    /// every difference. That annotation replaces all tags of an NLB in front of the ALB, so it
    /// explains a key for which it lacks the wanted value.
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

    /// Returns the changes that `resource` needs, given the controller's defaults. If the
    /// controller has a default for an expected key, the key is left alone. If it has a default for
    /// a key that lbsteward has stopped managing, the key is set back to that default.
    fn difference(&self, resource: &CloudResource) -> Diff {
        let expected = &self.attempt.request.expected;
        let mut diff = expected.difference(self.balancer, resource);
        if self.balancer.tag_controller_of(resource).is_none() {
            return diff;
        }
        // In an Ingress group, the value may come from another Ingress rather than from a default.
        // So in a group, the value is not written to the resources of this Ingress.
        let is_group =
            (self.balancer.resources.iter()).any(|it| it.sharing == ResourceSharing::Joint);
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

    /// Returns the changes to write to one resource. It omits those that the controller would undo
    /// or is about to make itself.
    pub fn writable(&self, resource: &CloudResource) -> Diff {
        let mut diff = self.difference(resource);
        let (attempt, expected) = (self.attempt, &self.attempt.request.expected);
        if let Some(nlb) = expected.nlb_tags(resource) {
            diff.set.retain(|key, _| {
                expected.direct.contains(key)
                    || (has_had_its_time(attempt, key) && !nlb.unlisted.contains(key))
            });
        }
        if self.balancer.tag_controller_of(resource).is_none() {
            return diff;
        }
        // lbsteward has to remove or restore a tag that it wrote directly. The controller's cache
        // has not seen that tag, so the controller would never do it.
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

/// Whether the controller has had time to apply the annotation's value for `key`.
fn has_had_its_time(attempt: &SyncAttempt, key: &str) -> bool {
    let annotated = attempt.request.expected.annotated.get(key);
    attempt.is_settled || (annotated.is_some() && attempt.history.verified.get(key) == annotated)
}

/// Returns the load balancer's value for `key`, if the controller's default tags or the class's
/// parameters are known to set that value.
fn shown<'a>(attempt: &SyncAttempt, balancer: &'a LoadBalancer, key: &str) -> Option<&'a String> {
    let defaults = &balancer.tag_controller()?.default_tags;
    let value = balancer.resources.first()?.tags.get(key)?;
    let stack = attempt.request.expected.lookup.stack.as_ref();
    let mut settings = stack.map(|it| &it.fixed_tags).into_iter().chain([defaults]);
    settings
        .any(|it| it.get(key) == Some(value))
        .then_some(value)
}

/// Returns the load balancer's value for `key`, if it looks like a default of the controller. That
/// is a value that lbsteward never set, and that the controller has kept instead of applying the
/// annotation.
fn presumed<'a>(
    attempt: &SyncAttempt,
    balancer: &'a LoadBalancer,
    key: &str,
) -> Option<&'a String> {
    let expected = &attempt.request.expected;
    let value = balancer.controllers_value(key)?;
    let verified = attempt.history.verified.get(key);
    // If the controller caches the tags of every resource, it cannot see drift. A tag that was
    // correct earlier has then most likely drifted, and is not a default.
    let is_drift = balancer.tag_controller()?.uncached.is_none()
        && verified.is_some()
        && expected.tags.contains_key(key);
    let is_presumed = has_had_its_time(attempt, key)
        && !is_drift
        && !expected.direct.contains(key)
        && verified != Some(value)
        && expected.annotated.get(key) != Some(value);
    is_presumed.then_some(value)
}
