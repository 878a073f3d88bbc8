//! The plan for an IngressController whose Services are lbsteward's own. There is one, but for the
//! time of a replacement.
//!
//! ```text
//! no Service ──> create
//! Services ──> stored ──> changes ──> replacement ──> edit
//! ```

mod approval;
mod changes;
mod create;
mod edit;
pub mod exclusive;
mod last_admitted;
mod objections;
mod replacement;
mod stored;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

pub use self::last_admitted::LastAdmitted;
use self::stored::Stored;
use super::{
    Ledger, Plan, Reason, Task, Verdict,
    admit::{Wanted, admit},
    dns, naming, shard, shard_defaults,
};
use crate::{api::IngressController, platform::Profile};

/// What the Services are to become.
enum Intent {
    Follow(Wanted),
    /// The spec would harm the live load balancer, so only its tags are followed.
    TagsOnly(Wanted),
    /// The spec is refused: they stay as last admitted.
    Keep,
}

/// What the steps of one plan share.
struct Planner<'a> {
    task: Task<'a>,
    profile: &'static Profile,
    services: &'a Services,
    intent: Intent,
    /// Why no new load balancer may be built from the spec.
    objection: Option<Verdict>,
    /// Whether deleting the IngressController may take the Services along. A namesake that was
    /// never admitted must not get hold of a retained Service.
    may_own: bool,
}

/// One IngressController's Services, by ordinal.
struct Services {
    staying: Vec<Stored>,
    leaving: Vec<Arc<Service>>,
}

/// The name for a Service where there is none: that of the last one, so that it stays the same.
pub fn first_service_name(controller: &IngressController) -> String {
    let owner = controller.name_any();
    let ordinal = (controller.reported_service()).and_then(|name| naming::ordinal(&owner, name));
    naming::service_name(&owner, ordinal.unwrap_or(1))
}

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
        (None, None) => shard_defaults::for_new_shard(task),
    };
    let wanted = admit(task, serving.map(|it| (&it.running, &it.ledger)), defaults)?;
    shard::check(task)?;
    dns::check(task)?;
    if serving.is_some_and(|serving| changes_shard(task.controller, serving)) {
        let problem = "spec.selector cannot be added to a live shard, nor removed to make one: the traffic would move to other pods at once; create another IngressController";
        return Err(Verdict::no(Reason::InvalidSpec, problem));
    }
    let mut plan = Plan::accepting(&wanted);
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
        |stored: &Stored| naming::refers_to(&stored.service.metadata, task.controller);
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

pub fn ours<'a>(task: Task<'a>) -> impl Iterator<Item = &'a Arc<Service>> {
    let services = task.observed.services.iter();
    services.filter(move |service| naming::is_owned_by(service, task.controller))
}

fn changes_shard(controller: &IngressController, serving: &Stored) -> bool {
    let is_known = serving.ledger.platform.is_some();
    (is_known && serving.ledger.shard != shard::is_shard(controller))
        || serving.service.namespace() != shard::home(controller)
}

fn lingering(service: &Service) -> String {
    format!(
        "Service {} is being deleted, and waits for the finalizers {:?}, which lbsteward never strips",
        service.name_any(),
        service.finalizers()
    )
}

impl Services {
    fn open(task: Task) -> Result<Self, Verdict> {
        let (leaving, staying): (Vec<_>, Vec<_>) = ours(task)
            .cloned()
            .partition(|service| service.metadata.deletion_timestamp.is_some());
        let staying = staying.into_iter().map(|it| Stored::open(task, it));
        let mut staying: Vec<Stored> = staying.collect::<Result<_, _>>()?;
        staying.sort_by_key(|stored| stored.ordinal);
        Ok(Self { staying, leaving })
    }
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

    /// The spec, if the Services follow all of it.
    fn wanted(&self) -> Option<&Wanted> {
        match &self.intent {
            Intent::Follow(wanted) => Some(wanted),
            Intent::TagsOnly(_) | Intent::Keep => None,
        }
    }

    fn admitted_spec(&self) -> Option<&Wanted> {
        match &self.intent {
            Intent::Follow(wanted) | Intent::TagsOnly(wanted) => Some(wanted),
            Intent::Keep => None,
        }
    }
}
