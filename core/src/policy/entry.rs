//! Tags and annotations share the code that decides which policy's value wins, and whether a value
//! stays after its policy stops setting it. The trait [`EntryKey`] hides the differences between
//! tags and annotations from that code. The trait is implemented for `TagKey`, and for
//! `AnnotationSlot`, which is an annotation or one attribute inside an annotation.

use std::collections::BTreeMap;

use super::compile::Policy;
use crate::{
    annotations::{AnnotationSlot, applies_to},
    subject::{Identity, NamespaceMeta},
    tags::{self, Source, SourcedValue, TagKey, TagValue},
};

/// Tags or annotations by key, each with its value and the source of that value.
pub type ResolvedValues<K> = BTreeMap<K, SourcedValue<<K as EntryKey>::Value>>;

/// The key of a tag or annotation that a policy can set.
pub trait EntryKey: Ord + Clone + AsRef<str> {
    type Value: Clone + PartialEq + AsRef<str>;

    /// Returns the default values that the policy gives the object.
    fn defaults(policy: &Policy, object: &Identity) -> ResolvedValues<Self>;

    /// Returns the values that the policy enforces on the object. `previous` holds the values that
    /// the object already has.
    fn enforced(
        policy: &Policy,
        object: &Identity,
        namespace: &NamespaceMeta,
        previous: &ResolvedValues<Self>,
    ) -> ResolvedValues<Self>;

    fn is_set_by(policy: &Policy, key: &str) -> bool;

    fn is_required_by(policy: &Policy, key: &str) -> bool;

    /// Returns the key as a user writes it. For an attribute, this is the key of its annotation.
    fn name(&self) -> &str {
        self.as_ref()
    }

    /// Returns how a message refers to the key, such as `tag "owner"`.
    fn title(&self) -> String;
}

impl EntryKey for TagKey {
    type Value = TagValue;

    fn defaults(policy: &Policy, _: &Identity) -> ResolvedValues<Self> {
        policy.default_tags()
    }

    fn enforced(
        policy: &Policy,
        _: &Identity,
        namespace: &NamespaceMeta,
        previous: &ResolvedValues<Self>,
    ) -> ResolvedValues<Self> {
        policy.enforced_tags(namespace, previous)
    }

    fn is_set_by(policy: &Policy, key: &str) -> bool {
        policy.sets(key)
    }

    fn is_required_by(policy: &Policy, key: &str) -> bool {
        policy.requires(key)
    }

    fn title(&self) -> String {
        format!("tag {:?}", self.as_ref())
    }
}

impl EntryKey for AnnotationSlot {
    type Value = String;

    fn defaults(policy: &Policy, object: &Identity) -> ResolvedValues<Self> {
        for_object(
            &policy.annotations.defaults,
            Source::Defaults(policy.name().to_owned()),
            object,
        )
    }

    fn enforced(
        policy: &Policy,
        object: &Identity,
        _: &NamespaceMeta,
        _: &ResolvedValues<Self>,
    ) -> ResolvedValues<Self> {
        for_object(
            &policy.annotations.enforced,
            Source::Enforced(policy.name().to_owned()),
            object,
        )
    }

    fn is_set_by(policy: &Policy, key: &str) -> bool {
        policy.annotations.slots().any(|it| it.as_ref() == key)
    }

    fn is_required_by(policy: &Policy, key: &str) -> bool {
        policy.annotations.requires(key)
    }

    fn name(&self) -> &str {
        self.annotation()
    }

    fn title(&self) -> String {
        self.to_string()
    }
}

/// Returns the annotations in `values` that apply to the object's kind, attributed to `source`.
fn for_object(
    values: &BTreeMap<AnnotationSlot, String>,
    source: Source,
    object: &Identity,
) -> ResolvedValues<AnnotationSlot> {
    let mut values = values.clone();
    values.retain(|slot, _| applies_to(slot.annotation(), object.annotated_kind()));
    tags::merge(vec![(source, values)])
}
