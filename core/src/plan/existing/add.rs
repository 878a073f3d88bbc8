//! Lays lbsteward's additions over someone else's Service.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{metadata, tags};
use crate::{
    api::Scope,
    condition::{ConditionValue, Reason},
    frontend::service::address,
    ledger::{LEDGER, Ledger},
    plan::{
        input::{Cluster, Observed},
        output::Plan,
        tagging,
    },
    platform::{Platform, openshift},
    policy::{Rules, Violation, dropped_keys},
    string_map::{StringMap, quoted},
    sync,
    tags::{Source, Tags},
};

/// What is to be added to the Service.
pub struct Additions {
    /// `None` leaves the annotations and labels that lbsteward added as they are.
    pub metadata: Option<Service>,
    pub layers: Vec<(Source, Tags)>,
    /// The annotations of the IngressController, if there is one.
    pub controller_annotations: StringMap,
    pub denied: Vec<Violation>,
    pub warnings: Vec<ConditionValue>,
}

pub fn open(
    service: &Service,
    platform: Platform,
    observed: &Observed,
) -> Result<Ledger, ConditionValue> {
    let mut service = service.clone();
    observed.reverts.restore_ledger(&mut service);
    Ledger::for_platform(&service, platform)
}

pub fn add(
    cluster: &Cluster,
    observed: &Observed,
    rules: &Rules,
    live: &Arc<Service>,
    mut ledger: Ledger,
    additions: Additions,
) -> Plan {
    let tagging = cluster.platform.profile().tagging.as_ref();
    let annotation = tagging
        .filter(|it| it.is_annotation_safe)
        .map(|it| it.annotation);
    let mut next = Service::clone(live);
    let (mut contested, none) = (&observed.reverts.contested, BTreeSet::new());
    let is_retry = next.annotations_mut().remove(metadata::RETRY).is_some();
    if is_retry {
        ledger.existing.yielded.clear();
        contested = &none;
    }
    if let Some(report) = observed.reports.get(&live.name_any()) {
        sync::follow_up(&mut next, &mut ledger, report, observed.now);
    }
    let is_routers = openshift::is_router_service(live);
    // Only once ours are out of it: whatever stays there counts as the owner's from then on.
    let is_reverted = tagging.is_some_and(|it| metadata::lacks_ours(live, it, &ledger));
    let yields_tags = |key: &&str| is_routers || (contested.contains(*key) && is_reverted);
    ledger
        .existing
        .yielded
        .extend(annotation.filter(yields_tags).map(str::to_owned));

    tagging::heed_provisioning_error(live, tagging, observed, &mut ledger);
    let tagged = tags::write(
        cluster,
        observed,
        rules,
        &mut next,
        &mut ledger,
        additions.layers,
        &dropped_keys([&additions.controller_annotations, live.annotations()]),
    );
    ledger.existing.uncovered = additions.metadata.is_none() && rules.matching.is_empty();
    let reverted = additions.metadata.map(|wanted| {
        metadata::write_metadata(&mut next, &mut ledger, &wanted, contested, annotation)
    });

    let mut plan = Plan::accepted();
    plan.is_existing = true;
    plan.is_retry = is_retry;
    plan.warn(&[additions.warnings, tagged.warnings].concat());
    plan.admitted = tagged.refusal.unwrap_or(plan.admitted);
    let mut violations = [tagged.violations, additions.denied].concat();
    let delivery = progress(
        cluster.platform,
        &ledger,
        is_routers,
        &reverted.unwrap_or_default(),
    );
    if annotation.is_some_and(|key| ledger.existing.yielded.contains(key))
        && !delivery.is_true()
        && !ledger.tags.is_empty()
    {
        violations.extend(rules.report(delivery.reason, &delivery.message));
    }
    plan.compliance.violations = Some(violations);
    plan.progress =
        (tagged.impossible.or(tags::waiting(&tagged.taking.waiting))).or(Some(delivery));
    plan.interests = tagged.taking.interests;
    judge_scope(cluster.platform, observed, rules, live, &mut plan);
    ledger.platform = Some(cluster.platform);
    let is_spent = ledger.is_spent();
    let mut planned = next.clone();
    ledger.store(&mut planned);
    if is_spent {
        next.annotations_mut().remove(LEDGER);
    } else {
        ledger.store(&mut next);
    }
    metadata::leave_bookkeeping(&mut next, live, contested);
    plan.update(live, &next);
    plan.kept.push(live.name_any());
    plan.active = Some(planned);
    plan
}

/// No annotation is no statement: the AWS Load Balancer Controller then builds an internal one.
fn judge_scope(
    platform: Platform,
    observed: &Observed,
    rules: &Rules,
    service: &Service,
    plan: &mut Plan,
) {
    let Some(cause) = platform.profile().why_public(service) else {
        return;
    };
    plan.scope = Some(Scope::Internal);
    let read = observed
        .balancers
        .get(&service.name_any())
        .map(|it| it.scope);
    if address(service).is_some()
        && read.or(platform.profile().scope(service)) == Some(Scope::External)
    {
        let violations = plan.compliance.violations.get_or_insert_default();
        violations.extend(rules.report(Reason::ScopeMismatch, &cause));
        plan.progress = Some(ConditionValue::no(Reason::ScopeMismatch, cause));
    }
}

fn progress(
    platform: Platform,
    ledger: &Ledger,
    is_routers: bool,
    reverted: &StringMap,
) -> ConditionValue {
    let profile = platform.profile();
    let yielded = profile
        .tagging
        .as_ref()
        .map(|t| t.annotation)
        .filter(|&key| ledger.existing.yielded.contains(key));
    let undeliverable = yielded.filter(|_| !profile.has_tag_api() && !is_routers);
    let lost: Vec<&str> = reverted
        .keys()
        .map(String::as_str)
        .chain(undeliverable)
        .collect();
    if !lost.is_empty() {
        let keys = quoted(lost);
        let message = format!(
            "the Service's owner keeps reverting {keys}, so lbsteward has stopped writing that; set it through the owner, or stop the reverts and annotate it {}=now",
            metadata::RETRY
        );
        return ConditionValue::no(Reason::Contested, message);
    }
    match yielded.filter(|_| profile.has_tag_api()) {
        None => ConditionValue::yes(
            Reason::AsDeclared,
            "the Service has what lbsteward adds to it",
        ),
        Some(key) => {
            let why = if is_routers {
                "OpenShift's ingress operator manages"
            } else {
                "the Service's owner keeps reverting"
            };
            ConditionValue::yes(
                Reason::DirectTagging,
                format!("{why} annotation {key}, so lbsteward tags through the cloud's API alone"),
            )
        }
    }
}
