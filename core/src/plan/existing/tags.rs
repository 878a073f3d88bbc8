//! Decides which tags lbsteward sets on a Service, an Ingress or a Gateway that another tool or
//! team owns. It writes them to the object's tags annotation and to the ledger, the annotation that
//! records what lbsteward wrote. A retained tag is one that stays after its policy has stopped
//! setting it.

use std::collections::BTreeSet;

use super::{
    backup::{self, Backup},
    metadata,
};
use crate::{
    condition::{ConditionValue, Reason},
    frontend::Frontend,
    ledger::Ledger,
    plan::{input::ObservedState, tagging},
    platform::{OverwrittenTags, Tagging, openshift},
    policy::Selection,
    string_map::{StringMap, quoted},
    subject::DeclaredConfig,
    sync::TagSnapshot,
    tags::{self, ResolvedTags, Source, TagKey, TagValue, Tags},
};

/// The result of [`write()`]: the tags that the object declares, and the problems that were found.
pub struct TagOutcome {
    pub declared: DeclaredConfig,
    pub warnings: Vec<ConditionValue>,
    pub backup: Backup,
    /// Set if the tags failed validation, in which case no new key is written.
    pub refusal: Option<ConditionValue>,
    /// Why some of the tags cannot be kept on the load balancer.
    pub impossible: Option<ConditionValue>,
}

/// Updates the tags annotation of `frontend`, and its ledger. `layers` holds the tags from sources
/// other than policies. `dropped` holds the retained tags that the user has listed for removal in
/// the annotation `lbsteward.io/drop-retained`.
pub fn write(
    tagging: Option<&Tagging>,
    observed: &ObservedState,
    selection: &Selection,
    frontend: &mut Frontend,
    ledger: &mut Ledger,
    layers: Vec<(Source, Tags)>,
    dropped: &BTreeSet<&str>,
) -> TagOutcome {
    let annotations = frontend.annotations();
    let theirs = tagging.map_or(StringMap::new(), |it| {
        metadata::owners_tags(annotations, it, ledger)
    });
    let (fixed, fallback) = (frontend.fixed_tags(), frontend.fallback_tags());
    let mut wanted = selection.merge(layers, &ledger.tags);
    let mut retained = selection.retained(&ledger.tags, &wanted, dropped);
    if let Some(tagging) = tagging {
        follow_owners_edits(annotations, tagging, ledger, &mut retained);
    }
    // A default overrides neither the owner's annotation nor the parameters of the object's class.
    wanted.retain(|key, tag| {
        let mut places = [&fixed, &theirs, &fallback].into_iter();
        let owners = places.find_map(|it| it.get(key.as_ref()));
        !tag.source.is_default() || owners.is_none_or(|it| it == tag.value.as_ref())
    });
    let mut warnings = Vec::new();
    let (mut refusal, mut impossible) = (None, None);
    // The owner's tags that can reach the load balancer through the annotation.
    let mut deliverable = theirs.clone();
    let mut relied_on = StringMap::new();
    let mut backup = Backup::default();
    wanted.extend(retained);
    let mut sources = wanted.clone();
    if let Some(tagging) = tagging {
        match tagging::check(annotations, tagging, ledger, &wanted) {
            Ok(found) => warnings = found,
            Err(why) => {
                wanted.retain(|key, _| ledger.tags.contains_key(key));
                refusal = Some(why);
            }
        }
        impossible = leave_out_impossible(frontend, tagging, ledger, &theirs, &mut wanted);
    }
    if let Some(tagging) = tagging.filter(|it| it.has_api) {
        deliverable.retain(|key, value| {
            tagging.carries(key, value)
                && tags::parse_tag(key, value).is_ok()
                && fixed.get(key).is_none_or(|it| it == value)
        });
        // The controller may never apply the owner's tags, and an annotation alone does not prove
        // compliance. So if a policy requires one of the owner's tags, lbsteward writes it to the
        // cloud itself. Those tags are `relied_on`. Like a retained tag, such a tag can stay after
        // its policy has stopped applying.
        relied_on = deliverable.clone();
        let is_still_relied_on = |key: &str| {
            let existing = &ledger.existing;
            existing.relied_on.contains_key(key)
                && !dropped.contains(key)
                && selection.outlives_policy::<TagKey>(key, existing.required_by.get(key))
        };
        relied_on.retain(|key, _| {
            (selection.requires(key) || is_still_relied_on(key))
                && !wanted.contains_key(key.as_str())
        });
        // With no load balancer yet, there is nothing to read.
        let unbuilt = (!frontend.is_built()).then(TagSnapshot::default);
        let tag_snapshot = unbuilt
            .as_ref()
            .or(observed.sync(frontend.name()).tag_snapshot.as_ref());
        let watched = selection
            .checked_keys()
            .filter(|key| !deliverable.contains_key(*key));
        backup = backup::back_up(
            ledger,
            tag_snapshot,
            &mut wanted,
            &mut relied_on,
            watched.map(str::to_owned).collect(),
        );
    }

    // The object declares the tags that are written, and those that only wait for a read.
    sources.retain(|key, _| wanted.contains_key(key) || backup.waiting.contains(key.as_ref()));
    let declared = DeclaredConfig {
        tags: fallback
            .into_iter()
            .chain(theirs.clone())
            .chain(tags::values(&sources))
            .chain(fixed)
            .collect(),
        sources,
        ..DeclaredConfig::default()
    };
    let has_another_source = |key: &str| {
        ledger.existing.in_cloud.contains_key(key)
            || deliverable.contains_key(key)
            || declared.sources.contains_key(key)
    };
    wanted.extend(selection.kept_as_required(&ledger.tags, has_another_source));
    let links = relied_on.keys().filter_map(|key| {
        let last = || Some(selection.latest(ledger.existing.required_by.get(key)?));
        Some((key.clone(), selection.required_by(key).or_else(last)?))
    });
    ledger.existing.required_by = links.collect();
    metadata::write_tags(
        frontend.annotations_mut(),
        tagging,
        ledger,
        theirs,
        wanted,
        relied_on,
    );
    let balancer = observed.sync(frontend.name()).balancer.as_ref();
    ledger.keep_required_tags(balancer.map(|it| &*it.id), |key| selection.requires(key));
    TagOutcome {
        declared,
        warnings,
        backup,
        refusal,
        impossible,
    }
}

/// Applies the owner's edits of the tags annotation to the retained tags. No policy enforces the
/// value of a retained tag, so the owner may change it. If the new value is invalid, the tag is no
/// longer retained.
fn follow_owners_edits(
    annotations: &StringMap,
    tagging: &Tagging,
    ledger: &Ledger,
    retained: &mut ResolvedTags,
) {
    // If lbsteward has stopped writing the tags annotation, that annotation has the owner's old
    // value, which the policy overrode in the cloud. That old value is not an edit.
    let has_stopped_writing = ledger.existing.yielded.contains(tagging.annotation);
    for (key, text) in tagging.entries(annotations) {
        let is_old = has_stopped_writing && ledger.existing.displaced.get(&key) == Some(&text);
        match (retained.get_mut(key.as_str()), TagValue::try_from(text)) {
            (Some(tag), Ok(value)) if !is_old => tag.value = value,
            (Some(_), Err(_)) if !is_old => drop(retained.remove(key.as_str())),
            _ => {}
        }
    }
}

/// Returns the condition that reports `keys` as waiting for a read of the load balancer, or `None`
/// if there are no such keys.
pub fn waiting(keys: &BTreeSet<String>) -> Option<ConditionValue> {
    let message = format!(
        "{} will be written once the load balancer has been read, so that its existing values can be restored later",
        quoted(keys)
    );
    (!keys.is_empty()).then(|| ConditionValue::unknown(Reason::Pending, message))
}

/// Removes from `wanted` the tags that the controller would undo, and returns a condition that
/// lists them.
///
/// This applies when lbsteward has stopped writing the tags annotation and tags only through the
/// cloud's API. A tag that is already in the ledger stays in `wanted` and is still repaired,
/// although the repair may not last.
fn leave_out_impossible(
    frontend: &Frontend,
    tagging: &Tagging,
    ledger: &Ledger,
    theirs: &StringMap,
    wanted: &mut ResolvedTags,
) -> Option<ConditionValue> {
    if !ledger.existing.yielded.contains(tagging.annotation) || !tagging.has_api {
        return None;
    }
    let mut undone = tags::values(wanted);
    undone.retain(|key, value| match tagging.overwrites {
        OverwrittenTags::Nothing => false,
        OverwrittenTags::AnnotatedKeys => theirs.get(key).is_some_and(|it| it != value),
        OverwrittenTags::Everything => theirs.get(key) != Some(value),
    });
    wanted.retain(|key, _| !undone.contains_key(key.as_ref()) || ledger.tags.contains_key(key));
    let remedy = if frontend.service().is_some_and(openshift::is_router_service) {
        "change it in the resourceTags of OpenShift's Infrastructure, or use another key"
    } else {
        "set it through the owner"
    };
    let message = format!(
        "it is impossible to keep {}: the {}'s controller keeps setting the load balancer's tags from \
         {}, which lbsteward does not write and which lacks these values; {remedy}",
        quoted(undone.keys()),
        frontend.kind(),
        tagging.place()
    );
    (!undone.is_empty()).then(|| ConditionValue::no(Reason::Contested, message))
}
