//! Which tags someone else's Service gets, and how they enter its annotation and its ledger.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{
    metadata,
    taking::{self, Taking},
};
use crate::{
    condition::{ConditionValue, Reason},
    frontend::service::address,
    ledger::Ledger,
    plan::{
        input::{Cluster, Observed},
        tagging,
    },
    platform::{Overwrites, Tagging, annotated_tags, openshift},
    policy::{Rules, Violation},
    string_map::{StringMap, quoted},
    sync::Inspection,
    tags::{self, ResolvedTags, Source, TagValue, Tags},
};

pub struct Tagged {
    pub violations: Vec<Violation>,
    pub warnings: Vec<ConditionValue>,
    pub taking: Taking,
    /// Why no new key is written.
    pub refusal: Option<ConditionValue>,
    /// Why some of the tags cannot hold.
    pub impossible: Option<ConditionValue>,
}

pub fn write(
    cluster: &Cluster,
    observed: &Observed,
    rules: &Rules,
    service: &mut Service,
    ledger: &mut Ledger,
    layers: Vec<(Source, Tags)>,
    dropped: &BTreeSet<&str>,
) -> Tagged {
    let tagging = cluster.platform.profile().tagging.as_ref();
    let theirs = tagging.map_or(StringMap::new(), |it| {
        metadata::owners_tags(service, it, ledger)
    });
    let (mut wanted, conflicts) = rules.merge(layers, ledger);
    let mut retained = rules.retained(&ledger.tags, &wanted, dropped);
    if let Some(tagging) = tagging {
        follow_owners_edits(service, tagging, ledger, &mut retained);
    }
    // The owner's annotation ranks where `service.annotations` does.
    wanted.retain(|key, tag| {
        !tag.source.is_default()
            || theirs
                .get(key.as_ref())
                .is_none_or(|it| it == tag.value.as_ref())
    });
    let mut warnings = Vec::new();
    let (mut refusal, mut impossible) = (None, None);
    let mut delivered = theirs.clone();
    let mut relied_on = StringMap::new();
    let mut taking = Taking::default();
    let mut declared = tags::values(&wanted);
    wanted.extend(retained.clone());
    if let Some(tagging) = tagging {
        match tagging::check(service, tagging, ledger, &wanted) {
            Ok(found) => warnings = found,
            Err(why) => {
                wanted.retain(|key, _| ledger.tags.contains_key(key));
                refusal = Some(why);
            }
        }
        impossible = leave_out_impossible(service, tagging, ledger, &theirs, &mut wanted);
    }
    if let Some(tagging) = tagging.filter(|it| it.has_api) {
        // The cloud controller may never deliver these, and compliance must not rest on an annotation alone.
        delivered.retain(|key, value| {
            (tagging.carries)(service, key, value) && tags::parse_tag(key, value).is_ok()
        });
        relied_on = delivered.clone();
        let was_spread = |key: &str| {
            let existing = &ledger.existing;
            existing.relied_on.contains_key(key)
                && !dropped.contains(key)
                && rules.outlives_policy(key, existing.required_by.get(key))
        };
        relied_on.retain(|key, _| {
            (rules.requires(key) || was_spread(key)) && !wanted.contains_key(key.as_str())
        });
        // With no load balancer yet, there is nothing to read.
        let unbuilt = address(service).is_none().then(Inspection::default);
        let inspection = unbuilt
            .as_ref()
            .or(observed.inspections.get(&service.name_any()));
        let watched = rules
            .judged_keys()
            .filter(|key| !delivered.contains_key(*key));
        taking = taking::take(
            ledger,
            inspection,
            &mut wanted,
            &mut relied_on,
            watched.map(str::to_owned).collect(),
        );
        declared.retain(|key, _| wanted.contains_key(key.as_str()) || taking.waiting.contains(key));
    }

    let all_tags: StringMap = (ledger.existing.in_cloud.clone().into_iter())
        .chain(delivered)
        .chain(declared)
        .collect();
    let mut violations = [
        rules.unmet_with_retained(all_tags.clone(), &retained),
        conflicts,
    ]
    .concat();
    for verdict in refusal
        .iter()
        .chain(&impossible)
        .chain(&waiting(&taking.waiting))
    {
        violations.extend(rules.report(verdict.reason, &verdict.message));
    }
    let stays_anyway = |key: &str| all_tags.contains_key(key) || retained.contains_key(key);
    wanted.extend(rules.outlasting(&ledger.tags, stays_anyway));
    let links = relied_on.keys().filter_map(|key| {
        let last = || Some(rules.latest(ledger.existing.required_by.get(key)?));
        Some((key.clone(), rules.required_by(key).or_else(last)?))
    });
    ledger.existing.required_by = links.collect();
    metadata::write_tags(service, tagging, ledger, theirs, wanted, relied_on);
    let balancer = observed.balancers.get(&service.name_any());
    ledger.spare_required(balancer.map(|it| &*it.id), |key| rules.requires(key));
    Tagged {
        violations,
        warnings,
        taking,
        refusal,
        impossible,
    }
}

/// No policy holds a retained tag to its value, so the owner may give it another one in the tags annotation.
fn follow_owners_edits(
    service: &Service,
    tagging: &Tagging,
    ledger: &Ledger,
    retained: &mut ResolvedTags,
) {
    // Where lbsteward leaves the annotation alone, it still has the value that the policy overrode.
    let is_left_alone = ledger.existing.yielded.contains(tagging.annotation);
    for (key, text) in annotated_tags(service, tagging) {
        let is_old = is_left_alone && ledger.existing.displaced.get(&key) == Some(&text);
        match (retained.get_mut(key.as_str()), TagValue::try_from(text)) {
            (Some(tag), Ok(value)) if !is_old => tag.value = value,
            (Some(_), Err(_)) if !is_old => drop(retained.remove(key.as_str())),
            _ => {}
        }
    }
}

pub fn waiting(keys: &BTreeSet<String>) -> Option<ConditionValue> {
    let message = format!(
        "{} will be written once the load balancer has been read, so that no value of its owner's is lost",
        quoted(keys)
    );
    (!keys.is_empty()).then(|| ConditionValue::unknown(Reason::Pending, message))
}

/// Where the annotation is left to the owner, the controller may undo a tag that is written
/// directly. One that is there already is still repaired, for what that is worth.
fn leave_out_impossible(
    service: &Service,
    tagging: &Tagging,
    ledger: &Ledger,
    theirs: &StringMap,
    wanted: &mut ResolvedTags,
) -> Option<ConditionValue> {
    if !ledger.existing.yielded.contains(tagging.annotation) || !tagging.has_api {
        return None;
    }
    let overwrites = (tagging.overwrites)(service);
    let mut undone = tags::values(wanted);
    undone.retain(|key, value| match overwrites {
        Overwrites::Nothing => false,
        Overwrites::AnnotatedKeys => theirs.get(key).is_some_and(|it| it != value),
        Overwrites::Everything => theirs.get(key) != Some(value),
    });
    wanted.retain(|key, _| !undone.contains_key(key.as_ref()) || ledger.tags.contains_key(key));
    let remedy = if openshift::is_router_service(service) {
        "change it in the resourceTags of OpenShift's Infrastructure, or use another key"
    } else {
        "set it through the owner"
    };
    let message = format!(
        "it is impossible to keep {}: the Service's controller keeps setting the load balancer's tags from \
         annotation {}, which is its owner's and says otherwise; {remedy}",
        quoted(undone.keys()),
        tagging.annotation
    );
    (!undone.is_empty()).then(|| ConditionValue::no(Reason::Contested, message))
}
