//! Finds the changes in a spec that cannot be applied to a live Service right away, because they
//! need a new load balancer or an approval. An example is a change of scope on AWS. The spec is
//! compared with the load balancer as read from the cloud, under the rules of the controller that
//! really manages that load balancer.

use std::fmt;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{desired::DesiredState, stored::StoredService};
use crate::{
    api::Scope,
    exposure::{Evidence, Exposure},
    platform::{self, ImmutableProperty, Profile},
};

/// The `Change::property` for an IngressController that switches from `spec.existingService` to a
/// Service of its own.
pub const EXISTING_SERVICE: &str = "existingService";

/// A change to one property of a load balancer that needs a replacement or an approval.
#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    pub property: &'static str,
    pub from: String,
    pub to: String,
    pub cause: Cause,
    /// Whether the existing load balancer can take the change, so that only an approval is needed.
    pub is_in_place: bool,
    pub becomes_public: bool,
}

/// Why a `Change` is needed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// The spec explicitly asks for the new value.
    Edit,
    /// The spec no longer specifies a scope, and the default would make the load balancer public.
    Default,
    /// An annotation that a policy sets asks for the new value.
    Policy,
    /// The load balancer's real scope differs from the scope that its Service asks for.
    Mismatch,
    /// The real scope is wrong or unknown, and the spec would also rewrite a scope annotation.
    /// Writing that annotation would make the Service's controller rebuild the load balancer.
    MismatchAndScopeAnnotationEdit,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} to {}", self.property, self.from, self.to)
    }
}

/// Compares the existing Service, `stored`, with the state that the spec asks for, `wanted`.
/// Returns the changes that need a replacement or an approval.
pub fn between(profile: &Profile, stored: &StoredService, wanted: &DesiredState) -> Vec<Change> {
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
    // An explicit scope edit that can be made in place needs no approval by itself. If other
    // changes need a replacement, the scope edit waits for the same approval.
    let scope = scope_change(profile, stored, wanted)
        .map(with_cause)
        .filter(|it| !(it.is_in_place && it.cause == Cause::Edit && immutable.is_empty()));
    scope.into_iter().chain(immutable).collect()
}

/// Returns the change of `property` that `wanted` asks for. Returns `None` if the value stays the
/// same, or if the Service's controller ignores the property.
fn immutable_change(
    property: &ImmutableProperty,
    stored: &StoredService,
    wanted: &Service,
) -> Option<Change> {
    let (from, to) = (
        stored.ledger.created_with.get(property.name)?,
        (property.read)(wanted),
    );
    // `loadBalancerClass` is immutable, so the live value cannot be drift, even if a webhook set
    // it. If the spec asks for that value, nothing has to change.
    let has_class_already =
        property.name == platform::CLASS.name && (property.read)(&stored.service) == to;
    // A property's default can depend on the class, and a webhook may have given the Service one.
    // So read the property from the old and the new settings as if both had that class. This is
    // possible only if the last applied settings still have the value that the ledger records.
    let read_with_class =
        |template: &Service| (property.read)(&stored.with_injected_class(template));
    let can_reread =
        property.name != platform::CLASS.name && *from == (property.read)(&stored.applied);
    let (from, to) = if can_reread {
        (&read_with_class(&stored.applied), read_with_class(wanted))
    } else {
        (from, to)
    };
    (*from != to && !has_class_already && (property.matters)(&stored.running)).then(|| Change {
        property: property.name,
        from: from.clone(),
        to,
        cause: Cause::Edit,
        is_in_place: false,
        becomes_public: false,
    })
}

/// Returns the change that gives the load balancer the scope in `wanted`, if one is needed. A real
/// scope that differs from the requested one counts only where the scope is immutable.
fn scope_change(
    profile: &Profile,
    stored: &StoredService,
    wanted: &DesiredState,
) -> Option<Change> {
    let asked = stored.asked_scope?;
    let actual = stored.exposure(profile).scope;
    let before = Exposure::default().with_scope(Some(asked), Evidence::Declared);
    let after = Exposure::default().with_scope(Some(wanted.scope), wanted.scope_basis);
    let rewrites_scope_annotation = profile.scope_annotations.iter().any(|scope_annotation| {
        let value = wanted.template.annotations().get(scope_annotation.key);
        value.is_some() && value != stored.applied.annotations().get(scope_annotation.key)
    });
    let (from, cause) = if after.widens_unasked(&before) {
        (Some(asked), Cause::Default)
    } else if actual == Some(wanted.scope) {
        return None;
    } else if asked != wanted.scope {
        (Some(asked), Cause::Edit)
    } else if !profile.is_scope_immutable {
        return None;
    } else if rewrites_scope_annotation {
        (actual, Cause::MismatchAndScopeAnnotationEdit)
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

/// Whether the Service that `changes` were computed for already has the settings that the spec asks
/// for. That is also true if its controller built a load balancer with the wrong scope.
pub fn is_written_as_asked(changes: &[Change]) -> bool {
    changes.iter().all(|change| change.cause == Cause::Mismatch)
}

/// Whether the load balancer would be public only because the spec specifies no scope. Such a spec
/// must not turn an internal load balancer into a public one without an approval.
pub fn is_public_by_default(wanted: &DesiredState) -> bool {
    let internal = Exposure::default().with_scope(Some(Scope::Internal), Evidence::Declared);
    let next = Exposure::default().with_scope(Some(wanted.scope), wanted.scope_basis);
    next.widens_unasked(&internal)
}
