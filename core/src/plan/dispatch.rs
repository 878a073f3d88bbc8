//! The entry points for computing a plan, which is the list of writes that one object needs. They
//! choose between the planner for Services that lbsteward creates (`owned`) and the planner for
//! objects that another tool or team owns (`existing`). They then add the facts that status and
//! policies need.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{
    existing, facts,
    input::{Cluster, ObservedState, PlanInput},
    last_admitted::LastAdmitted,
    openshift::conditions,
    output::{Plan, Role},
    owned, preview,
    write::{Step, Write},
};
use crate::{
    api::{FrontendKind, IngressController, ProviderParameters},
    condition::{ConditionValue, Reason},
    frontend::{Frontend, ObjectKind, service::is_live_load_balancer},
    ledger::Ledger,
    ownership::{self, OWNER_LABEL},
    policy::Selection,
    subject::{Identity, ScopeFacts, SelectableObject},
};

/// Plans an IngressController.
pub fn plan(controller: &IngressController, cluster: &Cluster, observed: &ObservedState) -> Plan {
    plan_with(controller, cluster, observed, &|input| {
        let Some(name) = controller.spec.existing_service_name() else {
            return owned::plan(input);
        };
        let mut plan = existing::plan(input, name);
        // Until the existing Service is found, keep the record of the last Service that lbsteward
        // created. That record is needed if `existingService` is removed from the spec again.
        if plan.active.is_none() {
            plan.last_admitted = LastAdmitted::of(controller);
        }
        // An IngressController that still owns a Service cannot use `existingService`. Keep
        // maintaining the owned Service in the meantime.
        match owned::owned_services(input).next() {
            Some(_) if !plan.admitted.is_true() => owned::refused(input, plan.admitted),
            _ => plan,
        }
    })
}

/// Plans an IngressController whose Service the API server has rejected as invalid. The plan only
/// repairs the Services that already exist. `problem` is the reason for the rejection.
pub fn plan_refused(
    controller: &IngressController,
    cluster: &Cluster,
    observed: &ObservedState,
    problem: &str,
) -> Plan {
    plan_with(controller, cluster, observed, &|input| {
        owned::refused(input, ConditionValue::no(Reason::InvalidSpec, problem))
    })
}

/// Calls `make` to plan the IngressController, and adds the facts that status and policies need.
fn plan_with(
    controller: &IngressController,
    cluster: &Cluster,
    observed: &ObservedState,
    make: &dyn Fn(PlanInput) -> Plan,
) -> Plan {
    let identity = Identity {
        object: SelectableObject::new(None, &controller.metadata, &observed.namespace),
        gateway: None,
        home: observed.home().clone(),
        is_accelerator: false,
    };
    let selection = Selection::new(&cluster.policies, &identity);
    let input = PlanInput {
        controller,
        cluster,
        observed,
        selection: &selection,
    };
    let mut plan = make(input);
    plan.holds_scope = plan
        .last_admitted
        .as_ref()
        .is_some_and(|it| it.stays_internal)
        && !owned::names_a_scope(controller, cluster.platform);
    conditions::report(input, &mut plan);
    let has_only_owner_label = |it: &&Arc<Service>| {
        ownership::is_owned_by(it, controller) && !ownership::is_managed_by(it, controller)
    };
    plan.warnings.extend(observed.services.iter().filter(has_only_owner_label).map(|it| {
        format!("Service {} has the label {OWNER_LABEL} but no ledger, so lbsteward leaves it alone; remove the label", it.name_any())
    }));
    let parameters = controller
        .spec
        .load_balancer()
        .and_then(|lb| lb.provider_parameters.as_ref());
    plan.kind = parameters
        .and_then(ProviderParameters::kind_of_load_balancer)
        .filter(|_| plan.admitted.is_true());
    // For a guest, `existing` has already filled in the ledger and the reassertions.
    if plan.role != Role::Guest {
        plan.ledger = plan
            .service()
            .and_then(|it| Ledger::of(it).ok())
            .unwrap_or_default();
        if let Some(Write::Service(Step::Update { live, next })) = plan.writes.first() {
            let tagging = cluster.platform.profile().tagging;
            plan.reassertions =
                existing::reassertions(&live.metadata, &next.metadata, tagging, &plan.ledger);
        }
    }
    plan.subject.scopes.splice(..0, live_scopes(input));
    facts::complete(&mut plan, &selection, cluster.platform.profile(), observed);
    preview::add(
        &mut plan,
        &selection,
        cluster,
        observed,
        |cluster, observed| plan_with(controller, cluster, observed, make),
    );
    plan
}

/// Returns the scope facts of every live load balancer of the IngressController, even if its spec
/// was not admitted.
fn live_scopes(input: PlanInput) -> Vec<ScopeFacts> {
    let (controller, profile) = (input.controller, input.cluster.platform.profile());
    let of_service = |service: &Arc<Service>| {
        let is_own = ownership::is_owned_by(service, controller);
        let is_named = service.metadata.name.as_deref() == controller.spec.existing_service_name();
        if !is_live_load_balancer(service) || !(is_own || is_named) {
            return Vec::new();
        }
        let frontend = Frontend::Service(service.clone());
        let read = facts::scope_reading(&frontend, input.cluster, input.read_scope(service));
        let first = match is_own {
            true => input.own_scope(&frontend, read),
            false => ScopeFacts::of(&frontend, profile, None, read),
        };
        facts::scopes(first, &frontend, input.observed)
    };
    input
        .observed
        .services
        .iter()
        .flat_map(of_service)
        .collect()
}

/// Plans a Service through its IngressController or, if it has none, from the policies alone.
pub fn plan_for(
    controller: Option<&IngressController>,
    cluster: &Cluster,
    observed: &ObservedState,
) -> Plan {
    match controller {
        Some(controller) => plan(controller, cluster, observed),
        None => plan_policy_only(cluster, observed),
    }
}

/// Plans the Service, Ingress or Gateway of `observed`, which has no IngressController.
pub fn plan_policy_only(cluster: &Cluster, observed: &ObservedState) -> Plan {
    plan_frontend(cluster, observed, |selection, live| {
        existing::propose(cluster, observed, selection, live)
    })
}

/// Calls `make` to plan the Service, Ingress or Gateway in `observed`, and adds the facts that
/// status and policies need.
pub(super) fn plan_frontend(
    cluster: &Cluster,
    observed: &ObservedState,
    make: impl FnOnce(&Selection, &Frontend) -> Plan,
) -> Plan {
    let Some(live) = observed.frontends().next() else {
        return Plan::accepted();
    };
    let (profile, identity) = (cluster.platform.profile(), identify(&live, observed));
    let selection = Selection::new(&cluster.policies, &identity);
    let mut plan = make(&selection, &live);
    // Determine the scope from the annotations as they will be after the policies' changes.
    let by_policy = plan.subject.declared.as_ref().map(|it| &it.by_policy);
    let live = match by_policy.filter(|it| !it.changes.is_empty()) {
        Some(it) => live.with_annotations(it.applied_to(live.annotations())),
        None => live,
    };
    let read = observed.sync(live.name()).scope();
    let read = facts::scope_reading(&live, cluster, read);
    plan.subject.scopes =
        facts::scopes(ScopeFacts::of(&live, profile, None, read), &live, observed);
    facts::complete(&mut plan, &selection, profile, observed);
    preview::add(&mut plan, &selection, cluster, observed, plan_policy_only);
    plan
}

/// Returns the metadata that the policies' selectors are matched against.
pub(super) fn identify(frontend: &Frontend, observed: &ObservedState) -> Identity {
    let gateway = observed.gateway.as_ref();
    let mut object =
        SelectableObject::new(Some(frontend.kind()), frontend.meta(), &observed.namespace);
    object.title.kind = frontend.kind_name();
    Identity {
        object,
        is_accelerator: frontend
            .direct()
            .is_some_and(|it| it.object_kind == ObjectKind::GlobalAccelerator),
        gateway: gateway.map(|(it, namespace)| {
            SelectableObject::new(Some(FrontendKind::Gateway), &it.metadata, namespace)
        }),
        home: observed.namespace.clone(),
    }
}
