//! The plan for a Service that someone else owns, named by `existingService` or selected by a
//! policy. lbsteward adds metadata and tags, and never creates, deletes or re-scopes it.

mod admit;
mod shared;
mod tags;
mod taking;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, sync::Arc};

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{
    Cluster, Ledger, Observed, Plan, Reason, Task, Truth, Verdict,
    ledger::LEDGER,
    policy::{Rules, Violation},
    service::address,
    tagging, verification,
};
use crate::{
    api::Scope,
    platform::{Platform, openshift},
    tags::{Merged, Pairs, Source, Tags, quoted},
};

pub use admit::first_claimant;
pub use shared::reassertions;

/// What is to be added to the Service.
struct Additions {
    /// `None` leaves the annotations and labels that lbsteward added as they are.
    metadata: Option<Service>,
    layers: Vec<(Source, Tags)>,
    denied: Vec<Violation>,
    warnings: Vec<Verdict>,
}

/// For an IngressController with `existingService`.
pub(super) fn plan(task: Task, name: &str) -> Plan {
    let Task {
        controller,
        cluster,
        observed,
        rules,
    } = task;
    let mut services = observed.services.iter();
    let service =
        services.find(|service| service.name_any() == name && is_live_load_balancer(service));
    let ledger = match service
        .map(|service| open(service, cluster.platform, observed))
        .transpose()
    {
        Ok(ledger) => ledger.unwrap_or_default(),
        Err(refusal) => return Plan::new(refusal),
    };
    let owner = Some(controller.name_any());
    match (
        admit::admit(task, service.map(Arc::as_ref), &ledger),
        service,
    ) {
        (Ok(additions), Some(service)) => {
            let mut ledger = ledger;
            ledger.guest_of = owner;
            ledger.take_inherited_back();
            let mut plan = add(cluster, observed, rules, service, ledger.clone(), additions);
            if !plan.admitted.holds() {
                return refused(task, service, ledger, plan.admitted);
            }
            let declared = controller.spec.load_balancer().and_then(|lb| lb.scope);
            plan.scope = declared.or(plan.scope);
            plan
        }
        (Ok(_), None) => {
            let mut plan = Plan::accepted();
            let message = format!(
                "there is no LoadBalancer Service {name}; lbsteward waits for its owner to create it"
            );
            plan.obstacle = Some(Verdict::no(Reason::ServiceNotFound, message));
            plan
        }
        (Err(refusal), Some(service))
            if ledger.guest_of == owner && refusal.reason != Reason::Conflict =>
        {
            refused(task, service, ledger, refusal)
        }
        (Err(refusal), _) => Plan::new(refusal),
    }
}

/// For a Service without an IngressController; `None` if it is no business of lbsteward's.
pub fn plan_unclaimed(cluster: &Cluster, observed: &Observed) -> Option<Plan> {
    let service = observed
        .services
        .first()
        .filter(|service| is_live_load_balancer(service))?;
    let mut rules = Rules::new(
        &cluster.policies,
        &observed.namespace_labels,
        service.labels(),
    );
    rules.matching.retain(|policy| policy.covers_all_services);
    let is_covered = !rules.matching.is_empty();
    let mut plan = match open(service, cluster.platform, observed) {
        Err(_) if !is_covered => return None,
        Err(refusal) => {
            let mut plan = Plan::new(refusal.clone());
            plan.compliance.violations = Some(rules.report(refusal.reason, &refusal.message));
            plan
        }
        Ok(mut ledger) => {
            let is_fresh_from_claim =
                (ledger.owner.is_some() || ledger.guest_of.is_some()) && ledger.inherited.is_none();
            if !is_covered && (is_fresh_from_claim || ledger.platform.is_none()) {
                return None;
            }
            if is_fresh_from_claim {
                // What a deleted IngressController left stays: a clean-up job may be looking for it.
                let current: Vec<Source> = rules
                    .matching
                    .iter()
                    .flat_map(|p| Source::of_policy(&p.name))
                    .collect();
                ledger
                    .inherited
                    .insert(ledger.tags.clone())
                    .retain(|_, tag| !current.contains(&tag.source));
            }
            let mut inherited = ledger.inherited.clone().unwrap_or_default();
            if !is_covered {
                leave(&mut ledger, std::mem::take(&mut inherited));
            }
            let additions = Additions {
                metadata: None,
                warnings: Vec::new(),
                layers: inherited
                    .into_iter()
                    .map(|(key, tag)| (tag.source, Tags::from([(key, tag.value)])))
                    .collect(),
                denied: rules.denied(service.annotations().keys().filter(|&key| key != LEDGER)),
            };
            let mut plan = add(cluster, observed, &rules, service, ledger, additions);
            // It has no status of its own to say that its tags have not arrived.
            let report = observed.reports.get(&service.name_any());
            if let Some(tags) = report
                .map(|it| &it.tags)
                .filter(|it| it.truth == Truth::False)
            {
                let violations = plan.compliance.violations.get_or_insert_default();
                violations.extend(rules.report(tags.reason, &tags.message));
            }
            plan.is_uncovered = !is_covered;
            plan
        }
    };
    plan.compliance = rules.compliance(plan.compliance.violations);
    Some(plan)
}

/// Nothing covers the Service any more, so what a deleted IngressController left is its owner's.
fn leave(ledger: &mut Ledger, inherited: Merged) {
    for (key, tag) in inherited {
        if ledger
            .tags
            .get(&key)
            .is_some_and(|live| live.value != tag.value)
        {
            ledger.found.remove(&key);
            ledger
                .displaced
                .insert(key.to_string(), tag.value.to_string());
        } else {
            ledger.tags.remove(&key);
        }
    }
}

/// The last admitted tags are still kept.
fn refused(task: Task, live: &Arc<Service>, mut ledger: Ledger, refusal: Verdict) -> Plan {
    let (mut next, admitted) = (Service::clone(live), tagging::last_admitted(task, &ledger));
    if admitted != ledger.tags {
        let tagging = task.cluster.platform.profile().tagging.as_ref();
        let theirs = tagging.map_or(Pairs::new(), |it| shared::owners_tags(live, it, &ledger));
        let relied_on = ledger.relied_on.clone();
        shared::write_tags(&mut next, tagging, &mut ledger, theirs, admitted, relied_on);
        ledger.store(&mut next);
    }
    let mut plan = Plan::new(refusal);
    if ledger.platform.is_some() {
        plan.kept.push(next.name_any());
        plan.active = Some(next.clone());
    }
    plan.update(live, &next);
    plan
}

pub fn is_live_load_balancer(service: &Service) -> bool {
    let kind = service.spec.as_ref().and_then(|spec| spec.type_.as_deref());
    kind == Some("LoadBalancer") && service.metadata.deletion_timestamp.is_none()
}

fn open(service: &Service, platform: Platform, observed: &Observed) -> Result<Ledger, Verdict> {
    let mut service = service.clone();
    observed.disputes.restore_ledger(&mut service);
    Ledger::for_platform(&service, platform)
}

/// What the operator remembers of an owner that undoes its writes.
#[derive(Debug, Clone, Default)]
pub struct Disputes {
    /// Annotations, and labels behind `label:`, that were written again too often.
    pub contested: BTreeSet<String>,
    /// The ledger as last planned, for an owner that wipes it too.
    pub ledger: Option<String>,
}

impl Disputes {
    pub fn restore_ledger(&self, service: &mut Service) {
        if let Some(text) = &self.ledger {
            service
                .annotations_mut()
                .entry(LEDGER.to_owned())
                .or_insert_with(|| text.clone());
        }
    }
}

fn add(
    cluster: &Cluster,
    observed: &Observed,
    rules: &Rules,
    live: &Arc<Service>,
    mut ledger: Ledger,
    additions: Additions,
) -> Plan {
    let tagging = cluster.platform.profile().tagging.as_ref();
    let annotation = tagging.map(|tagging| tagging.annotation);
    let mut next = Service::clone(live);
    let contested = &observed.disputes.contested;
    if let Some(report) = observed.reports.get(&live.name_any()) {
        verification::follow_up(&mut next, &mut ledger, report, observed.now);
    }
    let is_routers = openshift::is_router_service(live);
    // Only once ours are out of it: whatever stays there counts as the owner's from then on.
    let is_reverted = tagging.is_some_and(|it| shared::lacks_ours(live, it, &ledger));
    let yields_tags = |key: &&str| is_routers || (contested.contains(*key) && is_reverted);
    ledger
        .yielded
        .extend(annotation.filter(yields_tags).map(str::to_owned));

    tagging::heed_complaint(live, tagging, observed, &mut ledger);
    let tagged = tags::write(
        cluster,
        observed,
        rules,
        &mut next,
        &mut ledger,
        additions.layers,
    );
    let reverted = additions.metadata.map(|wanted| {
        shared::write_metadata(&mut next, &mut ledger, &wanted, contested, annotation)
    });

    let mut plan = Plan::accepted();
    plan.is_guest = true;
    plan.warn(&[additions.warnings, tagged.warnings].concat());
    plan.admitted = tagged.refusal.unwrap_or(plan.admitted);
    let mut violations = [tagged.violations, additions.denied].concat();
    let delivery = progress(
        cluster.platform,
        &ledger,
        is_routers,
        &reverted.unwrap_or_default(),
    );
    if annotation.is_some_and(|key| ledger.yielded.contains(key))
        && !delivery.holds()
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
    let is_spent = Ledger {
        platform: None,
        yielded: BTreeSet::new(),
        ..ledger.clone()
    } == Ledger::default();
    let mut planned = next.clone();
    ledger.store(&mut planned);
    if is_spent {
        next.annotations_mut().remove(LEDGER);
    } else {
        ledger.store(&mut next);
    }
    shared::leave_bookkeeping(&mut next, live, contested);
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
        plan.progress = Some(Verdict::no(Reason::ScopeMismatch, cause));
    }
}

fn progress(platform: Platform, ledger: &Ledger, is_routers: bool, reverted: &Pairs) -> Verdict {
    let profile = platform.profile();
    let yielded = profile
        .tagging
        .as_ref()
        .map(|t| t.annotation)
        .filter(|&key| ledger.yielded.contains(key));
    let undeliverable = yielded.filter(|_| !profile.has_tag_api() && !is_routers);
    let lost: Vec<&str> = reverted
        .keys()
        .map(String::as_str)
        .chain(undeliverable)
        .collect();
    if !lost.is_empty() {
        let keys = quoted(lost);
        let message = format!(
            "the Service's owner keeps reverting {keys}, so lbsteward has stopped writing that; set it through the owner"
        );
        return Verdict::no(Reason::Contested, message);
    }
    match yielded.filter(|_| profile.has_tag_api()) {
        None => Verdict::yes(
            Reason::AsDeclared,
            "the Service has what lbsteward adds to it",
        ),
        Some(key) => {
            let why = if is_routers {
                "OpenShift's ingress operator manages"
            } else {
                "the Service's owner keeps reverting"
            };
            Verdict::yes(
                Reason::DirectTagging,
                format!("{why} annotation {key}, so lbsteward tags through the AWS API alone"),
            )
        }
    }
}
