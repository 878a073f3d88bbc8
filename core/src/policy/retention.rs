//! Decides whether a tag or annotation is retained (stays in place) after its policy stops setting
//! it.
//! A policy's tag is retained unless one of these edits asks to remove it:
//!
//! - The key is removed from the policy's spec.
//! - A policy with `deletionPolicy: Delete` is deleted, or stops selecting the object.
//! - The object lists the key in `lbsteward.io/drop-retained`.

use std::collections::BTreeSet;

use super::{
    entry::{EntryKey, ResolvedValues},
    selection::Selection,
};
use crate::{
    annotations::{AnnotationRecord, ResolvedAnnotations},
    api::DROP_RETAINED,
    string_map::StringMap,
    tags::{PolicyLink, ResolvedTags},
};

/// Returns the keys that `lbsteward.io/drop-retained` lists in any of these annotation maps.
pub fn dropped_keys<'a>(annotations: impl IntoIterator<Item = &'a StringMap>) -> BTreeSet<&'a str> {
    let lists = annotations
        .into_iter()
        .filter_map(|it| it.get(DROP_RETAINED));
    lists.flat_map(|it| it.split(',')).map(str::trim).collect()
}

impl Selection<'_> {
    /// Returns the `previous` values that are retained. `previous` holds the values that the object
    /// already has, and `merged` is the result of [`Self::merge`]. A value is retained if it came
    /// from a policy and its key is missing from `merged`, unless an edit has asked to remove it.
    /// `dropped` comes from [`dropped_keys`].
    pub fn retained<K: EntryKey>(
        &self,
        previous: &ResolvedValues<K>,
        merged: &ResolvedValues<K>,
        dropped: &BTreeSet<&str>,
    ) -> ResolvedValues<K> {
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

    /// Whether a key stays after the policy that set it has stopped giving it a value. `link`
    /// refers to that policy. Without a link, the policy is unknown, so the key stays.
    pub fn outlives_policy<K: EntryKey>(&self, key: &str, link: Option<&PolicyLink>) -> bool {
        let Some(link) = link else {
            return true;
        };
        match self.linked(link) {
            // The policy was deleted.
            None => !self.policies.deletions.removes_tags(&self.latest(link)),
            Some(policy) if policy.is_halted() => true,
            // The policy still writes to the object, but gives this key no value. If the key is
            // still in the policy's spec, the namespace must have lost the label or annotation that
            // supplied the value, so the key stays.
            Some(policy) if self.writes(policy) => K::is_set_by(policy, key),
            // The policy has stopped writing to the object. The key stays if the policy's spec
            // still sets or requires it, unless the policy has `deletionPolicy: Delete`.
            Some(policy) => {
                self.latest(link).deletes_since.is_none()
                    && (K::is_set_by(policy, key) || K::is_required_by(policy, key))
            }
        }
    }

    /// Returns the `previous` tags that stay only because a policy requires them. `has_a_source`
    /// returns true for a key that still gets a value from elsewhere, and such a key is left out.
    pub fn kept_as_required(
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

    /// Returns the annotations that policies give the object. This includes the retained
    /// annotations from `record`, which lists what lbsteward wrote earlier.
    pub fn annotations(
        &self,
        record: &AnnotationRecord,
        dropped: &BTreeSet<&str>,
    ) -> ResolvedAnnotations {
        let mut wanted = self.merge(Vec::new(), &record.written);
        wanted.extend(self.retained(&record.written, &wanted, dropped));
        // Keep an annotation that a policy requires, even if an edit has asked to remove it. There
        // are two exceptions: a single attribute inside an annotation, and an annotation that can
        // be restored to its original value.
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

    /// Returns a reference to the first policy that writes to the object and requires the tag.
    pub fn required_by(&self, key: &str) -> Option<PolicyLink> {
        let policy = self.writing.iter().find(|it| it.requires(key))?;
        policy.link.clone()
    }
}
