//! Tags and annotations follow one set of rules for precedence and retention. This is where the two differ.

use std::collections::BTreeMap;

use super::compile::Policy;
use crate::{
    annotations::{Slot, applies_to},
    subject::{Identity, NamespaceMeta},
    tags::{self, Source, Sourced, TagKey, TagValue},
};

pub type Resolved<K> = BTreeMap<K, Sourced<<K as Entry>::Value>>;

/// The key of something that a policy gives a value.
pub trait Entry: Ord + Clone + AsRef<str> {
    type Value: Clone + PartialEq + AsRef<str>;

    fn defaults(policy: &Policy, object: &Identity) -> Resolved<Self>;

    /// `previous` are the values that the object has so far.
    fn enforced(
        policy: &Policy,
        object: &Identity,
        namespace: &NamespaceMeta,
        previous: &Resolved<Self>,
    ) -> Resolved<Self>;

    fn is_set_by(policy: &Policy, key: &str) -> bool;

    fn is_required_by(policy: &Policy, key: &str) -> bool;

    /// Returns the name that a user knows it by.
    fn name(&self) -> &str {
        self.as_ref()
    }

    /// Returns what a message calls it.
    fn title(&self) -> String;
}

impl Entry for TagKey {
    type Value = TagValue;

    fn defaults(policy: &Policy, _: &Identity) -> Resolved<Self> {
        policy.default_tags()
    }

    fn enforced(
        policy: &Policy,
        _: &Identity,
        namespace: &NamespaceMeta,
        previous: &Resolved<Self>,
    ) -> Resolved<Self> {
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

impl Entry for Slot {
    type Value = String;

    fn defaults(policy: &Policy, object: &Identity) -> Resolved<Self> {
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
        _: &Resolved<Self>,
    ) -> Resolved<Self> {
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

fn for_object(
    values: &BTreeMap<Slot, String>,
    source: Source,
    object: &Identity,
) -> Resolved<Slot> {
    let mut values = values.clone();
    values.retain(|slot, _| applies_to(slot.annotation(), object.annotated_kind()));
    tags::merge(vec![(source, values)])
}
