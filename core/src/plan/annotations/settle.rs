//! Picks the annotation changes from policies that can be made together without harming the load
//! balancer, and builds the messages for the changes that are held back. A slot is an annotation,
//! or one attribute in an annotation that holds a list of attributes.

use std::collections::BTreeMap;

use super::harmful_effect::HarmfulEffect;
use crate::{
    annotations::AnnotationSlot,
    condition::{ConditionValue, Reason},
    policy::Selection,
    string_map::StringMap,
    subject::HeldAnnotation,
    tags::SourcedValue,
};

/// The new value of each slot that changes. `None` removes it.
pub type Changes = BTreeMap<AnnotationSlot, Option<String>>;

/// Returns `annotations` with `changes` applied.
pub fn applied(annotations: &StringMap, changes: &Changes) -> StringMap {
    let mut next = annotations.clone();
    for (slot, value) in changes {
        slot.write(&mut next, value.as_deref());
    }
    next
}

/// Removes the harmful changes from `changes`, and returns their slots, each with its harm.
///
/// `effect` returns the harm that a whole set of changes would do. It takes a set because changes
/// interact: two changes may be harmless only together, or only separately.
pub fn settle(
    changes: &mut Changes,
    effect: impl Fn(&Changes) -> Option<HarmfulEffect>,
) -> BTreeMap<AnnotationSlot, HarmfulEffect> {
    if changes.is_empty() || effect(changes).is_none() {
        return BTreeMap::new();
    }
    // Add the changes back one at a time. Repeat until a round adds none, because one change can
    // make another harmless.
    let mut pending = std::mem::take(changes);
    loop {
        let (count, mut harmful) = (changes.len(), BTreeMap::new());
        pending.retain(|slot, value| {
            changes.insert(slot.clone(), value.clone());
            let Some(found) = effect(changes) else {
                return false;
            };
            changes.remove(slot);
            harmful.insert(slot.clone(), found);
            true
        });
        if changes.len() == count {
            return harmful;
        }
    }
}

/// Builds the report for a change that is held back. If `is_removal` is true, `entry` is the value
/// that stays on the object. Otherwise `entry` is the value that is not written. `why` completes
/// the phrase "because the change ...", and `remedy` tells the user what to do.
pub fn held(
    slot: &AnnotationSlot,
    entry: &SourcedValue<String>,
    is_removal: bool,
    why: &str,
    remedy: &str,
) -> HeldAnnotation {
    let fact = match is_removal {
        true => format!(
            "{slot} stays {:?}, although {} no longer sets it",
            entry.value, entry.source
        ),
        false => format!(
            "{slot} is not set to {:?}, although {} asks for it",
            entry.value, entry.source
        ),
    };
    HeldAnnotation {
        slot: slot.clone(),
        source: entry.source.clone(),
        verdict: ConditionValue::no(
            Reason::AnnotationHeldBack,
            format!("{fact}, because the change {why}; {remedy}"),
        ),
    }
}

/// Returns the entries of `annotations` whose keys a policy lists in `annotations.required`.
pub fn checked_annotations(selection: &Selection, annotations: &StringMap) -> StringMap {
    let entry = |key: &str| Some((key.to_owned(), annotations.get(key)?.clone()));
    selection
        .checked_annotation_keys()
        .filter_map(entry)
        .collect()
}
