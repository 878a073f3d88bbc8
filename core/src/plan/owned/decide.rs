//! Whether the Services follow the spec, only its tags, or what was last admitted.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{
    adoption, changes,
    desired::{Wanted, admit},
    objections,
    planner::{Intent, Planner, Services, ours},
    replacement,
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

pub fn plan(input: PlanInput) -> Plan {
    let admitted = match adoption::due(input) {
        Some(name) => adopt(input, name),
        None => Services::open(input).and_then(|services| admitted(input, &services)),
    };
    admitted.unwrap_or_else(|refusal| refused(input, refusal))
}

fn adopt(input: PlanInput, name: &str) -> Result<Plan, ConditionValue> {
    let stored = adoption::open(input, name)?;
    let wanted = wanted(input, stored.as_ref())?;
    let wanted = wanted.until_approved.clone().map_or(wanted, |it| *it);
    // Policies are judged already, so that `Ready` shows what the adoption really waits for.
    let judged = |mut plan: Plan, stored: Option<&StoredService>| {
        plan.scope = Some(wanted.scope);
        plan.subject.declared = Some(wanted.declared.clone());
        plan.subject
            .scopes
            .extend(objections::asked_scope(input, &wanted, stored));
        plan
    };
    let Some(mut stored) = stored else {
        return Ok(judged(adoption::missing(name), None));
    };
    adoption::check_exposure(input.cluster.platform.profile(), &stored.service, &wanted)?;
    if let Some(objection) = objections::find(input, &wanted, Some(&stored))
        .new
        .into_iter()
        .next()
    {
        return Err(objection);
    }
    match adoption::owners_tags(input, &stored, &wanted) {
        Ok(tags) => stored.ledger.adopted_tags = tags,
        Err(waiting) => return Ok(judged(*waiting, Some(&stored))),
    }
    admitted(
        input,
        &Services {
            staying: vec![stored],
            leaving: Vec::new(),
        },
    )
}

fn wanted(input: PlanInput, serving: Option<&StoredService>) -> Result<Wanted, ConditionValue> {
    let defaults = match (serving, LastAdmitted::of(input.controller)) {
        (Some(serving), _) => serving.ledger.defaults.clone(),
        (None, Some(last)) => last.defaults,
        (None, None) if input.controller.reported_service().is_some() => Vec::new(),
        (None, None) => defaults::for_new_shard(input),
    };
    let live = serving.map(|it| (&it.running, &it.ledger));
    let wanted = admit(input, live, defaults.clone(), false)?;
    // A replacement that the spec asks for goes first, and its successor keeps the scope.
    let profile = input.cluster.platform.profile();
    let is_steady = |it: &&StoredService| changes::between(profile, it, &wanted).is_empty();
    let Some(serving) = serving.filter(|_| wanted.can_offer).filter(is_steady) else {
        return Ok(wanted);
    };
    let Ok(mut offer) = admit(input, live, defaults, true) else {
        return Ok(wanted);
    };
    offer.declared.by_policy = wanted.declared.by_policy.clone();
    offer.until_approved = Some(Box::new(wanted.clone()));
    let is_sound = !changes::between(profile, serving, &offer).is_empty()
        && objections::find(input, &offer, Some(serving))
            .new
            .is_empty();
    Ok(if is_sound { offer } else { wanted })
}

fn admitted(input: PlanInput, services: &Services) -> Result<Plan, ConditionValue> {
    let serving = replacement::serving(input.controller, &services.staying);
    let wanted = wanted(input, serving)?;
    serving.map_or(Ok(()), |it| adoption::check_takeover(input, it, &wanted))?;
    shard::check(input)?;
    dns::check(input)?;
    if serving.is_some_and(|serving| changes_shard(input.controller, serving)) {
        let problem = "spec.selector cannot be added to a live shard, nor removed to make one: the traffic would move to other pods at once; create another IngressController";
        return Err(ConditionValue::no(Reason::InvalidSpec, problem));
    }
    let mut plan = Plan::accepted();
    // The serving Service is judged by what it is going to get, and not by what is only on offer.
    let followed = wanted.until_approved.as_deref().unwrap_or(&wanted);
    plan.scope = Some(followed.scope);
    plan.subject.declared = Some(followed.declared.clone());
    let mut objections = objections::find(input, followed, serving);
    objections.tolerated.extend(wanted.warnings.clone());
    let asked = objections::asked_scope(input, followed, serving);
    plan.subject.scopes.extend(asked.clone());
    let blocker = asked
        .filter(|_| serving.is_some())
        .and_then(|it| input.blocker(None, it));
    objections
        .new
        .extend(blocker.map(|it| ConditionValue::no(it.reason, it.sentence())));
    let intent = match (objections.new.first(), serving) {
        (None, _) => Intent::Follow(wanted),
        (Some(objection), None) => return Err(objection.clone()),
        (Some(objection), Some(_)) => {
            let message = format!("the edit is held back: {}", objection.message);
            plan.progress = Some(ConditionValue::no(objection.reason, message));
            Intent::TagsOnly(wanted)
        }
    };
    plan.warn(&objections.tolerated);
    let added = objections.to_additions.iter().map(|it| &it.message);
    plan.warnings
        .extend(added.map(|it| format!("someone else has annotated the Service: {it}")));
    plan.warnings
        .extend(serving.and_then(|it| adoption::ignored(input, it)));
    let planner = Planner {
        input,
        profile: input.cluster.platform.profile(),
        services,
        intent,
        objection: (objections.tolerated.into_iter())
            .chain(objections.to_successor)
            .next(),
        may_own: true,
    };
    planner.complete(plan)
}

/// Repair goes on, towards what was last admitted.
pub fn refused(input: PlanInput, refusal: ConditionValue) -> Plan {
    let Ok(services) = Services::open(input) else {
        return untouched(input, refusal);
    };
    let is_referenced =
        |stored: &StoredService| ownership::refers_to(&stored.service.metadata, input.controller);
    let planner = Planner {
        input,
        profile: input.cluster.platform.profile(),
        services: &services,
        intent: Intent::Keep,
        objection: None,
        may_own: LastAdmitted::of(input.controller).is_some_and(|it| it.was_admitted())
            || services.staying.iter().any(is_referenced),
    };
    (planner.complete(Plan::new(refusal.clone()))).unwrap_or_else(|_| untouched(input, refusal))
}

/// For Services whose ledgers cannot be used.
fn untouched(input: PlanInput, refusal: ConditionValue) -> Plan {
    let mut plan = Plan::new(refusal);
    let staying = || ours(input).filter(|service| service.metadata.deletion_timestamp.is_none());
    let is_retired =
        |service: &Service| Ledger::of(service).is_ok_and(|it| it.succession.retired_at.is_some());
    let reported = input.controller.reported_service();
    let active =
        staying().min_by_key(|it| (it.metadata.name.as_deref() != reported, is_retired(it)));
    plan.active = active.map(|service| Service::clone(service).into());
    plan.kept = staying().map(|service| service.name_any()).collect();
    plan.last_admitted = LastAdmitted::of(input.controller);
    plan
}

fn changes_shard(controller: &IngressController, serving: &StoredService) -> bool {
    let is_known = serving.ledger.platform.is_some();
    (is_known && serving.ledger.shard != naming::is_shard(controller))
        || serving.service.namespace() != naming::home(controller)
}

impl Planner<'_> {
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
                    objections::added_by_others(self.profile, serving, self.wanted(), it)
                });
                plan.subject.faults.extend(added);
            }
            None => self.start(&mut plan)?,
        }
        Ok(plan)
    }
}
