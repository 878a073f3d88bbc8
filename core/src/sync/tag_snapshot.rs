//! The tags that a load balancer already has, read before lbsteward overwrites them. lbsteward
//! needs these values so that it can restore them later, and so that a default tag does not
//! override them. A plan (the writes that one reconcile decides on) lists the keys that it needs,
//! and the next read of the load balancer supplies their values.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::{
    cloud::LoadBalancer,
    hash::short_hash,
    ledger::{OriginalValues, ValueHolders},
    string_map::{StringMap, retain_shared},
};

/// Why a plan wants to know a key's value in the cloud.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReadPurpose {
    /// lbsteward does not write the key. It only tracks the value on each periodic read.
    Watching,
    /// lbsteward is about to write the key, or to copy it to a new load balancer. So it needs a
    /// value that was read after this request.
    Overwriting,
}

/// The tag keys that a plan needs to have read, each with the reason.
pub type KeysToRead = BTreeMap<String, ReadPurpose>;

/// A key of [`KeysToRead`] that means "all keys". No real tag can have this key.
pub const EVERY_KEY: &str = "*";

/// The tags that were read from each resource of a load balancer.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TagSnapshot {
    /// The keys that were read, and why. `None` means that all tags were read just now, so the
    /// values are good for any purpose.
    pub keys_to_read: Option<KeysToRead>,
    /// The id and the tags of each resource, with the load balancer itself first. Adjacent entries
    /// with equal tags share one map, to save memory.
    pub parts: Vec<(String, Arc<StringMap>)>,
    /// Whether the latest attempt to read the tags failed, wholly or for some resources. `parts` is
    /// then incomplete, or from an earlier read.
    pub has_failed: bool,
}

impl TagSnapshot {
    /// Returns all tags of a load balancer that was read just now.
    pub fn of(balancer: &LoadBalancer) -> Self {
        let parts = balancer.resources.iter();
        Self {
            keys_to_read: None,
            has_failed: false,
            parts: parts
                .map(|it| (it.id.clone(), Arc::new(it.tags.clone())))
                .collect(),
        }
    }

    /// Returns the `last` snapshot, or an empty one if there is none, with `has_failed` set.
    pub fn failed(last: Option<Self>) -> Self {
        let nothing = || Self {
            keys_to_read: Some(KeysToRead::new()),
            ..Self::default()
        };
        Self {
            has_failed: true,
            ..last.unwrap_or_else(nothing)
        }
    }

    /// Whether the value of `key` was read.
    pub fn covers(&self, key: &str) -> bool {
        self.keys_to_read
            .as_ref()
            .is_none_or(|it| it.contains_key(key))
    }

    /// Whether the value of `key` was read recently enough for lbsteward to overwrite it.
    pub fn is_fresh_for(&self, key: &str) -> bool {
        (self.keys_to_read.as_ref()).is_none_or(|it| it.get(key) == Some(&ReadPurpose::Overwriting))
    }

    /// Returns the values of `key`, each with the resources that have that value.
    pub fn found(&self, key: &str) -> OriginalValues {
        let mut found: Vec<ValueHolders> = Vec::new();
        for (id, tags) in &self.parts {
            let value = tags.get(key).cloned();
            match found.iter_mut().find(|it| it.value == value) {
                Some(holders) => drop(holders.parts.insert(short_hash(id))),
                None => found.push(ValueHolders {
                    value,
                    parts: BTreeSet::from([short_hash(id)]),
                }),
            }
        }
        OriginalValues(found)
    }

    /// Discards the keys that are not in `keys_to_read`. If `keys_to_read` lists a key as
    /// `Watching`, that key's value no longer counts as fresh enough to overwrite.
    pub fn narrow(&mut self, keys_to_read: &KeysToRead) {
        let kept = self
            .keys_to_read
            .get_or_insert_with(|| keys_to_read.clone());
        kept.retain(|key, _| keys_to_read.contains_key(key));
        for (key, purpose) in kept.iter_mut() {
            if keys_to_read[key] == ReadPurpose::Watching {
                *purpose = ReadPurpose::Watching;
            }
        }
        let mut last = Arc::<StringMap>::default();
        for (_, tags) in &mut self.parts {
            retain_shared(tags, |key| {
                kept.contains_key(key) || kept.contains_key(EVERY_KEY)
            });
            if *tags != last {
                last = tags.clone();
            }
            *tags = last.clone();
        }
        self.has_failed &= !keys_to_read.is_empty();
    }
}

/// Adds `keys` to `keys_to_read` as [`ReadPurpose::Watching`]. Existing entries are not changed.
pub fn watch<'a>(keys_to_read: &mut KeysToRead, keys: impl Iterator<Item = &'a str>) {
    for key in keys {
        keys_to_read
            .entry(key.into())
            .or_insert(ReadPurpose::Watching);
    }
}
