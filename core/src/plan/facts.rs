//! Fills in a plan's [`Subject`](crate::subject::Subject), which holds the facts about a load
//! balancer that policies are evaluated against. This file adds the facts that are gathered in the
//! same way for every Service, Ingress and Gateway, such as the scope and the tags that were read
//! from the cloud.

use super::{
    input::{Cluster, ObservedState},
    output::{Plan, Role},
};
use crate::{
    api::Scope,
    condition::{ConditionValue, Reason},
    frontend::{Frontend, withheld_tags},
    platform::Profile,
    policy::Selection,
    subject::{BalancerTags, FaultAudience, ScopeFacts, ScopeReading},
    sync::watch,
};

/// Returns what is known about the actual scope of the object's load balancer. `read` is the scope
/// that was last read from the cloud.
pub fn scope_reading(frontend: &Frontend, cluster: &Cluster, read: Option<Scope>) -> ScopeReading {
    let profile = cluster.platform.profile();
    // An unknown controller may put any address in the object's status, such as a node's. That
    // address then says nothing about the scope.
    let has_unknown_controller = frontend.direct().is_some_and(|it| it.doubt.is_some());
    match read {
        Some(scope) => ScopeReading::Read(scope),
        None if !frontend.is_built() => ScopeReading::Unobtainable,
        None if profile.reads(frontend) => ScopeReading::Unread(format!(
            "its load balancer has not been read from {}",
            profile.cloud_name
        )),
        None => (cluster.site.scope_of(&frontend.addresses()))
            .filter(|_| !has_unknown_controller)
            .map_or(ScopeReading::Unobtainable, ScopeReading::Address),
    }
}

/// Returns the scope facts of all of the object's load balancers. `first` holds the facts for the
/// main one. An object can have more, such as an NLB in front of an Ingress's ALB.
pub fn scopes(
    mut first: ScopeFacts,
    frontend: &Frontend,
    observed: &ObservedState,
) -> Vec<ScopeFacts> {
    let balancer = observed.sync(frontend.name()).balancer.as_ref();
    first.access = first.access.with_reading(balancer);
    if let Some(why) = balancer.and_then(|it| it.access.as_ref()?.scope_doubt.as_ref()) {
        first.read = ScopeReading::Unread(why.to_string());
    }
    let further = first.further(frontend, balancer.map_or(&[], |it| &it.others));
    [first].into_iter().chain(further).collect()
}

/// Adds the common facts to a plan whose writes have been decided.
pub fn complete(
    plan: &mut Plan,
    selection: &Selection,
    profile: &Profile,
    observed: &ObservedState,
) {
    plan.identity = selection.identity.clone();
    plan.reads_settings = selection.requires_settings();
    plan.checks_tls = selection.checks_tls();
    if !plan.admitted.is_true() {
        // An IngressController, whose `kind` is `None`, reports the refusal in its own status, so
        // no policy has to.
        let audience = match selection.identity.object.kind {
            None => FaultAudience::NoPolicy,
            Some(_) => FaultAudience::Writers,
        };
        plan.subject
            .add_fault(audience, None, plan.admitted.clone());
    }
    let Some(planned) = plan.active.clone() else {
        return;
    };
    for change in plan
        .subject
        .declared
        .iter_mut()
        .flat_map(|it| &mut it.by_policy.changes)
    {
        change.waits = change.slot.read(planned.annotations()) != change.to.as_deref();
    }
    add_cloud_tags(plan, &planned, selection, profile, observed);
    let live = observed.frontends().find(|it| it.name() == planned.name());
    let current = live.unwrap_or(planned);
    for (key, expected) in (profile.unparsable)(&current) {
        let message = format!(
            "its controller cannot parse annotation {key}, and so builds and updates nothing; write {expected}"
        );
        let verdict = ConditionValue::no(Reason::InvalidSpec, message);
        plan.subject
            .add_fault(FaultAudience::Writers, Some(&key), verdict);
    }
    add_scope_mismatch(plan, &current, profile, observed);
}

/// Records the tags that the load balancer has in the cloud, or why they are unknown.
fn add_cloud_tags(
    plan: &mut Plan,
    planned: &Frontend,
    selection: &Selection,
    profile: &Profile,
    observed: &ObservedState,
) {
    let (cloud, name) = (&mut plan.subject.cloud, planned.name());
    let Some(tagging) = profile.tagging_of(planned).filter(|it| it.has_api) else {
        if planned.direct().is_some() {
            let why = format!(
                "lbsteward neither reads nor writes the tags of this {}'s load balancer",
                planned.kind_name()
            );
            cloud.own = BalancerTags::Unread;
            cloud.doubt = selection
                .has_tag_policy()
                .then(|| ConditionValue::unknown(Reason::NotVerifiable, why));
        } else if profile.tagging_of(planned).is_none() && selection.checked_keys().next().is_some()
        {
            let why = "lbsteward neither reads nor writes tags on this platform; on Google Cloud, configure access to the API, and pass --cloud-api to `lbsteward check`";
            cloud.doubt = Some(ConditionValue::unknown(Reason::NotVerifiable, why));
        }
        return;
    };
    if plan.role != Role::Reader && !plan.ledger.existing.uncovered {
        let withheld = withheld_tags(planned.annotations());
        let kept = plan.ledger.kept_tags().into_keys();
        cloud.kept = kept.filter(|key| !withheld.contains_key(key)).collect();
    }
    // Policies are checked against the cloud's value of each key that lbsteward does not maintain.
    let unmaintained = selection
        .checked_keys()
        .filter(|key| !cloud.kept.contains(*key));
    watch(&mut plan.keys_to_read, unmaintained);
    if !planned.is_built() {
        // There is no load balancer yet, so work out which of the declared tags it will get.
        //
        // The controller would truncate a value that the tags annotation cannot represent. Such a
        // tag counts as present only if lbsteward manages the key, because lbsteward then corrects
        // the value in the cloud.
        let reaches_cloud = |key: &String, value: &mut String| {
            cloud.kept.contains(key) || !tagging.is_annotation_safe || tagging.carries(key, value)
        };
        if let Some(declared) = &mut plan.subject.declared {
            declared.tags.retain(reaches_cloud);
            let annotations = planned.annotations();
            if !tagging.is_annotation_safe && annotations.contains_key(tagging.annotation) {
                declared.tags = tagging.entries(annotations);
                cloud.remedy = Some(format!(
                    "with {} the controller replaces all other tags, so put the tag there, or drop the annotation",
                    tagging.place()
                ));
            }
        }
        return;
    }
    let balancer = observed.sync(name).balancer.as_ref();
    if let Some(mut tags) = balancer.and_then(|it| it.unwritable_tags.clone()) {
        let declared = plan.subject.declared.iter().flat_map(|it| it.tags.keys());
        let keys = declared
            .map(String::as_str)
            .chain(selection.checked_keys().map(|it| it as &str));
        tagging.rules.respell(&mut tags, keys);
        cloud.own = BalancerTags::Read { tags, keys: None };
        cloud.kept.clear();
        cloud.remedy = Some(format!(
            "lbsteward does not write to a resource that was not created for this Service alone, so set the tag in {}",
            profile.cloud_name
        ));
        return;
    }
    let tag_snapshot = observed.sync(name).tag_snapshot.as_ref();
    let is_additional_balancer =
        |id: &String| balancer.is_some_and(|it| it.others.iter().any(|it| it.id == *id));
    let parts = tag_snapshot.into_iter().flat_map(|it| &it.parts);
    cloud.others = parts
        .filter(|(id, _)| is_additional_balancer(id))
        .map(|(id, tags)| (id.clone(), (**tags).clone()))
        .collect();
    cloud.own = match tag_snapshot.map(|it| (it, it.parts.first())) {
        Some((it, Some((_, tags)))) => BalancerTags::Read {
            tags: (**tags).clone(),
            keys: it.keys_to_read.clone().map(|it| it.into_keys().collect()),
        },
        // The load balancer has no resource that supports tags.
        Some((tag_snapshot, None)) if balancer.is_some() && !tag_snapshot.has_failed => {
            BalancerTags::AsDeclared
        }
        _ => BalancerTags::Unread,
    };
}

/// Reports a Service whose load balancer has a different scope than was asked for. The actual scope
/// comes from the cloud, else from a public address, else from what the controller would build.
fn add_scope_mismatch(
    plan: &mut Plan,
    current: &Frontend,
    profile: &Profile,
    observed: &ObservedState,
) {
    let Some(service) = current.service() else {
        return;
    };
    // `why_public` is `Some` for every Service that is annotated as internal, public or not.
    let why_public = profile.why_public(service);
    let wanted = plan.scope.or(why_public.as_ref().map(|_| Scope::Internal));
    let read = observed.sync(current.name()).scope();
    let read = read.or(plan
        .scope_by_address(current)
        .filter(|it| *it == Scope::External));
    let Some((wanted, actual)) = wanted
        .zip(read.or(profile.scope(service)))
        .filter(|(a, b)| a != b)
    else {
        return;
    };
    let why_public = why_public.filter(|_| actual == Scope::External);
    let is_owners_mistake = plan.role == Role::Guest && why_public.is_some();
    let audience = if is_owners_mistake {
        FaultAudience::Writers
    } else {
        FaultAudience::NoPolicy
    };
    let message =
        why_public.unwrap_or_else(|| format!("the scope is {actual}, and should be {wanted}"));
    let verdict = ConditionValue::no(Reason::ScopeMismatch, message);
    if is_owners_mistake && current.is_built() {
        plan.progress = Some(verdict.clone());
    }
    plan.subject.add_fault(audience, None, verdict);
}
