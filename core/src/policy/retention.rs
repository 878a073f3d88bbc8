//! Decides whether a tag stays once no source gives it a value.
//!
//! A policy's tag leaves a load balancer only after an edit that asks for that: its key is dropped from the
//! policy's spec, the policy has `deletionPolicy: Delete` and is deleted or stops selecting the object, or the
//! object names the key in `lbsteward.io/drop-retained`. In every other case the tag is retained.

use std::collections::BTreeSet;

use super::selection::Selection;
use crate::{
    api::DROP_RETAINED,
    string_map::StringMap,
    tags::{PolicyLink, ResolvedTags},
};

/// Returns the keys that these annotations name in `lbsteward.io/drop-retained`.
pub fn dropped_keys<'a>(annotations: impl IntoIterator<Item = &'a StringMap>) -> BTreeSet<&'a str> {
    let lists = annotations
        .into_iter()
        .filter_map(|it| it.get(DROP_RETAINED));
    lists.flat_map(|it| it.split(',')).map(str::trim).collect()
}

impl Selection<'_> {
    /// Returns those of the `previous` tags that are missing from `merged` and that no edit has asked to remove.
    pub fn retained(
        &self,
        previous: &ResolvedTags,
        merged: &ResolvedTags,
        dropped: &BTreeSet<&str>,
    ) -> ResolvedTags {
        let mut tags = previous.clone();
        tags.retain(|key, tag| {
            let is_from_policy = tag.policy.is_some() || tag.source.policy_name().is_some();
            let is_retained = is_from_policy
                && !merged.contains_key(key)
                && !dropped.contains(key.as_ref())
                && self.outlives_policy(key.as_ref(), tag.policy.as_ref());
            tag.policy = tag.policy.as_ref().map(|it| self.latest(it));
            tag.retained = true;
            is_retained
        });
        tags
    }

    /// Whether a key stays although the policy that put it there no longer gives it a value.
    pub fn outlives_policy(&self, key: &str, link: Option<&PolicyLink>) -> bool {
        let Some(link) = link else {
            return true;
        };
        match self.linked(link) {
            None => !self.policies.deletions.removes_tags(&self.latest(link)),
            Some(policy) if policy.is_halted() => true,
            // The namespace has lost the label that the value came from.
            Some(policy) if self.writes(policy) => policy.sets(key),
            Some(policy) => {
                self.latest(link).deletes_since.is_none()
                    && (policy.sets(key) || policy.requires(key))
            }
        }
    }

    /// Returns the tags that an edit has asked to remove, and that stay because a policy requires them.
    pub fn outlasting(
        &self,
        previous: &ResolvedTags,
        has_a_source: impl Fn(&str) -> bool,
    ) -> ResolvedTags {
        let mut tags = previous.clone();
        tags.retain(|key, tag| {
            tag.policy = self.required_by(key.as_ref());
            self.requires(key.as_ref()) && !has_a_source(key.as_ref())
        });
        tags
    }

    pub fn required_by(&self, key: &str) -> Option<PolicyLink> {
        let policy = self.writing.iter().find(|it| it.requires(key))?;
        policy.link.clone()
    }
}
