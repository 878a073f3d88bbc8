//! Whether the Services follow the spec, only its tags, or what was last admitted.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{
    desired::admit,
    objections,
    planner::{Intent, Planner, Services, ours},
    replacement,
    stored::Stored,
};
use crate::{
    api::IngressController,
    condition::{Reason, Verdict},
    ledger::Ledger,
    naming, ownership,
    plan::{
        input::Task,
        last_admitted::LastAdmitted,
        openshift::{defaults, dns, shard},
        output::Plan,
    },
};

pub fn plan(task: Task) -> Plan {
    let admitted = Services::open(task).and_then(|services| admitted(task, &services));
    admitted.unwrap_or_else(|refusal| refused(task, refusal))
}

fn admitted(task: Task, services: &Services) -> Result<Plan, Verdict> {
    let serving = replacement::serving(task.controller, &services.staying);
    let defaults = match (serving, LastAdmitted::of(task.controller)) {
        (Some(serving), _) => serving.ledger.defaults.clone(),
        (None, Some(last)) => last.defaults,
        (None, None) if task.controller.reported_service().is_some() => Vec::new(),
        (None, None) => defaults::for_new_shard(task),
    };
    let wanted = admit(task, serving.map(|it| (&it.running, &it.ledger)), defaults)?;
    shard::check(task)?;
    dns::check(task)?;
    if serving.is_some_and(|serving| changes_shard(task.controller, serving)) {
        let problem = "spec.selector cannot be added to a live shard, nor removed to make one: the traffic would move to other pods at once; create another IngressController";
        return Err(Verdict::no(Reason::InvalidSpec, problem));
    }
    let mut plan = Plan::accepted();
    plan.scope = Some(wanted.scope);
    plan.compliance.violations = Some(wanted.violations.clone());
    let mut objections = objections::find(task, &wanted, serving);
    objections.tolerated.extend(wanted.warnings.clone());
    let intent = match (objections.new.first(), serving) {
        (None, _) => Intent::Follow(wanted),
        (Some(objection), None) => return Err(objection.clone()),
        (Some(objection), Some(_)) => {
            let message = format!("the edit is held back: {}", objection.message);
            plan.progress = Some(Verdict::no(objection.reason, message));
            Intent::TagsOnly(wanted)
        }
    };
    plan.warn(&objections.tolerated);
    let added = objections.to_additions.iter().map(|it| &it.message);
    plan.warnings
        .extend(added.map(|it| format!("someone else has annotated the Service: {it}")));
    let planner = Planner {
        task,
        profile: task.cluster.platform.profile(),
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
pub fn refused(task: Task, refusal: Verdict) -> Plan {
    let Ok(services) = Services::open(task) else {
        return untouched(task, refusal);
    };
    let is_referenced =
        |stored: &Stored| ownership::refers_to(&stored.service.metadata, task.controller);
    let planner = Planner {
        task,
        profile: task.cluster.platform.profile(),
        services: &services,
        intent: Intent::Keep,
        objection: None,
        may_own: LastAdmitted::of(task.controller).is_some_and(|it| it.was_admitted())
            || services.staying.iter().any(is_referenced),
    };
    (planner.complete(Plan::new(refusal.clone()))).unwrap_or_else(|_| untouched(task, refusal))
}

/// For Services whose ledgers cannot be used.
fn untouched(task: Task, refusal: Verdict) -> Plan {
    let mut plan = Plan::new(refusal);
    let staying = || ours(task).filter(|service| service.metadata.deletion_timestamp.is_none());
    let is_retired =
        |service: &Service| Ledger::of(service).is_ok_and(|it| it.retired_at.is_some());
    let reported = task.controller.reported_service();
    let active =
        staying().min_by_key(|it| (it.metadata.name.as_deref() != reported, is_retired(it)));
    plan.active = active.map(|service| Service::clone(service));
    plan.kept = staying().map(|service| service.name_any()).collect();
    plan.last_admitted = LastAdmitted::of(task.controller);
    plan
}

fn changes_shard(controller: &IngressController, serving: &Stored) -> bool {
    let is_known = serving.ledger.platform.is_some();
    (is_known && serving.ledger.shard != naming::is_shard(controller))
        || serving.service.namespace() != naming::home(controller)
}

impl Planner<'_> {
    fn complete(&self, mut plan: Plan) -> Result<Plan, Verdict> {
        plan.may_own = self.may_own;
        plan.last_admitted = LastAdmitted::of(self.task.controller);
        plan.kept = self.services.staying.iter().map(Stored::name).collect();
        match replacement::serving(self.task.controller, &self.services.staying) {
            Some(serving) => self.steer(serving, &mut plan),
            None => self.start(&mut plan)?,
        }
        Ok(plan)
    }
}
