//! Orders the annotation changes that policies make in an Ingress group, because the AWS Load
//! Balancer Controller stops a group that has two values for one setting.
//!
//! The order is the one that the module `group` uses for tags: all Ingresses but one remove the old
//! value, that one changes it, and the others then add the new value. In addition, only one Ingress
//! removes values in each reconcile. A removal can be harmless while another Ingress still has the
//! value, and yet admit more clients once no Ingress has it.

use std::collections::{BTreeMap, BTreeSet};

use super::group::{self, HoldCause, Member};
use crate::{
    annotations::AnnotationSlot,
    frontend::{Frontend, alb},
    plan::input::GroupDecision,
    string_map::StringMap,
    subject::AnnotationFacts,
};

/// The annotations that apply to a single Ingress. Each item is the start of a name after
/// [`alb::PREFIX`]. An ALB annotation that is neither here nor in [`PER_PORT`] applies to the whole
/// group.
const PER_INGRESS: [&str; 13] = [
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
/// The annotations that conflict only between Ingresses that share a port.
const PER_PORT: [&str; 3] = ["inbound-cidrs", "security-group-prefix-lists", "ssl-policy"];

/// Returns the keys under which this Ingress's value for `slot` is compared with the other
/// Ingresses' values. A slot is an annotation, or one attribute in it. A group-wide annotation has
/// one key, a per-port annotation has one key per port, and any other annotation has none.
fn keys(slot: &AnnotationSlot, ingress: &Frontend) -> Vec<String> {
    let ports = ingress.direct().into_iter().flat_map(|it| &it.stack.ports);
    match slot.annotation().strip_prefix(alb::PREFIX) {
        Some(end) if PER_PORT.contains(&end) => ports
            .map(|port| format!("{} {port}", slot.as_ref()))
            .collect(),
        Some(end) if !PER_INGRESS.iter().any(|it| end.starts_with(it)) => {
            vec![slot.as_ref().to_owned()]
        }
        _ => Vec::new(),
    }
}

/// Returns, for each Ingress, the annotation changes that it may not make yet, and what it does
/// instead.
///
/// `frontends` are the group's Ingresses. `facts` holds the changes that each Ingress would make if
/// it were alone. An entry is `None` for an Ingress that is not being planned.
pub fn turns(
    frontends: &[Frontend],
    facts: &[Option<&AnnotationFacts>],
) -> Vec<BTreeMap<AnnotationSlot, GroupDecision>> {
    let wanted = Vec::from_iter(
        frontends
            .iter()
            .zip(facts)
            .map(|(it, facts)| wanted_values(it, *facts)),
    );
    let slots = BTreeSet::from_iter(wanted.iter().flat_map(BTreeMap::keys));
    let member = |(ingress, wanted): (&Frontend, &WantedValues)| {
        let entries = |slot: &AnnotationSlot, value: Option<&str>| {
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
        let ours = BTreeSet::from_iter(wanted.keys().flat_map(|it| keys(it, ingress)));
        let mut planned = written.clone();
        planned.retain(|key, _| !ours.contains(key));
        planned.extend(
            wanted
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
    let members = Vec::from_iter(frontends.iter().zip(&wanted).map(member));
    let (mut all, mut earlier_ingress_removes) = (Vec::new(), false);
    for (index, holds) in group::holds(&members, usize::MAX).into_iter().enumerate() {
        let (ingress, mut turns, mut this_ingress_removes) =
            (&frontends[index], BTreeMap::new(), false);
        for (&slot, wanted_value) in &wanted[index] {
            let keys = keys(slot, ingress);
            let holds = Vec::from_iter(keys.iter().filter_map(|it| holds.get(it)));
            let conflict = holds.iter().find_map(|it| match &it.cause {
                HoldCause::Conflict(other, value) => Some(format!(
                    "would stop the whole group, where Ingress {}/{} gives it the value {value:?}",
                    frontends[*other].namespace(),
                    frontends[*other].name()
                )),
                HoldCause::WaitsForOthers | HoldCause::Full => None,
            });
            // `removes_value`: the group's order requires this Ingress to remove its current value.
            // `is_removal` also covers a group-wide or per-port value that is no longer wanted.
            let removes_value = slot.read(ingress.annotations()).is_some()
                && holds.iter().any(|it| it.left.is_none());
            let is_removal = removes_value || (wanted_value.is_none() && !keys.is_empty());
            let removes_now = is_removal && !earlier_ingress_removes;
            this_ingress_removes |= removes_now;
            let turn = match conflict {
                Some(why) => Some(GroupDecision::Conflict {
                    why,
                    removes_value: removes_now,
                }),
                None if removes_now => removes_value.then_some(GroupDecision::RemovesOldValue),
                None => (is_removal || !holds.is_empty()).then_some(GroupDecision::Waits),
            };
            turns.extend(turn.map(|it| (slot.clone(), it)));
        }
        earlier_ingress_removes |= this_ingress_removes;
        all.push(turns);
    }
    all
}

/// The value that lbsteward wants for each annotation or attribute. `None` means removal.
type WantedValues<'a> = BTreeMap<&'a AnnotationSlot, Option<&'a str>>;

/// Returns the values that policies want on one Ingress. Values that are already written are
/// included, because another Ingress may have been given a conflicting value since.
fn wanted_values<'a>(ingress: &Frontend, facts: Option<&'a AnnotationFacts>) -> WantedValues<'a> {
    let sources = facts.into_iter().flat_map(|it| &it.sources);
    let already_written =
        sources.filter(|(slot, it)| slot.read(ingress.annotations()) == Some(&it.value));
    let changes = facts.into_iter().flat_map(|it| &it.changes);
    (already_written.map(|(slot, it)| (slot, Some(&*it.value))))
        .chain(changes.map(|it| (&it.slot, it.to.as_deref())))
        .collect()
}
