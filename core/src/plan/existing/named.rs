//! The plan for an IngressController with `existingService`.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{
    add::{add, open},
    admit, metadata,
};
use crate::{
    condition::{Reason, Verdict},
    frontend::service::is_live_load_balancer,
    ledger::Ledger,
    plan::{input::Task, output::Plan, tagging},
    string_map::Pairs,
};

/// For an IngressController with `existingService`.
pub fn plan(task: Task, name: &str) -> Plan {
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

/// The last admitted tags are still kept.
fn refused(task: Task, live: &Arc<Service>, mut ledger: Ledger, refusal: Verdict) -> Plan {
    let (mut next, admitted) = (Service::clone(live), tagging::last_admitted(task, &ledger));
    if admitted != ledger.tags {
        let tagging = task.cluster.platform.profile().tagging.as_ref();
        let theirs = tagging.map_or(Pairs::new(), |it| metadata::owners_tags(live, it, &ledger));
        let relied_on = ledger.relied_on.clone();
        metadata::write_tags(&mut next, tagging, &mut ledger, theirs, admitted, relied_on);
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
