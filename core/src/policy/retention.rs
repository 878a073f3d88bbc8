//! Decides whether a tag or an annotation stays once no source gives it a value.
//!
//! A policy's tag leaves a load balancer only after an edit that asks for that: its key is dropped from the
//! policy's spec, the policy has `deletionPolicy: Delete` and is deleted or stops selecting the object, or the
//! object names the key in `lbsteward.io/drop-retained`. In every other case the tag is retained.

use std::collections::BTreeSet;

use super::{
    entry::{Entry, Resolved},
    selection::Selection,
};
use crate::{
    annotations::{AnnotationRecord, ResolvedAnnotations},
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
    pub fn retained<K: Entry>(
        &self,
        previous: &Resolved<K>,
        merged: &Resolved<K>,
        dropped: &BTreeSet<&str>,
    ) -> Resolved<K> {
        let mut tags = previous.clone();
        tags.retain(|key, tag| {
            let is_from_policy = tag.policy.is_some() || tag.source.policy_name().is_some();
            let is_retained = is_from_policy
                && !merged.contains_key(key)
                && !dropped.contains(key.name())
                && self.outlives_policy::<K>(key.as_ref(), tag.policy.as_ref());
            tag.policy = tag.policy.as_ref().map(|it| self.latest(it));
            tag.retained = true;
            is_retained
        });
        tags
    }

    /// Whether a key stays although the policy that put it there no longer gives it a value.
    pub fn outlives_policy<K: Entry>(&self, key: &str, link: Option<&PolicyLink>) -> bool {
        let Some(link) = link else {
            return true;
        };
        match self.linked(link) {
            None => !self.policies.deletions.removes_tags(&self.latest(link)),
            Some(policy) if policy.is_halted() => true,
            // The namespace has lost the label that the value came from.
            Some(policy) if self.writes(policy) => K::is_set_by(policy, key),
            Some(policy) => {
                self.latest(link).deletes_since.is_none()
                    && (K::is_set_by(policy, key) || K::is_required_by(policy, key))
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

    /// Returns the annotations that policies give the object, with those that are retained from `record`.
    pub fn annotations(
        &self,
        record: &AnnotationRecord,
        dropped: &BTreeSet<&str>,
    ) -> ResolvedAnnotations {
        let mut wanted = self.merge(Vec::new(), &record.written);
        wanted.extend(self.retained(&record.written, &wanted, dropped));
        // As with a tag, an edit does not remove what a policy requires.
        for (slot, entry) in &record.written {
            let is_required = self
                .writing
                .iter()
                .any(|it| it.annotations.requires(slot.as_ref()));
            if is_required && slot.attribute().is_none() && !record.originals.contains_key(slot) {
                wanted.entry(slot.clone()).or_insert(entry.to_retained());
            }
        }
        wanted
    }

    pub fn required_by(&self, key: &str) -> Option<PolicyLink> {
        let policy = self.writing.iter().find(|it| it.requires(key))?;
        policy.link.clone()
    }
}
