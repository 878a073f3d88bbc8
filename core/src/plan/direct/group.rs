//! What each Ingress of a group may have in its tags annotation. Two values for one key make the controller
//! give up on the whole group, so no write ever brings that about, whichever of them are made.
//!
//! To change a value that several have, all but one let go of it, that one changes it, and the others
//! follow. The load balancer has the key throughout.

use std::collections::{BTreeMap, BTreeSet};

use crate::string_map::StringMap;

pub struct Member {
    /// Its annotation as it is, and as it is planned.
    pub written: StringMap,
    pub planned: StringMap,
    /// The keys of `planned` that a policy put there.
    pub ours: BTreeSet<String>,
    /// What the controller takes in place of its annotation.
    pub fixed: StringMap,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Hold {
    /// What its annotation has meanwhile.
    pub left: Option<String>,
    pub cause: Cause,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Cause {
    /// The others have to let go of the old value first.
    Turn,
    /// The value of the member at this index counts.
    Conflict(usize, String),
    /// The load balancer has no room for another key.
    Full,
}

impl Member {
    fn has(&self, key: &str) -> Option<&String> {
        self.fixed.get(key).or(self.written.get(key))
    }

    fn wants(&self, key: &str) -> Option<&String> {
        self.fixed.get(key).or(self.planned.get(key))
    }

    /// It has that value by its owner's will, and lbsteward leaves it.
    fn is_settled_on(&self, key: &str) -> bool {
        self.fixed.contains_key(key)
            || (!self.ours.contains(key) && self.written.get(key) == self.planned.get(key))
    }
}

/// The keys that stop the group whatever lbsteward does.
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

/// For each of `members`, which are oldest first, the keys that it does not get as planned.
pub fn holds(members: &[Member], mut room: usize) -> Vec<BTreeMap<String, Hold>> {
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
        let wishing = || {
            members
                .iter()
                .enumerate()
                .filter_map(|(index, it)| Some((index, it, it.wants(key)?)))
        };
        let standing: BTreeSet<&String> = members.iter().filter_map(|it| it.has(key)).collect();
        // An owner's value outranks one that the load balancer has, and that outranks a new one.
        let winner = wishing()
            .min_by_key(|(_, it, wish)| (!it.is_settled_on(key), !standing.contains(wish)));
        let Some((winner, _, value)) = winner else {
            continue;
        };
        let has_another = |member: &Member| member.has(key).is_some_and(|it| it != value);
        let dissenters = members.iter().filter(|it| has_another(it)).count();
        let keeper = wishing()
            .find(|(_, it, wish)| *wish == value && has_another(it))
            .map(|(index, ..)| index);
        for (index, member, wish) in wishing().filter(|(_, it, _)| !it.is_settled_on(key)) {
            let written = member.written.get(key);
            let (left, cause) = if is_full {
                (None, Cause::Full)
            } else if wish != value {
                (
                    written.filter(|it| *it == value),
                    Cause::Conflict(winner, value.clone()),
                )
            } else if written == Some(value) || dissenters == usize::from(has_another(member)) {
                continue;
            } else {
                (written.filter(|_| keeper == Some(index)), Cause::Turn)
            };
            holds[index].insert(
                key.clone(),
                Hold {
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

    /// Makes the writes of those members whose bit is set.
    fn write(members: &mut [Member], made: u8) {
        for (index, hold) in holds(members, 10)
            .into_iter()
            .enumerate()
            .filter(|(index, _)| made & (1 << index) != 0)
        {
            members[index].written = hold
                .get("k")
                .map_or(members[index].planned.clone(), |it| tags(it.left.clone()));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn no_choice_of_writes_gives_a_key_two_values_and_the_group_settles(
            start in vec((any::<bool>(), option::of("[abc]"), any::<bool>()), 1..6),
            cuts in vec(any::<u8>(), 0..6),
        ) {
            let member = |(has_it, wish, is_ours): (bool, Option<String>, bool)| Member {
                written: tags(has_it.then(|| "a".to_owned())),
                planned: tags(wish),
                ours: is_ours.then(|| "k".to_owned()).into_iter().collect(),
                fixed: StringMap::new(),
            };
            let mut members: Vec<Member> = start.into_iter().map(member).collect();
            let wishes: BTreeSet<String> = members.iter().filter_map(|it| it.wants("k").cloned()).collect();
            let must_stay = wishes.len() == 1 && members.iter().any(|it| it.has("k").and(it.wants("k")).is_some());

            for made in cuts.into_iter().chain([u8::MAX; 4]) {
                write(&mut members, made);
                prop_assert!(values(&members).len() <= 1);
                prop_assert!(!must_stay || values(&members).len() == 1);
            }

            let holds = holds(&members, 10);
            prop_assert!(holds.iter().flat_map(BTreeMap::values).all(|it| it.cause != Cause::Turn));
            prop_assert_eq!(holds.iter().all(BTreeMap::is_empty), wishes.len() <= 1);
            prop_assert_eq!(values(&members).len(), wishes.len().min(1));
        }
    }

    #[test]
    fn a_key_that_would_overfill_the_load_balancer_stays_out() {
        let member = |text: &str| Member {
            written: StringMap::new(),
            planned: crate::tags::annotation::parse(text),
            ours: BTreeSet::new(),
            fixed: StringMap::new(),
        };

        let holds = holds(&[member("a=1,b=1"), member("a=1,c=1")], 2);

        assert_eq!(
            (holds[0].len(), &holds[1]["c"].cause, holds[1].len()),
            (0, &Cause::Full, 1)
        );
    }
}
