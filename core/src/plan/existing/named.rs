//! Plans the writes for an IngressController that has `existingService`. Such an IngressController
//! adds tags, annotations and labels to a Service that another tool or team owns.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{
    add::{add, load_ledger},
    admit, metadata,
};
use crate::{
    condition::{ConditionValue, Reason},
    frontend::{Frontend, service::is_live_load_balancer},
    ledger::Ledger,
    plan::{input::PlanInput, output::Plan, tagging},
    string_map::StringMap,
};

/// Returns the plan for an IngressController whose `existingService` is the Service called `name`.
pub fn plan(input: PlanInput, name: &str) -> Plan {
    let PlanInput {
        controller,
        cluster,
        observed,
        selection,
    } = input;
    let mut services = observed.services.iter();
    let service =
        services.find(|service| service.name_any() == name && is_live_load_balancer(service));
    let live = service.cloned().map(Frontend::Service);
    let loaded = live
        .as_ref()
        .map(|it| load_ledger(it, cluster.platform, observed));
    let mut ledger = match loaded.transpose() {
        Ok(ledger) => ledger.unwrap_or_default(),
        Err(refusal) => return Plan::new(refusal),
    };
    let own_name = Some(controller.name_any());
    let admitted = admit::admit(input, service.map(Arc::as_ref), &ledger);
    match (admitted, service.zip(live.as_ref())) {
        (Ok(additions), Some((service, live))) => {
            ledger.existing.named_by = own_name;
            ledger.take_inherited_back();
            let mut plan = add(
                cluster,
                observed,
                selection,
                live,
                ledger.clone(),
                additions,
            );
            if !plan.admitted.is_true() {
                return refused(input, service, ledger, plan.admitted);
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
            plan.no_service_reason = Some(ConditionValue::no(Reason::ServiceNotFound, message));
            plan
        }
        // An earlier spec of this IngressController was admitted for the Service.
        (Err(refusal), Some((service, _)))
            if ledger.existing.named_by == own_name && refusal.reason != Reason::Conflict =>
        {
            refused(input, service, ledger, refusal)
        }
        (Err(refusal), _) => Plan::new(refusal),
    }
}

/// Returns the plan for a spec that is refused. lbsteward keeps maintaining the tags of the last
/// admitted spec.
fn refused(
    input: PlanInput,
    live: &Arc<Service>,
    mut ledger: Ledger,
    refusal: ConditionValue,
) -> Plan {
    let (mut next, last_tags) = (Service::clone(live), tagging::last_admitted(input, &ledger));
    if last_tags != ledger.tags {
        let tagging = input.cluster.platform.profile().service_tagging(live);
        let theirs = tagging.map_or(StringMap::new(), |it| {
            metadata::owners_tags(live.annotations(), &it, &ledger)
        });
        let relied_on = ledger.existing.relied_on.clone();
        metadata::write_tags(
            next.annotations_mut(),
            tagging.as_ref(),
            &mut ledger,
            theirs,
            last_tags,
            relied_on,
        );
        ledger.store(next.annotations_mut());
    }
    let mut plan = Plan::new(refusal);
    // The ledger has a platform only if lbsteward has written to the Service.
    if ledger.platform.is_some() {
        plan.kept.push(next.name_any());
        plan.active = Some(next.clone().into());
    }
    plan.update(live, &next);
    plan
}
