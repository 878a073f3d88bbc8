//! Determines whether changing the annotations of a Service or an Ingress would harm its load
//! balancer. A change is harmful if it needs a new load balancer, interrupts traffic, admits more
//! clients or makes the controller fail. lbsteward holds back such a change when a policy asks for
//! it.

use std::{collections::BTreeSet, fmt};

use k8s_openapi::api::core::v1::Service;

use crate::{
    access::{Listener, abbreviated_list},
    annotations::AnnotationSlot,
    api::Scope,
    frontend::{DirectFrontend, Frontend, alb, alb_access, service::SOURCE_RANGES},
    platform::{
        Profile, aws, openshift,
        writable::{guards, interrupts_traffic},
    },
};

/// A way in which an annotation change would harm a load balancer. The `Display` text completes a
/// sentence whose subject is the change.
#[derive(Debug, Clone, PartialEq)]
pub enum HarmfulEffect {
    /// The change would not work, even if the object were new. For example, the controller would
    /// fail on the object. The string is the reason.
    Refused(String),
    /// The load balancer would change between internal and public.
    Rescopes,
    /// The change affects the named property of the load balancer, which cannot be changed after
    /// the load balancer is created.
    Rebuilds(&'static str),
    /// The load balancer would admit more clients. The string describes them.
    Widens(String),
    /// The change would interrupt traffic.
    Interrupts,
}

impl fmt::Display for HarmfulEffect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(why) => write!(f, "would not work: {why}"),
            Self::Rescopes => f.write_str("would change the scope of the load balancer, which requires a new load balancer or a new address"),
            Self::Rebuilds(property) => write!(f, "would change the {property} of the load balancer, which requires a new one"),
            Self::Widens(whom) => write!(f, "would allow {whom}"),
            Self::Interrupts => f.write_str("would interrupt the traffic of the load balancer"),
        }
    }
}

/// Returns the scope that an object asks for, or `None` if that cannot be determined.
pub fn scope_of(profile: &Profile, frontend: &Frontend) -> Option<Scope> {
    match frontend {
        Frontend::Service(service) => profile.scope(service),
        Frontend::Direct(it, _) => it.declared_scope,
    }
}

/// Returns the scope that `value` asks for. Returns `None` if `slot` is not a scope annotation.
pub fn stated_scope(profile: &Profile, slot: &AnnotationSlot, value: &str) -> Option<Scope> {
    match profile.scope_annotation(slot.annotation()) {
        Some(scope_annotation) => Some((scope_annotation.read)(value)),
        None => alb::scope(value).filter(|_| slot.annotation() == alb::SCHEME),
    }
}

/// Returns a description of the setting that would override `value` in `slot`, if there is one. A
/// slot is an annotation, or one attribute in an annotation that holds a list of attributes.
pub fn overruled_by(
    profile: &Profile,
    frontend: &Frontend,
    slot: &AnnotationSlot,
    value: &str,
) -> Option<&'static str> {
    let key = slot.annotation();
    match frontend {
        Frontend::Direct(it, _) => alb_access::is_overruled(it, key, slot.attribute(), value)
            .then_some("a field of its IngressClassParams"),
        Frontend::Service(it) if let Some(name) = slot.attribute() => {
            aws::overrules_attribute(it, name, value)
        }
        Frontend::Service(it) if key == SOURCE_RANGES => {
            let mut ranges = it
                .spec
                .iter()
                .flat_map(|it| &it.load_balancer_source_ranges)
                .flatten();
            ranges.next().map(|_| "the source ranges in its spec")
        }
        Frontend::Service(it) => {
            let scopes = profile
                .class_scope(it)
                .zip(stated_scope(profile, slot, value));
            scopes
                .filter(|(class, stated)| class != stated)
                .map(|_| "its loadBalancerClass")
        }
    }
}

/// Returns every harmful effect of changing the object from `before` to `after` while its load
/// balancer is live.
pub fn harmful_effects(
    profile: &Profile,
    before: &Frontend,
    after: &Frontend,
) -> Vec<HarmfulEffect> {
    let keys = BTreeSet::from_iter(
        before
            .annotations()
            .keys()
            .chain(after.annotations().keys()),
    );
    let differs = |key: &&String| before.annotations().get(*key) != after.annotations().get(*key);
    let changed = Vec::from_iter(keys.into_iter().filter(differs).map(String::as_str));
    let old_problems = problems(profile, before);
    let new_problems = problems(profile, after)
        .into_iter()
        .filter(|it| !old_problems.contains(it));
    let mut harmful_effects = Vec::from_iter(new_problems.map(HarmfulEffect::Refused));
    match before.service().zip(after.service()) {
        Some((before, after)) => {
            harmful_effects.extend(service_effects(profile, before, after, &changed))
        }
        None => harmful_effects.extend(ingress_effects(before, after, &changed)),
    }
    let (old_access, new_access) = (profile.access(before), profile.access(after));
    let is_gone = |old: &Listener| {
        new_access
            .listeners
            .iter()
            .all(|it| (it.port, it.protocol) != (old.port, old.protocol))
    };
    let mut added = new_access.added_to(&old_access);
    if let Some((before, after)) = before
        .frontend_nlb_access()
        .zip(after.frontend_nlb_access())
    {
        added.extend(after.added_to(before));
    }
    harmful_effects
        .extend((!added.is_empty()).then(|| HarmfulEffect::Widens(abbreviated_list(added))));
    harmful_effects.extend(
        old_access
            .listeners
            .iter()
            .any(is_gone)
            .then_some(HarmfulEffect::Interrupts),
    );
    let value = |it: &Frontend, key: &str| it.annotations().get(key).cloned();
    let stops_guarding = |key: &&str| {
        guards(key, value(before, key).as_deref()) && !guards(key, value(after, key).as_deref())
    };
    harmful_effects.extend(
        changed
            .iter()
            .any(stops_guarding)
            .then(|| HarmfulEffect::Widens("clients that are currently blocked".to_owned())),
    );
    // These annotations choose the load balancer's addresses, so a change cuts off its clients.
    let is_address =
        |key: &&str| profile.exclusive.contains(key) || profile.addresses.contains(key);
    harmful_effects.extend(
        changed
            .iter()
            .any(|it| interrupts_traffic(it) || is_address(it))
            .then_some(HarmfulEffect::Interrupts),
    );
    harmful_effects
}

/// Returns the reasons why the object's controller would fail on it, or would not apply the source
/// restrictions that it asks for.
fn problems(profile: &Profile, frontend: &Frontend) -> Vec<String> {
    let service = match frontend {
        Frontend::Service(service) => service,
        Frontend::Direct(_, members) => return alb_access::incomplete(members),
    };
    let mut problems = (profile.cannot_build)(service, profile.annotated_scope(service));
    let exposure = profile.exposure(service);
    let void = exposure
        .ranges_voided_by
        .filter(|_| exposure.has_void_ranges());
    problems.extend(void.map(|it| format!("source ranges have no effect together with {it}")));
    problems.extend(aws::incomplete(service));
    problems
}

/// Returns the harmful effects that are specific to Services. `changed` holds the keys of the
/// annotations that differ.
fn service_effects(
    profile: &Profile,
    before: &Service,
    after: &Service,
    changed: &[&str],
) -> Vec<HarmfulEffect> {
    let mut harmful_effects = Vec::new();
    let is_managed_by_openshift = |key: &&str| openshift::manages(key) || *key == SOURCE_RANGES;
    if openshift::is_router_service(before) && changed.iter().any(is_managed_by_openshift) {
        harmful_effects.push(HarmfulEffect::Refused(
            "OpenShift's ingress operator manages that annotation on this Service".to_owned(),
        ));
    }
    // A scope annotation counts even if the controller ignores it, because the Service would then
    // declare a scope that its load balancer does not have.
    let scopes = |it| {
        (
            profile.scope(it),
            (profile.certain_scope)(profile, it),
            profile.annotated_scope(it),
        )
    };
    harmful_effects.extend((scopes(before) != scopes(after)).then_some(HarmfulEffect::Rescopes));
    let fixed = profile
        .immutable_properties()
        .filter(|it| (it.matters)(before) || (it.matters)(after));
    harmful_effects.extend(
        fixed
            .filter(|it| (it.read)(before) != (it.read)(after))
            .map(|it| HarmfulEffect::Rebuilds(it.name)),
    );
    // On a platform that has no scope setting, `exposure` counts every annotation as a restriction,
    // so the comparison is skipped there.
    if profile.has_scope()
        && profile
            .exposure(after)
            .is_wider_than(&profile.exposure(before))
    {
        harmful_effects.push(HarmfulEffect::Widens("further clients".to_owned()));
    }
    let changes_protocol =
        (profile.sends_proxy_protocol)(before) != (profile.sends_proxy_protocol)(after);
    harmful_effects.extend(
        (changes_protocol || (profile.disruption)(before, after).is_some())
            .then_some(HarmfulEffect::Interrupts),
    );
    harmful_effects
}

/// Returns the harmful effects that are specific to Ingresses. `changed` holds the keys of the
/// annotations that differ.
fn ingress_effects(before: &Frontend, after: &Frontend, changed: &[&str]) -> Vec<HarmfulEffect> {
    let Some((before, after)) = before.direct().zip(after.direct()) else {
        return Vec::new();
    };
    let mut harmful_effects = Vec::new();
    if before.stack.is_group && changed.iter().any(|it| it.contains("frontend-nlb")) {
        harmful_effects.push(HarmfulEffect::Refused(
            "all Ingresses of a group have to change a frontend NLB's annotations at once"
                .to_owned(),
        ));
    }
    harmful_effects
        .extend((before.declared_scope != after.declared_scope).then_some(HarmfulEffect::Rescopes));
    harmful_effects.extend(
        (before.frontend_nlb != after.frontend_nlb)
            .then_some(HarmfulEffect::Rebuilds("frontend NLB")),
    );
    if before.declared_scope == Some(Scope::Internal)
        && after.declared_scope != before.declared_scope
    {
        harmful_effects.push(HarmfulEffect::Widens("the internet".to_owned()));
    }
    // The groups in the `security-groups` annotation replace the previous groups. Their rules are
    // unknown here, so dropping a group counts as admitting more clients.
    let groups = |it: &DirectFrontend| BTreeSet::from_iter(it.access.named_groups());
    if !groups(before).is_subset(&groups(after))
        && changed.iter().any(|it| it.ends_with("/security-groups"))
    {
        harmful_effects.push(HarmfulEffect::Widens("further clients".to_owned()));
    }
    harmful_effects
}
