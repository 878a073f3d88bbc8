//! Reasons not to build a load balancer from a spec that is sound in itself. They refuse its
//! creation and hold back an edit that brings one; a live load balancer that has one is left in peace.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{desired::Wanted, exclusive, stored::StoredService};
use crate::{
    access::some_of,
    api::Scope,
    condition::{ConditionValue, Reason},
    exposure::Basis,
    frontend::service::load_balancer_class,
    naming::first_service_name,
    plan::{input::PlanInput, last_admitted::LastAdmitted},
    platform::{Profile, spelling},
    subject::{Fault, ScopeFacts},
};

pub struct Objections {
    pub new: Vec<ConditionValue>,
    /// The serving Service has these already.
    pub tolerated: Vec<ConditionValue>,
    /// To a new Service, to which no webhook may give the class that the serving one got.
    pub to_successor: Vec<ConditionValue>,
    /// To what others have added to the serving Service.
    pub to_additions: Vec<ConditionValue>,
}

pub fn find(input: PlanInput, wanted: &Wanted, serving: Option<&StoredService>) -> Objections {
    let profile = input.cluster.platform.profile();
    let of = |template: &Service, scope| {
        let seen = serving.map_or(template.clone(), |it| it.with_injected_class(template));
        to_service(profile, &seen, scope, wanted.scope_basis)
    };
    let live = serving.map(|it| of(&it.applied, it.asked_scope.unwrap_or(wanted.scope)));
    let live = live.unwrap_or_default();
    let (tolerated, mut new): (Vec<_>, Vec<_>) = of(&wanted.template, wanted.scope)
        .into_iter()
        .partition(|objection| live.contains(objection));
    let held = match serving {
        Some(serving) => Some(Service::clone(&serving.service)),
        None => LastAdmitted::of(input.controller).and_then(|it| it.service()),
    };
    new.extend(exclusive::conflict(input, &wanted.template, held.as_ref()));
    let running = serving.map(|it| of(&it.running, it.asked_scope.unwrap_or(wanted.scope)));
    let mut to_additions = running.unwrap_or_default();
    to_additions.retain(|objection| !live.contains(objection));
    if let Some(serving) = serving {
        let [asked, actual] =
            [&serving.applied, &serving.running].map(|it| profile.exposure(it).allowances);
        let added = actual.keys().filter(|key| {
            !asked.contains_key(*key) && !wanted.template.annotations().contains_key(*key)
        });
        to_additions.extend(added.map(|key| {
            let message = format!(
                "annotation {key} can let further clients in; remove it, or declare it in the spec"
            );
            ConditionValue::no(Reason::InvalidSpec, message)
        }));
    }
    Objections {
        new,
        tolerated,
        to_additions,
        to_successor: to_service(profile, &wanted.template, wanted.scope, wanted.scope_basis),
    }
}

pub fn to_service(
    profile: &Profile,
    service: &Service,
    scope: Scope,
    basis: Basis,
) -> Vec<ConditionValue> {
    let mut objections = Vec::new();
    if profile
        .class_scope(service)
        .is_some_and(|by_class| by_class != scope)
    {
        let class = load_balancer_class(service).unwrap_or_default();
        let message = format!(
            "spec.service.loadBalancerClass is {class:?}, which contradicts scope: {scope}; drop one of them"
        );
        objections.push(ConditionValue::no(Reason::ContradictoryAnnotation, message));
    }
    let mut problems = (profile.cannot_build)(service, scope);
    let opening = (profile.overrides_scope)(service).filter(|_| scope == Scope::Internal);
    problems.extend(opening.map(str::to_owned));
    if basis == Basis::Default {
        problems.extend(spelling::near_miss(profile, service));
    }
    let exposure = profile.exposure(service);
    if let Some(setting) = exposure
        .ranges_voided_by
        .filter(|_| exposure.has_void_ranges())
    {
        problems.push(format!(
            "allowedSourceRanges have no effect beside {setting}; drop one of them"
        ));
    }
    objections.extend(
        problems
            .into_iter()
            .map(|it| ConditionValue::no(Reason::InvalidSpec, it)),
    );
    objections
}

/// Returns the facts about what the spec asks for, unless the serving Service asks for the same scope and lets in as much.
pub fn asked_scope(
    input: PlanInput,
    wanted: &Wanted,
    serving: Option<&StoredService>,
) -> Option<ScopeFacts> {
    let profile = input.cluster.platform.profile();
    let certain = |service: &Service| (profile.certain_scope)(profile, service);
    let mut asked = wanted.template.clone();
    if let Some(serving) = serving {
        asked = serving.with_injected_class(&asked);
        let applied = serving.with_injected_class(&serving.applied);
        let [now, before] = [&asked, &applied].map(|it| (profile.service_access)(profile, it));
        if certain(&asked) == certain(&applied) && !now.is_weaker_than(&before) {
            return None;
        }
    }
    asked.metadata.name =
        Some(serving.map_or_else(|| first_service_name(input.controller), StoredService::name));
    // The operator blocks a Service before any webhook has seen it.
    let default_class = &input.cluster.default_class;
    if let Some(created) = default_class.given_to(&asked, input.observed.home())
        && (input.blocker(None, input.proposed_scope(asked.clone()))).is_none()
    {
        asked = created;
    }
    Some(input.proposed_scope(asked))
}

/// Returns the fault that someone else has added a port or an annotation which lets more clients in than the spec does.
/// `next` is the Service once lbsteward has put its own fields back.
pub fn added_by_others(
    profile: &Profile,
    serving: &StoredService,
    wanted: Option<&Wanted>,
    next: &Service,
) -> Option<Fault> {
    let access = |it: &Service| (profile.service_access)(profile, it);
    let declared = |it: &Service| access(&serving.with_injected_class(it));
    let (actual, applied) = (access(next), declared(&serving.applied));
    let mut excesses = actual.added_to(&applied);
    if let Some(wanted) = wanted {
        let undeclared = actual.added_to(&declared(&wanted.template));
        excesses.retain(|it| undeclared.iter().any(|other| other.port == it.port));
    }
    let message = format!(
        "Service {} lets in {}, which the spec does not declare; someone else has added a port or an annotation, so remove that, or declare it",
        serving.name(),
        some_of(&excesses)
    );
    let ports = excesses.iter().map(|it| it.port).collect();
    let verdict = ConditionValue::no(Reason::ExposureDrift, message);
    (!excesses.is_empty()).then(|| Fault::of_exposure(verdict, Basis::Declared, ports))
}
