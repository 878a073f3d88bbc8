//! Records the tag values that a load balancer has before lbsteward overwrites them.
//!
//! If another tool or team owns the object, a value in the cloud counts as that owner's, and a
//! default tag does not override it. Before a tag that is not a default overrides the value, the
//! value is saved in the ledger (lbsteward's annotation on the object) so that it can be restored.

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
/// defaults for which the owner has another value, and keys whose value has not been read yet.
/// Unread keys are also removed from `relied_on`, the owner's tags that a policy requires.
/// `watched` lists further keys whose values should be read.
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
        let is_left_alone = ledger.spared.contains(&*key) && !wanted.contains_key(&*key);
        let is_held = ledger.tracks(&key) && !is_left_alone;
        let owners = match tag_snapshot.filter(|it| it.covers(&key)) {
            _ if is_held => ledger
                .existing
                .found
                .get(&*key)
                .and_then(|it| it.on_load_balancer().cloned()),
            Some(tag_snapshot) => tag_snapshot.found(&key).on_load_balancer().cloned(),
            None => ledger.existing.in_cloud.get(&key).cloned(),
        };
        let yields = wanted.get(&*key).is_some_and(|tag| {
            tag.source.is_default() && owners.as_ref().is_some_and(|it| it != tag.value.as_ref())
        });
        if yields {
            wanted.remove(&*key);
        }
        ledger.existing.in_cloud.remove(&key);
        if !wanted.contains_key(&*key) && !relied_on.contains_key(&key) {
            ledger
                .existing
                .in_cloud
                .extend(owners.map(|value| (key.clone(), value)));
            backup.keys_to_read.insert(key, ReadPurpose::Watching);
        } else if !is_held {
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
