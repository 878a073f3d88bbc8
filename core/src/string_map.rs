//! Helpers for editing maps that lbsteward shares with other writers: tags, annotations and labels.
//! A [`Diff`] sets the values that lbsteward wants, and removes only keys that lbsteward wrote.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

/// Unvalidated keys and values, such as tags in the cloud, annotations or labels.
pub type StringMap = BTreeMap<String, String>;

/// Keeps only the keys for which `keep` is true. The shared map is cloned only if a key has to be
/// removed.
pub(crate) fn retain_shared(map: &mut Arc<StringMap>, keep: impl Fn(&str) -> bool) {
    if !map.keys().all(|key| keep(key)) {
        Arc::make_mut(map).retain(|key, _| keep(key));
    }
}

/// Formats keys as a comma-separated list for a message. Each key is quoted and escaped, so that a
/// user's text cannot be mistaken for the rest of the message.
pub fn quoted<K: AsRef<str>>(keys: impl IntoIterator<Item = K>) -> String {
    let keys: Vec<String> = keys
        .into_iter()
        .map(|key| format!("{:?}", key.as_ref()))
        .collect();
    keys.join(", ")
}

/// The entries to set in a map, and the keys to remove from it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Diff {
    pub set: StringMap,
    pub remove: BTreeSet<String>,
}

impl Diff {
    /// Returns the changes that give `actual` every entry of `wanted`. A key that `wanted` lacks is
    /// removed only if it is in `owned`, the keys that lbsteward wrote earlier.
    pub fn between<K: AsRef<str>>(
        actual: &StringMap,
        wanted: &StringMap,
        owned: impl IntoIterator<Item = K>,
    ) -> Self {
        let set = wanted
            .iter()
            .filter(|(key, value)| actual.get(*key) != Some(value))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        let remove = owned
            .into_iter()
            .map(|key| key.as_ref().to_owned())
            .filter(|key| actual.contains_key(key) && !wanted.contains_key(key))
            .collect();
        Self { set, remove }
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.set.keys().chain(&self.remove)
    }

    pub fn apply(self, to: &mut StringMap) {
        to.retain(|key, _| !self.remove.contains(key));
        to.extend(self.set);
    }
}

/// Writes `wanted` into `live`, and removes the keys in `owned` that are no longer wanted. `owned`
/// holds the keys that lbsteward wrote earlier.
///
/// A value that someone else set is saved in `originals` before it is overwritten. The saved value
/// is restored once the key is no longer wanted.
pub fn overlay_restorable(
    live: &mut StringMap,
    wanted: &StringMap,
    owned: &BTreeSet<String>,
    originals: &mut StringMap,
) {
    let taken_over = live
        .iter()
        .filter(|(key, _)| wanted.contains_key(*key) && !owned.contains(*key));
    originals.extend(taken_over.map(|(key, value)| (key.clone(), value.clone())));
    Diff::between(live, wanted, owned).apply(live);
    live.extend(originals.extract_if(.., |key, _| !wanted.contains_key(key)));
}
