//! What a live Service cannot take of the spec, judged by what is there: the load balancer as read
//! back, and the controller that really runs it.

use std::fmt;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{desired::Wanted, stored::StoredService};
use crate::{
    api::Scope,
    exposure::{Basis, Exposure},
    platform::{self, ImmutableProperty, Profile},
};

/// The property that changes when an IngressController leaves its `existingService` for a Service of its own.
pub const EXISTING_SERVICE: &str = "existingService";

#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    pub property: &'static str,
    pub from: String,
    pub to: String,
    pub cause: Cause,
    /// The Service could take it, and it waits only for an approval.
    pub is_in_place: bool,
    pub becomes_public: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// The spec says so.
    Edit,
    /// The spec no longer names a scope, and the default would make the load balancer public.
    Default,
    /// A policy's annotation asks for it.
    Policy,
    /// The load balancer is not what its Service was written to ask for.
    Mismatch,
    /// The same, and writing the spec to the Service would make its controller rebuild it.
    MismatchAndEdit,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} to {}", self.property, self.from, self.to)
    }
}

pub fn between(profile: &Profile, stored: &StoredService, wanted: &Wanted) -> Vec<Change> {
    let immutable = profile.immutable_properties();
    let with_cause = |change: Change| match wanted.until_approved {
        Some(_) => Change {
            cause: Cause::Policy,
            ..change
        },
        None => change,
    };
    let immutable: Vec<Change> = immutable
        .filter_map(|property| immutable_change(property, stored, &wanted.template))
        .map(with_cause)
        .collect();
    // An edit of the scope that could be made in place waits with the others, and is approved with them.
    let scope = scope_change(profile, stored, wanted)
        .map(with_cause)
        .filter(|it| !(it.is_in_place && it.cause == Cause::Edit && immutable.is_empty()));
    scope.into_iter().chain(immutable).collect()
}

fn immutable_change(
    property: &ImmutableProperty,
    stored: &StoredService,
    wanted: &Service,
) -> Option<Change> {
    let (from, to) = (
        stored.ledger.created_with.get(property.name)?,
        (property.read)(wanted),
    );
    // A class is immutable, so the live one is never drift, even if a webhook chose it.
    let is_there = property.name == platform::CLASS.name && (property.read)(&stored.service) == to;
    // The default for what neither of them names can depend on the class.
    let seen = |template: &Service| (property.read)(&stored.with_injected_class(template));
    let is_applied =
        property.name != platform::CLASS.name && *from == (property.read)(&stored.applied);
    let (from, to) = if is_applied {
        (&seen(&stored.applied), seen(wanted))
    } else {
        (from, to)
    };
    (*from != to && !is_there && (property.matters)(&stored.running)).then(|| Change {
        property: property.name,
        from: from.clone(),
        to,
        cause: Cause::Edit,
        is_in_place: false,
        becomes_public: false,
    })
}

fn scope_change(profile: &Profile, stored: &StoredService, wanted: &Wanted) -> Option<Change> {
    let asked = stored.asked_scope?;
    let actual = stored.exposure(profile).scope;
    let before = Exposure::default().with_scope(Some(asked), Basis::Declared);
    let after = Exposure::default().with_scope(Some(wanted.scope), wanted.scope_basis);
    let rewrites_a_marker = profile.scope_markers.iter().any(|marker| {
        let value = wanted.template.annotations().get(marker.key);
        value.is_some() && value != stored.applied.annotations().get(marker.key)
    });
    let (from, cause) = if after.widens_unasked(&before) {
        (Some(asked), Cause::Default)
    } else if actual == Some(wanted.scope) {
        return None;
    } else if asked != wanted.scope {
        (Some(asked), Cause::Edit)
    } else if !profile.is_scope_immutable {
        return None;
    } else if rewrites_a_marker {
        (actual, Cause::MismatchAndEdit)
    } else {
        (Some(actual?), Cause::Mismatch)
    };
    Some(Change {
        property: platform::SCOPE,
        from: from.as_ref().map_or("unknown".to_owned(), Scope::to_string),
        to: wanted.scope.to_string(),
        cause,
        is_in_place: !profile.is_scope_immutable,
        becomes_public: wanted.scope == Scope::External,
    })
}

/// Whether the Service is written as the spec asks, whatever its controller made of that.
pub fn is_written_as_asked(changes: &[Change]) -> bool {
    changes.iter().all(|change| change.cause == Cause::Mismatch)
}

/// Whether only a default would make the successor of an internal load balancer public.
pub fn leaves_internal_unasked(wanted: &Wanted) -> bool {
    let internal = Exposure::default().with_scope(Some(Scope::Internal), Basis::Declared);
    let next = Exposure::default().with_scope(Some(wanted.scope), wanted.scope_basis);
    next.widens_unasked(&internal)
}
