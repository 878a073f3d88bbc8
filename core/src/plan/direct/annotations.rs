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
    subject::AnnotationChange,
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

/// `changes` are those that each Ingress would make if it were alone.
pub fn turns(frontends: &[Frontend], changes: &[&[AnnotationChange]]) -> Vec<BTreeMap<Slot, Turn>> {
    let slots = BTreeSet::from_iter(changes.iter().copied().flatten().map(|it| &it.slot));
    let member = |(ingress, changes): (&Frontend, &&[AnnotationChange])| {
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
        let ours = BTreeSet::from_iter(changes.iter().flat_map(|it| keys(&it.slot, ingress)));
        let mut planned = written.clone();
        planned.retain(|key, _| !ours.contains(key));
        planned.extend(
            changes
                .iter()
                .flat_map(|it| entries(&it.slot, it.to.as_deref())),
        );
        Member {
            written,
            planned,
            ours,
            fixed: StringMap::new(),
        }
    };
    let members = Vec::from_iter(frontends.iter().zip(changes).map(member));
    let (mut all, mut has_removed) = (Vec::new(), false);
    for (index, holds) in group::holds(&members, usize::MAX).into_iter().enumerate() {
        let (mut turns, mut removes) = (BTreeMap::new(), false);
        for change in changes[index] {
            let keys = keys(&change.slot, &frontends[index]);
            let holds = Vec::from_iter(keys.iter().filter_map(|it| holds.get(it)));
            let conflict = holds.iter().find_map(|it| match &it.cause {
                Cause::Conflict(other, value) => Some(Turn::Conflict(format!(
                    "would stop the whole group, where Ingress {}/{} gives it the value {value:?}",
                    frontends[*other].namespace(),
                    frontends[*other].name()
                ))),
                Cause::Turn | Cause::Full => None,
            });
            let lets_go = change.from.is_some() && holds.iter().any(|it| it.left.is_none());
            let is_removal = lets_go || (change.to.is_none() && !keys.is_empty());
            let turn = match conflict {
                Some(conflict) => Some(conflict),
                None if is_removal && has_removed => Some(Turn::Waits),
                None if lets_go => Some(Turn::LetsGo),
                None => (!holds.is_empty()).then_some(Turn::Waits),
            };
            removes |= is_removal && matches!(turn, None | Some(Turn::LetsGo));
            turns.extend(turn.map(|it| (change.slot.clone(), it)));
        }
        has_removed |= removes;
        all.push(turns);
    }
    all
}
