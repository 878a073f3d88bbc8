//! The entry point for planning the Services that lbsteward owns. It validates the
//! IngressController's spec and decides whether to apply all of the spec, only its tags, or the
//! last admitted spec instead. It then plans either a new Service or the changes to the existing
//! ones. The "serving" Service is the one that carries the traffic.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{
    adoption, changes,
    desired::{DesiredState, admit},
    planner::{ApplyMode, Planner, Services, owned_services},
    problems, replacement,
    stored::StoredService,
};
use crate::{
    api::IngressController,
    condition::{ConditionValue, Reason},
    ledger::Ledger,
    naming, ownership,
    plan::{
        input::PlanInput,
        last_admitted::LastAdmitted,
        openshift::{defaults, dns, shard},
        output::{Plan, Role},
    },
};

/// Returns the writes that the IngressController's Services need, and the facts to report.
pub fn plan(input: PlanInput) -> Plan {
    let planned = match adoption::due(input) {
        Some(name) => adopt(input, name),
        None => Services::open(input).and_then(|services| plan_from_spec(input, &services)),
    };
    planned.unwrap_or_else(|refusal| refused(input, refusal))
}

/// Plans the adoption of the hand-made Service `name`, which `spec.adoptService` specifies.
fn adopt(input: PlanInput, name: &str) -> Result<Plan, ConditionValue> {
    let stored = adoption::open(input, name)?;
    let wanted = desired_state(input, stored.as_ref())?;
    // Make no offer during an adoption: use the desired state that needs no new load balancer.
    let wanted = wanted.until_approved.clone().map_or(wanted, |it| *it);
    // Record the facts that policies are evaluated against even while the adoption waits. Otherwise
    // `PolicyCompliant` would be unknown, and `Ready` would show that instead of what the adoption
    // waits for.
    let with_policy_facts = |mut plan: Plan, stored: Option<&StoredService>| {
        plan.scope = Some(wanted.scope);
        plan.subject.declared = Some(wanted.declared.clone());
        plan.subject
            .scopes
            .extend(problems::asked_scope(input, &wanted, stored));
        plan
    };
    let Some(mut stored) = stored else {
        return Ok(with_policy_facts(adoption::missing(name), None));
    };
    adoption::check_exposure(input.cluster.platform.profile(), &stored.service, &wanted)?;
    if let Some(problem) = problems::find(input, &wanted, Some(&stored))
        .new
        .into_iter()
        .next()
    {
        return Err(problem);
    }
    match adoption::tags_to_keep(input, &stored, &wanted) {
        Ok(tags) => stored.ledger.adopted_tags = tags,
        Err(waiting) => return Ok(with_policy_facts(*waiting, Some(&stored))),
    }
    plan_from_spec(
        input,
        &Services {
            staying: vec![stored],
            leaving: Vec::new(),
        },
    )
}

/// Computes the desired state from the spec.
///
/// Policies may set annotations that need a new load balancer. If such a load balancer could be
/// built, the result is an "offer": it includes those annotations, and takes effect only when the
/// user approves the replacement.
fn desired_state(
    input: PlanInput,
    serving: Option<&StoredService>,
) -> Result<DesiredState, ConditionValue> {
    // Only a new shard gets OpenShift's current defaults. An existing one keeps the recorded ones.
    let defaults = match (serving, LastAdmitted::of(input.controller)) {
        (Some(serving), _) => serving.ledger.defaults.clone(),
        (None, Some(last)) => last.defaults,
        (None, None) if input.controller.reported_service().is_some() => Vec::new(),
        (None, None) => defaults::for_new_shard(input),
    };
    let live = serving.map(|it| (&it.running, &it.ledger));
    let wanted = admit(input, live, defaults.clone(), false)?;
    // Make no offer while the spec itself needs a replacement. That replacement runs first, and
    // policies do not change the scope of its new load balancer.
    let profile = input.cluster.platform.profile();
    let has_no_pending_change =
        |it: &&StoredService| changes::between(profile, it, &wanted).is_empty();
    let Some(serving) = serving
        .filter(|_| wanted.can_offer)
        .filter(has_no_pending_change)
    else {
        return Ok(wanted);
    };
    let Ok(mut offer) = admit(input, live, defaults, true) else {
        return Ok(wanted);
    };
    offer.declared.by_policy = wanted.declared.by_policy.clone();
    offer.until_approved = Some(Box::new(wanted.clone()));
    let is_useful = !changes::between(profile, serving, &offer).is_empty()
        && problems::find(input, &offer, Some(serving)).new.is_empty();
    Ok(if is_useful { offer } else { wanted })
}

/// Plans the Services from the current spec. The error is the reason to refuse the spec.
fn plan_from_spec(input: PlanInput, services: &Services) -> Result<Plan, ConditionValue> {
    let serving = replacement::serving(input.controller, &services.staying);
    let wanted = desired_state(input, serving)?;
    serving.map_or(Ok(()), |it| adoption::check_takeover(input, it, &wanted))?;
    shard::check(input)?;
    dns::check(input)?;
    if serving.is_some_and(|serving| changes_shard(input.controller, serving)) {
        let problem = "spec.selector cannot be added to a live shard, nor removed to make one: the traffic would move to other pods at once; create another IngressController";
        return Err(ConditionValue::no(Reason::InvalidSpec, problem));
    }
    let mut plan = Plan::accepted();
    // Check the settings that the serving Service will really get. Those exclude an offer that has
    // not been approved.
    let effective = wanted.until_approved.as_deref().unwrap_or(&wanted);
    plan.scope = Some(effective.scope);
    plan.subject.declared = Some(effective.declared.clone());
    let mut problems = problems::find(input, effective, serving);
    problems.tolerated.extend(wanted.warnings.clone());
    let asked = problems::asked_scope(input, effective, serving);
    plan.subject.scopes.extend(asked.clone());
    // A policy that blocks the requested scope or access holds back the edit of a live Service.
    // For a new Service, `creation_blocker` makes this check.
    let blocker = asked
        .filter(|_| serving.is_some())
        .and_then(|it| input.blocker(None, it));
    problems
        .new
        .extend(blocker.map(|it| ConditionValue::no(it.reason, it.sentence())));
    let mode = match (problems.new.first(), serving) {
        (None, _) => ApplyMode::Follow(wanted),
        (Some(problem), None) => return Err(problem.clone()),
        (Some(problem), Some(_)) => {
            let message = format!("the edit is held back: {}", problem.message);
            plan.progress = Some(ConditionValue::no(problem.reason, message));
            ApplyMode::TagsOnly(wanted)
        }
    };
    plan.warn(&problems.tolerated);
    let added = problems.of_additions.iter().map(|it| &it.message);
    plan.warnings
        .extend(added.map(|it| format!("someone else has annotated the Service: {it}")));
    plan.warnings
        .extend(serving.and_then(|it| adoption::ignored(input, it)));
    let planner = Planner {
        input,
        profile: input.cluster.platform.profile(),
        services,
        mode,
        creation_problem: (problems.tolerated.into_iter())
            .chain(problems.of_successor)
            .next(),
        may_own: true,
    };
    planner.complete(plan)
}

/// Returns the plan for a refused spec. Drift is still repaired, using the last admitted spec.
pub fn refused(input: PlanInput, refusal: ConditionValue) -> Plan {
    let Ok(services) = Services::open(input) else {
        return plan_without_writes(input, refusal);
    };
    let is_referenced =
        |stored: &StoredService| ownership::refers_to(&stored.service.metadata, input.controller);
    let planner = Planner {
        input,
        profile: input.cluster.platform.profile(),
        services: &services,
        mode: ApplyMode::Keep,
        creation_problem: None,
        may_own: LastAdmitted::of(input.controller).is_some_and(|it| it.is_from_ledger())
            || services.staying.iter().any(is_referenced),
    };
    (planner.complete(Plan::new(refusal.clone())))
        .unwrap_or_else(|_| plan_without_writes(input, refusal))
}

/// Returns a plan with no writes. It is the fallback when a Service's ledger (the annotation that
/// records what lbsteward wrote) cannot be used, or when another Service has the name that a new
/// one needs.
fn plan_without_writes(input: PlanInput, refusal: ConditionValue) -> Plan {
    let mut plan = Plan::new(refusal);
    let staying =
        || owned_services(input).filter(|service| service.metadata.deletion_timestamp.is_none());
    let is_retired =
        |service: &Service| Ledger::of(service).is_ok_and(|it| it.succession.retired_at.is_some());
    let reported = input.controller.reported_service();
    // Prefer the Service that status names, and then one that has not been replaced.
    let active =
        staying().min_by_key(|it| (it.metadata.name.as_deref() != reported, is_retired(it)));
    plan.active = active.map(|service| Service::clone(service).into());
    plan.kept = staying().map(|service| service.name_any()).collect();
    plan.last_admitted = LastAdmitted::of(input.controller);
    plan
}

/// Whether the edit would turn the IngressController into an OpenShift shard, or a shard into an
/// ordinary IngressController. An edit that needs the Service in another namespace counts too.
fn changes_shard(controller: &IngressController, serving: &StoredService) -> bool {
    let is_known = serving.ledger.platform.is_some();
    (is_known && serving.ledger.shard != naming::is_shard(controller))
        || serving.service.namespace() != naming::service_namespace(controller)
}

impl Planner<'_> {
    /// Adds the writes to `plan`: the changes to the existing Services, or a new Service if none
    /// can serve.
    fn complete(&self, mut plan: Plan) -> Result<Plan, ConditionValue> {
        plan.role = if self.may_own {
            Role::Owner
        } else {
            Role::Claimant
        };
        plan.last_admitted = LastAdmitted::of(self.input.controller);
        plan.kept = self
            .services
            .staying
            .iter()
            .map(StoredService::name)
            .collect();
        match replacement::serving(self.input.controller, &self.services.staying) {
            Some(serving) => {
                self.advance(serving, &mut plan);
                let next = plan
                    .service()
                    .filter(|it| it.metadata.name == serving.service.metadata.name);
                let added = next.and_then(|it| {
                    problems::added_by_others(self.profile, serving, self.wanted(), it)
                });
                plan.subject.faults.extend(added);
            }
            None => self.plan_creation(&mut plan)?,
        }
        Ok(plan)
    }
}
