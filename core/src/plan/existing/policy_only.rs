//! The writes for an object that only policies cover.

use std::collections::BTreeSet;

use super::{
    add::{Additions, add, open},
    metadata::owners_tags,
};
use crate::{
    annotations::AnnotationRecord,
    frontend::{DirectFrontend, Frontend, ObjectKind, TagsPlace, configuration},
    ledger::{LEDGER, Ledger},
    plan::{
        annotations::judged,
        input::{Cluster, Observed},
        output::{Plan, Role},
    },
    platform::Tagging,
    policy::Selection,
    subject::{AnnotationFacts, Declared},
    tags::{ResolvedTags, Source, Tags},
};

pub fn propose(
    cluster: &Cluster,
    observed: &Observed,
    selection: &Selection,
    live: &Frontend,
) -> Plan {
    let tagging = cluster.platform.profile().tagging_of(live);
    let is_covered = !selection.writing.is_empty();
    let only_read = |plan| read_only(plan, selection, live, tagging);
    let mut ledger = match open(live, cluster.platform, observed) {
        _ if !is_writable(live, tagging, selection) => return only_read(Plan::accepted()),
        Err(refusal) if is_covered => return only_read(Plan::new(refusal)),
        opened => opened.unwrap_or_default(),
    };
    let was_claimed = (ledger.owner.is_some() || ledger.existing.named_by.is_some())
        && ledger.inherited.is_none();
    if !is_covered && (was_claimed || ledger.platform.is_none()) {
        return only_read(Plan::accepted());
    }
    if was_claimed {
        // What a deleted IngressController left stays, because a clean-up job may be looking for it.
        let current: Vec<Source> = selection
            .writing
            .iter()
            .flat_map(|it| Source::of_policy(it.name()))
            .collect();
        let inherited = ledger.inherited.insert(ledger.tags.clone());
        inherited.retain(|_, tag| !current.contains(&tag.source) && !tag.retained);
    }
    let mut inherited = ledger.inherited.clone().unwrap_or_default();
    if !is_covered {
        leave(&mut ledger, std::mem::take(&mut inherited));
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

fn is_writable(live: &Frontend, tagging: Option<Tagging>, selection: &Selection) -> bool {
    let takes_tags = has_own_tags(live) && (live.service().is_some() || tagging.is_some());
    // An Ingress on another cloud's load balancer takes no tags, and is written to only for annotations.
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

/// Whether its controller takes tags from a place that is this object's alone.
fn has_own_tags(live: &Frontend) -> bool {
    let place = live.direct().map(|it| &it.tags_place);
    !matches!(place, Some(TagsPlace::Elsewhere(_) | TagsPlace::Nowhere))
}

/// Says where a tag belongs, if that is not on the object itself.
fn remedy(live: &Frontend) -> Option<String> {
    let place = match &live.direct()?.tags_place {
        TagsPlace::Configuration(own) => &own.place,
        TagsPlace::Elsewhere(place) => place,
        TagsPlace::Annotation | TagsPlace::Nowhere => return None,
    };
    Some(format!("put it in {place}"))
}

/// Completes a plan that writes nothing, so that the object is judged as it is.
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
    plan.subject.declared = Some(Declared {
        is_complete: false,
        tags,
        sources: selection.merge(Vec::new(), &ResolvedTags::new()),
        annotations: users_annotations(live, tagging, &Ledger::default()),
        by_policy: AnnotationFacts {
            judged: judged(selection, live.annotations()),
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

/// A policy cannot deny what lbsteward itself has written.
fn users_annotations(
    live: &Frontend,
    tagging: Option<Tagging>,
    ledger: &Ledger,
) -> Vec<(String, bool)> {
    let annotations = &ledger.policy_annotations.undone(live.annotations());
    let only_ours = tagging
        .filter(|it| !ledger.tags.is_empty() && owners_tags(annotations, it, ledger).is_empty());
    let is_users = |key: &&String| {
        !key.starts_with("lbsteward.io/")
            && *key != configuration::TAGS
            && only_ours.is_none_or(|it| it.annotation != *key)
    };
    annotations
        .keys()
        .filter(is_users)
        .map(|key| (key.clone(), false))
        .collect()
}

/// Nothing covers the Service any more, so what a deleted IngressController left is its owner's.
fn leave(ledger: &mut Ledger, inherited: ResolvedTags) {
    for (key, tag) in inherited {
        if ledger
            .tags
            .get(&key)
            .is_some_and(|live| live.value != tag.value)
        {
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
