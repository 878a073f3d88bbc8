//! Writing annotations and labels that the object's owner writes too. What lbsteward overrides is
//! kept in the ledger, and put back when lbsteward lets go.

use std::collections::BTreeSet;

use kube::{ResourceExt, core::ObjectMeta};

use crate::{
    frontend::{Frontend, configuration::RETRY},
    ledger::{LEDGER, Ledger},
    plan::{input::Observed, tagging},
    platform::Tagging,
    string_map::{Diff, StringMap, overlay_restorable},
    sync::NUDGE,
    tags::{self, ResolvedTags, annotation},
};

/// Put before a label's key where labels and annotations share a list.
const LABEL: &str = "label:";

/// Whether the owner asks to have the yielded keys tried again. lbsteward takes the request off the object that it
/// writes to. It never writes to a Gateway, so there each value of the annotation counts once.
pub fn asks_for_retry(live: &Frontend, observed: &Observed) -> bool {
    let Some(own) = live.configuration() else {
        return live.annotations().contains_key(RETRY);
    };
    let is_new = |request: &String| {
        let mut live = live.clone();
        observed.reverts.restore_ledger(&mut live);
        let ledger = Ledger::on(live.meta()).unwrap_or_default();
        ledger.existing.retried.as_ref() != Some(request)
    };
    own.object.annotations().contains_key(RETRY)
        || live.annotations().get(RETRY).is_some_and(is_new)
}

/// The tags that the owner asks for in the annotation, those that ours now hide included.
pub fn owners_tags(annotations: &StringMap, tagging: &Tagging, ledger: &Ledger) -> StringMap {
    let entries = tagging.entries(annotations);
    if ledger.existing.yielded.contains(tagging.annotation) {
        return entries;
    }
    let is_ours = |key: &str, value: &str| {
        ledger
            .tags
            .get(key)
            .is_some_and(|tag| tag.value.as_ref() == value)
    };
    let mut theirs = ledger.existing.displaced.clone();
    theirs.retain(|key, _| ledger.tags.contains_key(key.as_str()));
    theirs.extend(
        entries
            .into_iter()
            .filter(|(key, value)| !is_ours(key, value)),
    );
    theirs
}

pub fn lacks_ours(annotations: &StringMap, tagging: &Tagging, ledger: &Ledger) -> bool {
    let entries = tagging.entries(annotations);
    let ours = tagging::carried(tagging, ledger);
    ours.iter()
        .any(|(key, value)| entries.get(key) != Some(value))
}

pub fn write_tags(
    annotations: &mut StringMap,
    tagging: Option<&Tagging>,
    ledger: &mut Ledger,
    theirs: StringMap,
    wanted: ResolvedTags,
    relied_on: StringMap,
) {
    let previous = std::mem::replace(&mut ledger.tags, wanted);
    let was_relied_on = std::mem::replace(&mut ledger.existing.relied_on, relied_on);
    let Some(tagging) = tagging else { return };
    // A key that is given back stays listed until the cloud has the owner's value again.
    let is_released = |key: &str| {
        let was_spread = was_relied_on.contains_key(key) && ledger.existing.found.contains_key(key);
        let was_ours =
            previous.contains_key(key) || ledger.existing.displaced.contains_key(key) || was_spread;
        tagging.has_api && was_ours && !ledger.existing.relied_on.contains_key(key)
    };
    let mut displaced = theirs.clone();
    displaced.retain(|key, _| ledger.tags.contains_key(key.as_str()) || is_released(key));
    ledger.existing.displaced = displaced;
    let was_untouched = previous.is_empty();
    let spread = (ledger.existing.found.iter())
        .filter(|(key, found)| was_relied_on.contains_key(key.as_ref()) && !found.is_empty());
    let spread: Vec<_> = spread.map(|(key, _)| key.clone()).collect();
    tagging::note_removals(ledger, tagging, previous.into_keys().chain(spread), &theirs);
    if ledger.existing.yielded.contains(tagging.annotation) || !tagging.is_annotation_safe {
        return;
    }

    if was_untouched {
        let text = annotations.get(tagging.annotation);
        let is_spelt_otherwise =
            |text: &&String| text.is_empty() || **text != tagging.spacing.format(&theirs);
        ledger.existing.annotation_text = text.filter(is_spelt_otherwise).cloned();
    }
    let mut entries = theirs;
    entries.retain(|key, _| !ledger.tags.contains_key(key.as_str()));
    entries.extend(tagging::carried(tagging, ledger));
    let all = tagging.entries(annotations).into_keys();
    tagging.rewrite(annotations, &entries, all);
    if let Some(text) = ledger
        .existing
        .annotation_text
        .take_if(|_| ledger.tags.is_empty())
        && tagging.spacing.parse(&text) == entries
    {
        annotations.insert(tagging.annotation.to_owned(), text);
    }
}

/// Returns the annotations and labels that are left to the owner, who keeps reverting them.
pub fn write_metadata(
    object: &mut ObjectMeta,
    ledger: &mut Ledger,
    wanted: &ObjectMeta,
    contested: &BTreeSet<String>,
    tags_annotation: Option<&str>,
) -> StringMap {
    let (mut wanted, mut live) = (joined(wanted), joined(object));
    ledger
        .existing
        .yielded
        .retain(|key| wanted.contains_key(key) || Some(key.as_str()) == tags_annotation);
    let differing = Diff::between(&live, &wanted, [""; 0]).set;
    ledger.existing.yielded.extend(
        differing
            .keys()
            .filter(|&key| contested.contains(key))
            .cloned(),
    );
    wanted.retain(|key, _| !ledger.existing.yielded.contains(key));

    let labels = ledger
        .managed
        .labels
        .iter()
        .map(|key| format!("{LABEL}{key}"));
    let mut owned: BTreeSet<String> = ledger
        .managed
        .annotations
        .iter()
        .cloned()
        .chain(labels)
        .collect();
    owned.retain(|key| !ledger.existing.yielded.contains(key));
    ledger
        .existing
        .originals
        .retain(|key, _| owned.contains(key));
    overlay_restorable(&mut live, &wanted, &owned, &mut ledger.existing.originals);
    let (annotations, labels) = split(wanted);
    (ledger.managed.annotations, ledger.managed.labels) = (
        annotations.into_keys().collect(),
        labels.into_keys().collect(),
    );
    let (annotations, labels) = split(live);
    (object.annotations, object.labels) = (Some(annotations), Some(labels));
    differing
        .into_iter()
        .filter(|(key, _)| ledger.existing.yielded.contains(key))
        .collect()
}

/// Leaves lbsteward's own annotations off an object whose owner wipes them.
pub fn leave_bookkeeping(next: &mut StringMap, live: &StringMap, contested: &BTreeSet<String>) {
    for key in [LEDGER, NUDGE] {
        if contested.contains(key) && !live.contains_key(key) {
            next.remove(key);
        }
    }
}

/// Returns the keys that an update sets, each with what makes two writes of it the same write.
pub fn reassertions(
    live: &ObjectMeta,
    next: &ObjectMeta,
    tagging: Option<Tagging>,
    ledger: &Ledger,
) -> StringMap {
    let live = joined(live);
    let mut set = Diff::between(&live, &joined(next), [""; 0]).set;
    for key in [LEDGER, NUDGE] {
        // Their values move on by themselves; only their loss is someone else's doing.
        if set.remove(key).is_some() && !live.contains_key(key) {
            set.insert(key.to_owned(), String::new());
        }
    }
    if let Some(text) = tagging
        .and_then(|it| set.get_mut(it.annotation))
        .filter(|_| !ledger.tags.is_empty())
    {
        *text = annotation::format(&tags::values(&ledger.tags));
    }
    set
}

fn joined(object: &ObjectMeta) -> StringMap {
    let labels = object.labels.iter().flatten();
    let labels = labels.map(|(key, value)| (format!("{LABEL}{key}"), value.clone()));
    object
        .annotations
        .clone()
        .into_iter()
        .flatten()
        .chain(labels)
        .collect()
}

fn split(joined: StringMap) -> (StringMap, StringMap) {
    let (labels, annotations): (StringMap, StringMap) = joined
        .into_iter()
        .partition(|(key, _)| key.starts_with(LABEL));
    let labels = labels
        .into_iter()
        .map(|(key, value)| (key[LABEL.len()..].to_owned(), value));
    (annotations, labels.collect())
}
