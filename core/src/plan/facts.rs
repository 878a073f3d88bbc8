//! Completes a plan's [`Subject`](crate::subject::Subject) with what is the same for every kind of object.

use super::{
    input::Observed,
    output::{Plan, Role},
};
use crate::{
    api::Scope,
    condition::{ConditionValue, Reason},
    frontend::{Frontend, withheld_tags},
    platform::Profile,
    policy::Selection,
    subject::{Audience, OwnTags, ScopeReading},
    sync::watch,
};

/// `read` is the scope that was last read of the frontend's load balancer.
pub fn scope_reading(frontend: &Frontend, profile: &Profile, read: Option<Scope>) -> ScopeReading {
    match read {
        Some(scope) => ScopeReading::Read(scope),
        None if profile.has_tag_api() && frontend.address().is_some() => {
            ScopeReading::Unread(format!(
                "its load balancer has not been read from {}",
                profile.cloud_name
            ))
        }
        None => ScopeReading::Unobtainable,
    }
}

pub fn complete(plan: &mut Plan, selection: &Selection, profile: &Profile, observed: &Observed) {
    plan.identity = selection.identity.clone();
    if !plan.admitted.is_true() {
        // An IngressController has a status of its own to say that in.
        let audience = match selection.identity.object.kind {
            None => Audience::NoPolicy,
            Some(_) => Audience::Writers,
        };
        plan.subject
            .add_fault(audience, None, plan.admitted.clone());
    }
    let Some(planned) = plan.active.clone() else {
        return;
    };
    add_cloud_tags(plan, &planned, selection, profile, observed);
    let live = observed.frontends().find(|it| it.name() == planned.name());
    let current = live.unwrap_or(planned);
    for (key, expected) in (profile.unparsable)(&current) {
        let message = format!(
            "its controller cannot parse annotation {key}, and so builds and updates nothing; write {expected}"
        );
        let verdict = ConditionValue::no(Reason::InvalidSpec, message);
        plan.subject
            .add_fault(Audience::Writers, Some(&key), verdict);
    }
    add_scope_mismatch(plan, &current, profile, observed);
}

fn add_cloud_tags(
    plan: &mut Plan,
    planned: &Frontend,
    selection: &Selection,
    profile: &Profile,
    observed: &Observed,
) {
    let (cloud, name) = (&mut plan.subject.cloud, planned.name());
    let Some(tagging) = profile.tagging_of(planned).filter(|it| it.has_api) else {
        return;
    };
    if plan.role != Role::Reader && !plan.ledger.existing.uncovered {
        let withheld = withheld_tags(planned.annotations());
        let kept = plan.ledger.kept_tags().into_keys();
        cloud.kept = kept.filter(|key| !withheld.contains_key(key)).collect();
    }
    let unkept = selection
        .judged_keys()
        .filter(|key| !cloud.kept.contains(*key));
    watch(&mut plan.interests, unkept);
    if planned.address().is_none() {
        // The controller would cut such a value short, and lbsteward corrects only the keys that it keeps.
        let arrives = |key: &String, value: &mut String| {
            cloud.kept.contains(key) || !tagging.is_annotation_safe || tagging.carries(key, value)
        };
        if let Some(declared) = &mut plan.subject.declared {
            declared.tags.retain(arrives);
        }
        return;
    }
    let balancer = observed.sync(name).balancer.as_ref();
    if let Some(mut tags) = balancer.and_then(|it| it.unwritable_tags.clone()) {
        let declared = plan.subject.declared.iter().flat_map(|it| it.tags.keys());
        let keys = declared
            .map(String::as_str)
            .chain(selection.judged_keys().map(|it| it as &str));
        tagging.rules.respell(&mut tags, keys);
        cloud.own = OwnTags::Read { tags, keys: None };
        cloud.kept.clear();
        cloud.remedy = Some(format!(
            "lbsteward does not write to what was not made for this Service alone, so set that in {}",
            profile.cloud_name
        ));
        return;
    }
    let inspection = observed.sync(name).inspection.as_ref();
    cloud.own = match inspection.map(|it| (it, it.parts.first())) {
        Some((it, Some((_, tags)))) => OwnTags::Read {
            tags: tags.clone(),
            keys: it.interests.clone().map(|it| it.into_keys().collect()),
        },
        // The load balancer has no resource that takes tags.
        Some((inspection, None)) if balancer.is_some() && !inspection.has_failed => {
            OwnTags::AsDeclared
        }
        _ => OwnTags::Unread,
    };
}

fn add_scope_mismatch(plan: &mut Plan, current: &Frontend, profile: &Profile, observed: &Observed) {
    let Some(service) = current.service() else {
        return;
    };
    let why_public = profile.why_public(service);
    let wanted = plan.scope.or(why_public.as_ref().map(|_| Scope::Internal));
    let read = observed.sync(current.name()).scope();
    let Some((wanted, actual)) = wanted
        .zip(read.or(profile.scope(service)))
        .filter(|(a, b)| a != b)
    else {
        return;
    };
    let why_public = why_public.filter(|_| actual == Scope::External);
    let is_owners_mistake = plan.role == Role::Guest && why_public.is_some();
    let audience = if is_owners_mistake {
        Audience::Writers
    } else {
        Audience::NoPolicy
    };
    let message =
        why_public.unwrap_or_else(|| format!("the scope is {actual}, and should be {wanted}"));
    let verdict = ConditionValue::no(Reason::ScopeMismatch, message);
    if is_owners_mistake && current.address().is_some() {
        plan.progress = Some(verdict.clone());
    }
    plan.subject.add_fault(audience, None, verdict);
}
