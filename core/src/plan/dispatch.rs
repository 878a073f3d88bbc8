//! Chooses the planner for an IngressController.

use kube::ResourceExt;

use super::{
    existing,
    input::{Cluster, Observed, PlanInput},
    last_admitted::LastAdmitted,
    openshift::conditions,
    output::Plan,
    owned,
};
use crate::{
    api::{IngressController, ProviderParameters},
    condition::{ConditionValue, Reason},
    policy::Rules,
};

pub fn plan(controller: &IngressController, cluster: &Cluster, observed: &Observed) -> Plan {
    plan_with(controller, cluster, observed, |input| {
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
    plan_with(controller, cluster, observed, |input| {
        owned::refused(input, ConditionValue::no(Reason::InvalidSpec, problem))
    })
}

fn plan_with(
    controller: &IngressController,
    cluster: &Cluster,
    observed: &Observed,
    make: impl FnOnce(PlanInput) -> Plan,
) -> Plan {
    let rules = Rules::new(
        &cluster.policies,
        &observed.namespace_labels,
        controller.labels(),
    );
    let input = PlanInput {
        controller,
        cluster,
        observed,
        rules: &rules,
    };
    let mut plan = make(input);
    conditions::report(input, &mut plan);
    let parameters = controller
        .spec
        .load_balancer()
        .and_then(|lb| lb.provider_parameters.as_ref());
    plan.kind = parameters
        .and_then(ProviderParameters::kind_of_load_balancer)
        .filter(|_| plan.admitted.is_true());
    plan.compliance = rules.compliance(plan.compliance.violations);
    plan
}
