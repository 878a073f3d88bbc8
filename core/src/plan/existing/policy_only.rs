//! Plans the writes for a Service, an Ingress or a Gateway that has no IngressController, so that
//! only policies decide what lbsteward adds to it. The ledger is the annotation in which lbsteward
//! records what it wrote.

use std::collections::BTreeSet;

use super::{
    add::{Additions, add, load_ledger},
    metadata::owners_tags,
};
use crate::{
    annotations::AnnotationRecord,
    frontend::{DirectFrontend, Frontend, ObjectKind, TagsPlace, configuration},
    ledger::{LEDGER, Ledger},
    plan::{
        annotations::checked_annotations,
        input::{Cluster, ObservedState},
        output::{Plan, Role},
    },
    platform::Tagging,
    policy::Selection,
    subject::{AnnotationFacts, DeclaredConfig},
    tags::{ResolvedTags, Source, Tags},
};

/// Returns the plan for `live`. The plan has no writes if lbsteward cannot write to the object, or
/// has no reason to.
pub fn propose(
    cluster: &Cluster,
    observed: &ObservedState,
    selection: &Selection,
    live: &Frontend,
) -> Plan {
    let tagging = cluster.platform.profile().tagging_of(live);
    let is_covered = !selection.writing.is_empty();
    let only_read = |plan| read_only(plan, selection, live, tagging);
    let mut ledger = match load_ledger(live, cluster.platform, observed) {
        _ if !is_writable(live, tagging, selection) => return only_read(Plan::accepted()),
        Err(refusal) if is_covered => return only_read(Plan::new(refusal)),
        loaded => loaded.unwrap_or_default(),
    };
    // True if an IngressController used to manage the Service, and no policy has taken over yet.
    let was_claimed = (ledger.owner.is_some() || ledger.existing.named_by.is_some())
        && ledger.inherited.is_none();
    // If no policy covers the object, write only to maintain what a policy wrote earlier. A ledger
    // without a platform means that lbsteward has written nothing.
    if !is_covered && (was_claimed || ledger.platform.is_none()) {
        return only_read(Plan::accepted());
    }
    if was_claimed {
        // Keep the tags that a deleted IngressController left, because a clean-up job may be
        // looking for them. Retained tags and the tags of the current policies are not inherited,
        // because they follow their policies.
        let current_sources: Vec<Source> = selection
            .writing
            .iter()
            .flat_map(|it| Source::of_policy(it.name()))
            .collect();
        let inherited = ledger.inherited.insert(ledger.tags.clone());
        inherited.retain(|_, tag| !current_sources.contains(&tag.source) && !tag.retained);
    }
    let mut inherited = ledger.inherited.clone().unwrap_or_default();
    if !is_covered {
        hand_over_to_owner(&mut ledger, std::mem::take(&mut inherited));
    }
    let layers = inherited
        .into_iter()
        .map(|(key, tag)| (tag.source, Tags::from([(key, tag.value)])));
    let additions = Additions {
        layers: layers.collect(),
        users_annotations: users_annotations(live, tagging, &ledger),
        ..Additions::default()
    };
    let mut plan = add(cluster, observed, selection, live, ledger, additions);
    plan.subject.cloud.remedy = remedy(live);
    plan
}

/// Whether lbsteward can write tags to the object, or has annotations to maintain on it. An object
/// that is being deleted is never written to.
fn is_writable(live: &Frontend, tagging: Option<Tagging>, selection: &Selection) -> bool {
    let takes_tags = has_own_tags(live) && (live.service().is_some() || tagging.is_some());
    // On clouds other than AWS, lbsteward cannot tag an Ingress's load balancer, and writes to the
    // Ingress only to set annotations.
    let takes_annotations = || {
        let is_known = |it: &DirectFrontend| {
            it.object_kind == ObjectKind::Ingress && it.doubt.is_none() && !it.is_on_aws
        };
        let record = AnnotationRecord::default();
        live.direct().is_some_and(is_known)
            && (live.annotations().contains_key(LEDGER)
                || !selection.annotations(&record, &BTreeSet::new()).is_empty())
    };
    !live.is_being_deleted() && (takes_tags || takes_annotations())
}

/// Whether the controller reads the tags from a place that belongs to this object alone.
fn has_own_tags(live: &Frontend) -> bool {
    let place = live.direct().map(|it| &it.tags_place);
    !matches!(place, Some(TagsPlace::Elsewhere(_) | TagsPlace::Nowhere))
}

/// Returns advice on where to put a tag, if that place is not the object itself.
fn remedy(live: &Frontend) -> Option<String> {
    let place = match &live.direct()?.tags_place {
        TagsPlace::Configuration(own) => &own.place,
        TagsPlace::Elsewhere(place) => place,
        TagsPlace::Annotation | TagsPlace::Nowhere => return None,
    };
    Some(format!("put it in {place}"))
}

/// Completes a plan that writes nothing, so that policies are evaluated against the object as it
/// is.
fn read_only(
    mut plan: Plan,
    selection: &Selection,
    live: &Frontend,
    tagging: Option<Tagging>,
) -> Plan {
    let mut tags = live.fallback_tags();
    if let Some(tagging) = tagging.filter(|_| has_own_tags(live)) {
        tags.extend(tagging.entries(live.annotations()));
    }
    tags.extend(live.fixed_tags());
    plan.subject.declared = Some(DeclaredConfig {
        is_complete: false,
        tags,
        sources: selection.merge(Vec::new(), &ResolvedTags::new()),
        annotations: users_annotations(live, tagging, &Ledger::default()),
        by_policy: AnnotationFacts {
            checked: checked_annotations(selection, live.annotations()),
            ..AnnotationFacts::default()
        },
        frontend_nlb: None,
    });
    plan.subject.cloud.remedy = remedy(live);
    plan.role = Role::Reader;
    plan.kept.push(live.name().to_owned());
    plan.active = Some(live.clone());
    plan
}

/// Returns the keys of the annotations that a policy may deny, for [`DeclaredConfig::annotations`].
/// The annotations that lbsteward itself wrote are omitted.
fn users_annotations(
    live: &Frontend,
    tagging: Option<Tagging>,
    ledger: &Ledger,
) -> Vec<(String, bool)> {
    let annotations = &ledger.policy_annotations.undone(live.annotations());
    let tagging_if_only_ours = tagging
        .filter(|it| !ledger.tags.is_empty() && owners_tags(annotations, it, ledger).is_empty());
    let is_users = |key: &&String| {
        !key.starts_with("lbsteward.io/")
            && *key != configuration::TAGS
            && tagging_if_only_ours.is_none_or(|it| it.annotation != *key)
    };
    annotations
        .keys()
        .filter(is_users)
        .map(|key| (key.clone(), false))
        .collect()
}

/// Stops managing the tags that a deleted IngressController left, once no policy covers the
/// Service. From then on they count as the tags of the Service's owner.
fn hand_over_to_owner(ledger: &mut Ledger, inherited: ResolvedTags) {
    for (key, tag) in inherited {
        if ledger
            .tags
            .get(&key)
            .is_some_and(|live| live.value != tag.value)
        {
            // A policy has overridden the inherited value. Record it as the owner's value, so that
            // it is restored when the override ends.
            ledger.existing.found.remove(&key);
            ledger
                .existing
                .displaced
                .insert(key.to_string(), tag.value.to_string());
        } else {
            ledger.tags.remove(&key);
        }
    }
}
