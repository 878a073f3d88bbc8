//! Collects and validates the tags that an object should get, and writes them to its tags
//! annotation and its ledger. The tags annotation is the one from which the load balancer's
//! controller reads tags. The ledger is the annotation in which lbsteward records what it wrote.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::input::{Cluster, GlobalTags, ObservedState, PlanInput};
use crate::{
    api::DROP_RETAINED,
    condition::{ConditionValue, Reason},
    frontend::{Frontend, withheld_tags},
    ledger::Ledger,
    platform::{PlatformSetup, Tagging},
    string_map::{StringMap, quoted},
    tags::{self, ResolvedTags, Source, SourcedValue, TagKey, Tags, annotation::Spacing},
};

/// Returns the tags from each source other than policies: OpenShift's Infrastructure, the tags
/// annotation in the spec, and `spec.tags`. Removes the tags annotation from `template`.
///
/// `denied` lists the annotations that a policy denies, and only their keys are used. `previous`
/// holds the tags that lbsteward set last. If the tags annotation is denied, or if the
/// Infrastructure was not read, that source keeps its tags from `previous`.
pub fn layers(
    template: &mut Service,
    spec_tags: &StringMap,
    denied: &[(String, bool)],
    cluster: &Cluster,
    previous: &ResolvedTags,
) -> Result<Vec<(Source, Tags)>, ConditionValue> {
    let parse = |field: &str, pairs: &StringMap| {
        tags::parse_tags(pairs)
            .map_err(|error| ConditionValue::no(Reason::InvalidTag, format!("{field}: {error}")))
    };
    let profile = cluster.platform.profile();
    let key = profile
        .tagging
        .as_ref()
        .filter(|it| it.is_annotation_safe)
        .map(|it| it.annotation);
    let raw = key
        .and_then(|key| template.annotations_mut().remove(key))
        .unwrap_or_default();
    let from_annotation = if denied.iter().any(|(it, _)| Some(it.as_str()) == key) {
        tags::given_by(previous, &Source::Annotation)
    } else {
        parse("spec.service.annotations", &Spacing::Kept.parse(&raw))?
    };
    let global = match &cluster.global_tags {
        GlobalTags::Read(_) if !profile.takes_global_tags => Tags::new(),
        GlobalTags::Read(tags) => tags.clone(),
        // Keep the previous tags. Only a successful read of the Infrastructure may remove a tag.
        GlobalTags::Absent | GlobalTags::Unreadable(_) => {
            tags::given_by(previous, &Source::Infrastructure)
        }
    };
    Ok(vec![
        (Source::Infrastructure, global),
        (Source::Annotation, from_annotation),
        (Source::Spec, parse("spec.tags", spec_tags)?),
    ])
}

/// Returns every tag that an object asks for. In rising precedence, these are the default tags of a
/// Gateway's class, all entries of the tags annotation, and the tags in the ledger. A ledger tag is
/// left out if lbsteward withholds it because it conflicts within an Ingress group.
pub fn requested(frontend: &Frontend, platform: PlatformSetup) -> StringMap {
    let (annotations, tagging) = (
        frontend.annotations(),
        platform.profile().tagging_of(frontend),
    );
    let mut ours = tags::values(&Ledger::on(frontend.meta()).unwrap_or_default().tags);
    let withheld = withheld_tags(annotations);
    ours.retain(|key, _| !withheld.contains_key(key));
    let annotated = tagging.into_iter().flat_map(|it| it.entries(annotations));
    let fallback = frontend.fallback_tags().into_iter();
    fallback.chain(annotated).chain(ours).collect()
}

/// Returns the entries of the live tags annotation that lbsteward did not write and that `wanted`
/// does not override.
fn foreign(
    annotations: &StringMap,
    tagging: &Tagging,
    ledger: &Ledger,
    wanted: &ResolvedTags,
) -> StringMap {
    let mut entries = tagging.entries(annotations);
    entries.retain(|key, _| !ledger.tags.contains_key(&**key) && !wanted.contains_key(&**key));
    entries
}

/// Checks that every tag in `wanted` is valid and that they all fit on the load balancer. A tag
/// that the platform forbids is an error. If its key is already in the ledger, it is only a
/// warning, and is returned in `Ok`.
pub fn check(
    annotations: &StringMap,
    tagging: &Tagging,
    ledger: &Ledger,
    wanted: &ResolvedTags,
) -> Result<Vec<ConditionValue>, ConditionValue> {
    let mut warnings = Vec::new();
    for (key, tag) in wanted {
        if let Some(problem) = (tagging.rules.refuses)(key.as_ref(), tag.value.as_ref()) {
            let refusal = ConditionValue::no(
                Reason::InvalidTag,
                format!("{}: tag {:?}: {problem}", tag.source, key.as_ref()),
            );
            if !ledger.tags.contains_key(key) {
                return Err(refusal);
            }
            warnings.push(refusal);
        }
    }
    // Without the cloud's API, the annotation is the only way for a tag to reach the load balancer.
    let is_carried =
        |(key, tag): &(&TagKey, &SourcedValue)| tagging.carries(key.as_ref(), tag.value.as_ref());
    if let Some((key, tag)) = wanted
        .iter()
        .find(|tag| !tagging.has_api && !is_carried(tag))
    {
        let message = format!(
            "{}: tag {:?}: annotation {} cannot carry \"=\"; remove that character",
            tag.source,
            key.as_ref(),
            tagging.annotation
        );
        return Err(ConditionValue::no(Reason::InvalidTag, message));
    }
    let others = foreign(annotations, tagging, ledger, wanted).len();
    let provider = tagging.provider_tags;
    let max_tags = tagging.rules.max_tags;
    if wanted.is_empty() || wanted.len() + others + provider <= max_tags {
        return Ok(warnings);
    }
    let retained = wanted.iter().filter(|(_, tag)| tag.retained);
    let retained_advice = match quoted(retained.map(|(key, _)| key)) {
        keys if keys.is_empty() => keys,
        keys => format!(", or list the retained tags {keys} in annotation {DROP_RETAINED}"),
    };
    let room = max_tags.saturating_sub(others + provider);
    Err(ConditionValue::no(
        Reason::TooManyTags,
        format!(
            "spec.tags and the other sources come to {} tags, but only {room} fit: a load balancer \
             holds {max_tags}, and other writers need {} of them; drop some{retained_advice}",
            wanted.len(),
            others + provider
        ),
    ))
}

/// Puts `wanted` in the tags annotation and in the ledger in one step, so that no tag can reach the
/// cloud without being recorded.
pub fn write(
    annotations: &mut StringMap,
    tagging: Option<&Tagging>,
    ledger: &mut Ledger,
    wanted: &ResolvedTags,
) {
    let theirs = tagging.map(|tagging| foreign(annotations, tagging, ledger, wanted));
    let previous = std::mem::replace(&mut ledger.tags, wanted.clone());
    if let Some((tagging, theirs)) = tagging.zip(theirs) {
        let ours = carried(tagging, ledger);
        tagging.rewrite(annotations, &ours, previous.keys().chain(wanted.keys()));
        note_removals(ledger, tagging, previous.into_keys(), &theirs);
    }
}

/// Records in the ledger which keys must be removed from the cloud. These are the keys in
/// `previous` and in `ledger.spared` that lbsteward no longer sets.
///
/// A key is not removed if it is in `theirs`, the entries that another writer has put in the tags
/// annotation. It is also not removed if it starts with `red-hat-`, or if lbsteward has no access
/// to the cloud's API.
pub fn note_removals(
    ledger: &mut Ledger,
    tagging: &Tagging,
    previous: impl Iterator<Item = TagKey>,
    theirs: &StringMap,
) {
    let Ledger {
        removing,
        spared,
        tags,
        ..
    } = ledger;
    removing.extend(previous.chain(std::mem::take(spared)));
    removing.retain(|key| {
        tagging.has_api
            && key.is_removable()
            && !tags.contains_key(key)
            && !theirs.contains_key(key.as_ref())
    });
}

/// Returns the ledger's tags that belong in the tags annotation. lbsteward writes the others only
/// through the cloud's API.
pub fn carried(tagging: &Tagging, ledger: &Ledger) -> StringMap {
    let mut carried = tags::values(&ledger.tags);
    carried.retain(|key, value| tagging.carries(key, value) && !ledger.direct.contains(key));
    carried
}

/// Handles a tag key that the load balancer's controller is configured to leave to other tools.
/// Such a key in the tags annotation makes the controller fail on the whole object. If the
/// controller's last error for the object `name` is about such a key, the key is recorded in
/// `ledger.direct`. lbsteward then writes the tag through the cloud's API instead.
pub fn heed_provisioning_error(
    name: &str,
    tagging: Option<&Tagging>,
    observed: &ObservedState,
    ledger: &mut Ledger,
) {
    let provisioning_error = observed.sync(name).provisioning_error.as_ref();
    let key = tagging
        .zip(provisioning_error)
        .and_then(|(tagging, it)| (tagging.externally_managed_key)(it));
    let key = key.filter(|key| ledger.tags.contains_key(*key));
    ledger.direct.extend(key.map(str::to_owned));
}

/// Returns the tags to keep while the IngressController's spec is not admitted.
///
/// They come from the ledger, which anyone with write access to the Service can edit. So the ledger
/// is not trusted for a tag that the IngressController's status lists as enforced, and that a
/// policy still sets. Unless the ledger has the policy's current value, the status value is used.
pub fn last_admitted(input: PlanInput, ledger: &Ledger) -> ResolvedTags {
    let mut tags = ledger.tags.clone();
    let current = input.selection.merge(Vec::new(), &ResolvedTags::new());
    for reported in input
        .controller
        .status
        .iter()
        .flat_map(|status| &status.tags)
    {
        let source = Source::try_from(reported.source.clone())
            .ok()
            .filter(Source::is_enforced);
        let (Some(source), Ok((key, value))) =
            (source, tags::parse_tag(&reported.key, &reported.value))
        else {
            continue;
        };
        // Status can lag behind the Service, so keep a ledger value that matches the current
        // policy.
        let is_current =
            |live: &SourcedValue| current.get(&key).is_some_and(|it| it.value == live.value);
        if current.contains_key(&key) && !tags.get(&key).is_some_and(is_current) {
            tags.insert(key, SourcedValue::new(value, source));
        }
    }
    for link in tags.values_mut().filter_map(|it| it.policy.as_mut()) {
        *link = input.selection.latest(link);
    }
    tags
}
