//! The plan for a Service that only policies cover.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::add::{Additions, add, open};
use crate::{
    condition::{ConditionStatus, Reason},
    frontend::{DirectFrontend, TagsHome, service::is_live_load_balancer},
    ledger::Ledger,
    plan::{
        input::{Cluster, Observed},
        output::Plan,
        preview, unwritable,
    },
    policy::{PolicyId, Rules},
    string_map::StringMap,
    sync::Interest,
    tags::{ResolvedTags, Source, Tags},
};

/// For a Service without an IngressController; `None` if it is no business of lbsteward's.
pub fn plan_policy_only(cluster: &Cluster, observed: &Observed) -> Option<Plan> {
    let service = observed
        .services
        .first()
        .filter(|service| is_live_load_balancer(service))?;
    let namespace = &observed.namespace;
    let rules = observed.rules(&cluster.policies, service, |policy| {
        policy.covers_all_services
    });
    let exposure: Vec<PolicyId> = cluster
        .policies
        .exposure_in(namespace)
        .map(|it| it.header.id.clone())
        .collect();
    let tagged = match observed.direct.as_deref() {
        Some(
            frontend @ DirectFrontend {
                tags_home: TagsHome::Elsewhere(place),
                ..
            },
        ) => judge_only(frontend, place, observed, &rules, service),
        _ => tag(cluster, observed, &rules, service),
    };
    let mut plan = match tagged {
        Some(plan) => plan,
        None if exposure.is_empty() && rules.auditing.is_empty() => return None,
        None => Plan::accepted(),
    };
    if plan.active.is_none() {
        plan.is_read_only = true;
        plan.kept.push(service.name_any());
        plan.active = Some(Service::clone(service));
    }
    let exposed = observed.exposed(service, cluster.platform.profile());
    plan.compliance.gateway = observed
        .gateway
        .as_ref()
        .map(|(it, _)| (it.namespace().unwrap_or_default(), it.name_any()));
    plan.compliance.exposure = cluster.policies.judge_exposure(namespace, &exposed);
    plan.compliance.matched = exposure;
    unwritable::judge(&mut plan, &rules, cluster, observed);
    rules.complete(&mut plan.compliance);
    preview::add(&mut plan, &rules, cluster, observed, plan_policy_only);
    Some(plan)
}

/// Its tags come from `place`, where lbsteward does not write. `None` if no TagPolicy covers it.
fn judge_only(
    frontend: &DirectFrontend,
    place: &str,
    observed: &Observed,
    rules: &Rules,
    service: &Service,
) -> Option<Plan> {
    rules.matching.first()?;
    let mut plan = Plan::accepted();
    plan.interests = rules
        .matching
        .iter()
        .flat_map(|it| it.keys())
        .map(|key| (key.to_owned(), Interest::Watching))
        .collect();
    let inspection = observed.inspections.get(&service.name_any());
    let read = inspection
        .filter(|it| plan.interests.keys().all(|key| it.covers(key)))
        .and_then(|it| it.parts.first());
    let mut violations = match (read, frontend.address()) {
        (None, Some(_)) if !plan.interests.is_empty() => {
            rules.report(Reason::Pending, "its load balancer has not been read")
        }
        _ => {
            let tags = read.map_or(&frontend.stack.fixed_tags, |(_, tags)| tags);
            let (enforced, conflicts) = rules.enforced(&Ledger::default());
            let mut unmet = [rules.unmet(tags), rules.overridden(&enforced, tags)].concat();
            unmet
                .iter_mut()
                .for_each(|it| it.message = format!("{}; put {:?} in {place}", it.message, it.key));
            [unmet, conflicts].concat()
        }
    };
    violations.extend(rules.denied(observed.annotations(service)));
    plan.compliance.violations = Some(violations);
    Some(plan)
}

/// `None` where there are no tags to add or to take back.
fn tag(
    cluster: &Cluster,
    observed: &Observed,
    rules: &Rules,
    service: &Arc<Service>,
) -> Option<Plan> {
    let is_covered = !rules.matching.is_empty();
    let plan = match open(service, cluster.platform, observed) {
        Err(_) if !is_covered => return None,
        Err(refusal) => {
            let mut plan = Plan::new(refusal.clone());
            plan.compliance.violations = Some(rules.report(refusal.reason, &refusal.message));
            plan
        }
        Ok(mut ledger) => {
            let is_fresh_from_claim = (ledger.owner.is_some()
                || ledger.existing.named_by.is_some())
                && ledger.inherited.is_none();
            if !is_covered && (is_fresh_from_claim || ledger.platform.is_none()) {
                return None;
            }
            if is_fresh_from_claim {
                // What a deleted IngressController left stays: a clean-up job may be looking for it.
                let current: Vec<Source> = rules
                    .matching
                    .iter()
                    .flat_map(|p| Source::of_policy(p.name()))
                    .collect();
                ledger
                    .inherited
                    .insert(ledger.tags.clone())
                    .retain(|_, tag| !current.contains(&tag.source) && !tag.retained);
            }
            let mut inherited = ledger.inherited.clone().unwrap_or_default();
            if !is_covered {
                leave(&mut ledger, std::mem::take(&mut inherited));
            }
            let additions = Additions {
                metadata: None,
                controller_annotations: StringMap::new(),
                warnings: Vec::new(),
                layers: inherited
                    .into_iter()
                    .map(|(key, tag)| (tag.source, Tags::from([(key, tag.value)])))
                    .collect(),
                denied: rules.denied(observed.annotations(service)),
            };
            let mut plan = add(cluster, observed, rules, service, ledger, additions);
            // It has no status of its own to say that its tags have not arrived.
            let report = observed.reports.get(&service.name_any());
            if let Some(tags) = report
                .map(|it| &it.tags)
                .filter(|it| it.status == ConditionStatus::False)
            {
                let violations = plan.compliance.violations.get_or_insert_default();
                violations.extend(rules.report(tags.reason, &tags.message));
            }
            plan.is_uncovered = !is_covered;
            plan
        }
    };

    Some(plan)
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
