//! Records the tag values that a load balancer has before lbsteward overwrites them.
//!
//! If another tool or team owns the object, a value in the cloud counts as that owner's, and a
//! default tag does not override it. Any other tag does, but lbsteward first saves the value in the
//! ledger (its annotation on the object), so that the value can be restored.

use std::collections::BTreeSet;

use crate::{
    ledger::Ledger,
    string_map::StringMap,
    sync::{KeysToRead, ReadPurpose, TagSnapshot},
    tags::{ResolvedTags, TagKey},
};

/// What still has to be read from the cloud after [`back_up`].
#[derive(Default)]
pub struct Backup {
    /// Keys that are not written until the load balancer has been read.
    pub waiting: BTreeSet<String>,
    /// The keys whose values in the cloud the next reconcile needs to know.
    pub keys_to_read: KeysToRead,
}

/// Saves in the ledger the current cloud value of each key that is about to be written.
///
/// `wanted` holds the tags that lbsteward wants to set. Two kinds of key are removed from it:
/// defaults for which the owner has another value, and new keys that still need a fresh read. The
/// second kind is also removed from `relied_on`, the owner's tags that a policy requires. `watched`
/// lists further keys whose values should be read.
pub fn back_up(
    ledger: &mut Ledger,
    tag_snapshot: Option<&TagSnapshot>,
    wanted: &mut ResolvedTags,
    relied_on: &mut StringMap,
    watched: BTreeSet<String>,
) -> Backup {
    let mut backup = Backup::default();
    let declared = wanted.keys().map(ToString::to_string);
    let keys: BTreeSet<String> = declared
        .chain(relied_on.keys().cloned())
        .chain(watched)
        .collect();
    for key in keys {
        // If the ledger tracks the key, the cloud may have lbsteward's value, so the owner's value
        // is the saved one. The exception is a spared tag, which lbsteward has stopped setting and
        // leaves in the cloud only because a policy requires it.
        let is_spared = ledger.spared.contains(&*key) && !wanted.contains_key(&*key);
        let is_tracked = ledger.tracks(&key) && !is_spared;
        let owners_value = match tag_snapshot.filter(|it| it.covers(&key)) {
            _ if is_tracked => ledger
                .existing
                .found
                .get(&*key)
                .and_then(|it| it.on_load_balancer().cloned()),
            Some(tag_snapshot) => tag_snapshot.found(&key).on_load_balancer().cloned(),
            None => ledger.existing.in_cloud.get(&key).cloned(),
        };
        let is_overridden_default = wanted.get(&*key).is_some_and(|tag| {
            tag.source.is_default()
                && owners_value
                    .as_ref()
                    .is_some_and(|it| it != tag.value.as_ref())
        });
        if is_overridden_default {
            wanted.remove(&*key);
        }
        ledger.existing.in_cloud.remove(&key);
        if !wanted.contains_key(&*key) && !relied_on.contains_key(&key) {
            // lbsteward does not write this key, so it only watches the owner's value.
            ledger
                .existing
                .in_cloud
                .extend(owners_value.map(|value| (key.clone(), value)));
            backup.keys_to_read.insert(key, ReadPurpose::Watching);
        } else if !is_tracked {
            // This is the first write of the key. Save its value, or wait for a fresh read.
            match (
                tag_snapshot.filter(|it| it.is_fresh_for(&key)),
                TagKey::try_from(key.clone()),
            ) {
                (Some(tag_snapshot), Ok(key)) => {
                    let found = tag_snapshot.found(key.as_ref());
                    ledger.existing.found.insert(key, found);
                }
                _ => {
                    wanted.remove(&*key);
                    relied_on.remove(&key);
                    backup.waiting.insert(key.clone());
                }
            }
            backup.keys_to_read.insert(key, ReadPurpose::Overwriting);
        }
    }
    ledger
        .existing
        .in_cloud
        .retain(|key, _| backup.keys_to_read.contains_key(key));
    backup
}
