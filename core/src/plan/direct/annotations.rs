//! Keeps the policies' annotations from giving a group two values for one setting, which would stop the whole group.
//!
//! The Ingresses take turns as they do for a tag. Beside that, only one of them removes a value in each plan, because
//! a removal that is harmless while another Ingress has the value may widen the load balancer once none has it.

use std::collections::{BTreeMap, BTreeSet};

use super::group::{self, Cause, Member};
use crate::{
    annotations::Slot,
    frontend::{Frontend, alb},
    plan::input::Turn,
    string_map::StringMap,
    subject::AnnotationFacts,
};

/// How the keys of the annotations go on that count for one Ingress only. Every other counts for its whole group.
const OF_ONE_INGRESS: [&str; 13] = [
    "target-",
    "backend-",
    "healthcheck-",
    "healthy-",
    "unhealthy-",
    "success-codes",
    "auth-",
    "jwt-",
    "actions.",
    "conditions.",
    "transforms.",
    "certificate-arn",
    "group.order",
];
/// These conflict only between Ingresses that share a port.
const OF_ONE_PORT: [&str; 3] = ["inbound-cidrs", "security-group-prefix-lists", "ssl-policy"];

/// Returns the keys under which the Ingress's value competes with those of the others.
fn keys(slot: &Slot, ingress: &Frontend) -> Vec<String> {
    let ports = ingress.direct().into_iter().flat_map(|it| &it.stack.ports);
    match slot.annotation().strip_prefix(alb::PREFIX) {
        Some(end) if OF_ONE_PORT.contains(&end) => ports
            .map(|port| format!("{} {port}", slot.as_ref()))
            .collect(),
        Some(end) if !OF_ONE_INGRESS.iter().any(|it| end.starts_with(it)) => {
            vec![slot.as_ref().to_owned()]
        }
        _ => Vec::new(),
    }
}

/// `facts` are what each Ingress would do if it were alone. They are `None` for one that is not planned.
pub fn turns(
    frontends: &[Frontend],
    facts: &[Option<&AnnotationFacts>],
) -> Vec<BTreeMap<Slot, Turn>> {
    let wishes = Vec::from_iter(
        frontends
            .iter()
            .zip(facts)
            .map(|(it, facts)| wishes(it, *facts)),
    );
    let slots = BTreeSet::from_iter(wishes.iter().flat_map(BTreeMap::keys));
    let member = |(ingress, wishes): (&Frontend, &Wishes)| {
        let entries = |slot: &Slot, value: Option<&str>| {
            let value = value.map(str::to_owned);
            keys(slot, ingress)
                .into_iter()
                .filter_map(move |key| Some((key, value.clone()?)))
        };
        let written = StringMap::from_iter(
            slots
                .iter()
                .flat_map(|it| entries(it, it.read(ingress.annotations()))),
        );
        let ours = BTreeSet::from_iter(wishes.keys().flat_map(|it| keys(it, ingress)));
        let mut planned = written.clone();
        planned.retain(|key, _| !ours.contains(key));
        planned.extend(
            wishes
                .iter()
                .flat_map(|(slot, value)| entries(slot, *value)),
        );
        Member {
            written,
            planned,
            ours,
            fixed: StringMap::new(),
        }
    };
    let members = Vec::from_iter(frontends.iter().zip(&wishes).map(member));
    let (mut all, mut has_removed) = (Vec::new(), false);
    for (index, holds) in group::holds(&members, usize::MAX).into_iter().enumerate() {
        let (ingress, mut turns, mut removes) = (&frontends[index], BTreeMap::new(), false);
        for (&slot, wish) in &wishes[index] {
            let keys = keys(slot, ingress);
            let holds = Vec::from_iter(keys.iter().filter_map(|it| holds.get(it)));
            let conflict = holds.iter().find_map(|it| match &it.cause {
                Cause::Conflict(other, value) => Some(format!(
                    "would stop the whole group, where Ingress {}/{} gives it the value {value:?}",
                    frontends[*other].namespace(),
                    frontends[*other].name()
                )),
                Cause::Turn | Cause::Full => None,
            });
            let lets_go = slot.read(ingress.annotations()).is_some()
                && holds.iter().any(|it| it.left.is_none());
            let is_removal = lets_go || (wish.is_none() && !keys.is_empty());
            let goes_now = is_removal && !has_removed;
            removes |= goes_now;
            let turn = match conflict {
                Some(why) => Some(Turn::Conflict {
                    why,
                    lets_go: goes_now,
                }),
                None if goes_now => lets_go.then_some(Turn::LetsGo),
                None => (is_removal || !holds.is_empty()).then_some(Turn::Waits),
            };
            turns.extend(turn.map(|it| (slot.clone(), it)));
        }
        has_removed |= removes;
        all.push(turns);
    }
    all
}

/// The value that lbsteward wants each slot to have.
type Wishes<'a> = BTreeMap<&'a Slot, Option<&'a str>>;

/// A value that is written already counts too, because the owner of another Ingress may since have set another.
fn wishes<'a>(ingress: &Frontend, facts: Option<&'a AnnotationFacts>) -> Wishes<'a> {
    let sources = facts.into_iter().flat_map(|it| &it.sources);
    let standing = sources.filter(|(slot, it)| slot.read(ingress.annotations()) == Some(&it.value));
    let changes = facts.into_iter().flat_map(|it| &it.changes);
    (standing.map(|(slot, it)| (slot, Some(&*it.value))))
        .chain(changes.map(|it| (&it.slot, it.to.as_deref())))
        .collect()
}
