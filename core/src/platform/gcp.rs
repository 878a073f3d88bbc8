//! Google Cloud. Its cloud controller changes the scope in place.

use super::{
    draft::{Draft, Unmet},
    marker::{ScopeMarker, internal_if},
    plain,
    profile::Profile,
};
use crate::{
    api::{ClientAccess, ProviderType, Scope},
    frontend::service::protocols,
};

pub const TYPE: &str = "cloud.google.com/load-balancer-type";

/// The newer spelling, which wins where both stand.
const GKE_TYPE: &str = "networking.gke.io/load-balancer-type";
pub const GLOBAL_ACCESS: &str = "networking.gke.io/internal-load-balancer-allow-global-access";
pub const PROFILE: Profile = Profile {
    openshift_names: &["GCP"],
    provider_id_schemes: &["gce"],
    provider_types: &[ProviderType::Gcp],
    scope_markers: &[
        ScopeMarker {
            key: GKE_TYPE,
            internal: "Internal",
            external: "External",
            read: scope,
        },
        ScopeMarker {
            key: TYPE,
            internal: "Internal",
            external: "External",
            read: scope,
        },
    ],
    scope_classes: &[
        ("networking.gke.io/l4-regional-external", Scope::External),
        (
            "networking.gke.io/l4-regional-external-legacy",
            Scope::External,
        ),
        ("networking.gke.io/l4-regional-internal", Scope::Internal),
        (
            "networking.gke.io/l4-regional-internal-legacy",
            Scope::Internal,
        ),
    ],
    allowances: &[GLOBAL_ACCESS],
    cannot_build: |service, _| {
        let problem = "spec.ports has protocol SCTP, and Google Cloud serves only TCP and UDP";
        Vec::from_iter(
            protocols(service)
                .contains("SCTP")
                .then(|| problem.to_owned()),
        )
    },
    configure,
    ..plain::PROFILE
};

fn scope(value: &str) -> Scope {
    internal_if(matches!(value, "Internal" | "internal"))
}

fn configure(draft: &mut Draft) -> Result<(), Unmet> {
    draft.mark_internal(TYPE, "Internal");
    let access = draft
        .parameters
        .gcp
        .as_ref()
        .and_then(|gcp| gcp.client_access);
    match access.filter(|_| draft.scope == Scope::Internal) {
        Some(access) => draft.require(
            GLOBAL_ACCESS,
            &(access == ClientAccess::Global).to_string(),
            "gcp.clientAccess",
        ),
        None => Ok(()),
    }
}
