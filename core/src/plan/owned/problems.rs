//! Finds problems that prevent creating a load balancer from an otherwise valid spec, such as
//! source ranges that would have no effect. Such a problem blocks a new Service, and holds back an
//! edit that would introduce the problem. A live load balancer that already has the problem only
//! gets a warning. The "serving" Service is the one that carries the traffic.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{desired::DesiredState, exclusive, stored::StoredService};
use crate::{
    access::abbreviated_list,
    api::Scope,
    condition::{ConditionValue, Reason},
    exposure::Evidence,
    frontend::service::load_balancer_class,
    naming::first_service_name,
    plan::{input::PlanInput, last_admitted::LastAdmitted},
    platform::{Profile, spelling},
    subject::{Fault, ScopeFacts},
};

/// The problems of a spec and its Service, grouped by where they come from.
pub struct CreationProblems {
    /// Problems that the spec would introduce.
    pub new: Vec<ConditionValue>,
    /// Problems of the spec that the serving Service already has.
    pub tolerated: Vec<ConditionValue>,
    /// Problems that a new Service from this spec would have. A webhook may have given the serving
    /// Service a `loadBalancerClass`, but a new Service is not assumed to get it too.
    pub of_successor: Vec<ConditionValue>,
    /// Problems caused by annotations that others have added to the serving Service.
    pub of_additions: Vec<ConditionValue>,
}

/// Finds the problems of `wanted` and of the serving Service, if there is one.
pub fn find(
    input: PlanInput,
    wanted: &DesiredState,
    serving: Option<&StoredService>,
) -> CreationProblems {
    let profile = input.cluster.platform.profile();
    let problems_of = |template: &Service, scope| {
        let seen = serving.map_or(template.clone(), |it| it.with_injected_class(template));
        of_service(profile, &seen, scope, wanted.scope_basis)
    };
    let existing =
        serving.map(|it| problems_of(&it.applied, it.asked_scope.unwrap_or(wanted.scope)));
    let existing = existing.unwrap_or_default();
    let (tolerated, mut new): (Vec<_>, Vec<_>) = problems_of(&wanted.template, wanted.scope)
        .into_iter()
        .partition(|problem| existing.contains(problem));
    let current = match serving {
        Some(serving) => Some(Service::clone(&serving.service)),
        None => LastAdmitted::of(input.controller).and_then(|it| it.service()),
    };
    new.extend(exclusive::conflict(
        input,
        &wanted.template,
        current.as_ref(),
    ));
    let running =
        serving.map(|it| problems_of(&it.running, it.asked_scope.unwrap_or(wanted.scope)));
    let mut of_additions = running.unwrap_or_default();
    of_additions.retain(|problem| !existing.contains(problem));
    if let Some(serving) = serving {
        let actual = profile.exposure(&serving.running);
        let allowances = (actual.allowances.keys()).map(|key| (key, "can let further clients in"));
        let restrictions = (actual.restrictions.keys())
            .filter(|key| profile.restrictions.contains(&key.as_str()))
            .map(|key| {
                (
                    key,
                    "restricts who can connect, and is lost if the Service is deleted",
                )
            });
        let declared = [&serving.applied, &wanted.template].map(|it| it.annotations());
        let added = (allowances.chain(restrictions))
            .filter(|(key, _)| !declared.iter().any(|it| it.contains_key(*key)));
        of_additions.extend(added.map(|(key, effect)| {
            let message =
                format!("annotation {key} {effect}; remove it, or declare it in the spec");
            ConditionValue::no(Reason::InvalidSpec, message)
        }));
    }
    CreationProblems {
        new,
        tolerated,
        of_additions,
        of_successor: of_service(profile, &wanted.template, wanted.scope, wanted.scope_basis),
    }
}

/// Returns the problems that prevent creating a load balancer with `scope` from `service`. `basis`
/// says whether `scope` was specified or is the default.
pub fn of_service(
    profile: &Profile,
    service: &Service,
    scope: Scope,
    basis: Evidence,
) -> Vec<ConditionValue> {
    let mut problems = Vec::new();
    if profile
        .class_scope(service)
        .is_some_and(|by_class| by_class != scope)
    {
        let class = load_balancer_class(service).unwrap_or_default();
        let message = format!(
            "spec.service.loadBalancerClass is {class:?}, which contradicts scope: {scope}; drop one of them"
        );
        problems.push(ConditionValue::no(Reason::ContradictoryAnnotation, message));
    }
    let mut messages = (profile.cannot_build)(service, scope);
    let made_public = (profile.overrides_scope)(service).filter(|_| scope == Scope::Internal);
    messages.extend(made_public.map(str::to_owned));
    if basis == Evidence::Default {
        messages.extend(spelling::near_miss(profile, service));
    }
    let exposure = profile.exposure(service);
    if let Some(setting) = exposure
        .ranges_voided_by
        .filter(|_| exposure.has_void_ranges())
    {
        messages.push(format!(
            "allowedSourceRanges have no effect together with {setting}; drop one of them"
        ));
    }
    problems.extend(
        messages
            .into_iter()
            .map(|it| ConditionValue::no(Reason::InvalidSpec, it)),
    );
    problems
}

/// Returns the scope and access that the spec asks for, so that policies can check them. Returns
/// `None` if the spec keeps the serving Service's scope, and weakens neither its access
/// restrictions, its encryption nor a setting such as access logs.
pub fn asked_scope(
    input: PlanInput,
    wanted: &DesiredState,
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
    // Add the `loadBalancerClass` that a webhook will set. Skip that if a policy blocks the Service
    // as it is, because the operator decides whether to block before any webhook has seen the
    // Service.
    let default_class = &input.cluster.default_class;
    if let Some(created) = default_class.apply_to(&asked, input.observed.home())
        && (input.blocker(None, input.proposed_scope(asked.clone()))).is_none()
    {
        asked = created;
    }
    Some(input.proposed_scope(asked))
}

/// Returns an `ExposureDrift` fault if someone else has added a port or an annotation that admits
/// more clients than the spec allows. `next` is the Service after lbsteward has restored its own
/// fields.
pub fn added_by_others(
    profile: &Profile,
    serving: &StoredService,
    wanted: Option<&DesiredState>,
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
        "Service {} allows {}, which the spec does not declare; someone else has added a port or an annotation, so remove that, or declare it",
        serving.name(),
        abbreviated_list(&excesses)
    );
    let ports = excesses.iter().map(|it| it.port).collect();
    let verdict = ConditionValue::no(Reason::ExposureDrift, message);
    (!excesses.is_empty()).then(|| Fault::of_exposure(verdict, Evidence::Declared, ports))
}
