//! Decides which planned tags each Ingress of a group may have in its tags annotation. The AWS Load
//! Balancer Controller stops the whole group if two Ingresses give one key different values, so
//! that must not happen even if only some of the writes succeed.
//!
//! To change a value that several Ingresses have, lbsteward first removes the key from all of them
//! but one. It changes the value on that Ingress and then adds the new value to the others, so the
//! load balancer never loses the key.
//!
//! The module `annotations` uses the same rules for annotations that apply to the whole group.

use std::collections::{BTreeMap, BTreeSet};

use crate::string_map::StringMap;

/// The tags of one Ingress of the group.
pub struct Member {
    /// The entries that the tags annotation currently has.
    pub written: StringMap,
    /// The entries that the tags annotation would get if the Ingress were alone.
    pub planned: StringMap,
    /// The keys of `planned` that a policy put there.
    pub ours: BTreeSet<String>,
    /// The tags from the IngressClassParams, which override the annotation.
    pub fixed: StringMap,
}

/// A key that an Ingress does not get as planned.
#[derive(Debug, Clone, PartialEq)]
pub struct HeldKey {
    /// The value that the annotation has in the meantime, if any.
    pub left: Option<String>,
    pub cause: HoldCause,
}

/// Why a key is held back.
#[derive(Debug, Clone, PartialEq)]
pub enum HoldCause {
    /// The other Ingresses have to remove or change the old value first.
    WaitsForOthers,
    /// Another member has or wants a different value, which wins. The fields are that member's
    /// index and its value.
    Conflict(usize, String),
    /// The load balancer has no room for another key.
    Full,
}

impl Member {
    /// Returns the value that the controller currently takes from this member.
    fn has(&self, key: &str) -> Option<&String> {
        self.fixed.get(key).or(self.written.get(key))
    }

    /// Returns the value that the controller would take from this member after the planned write.
    fn wants(&self, key: &str) -> Option<&String> {
        self.fixed.get(key).or(self.planned.get(key))
    }

    /// Whether this member's value for `key` was set by its owner or its class, and lbsteward
    /// leaves it unchanged.
    fn is_settled_on(&self, key: &str) -> bool {
        self.fixed.contains_key(key)
            || (!self.ours.contains(key) && self.written.get(key) == self.planned.get(key))
    }
}

/// Returns the keys for which `member` and another member have different values, neither of which
/// lbsteward controls. These keys stop the group whatever lbsteward does.
pub fn clashes(member: &Member, members: &[Member]) -> BTreeSet<String> {
    let differs = |key: &&String| {
        members.iter().any(|it| {
            it.is_settled_on(key) && it.has(key).is_some() && it.has(key) != member.has(key)
        })
    };
    member
        .written
        .keys()
        .filter(|key| member.is_settled_on(key))
        .filter(differs)
        .cloned()
        .collect()
}

/// Returns, for each member, the keys that it does not get as planned. `members` must be sorted
/// oldest first. `room` is the number of tags that fit on the load balancer.
pub fn holds(members: &[Member], mut room: usize) -> Vec<BTreeMap<String, HeldKey>> {
    let present: BTreeSet<&String> = members
        .iter()
        .flat_map(|it| it.written.keys().chain(it.fixed.keys()))
        .collect();
    room = room.saturating_sub(present.len());
    let mut holds = vec![BTreeMap::new(); members.len()];
    for key in members
        .iter()
        .flat_map(|it| it.planned.keys())
        .collect::<BTreeSet<_>>()
    {
        let is_full = !present.contains(key) && room == 0;
        room -= usize::from(!present.contains(key) && !is_full);
        let candidates = || {
            members
                .iter()
                .enumerate()
                .filter_map(|(index, it)| Some((index, it, it.wants(key)?)))
        };
        let current_values: BTreeSet<&String> =
            members.iter().filter_map(|it| it.has(key)).collect();
        // A value that an owner or a class set wins over one that the group already has, which wins
        // over a new value. In a tie, the oldest member wins.
        let winner = candidates().min_by_key(|(_, it, wanted)| {
            (!it.is_settled_on(key), !current_values.contains(wanted))
        });
        let Some((winner, _, value)) = winner else {
            continue;
        };
        let has_another = |member: &Member| member.has(key).is_some_and(|it| it != value);
        let differing_count = members.iter().filter(|it| has_another(it)).count();
        // The keeper is the one Ingress that keeps the old value while the others remove it.
        let keeper = candidates()
            .find(|(_, it, wanted)| *wanted == value && has_another(it))
            .map(|(index, ..)| index);
        for (index, member, wanted) in candidates().filter(|(_, it, _)| !it.is_settled_on(key)) {
            let written = member.written.get(key);
            let (left, cause) = if is_full {
                (None, HoldCause::Full)
            } else if wanted != value {
                (
                    written.filter(|it| *it == value),
                    HoldCause::Conflict(winner, value.clone()),
                )
            } else if written == Some(value) || differing_count == usize::from(has_another(member))
            {
                // The member already has the winning value, or no other member has a different one.
                continue;
            } else {
                (
                    written.filter(|_| keeper == Some(index)),
                    HoldCause::WaitsForOthers,
                )
            };
            holds[index].insert(
                key.clone(),
                HeldKey {
                    left: left.cloned(),
                    cause,
                },
            );
        }
    }
    holds
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use proptest::{collection::vec, option, prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::string_map::StringMap;

    fn tags(value: Option<String>) -> StringMap {
        value.map(|it| ("k".to_owned(), it)).into_iter().collect()
    }

    fn values(members: &[Member]) -> BTreeSet<String> {
        members
            .iter()
            .filter_map(|it| it.has("k").cloned())
            .collect()
    }

    /// Applies the planned write of each member whose bit is set in `succeeded`.
    fn write(members: &mut [Member], succeeded: u8) {
        for (index, hold) in holds(members, 10)
            .into_iter()
            .enumerate()
            .filter(|(index, _)| succeeded & (1 << index) != 0)
        {
            members[index].written = hold
                .get("k")
                .map_or(members[index].planned.clone(), |it| tags(it.left.clone()));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn failed_writes_never_give_a_key_two_values_and_the_group_converges(
            start in vec((any::<bool>(), option::of("[abc]"), any::<bool>()), 1..6),
            rounds in vec(any::<u8>(), 0..6),
        ) {
            let member = |(has_it, wanted, is_ours): (bool, Option<String>, bool)| Member {
                written: tags(has_it.then(|| "a".to_owned())),
                planned: tags(wanted),
                ours: is_ours.then(|| "k".to_owned()).into_iter().collect(),
                fixed: StringMap::new(),
            };
            let mut members: Vec<Member> = start.into_iter().map(member).collect();
            let wanted_values: BTreeSet<String> = members.iter().filter_map(|it| it.wants("k").cloned()).collect();
            let must_stay = wanted_values.len() == 1 && members.iter().any(|it| it.has("k").and(it.wants("k")).is_some());

            for succeeded in rounds.into_iter().chain([u8::MAX; 4]) {
                write(&mut members, succeeded);
                prop_assert!(values(&members).len() <= 1, "the key has two values in the group");
                prop_assert!(!must_stay || values(&members).len() == 1, "the load balancer lost the key");
            }

            let holds = holds(&members, 10);
            prop_assert!(holds.iter().flat_map(BTreeMap::values).all(|it| it.cause != HoldCause::WaitsForOthers), "an Ingress still waits after four rounds of writes");
            prop_assert_eq!(holds.iter().all(BTreeMap::is_empty), wanted_values.len() <= 1);
            prop_assert_eq!(values(&members).len(), wanted_values.len().min(1));
        }
    }

    #[test]
    fn a_key_is_held_back_if_the_load_balancer_has_no_room() {
        let member = |text: &str| Member {
            written: StringMap::new(),
            planned: crate::tags::annotation::parse(text),
            ours: BTreeSet::new(),
            fixed: StringMap::new(),
        };

        let holds = holds(&[member("a=1,b=1"), member("a=1,c=1")], 2);

        assert_eq!(
            (holds[0].len(), &holds[1]["c"].cause, holds[1].len()),
            (0, &HoldCause::Full, 1)
        );
    }
}
