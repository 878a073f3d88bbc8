//! Decides what lbsteward may write to a load balancer whose controller manages all tags itself, as
//! the AWS Load Balancer Controller does.
//! Such a controller undoes any tag that the tags annotation does not have, so lbsteward first lets
//! it apply each edit. The controller also caches tags for 20 minutes and sees no drift in that
//! time, so lbsteward then repairs what the controller has missed.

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
            let known = known_default(attempt, balancer, &key);
            let tag = DefaultTag {
                value: known.or_else(|| presumed_default(attempt, balancer, &key))?,
                is_presumed: known.is_none(),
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

    /// Whether the default for any key of [`Self::overruled`] is only presumed. That key may simply
    /// have drifted, in which case the controller's next reconcile would fix it.
    pub fn has_presumed_default(&self) -> bool {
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

    /// Returns the first resource that differs, provided that every difference is "unlisted". That
    /// means the resource is tagged from the annotation `frontend-nlb-tags`, and that annotation
    /// lacks the wanted value.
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
        // So in a group, a key that lbsteward has stopped managing is not set to that value.
        let is_group =
            (self.balancer.resources.iter()).any(|it| it.sharing == ResourceSharing::Joint);
        for (key, DefaultTag { value, .. }) in &self.tags {
            let needs_default = !self.is_wanted(key)
                && resource.tags.get(key) != Some(value)
                && diff.keys().any(|it| it == key);
            if needs_default && is_group {
                continue;
            }
            diff.remove.remove(key);
            diff.set.remove(key);
            if needs_default {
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
                    || (controller_has_had_time(attempt, key) && !nlb.unlisted.contains(key))
            });
        }
        if self.balancer.tag_controller_of(resource).is_none() {
            return diff;
        }
        // The controller's cache does not have a tag that lbsteward wrote in the cloud, so the
        // controller would never remove or restore it. lbsteward does that itself if:
        // - the controller has had time to apply the last edit,
        // - the tag is no longer wanted,
        // - the annotation lacks the key, or a default of the controller overrides it, and
        // - the resource still has the value that lbsteward last verified, if there is one.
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
                || (controller_has_had_time(attempt, key)
                    && expected.annotated.get(key) == Some(value))
        });
        diff
    }
}

/// Whether the controller has had time to apply the annotation's value for `key`. That is also true
/// if an earlier sync has already seen that value in the cloud.
fn controller_has_had_time(attempt: &SyncAttempt, key: &str) -> bool {
    let annotated = attempt.request.expected.annotated.get(key);
    attempt.is_settled || (annotated.is_some() && attempt.history.verified.get(key) == annotated)
}

/// Returns the load balancer's value for `key`, if the controller's default tags or the class's
/// parameters are known to set that value.
fn known_default<'a>(
    attempt: &SyncAttempt,
    balancer: &'a LoadBalancer,
    key: &str,
) -> Option<&'a String> {
    let defaults = &balancer.tag_controller()?.default_tags;
    let value = balancer.resources.first()?.tags.get(key)?;
    let stack = attempt.request.expected.lookup.stack.as_ref();
    let mut settings = stack.map(|it| &it.fixed_tags).into_iter().chain([defaults]);
    settings
        .any(|it| it.get(key) == Some(value))
        .then_some(value)
}

/// Returns the load balancer's value for `key`, if it looks like a default of the controller. The
/// value must differ from the annotation's, although the controller has had time to apply the
/// annotation. It must also differ from the value that lbsteward last verified.
fn presumed_default<'a>(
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
    let is_presumed = controller_has_had_time(attempt, key)
        && !is_drift
        && !expected.direct.contains(key)
        && verified != Some(value)
        && expected.annotated.get(key) != Some(value);
    is_presumed.then_some(value)
}
