//! Maps of text that others write to as well: tags, annotations and labels. A diff reaches the wanted
//! values, and removes only keys that are ours.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

/// Keys and values as someone else wrote them: tags in the cloud, annotations or labels.
pub type StringMap = BTreeMap<String, String>;

/// The map stays shared unless a key has to go.
pub(crate) fn retain_shared(map: &mut Arc<StringMap>, keep: impl Fn(&str) -> bool) {
    if !map.keys().all(|key| keep(key)) {
        Arc::make_mut(map).retain(|key, _| keep(key));
    }
}

/// Keys for a message, quoted so that a user's text stays text.
pub fn quoted<K: AsRef<str>>(keys: impl IntoIterator<Item = K>) -> String {
    let keys: Vec<String> = keys
        .into_iter()
        .map(|key| format!("{:?}", key.as_ref()))
        .collect();
    keys.join(", ")
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Diff {
    pub set: StringMap,
    pub remove: BTreeSet<String>,
}

impl Diff {
    /// Only a key in `owned` is ever removed.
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

/// Applies the diff to a map whose keys may have been someone else's first. The values that ours
/// override are kept in `originals`, and come back when ours go.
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
