//! Chooses the planner for an IngressController.

use kube::ResourceExt;

use super::{
    existing,
    input::{Cluster, Observed, Task},
    last_admitted::LastAdmitted,
    openshift::conditions,
    output::Plan,
    owned,
};
use crate::{
    api::IngressController,
    condition::{Reason, Verdict},
    policy::Rules,
};

pub fn plan(controller: &IngressController, cluster: &Cluster, observed: &Observed) -> Plan {
    plan_with(controller, cluster, observed, |task| {
        let Some(name) = controller.spec.existing_service_name() else {
            return owned::plan(task);
        };
        let mut plan = existing::plan(task, name);
        // Until that Service is found, the last one of our own is what a return goes by.
        if plan.active.is_none() {
            plan.last_admitted = LastAdmitted::of(controller);
        }
        // A Service of our own stands in the way of that claim, and is kept meanwhile.
        match owned::ours(task).next() {
            Some(_) if !plan.admitted.holds() => owned::refused(task, plan.admitted),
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
    plan_with(controller, cluster, observed, |task| {
        owned::refused(task, Verdict::no(Reason::InvalidSpec, problem))
    })
}

fn plan_with(
    controller: &IngressController,
    cluster: &Cluster,
    observed: &Observed,
    make: impl FnOnce(Task) -> Plan,
) -> Plan {
    let rules = Rules::new(
        &cluster.policies,
        &observed.namespace_labels,
        controller.labels(),
    );
    let task = Task {
        controller,
        cluster,
        observed,
        rules: &rules,
    };
    let mut plan = make(task);
    conditions::report(task, &mut plan);
    let parameters = controller
        .spec
        .load_balancer()
        .and_then(|lb| lb.provider_parameters.as_ref());
    plan.kind = parameters
        .and_then(|it| it.aws.as_ref()?.kind)
        .filter(|_| plan.admitted.holds());
    plan.compliance = rules.compliance(plan.compliance.violations);
    plan
}
