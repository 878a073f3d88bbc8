//! Chooses the planner for an IngressController.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{
    existing,
    input::{Cluster, Observed, PlanInput},
    last_admitted::LastAdmitted,
    openshift::conditions,
    output::Plan,
    owned, preview, unwritable,
};
use crate::{
    api::{IngressController, ProviderParameters},
    condition::{ConditionValue, Reason},
    frontend::service::is_live_load_balancer,
    ownership,
    policy::{NOT_JUDGED, Rules},
};

pub fn plan(controller: &IngressController, cluster: &Cluster, observed: &Observed) -> Plan {
    plan_with(controller, cluster, observed, &|input| {
        let Some(name) = controller.spec.existing_service_name() else {
            return owned::plan(input);
        };
        let mut plan = existing::plan(input, name);
        // Until that Service is found, the last one of our own is what a return goes by.
        if plan.active.is_none() {
            plan.last_admitted = LastAdmitted::of(controller);
        }
        // A Service of our own stands in the way of that claim, and is kept meanwhile.
        match owned::ours(input).next() {
            Some(_) if !plan.admitted.is_true() => owned::refused(input, plan.admitted),
            _ => plan,
        }
    })
}

/// The repairs that remain when the API server finds the spec's Service invalid.
pub fn plan_refused(
    controller: &IngressController,
    cluster: &Cluster,
    observed: &Observed,
    problem: &str,
) -> Plan {
    plan_with(controller, cluster, observed, &|input| {
        owned::refused(input, ConditionValue::no(Reason::InvalidSpec, problem))
    })
}

fn plan_with(
    controller: &IngressController,
    cluster: &Cluster,
    observed: &Observed,
    make: &dyn Fn(PlanInput) -> Plan,
) -> Plan {
    let rules = Rules::new(&cluster.policies, &observed.namespace, controller.labels());
    let input = PlanInput {
        controller,
        cluster,
        observed,
        rules: &rules,
    };
    let mut plan = make(input);
    plan.holds_scope = plan
        .last_admitted
        .as_ref()
        .is_some_and(|it| it.stays_internal)
        && !owned::names_a_scope(controller, cluster.platform);
    conditions::report(input, &mut plan);
    let parameters = controller
        .spec
        .load_balancer()
        .and_then(|lb| lb.provider_parameters.as_ref());
    plan.kind = parameters
        .and_then(ProviderParameters::kind_of_load_balancer)
        .filter(|_| plan.admitted.is_true());
    judge_exposure(input, &mut plan);
    unwritable::judge(&mut plan, &rules, cluster, observed);
    rules.complete(&mut plan.compliance);
    preview::add(&mut plan, &rules, cluster, observed, |cluster, observed| {
        Some(plan_with(controller, cluster, observed, make))
    });
    plan
}

/// Every load balancer that it has counts, whatever became of its spec.
fn judge_exposure(input: PlanInput, plan: &mut Plan) {
    let PlanInput {
        controller,
        cluster,
        observed,
        ..
    } = input;
    let named = controller.spec.existing_service_name();
    let is_its = |it: &&Arc<Service>| {
        ownership::is_owned_by(it, controller) || it.metadata.name.as_deref() == named
    };
    let live: Vec<_> = observed
        .services
        .iter()
        .filter(is_its)
        .filter(|it| is_live_load_balancer(it))
        .collect();
    let compliance = &mut plan.compliance;
    for service in live.iter().rev() {
        let violations = input.judge_exposure(service, input.read_scope(service));
        compliance
            .exposure
            .retain(|it| violations.iter().all(|other| other.policy != it.policy));
        compliance.exposure.extend(violations);
    }
    let is_unjudged = live.is_empty() && plan.scope.is_none();
    for rule in cluster.policies.exposure_in(observed.home()) {
        compliance.matched.push(rule.header.id.clone());
        if is_unjudged {
            compliance.exposure.push(rule.header.violation(
                Reason::Pending,
                "",
                NOT_JUDGED.to_owned(),
            ));
        }
    }
}
