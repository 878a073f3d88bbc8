//! Writes annotations and labels to an object whose owner, another tool or team, writes them too.
//!
//! lbsteward saves each value that it overrides in the ledger, the annotation that records what it
//! wrote, and restores the value when it stops managing the key. If the owner keeps reverting a
//! key, lbsteward stops writing that key and lists it in the ledger's `yielded`.

use std::collections::BTreeSet;

use kube::{ResourceExt, core::ObjectMeta};

use crate::{
    frontend::{Frontend, configuration::RETRY},
    ledger::{LEDGER, Ledger},
    plan::{input::ObservedState, tagging},
    platform::Tagging,
    string_map::{Diff, StringMap, overlay_restorable},
    sync::RESYNC_REQUESTED,
    tags::{self, ResolvedTags, annotation},
};

/// The prefix of a label's key in a map that holds both labels and annotations.
const LABEL_PREFIX: &str = "label:";

/// Whether the owner has set the annotation [`RETRY`], which asks lbsteward to write the keys in
/// `yielded` again.
///
/// lbsteward normally removes that annotation after the retry. It never writes to a Gateway, so on
/// a Gateway each new value of the annotation counts as one request. The annotation also works on
/// the Gateway's LoadBalancerConfiguration.
pub fn asks_for_retry(live: &Frontend, observed: &ObservedState) -> bool {
    let Some(configuration) = live.configuration() else {
        return live.annotations().contains_key(RETRY);
    };
    let is_new = |request: &String| {
        let mut live = live.clone();
        observed.reverts.restore_ledger(&mut live);
        let ledger = Ledger::on(live.meta()).unwrap_or_default();
        ledger.existing.retried.as_ref() != Some(request)
    };
    configuration.object.annotations().contains_key(RETRY)
        || live.annotations().get(RETRY).is_some_and(is_new)
}

/// Returns the tags that the owner put in the tags annotation, including those that lbsteward has
/// overridden.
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

/// Whether a tag that lbsteward keeps in the tags annotation is missing there or has another value.
pub fn lacks_ours(annotations: &StringMap, tagging: &Tagging, ledger: &Ledger) -> bool {
    let entries = tagging.entries(annotations);
    let ours = tagging::carried(tagging, ledger);
    ours.iter()
        .any(|(key, value)| entries.get(key) != Some(value))
}

/// Records `wanted` in the ledger, and merges it with the owner's tags (`theirs`) in the tags
/// annotation. `relied_on` holds the owner's tags that a policy requires, which lbsteward copies to
/// every resource of the load balancer.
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
    // A key that is being restored stays in `displaced` until the cloud has the owner's value
    // again.
    let is_being_restored = |key: &str| {
        let was_copied = was_relied_on.contains_key(key) && ledger.existing.found.contains_key(key);
        let was_ours =
            previous.contains_key(key) || ledger.existing.displaced.contains_key(key) || was_copied;
        tagging.has_api && was_ours && !ledger.existing.relied_on.contains_key(key)
    };
    let mut displaced = theirs.clone();
    displaced.retain(|key, _| ledger.tags.contains_key(key.as_str()) || is_being_restored(key));
    ledger.existing.displaced = displaced;
    let had_no_tags = previous.is_empty();
    let copied = (ledger.existing.found.iter())
        .filter(|(key, found)| was_relied_on.contains_key(key.as_ref()) && !found.is_empty());
    let copied: Vec<_> = copied.map(|(key, _)| key.clone()).collect();
    tagging::note_removals(ledger, tagging, previous.into_keys().chain(copied), &theirs);
    if ledger.existing.yielded.contains(tagging.annotation) || !tagging.is_annotation_safe {
        return;
    }

    // Save the owner's formatting of the annotation, to restore it with the removal of lbsteward's
    // last tag.
    if had_no_tags {
        let text = annotations.get(tagging.annotation);
        let is_formatted_differently =
            |text: &&String| text.is_empty() || **text != tagging.spacing.format(&theirs);
        ledger.existing.annotation_text = text.filter(is_formatted_differently).cloned();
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

/// Applies the annotations and labels of `wanted` to `object`. `contested` holds the keys that the
/// owner keeps reverting. Returns the entries that are not written for that reason.
///
/// A key that is no longer wanted is removed from `yielded`. The exception is `tags_annotation`,
/// the key of the tags annotation, which is written separately.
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
        .map(|key| format!("{LABEL_PREFIX}{key}"));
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

/// Removes lbsteward's bookkeeping annotations from `next`, the planned annotations, if the owner
/// keeps deleting them from the live object.
pub fn omit_wiped_annotations(
    next: &mut StringMap,
    live: &StringMap,
    contested: &BTreeSet<String>,
) {
    for key in [LEDGER, RESYNC_REQUESTED] {
        if contested.contains(key) && !live.contains_key(key) {
            next.remove(key);
        }
    }
}

/// Returns the annotations and labels that the update from `live` to `next` sets. The operator
/// compares the returned values between updates, to detect that it keeps repeating a write that the
/// owner reverts.
pub fn reassertions(
    live: &ObjectMeta,
    next: &ObjectMeta,
    tagging: Option<Tagging>,
    ledger: &Ledger,
) -> StringMap {
    let live = joined(live);
    let mut set = Diff::between(&live, &joined(next), [""; 0]).set;
    for key in [LEDGER, RESYNC_REQUESTED] {
        // lbsteward changes these two values in normal operation. Only a missing annotation
        // indicates a revert.
        if set.remove(key).is_some() && !live.contains_key(key) {
            set.insert(key.to_owned(), String::new());
        }
    }
    // Compare only lbsteward's own tags, because the owner's tags may change between updates.
    if let Some(text) = tagging
        .and_then(|it| set.get_mut(it.annotation))
        .filter(|_| !ledger.tags.is_empty())
    {
        *text = annotation::format(&tags::values(&ledger.tags));
    }
    set
}

/// Returns the annotations and the labels in one map. Each label's key gets [`LABEL_PREFIX`].
fn joined(object: &ObjectMeta) -> StringMap {
    let labels = object.labels.iter().flatten();
    let labels = labels.map(|(key, value)| (format!("{LABEL_PREFIX}{key}"), value.clone()));
    object
        .annotations
        .clone()
        .into_iter()
        .flatten()
        .chain(labels)
        .collect()
}

/// Splits the result of [`joined`] into annotations and labels.
fn split(joined: StringMap) -> (StringMap, StringMap) {
    let (labels, annotations): (StringMap, StringMap) = joined
        .into_iter()
        .partition(|(key, _)| key.starts_with(LABEL_PREFIX));
    let labels = labels
        .into_iter()
        .map(|(key, value)| (key[LABEL_PREFIX.len()..].to_owned(), value));
    (annotations, labels.collect())
}
