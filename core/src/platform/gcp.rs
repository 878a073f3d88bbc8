//! The platform profile for Google Cloud: its annotations, and its rules for labels, which are its
//! equivalent of tags. Its cloud controller can change a load balancer's scope in place.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    draft::{ConfigureError, ServiceDraft},
    plain,
    profile::Profile,
    scope_annotation::{ScopeAnnotation, internal_if},
    tagging::{OverwrittenTags, Tagging},
};
use crate::{
    api::{ClientAccess, ProviderType, Scope},
    frontend::service::protocols,
    tags::{TagRules, annotation::Spacing},
};

pub const TYPE: &str = "cloud.google.com/load-balancer-type";

/// The newer key for [`TYPE`]. This key takes precedence if a Service has both.
const GKE_TYPE: &str = "networking.gke.io/load-balancer-type";
pub const GLOBAL_ACCESS: &str = "networking.gke.io/internal-load-balancer-allow-global-access";
pub const PROFILE: Profile = Profile {
    cloud_name: "Google Cloud",
    openshift_names: &["GCP"],
    provider_id_schemes: &["gce"],
    provider_types: &[ProviderType::Gcp],
    scope_annotations: &[
        ScopeAnnotation {
            key: GKE_TYPE,
            internal: "Internal",
            external: "External",
            read: scope,
        },
        ScopeAnnotation {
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
    lookup_hints: HINTS,
    tagging: Some(TAGGING),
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

/// The annotation for a load balancer's labels. If a Service has it, the cloud controller replaces
/// all labels of the forwarding rule.
pub const LABELS: &str = "cloud.google.com/load-balancer-resource-labels";
/// The annotations that lbsteward needs when it looks up the load balancer in Google Cloud: the
/// labels annotation, and those in which GKE's newer controller records the names of its forwarding
/// rules.
const HINTS: &[&str] = &[
    LABELS,
    "service.kubernetes.io/tcp-forwarding-rule",
    "service.kubernetes.io/udp-forwarding-rule",
    "service.kubernetes.io/l3-forwarding-rule",
    "service.kubernetes.io/tcp-forwarding-rule-ipv6",
    "service.kubernetes.io/udp-forwarding-rule-ipv6",
    "service.kubernetes.io/l3-forwarding-rule-ipv6",
];

const TAGGING: Tagging = Tagging {
    annotation: LABELS,
    is_annotation_safe: false,
    has_api: true,
    carries_equals_sign: false,
    spacing: Spacing::Trimmed,
    provider_tags: 0,
    rules: &TagRules {
        max_tags: 64,
        ignores_case: false,
        uncounted: &[],
        refuses,
    },
    overwrites: OverwrittenTags::Nothing,
    externally_managed_key: |_| None,
};

/// Returns why a tag cannot be used as a Google Cloud label, or `None` if it can.
fn refuses(key: &str, value: &str) -> Option<&'static str> {
    static TEXT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^[\p{Ll}\p{Lo}\p{N}_-]{0,63}$").expect("a valid pattern"));
    if !TEXT.is_match(key) || !key.starts_with(char::is_alphabetic) {
        Some(
            "the key of a Google Cloud label starts with a letter, and has up to 63 lower-case letters, digits, _ and -",
        )
    } else if !TEXT.is_match(value) {
        Some("the value of a Google Cloud label has up to 63 lower-case letters, digits, _ and -")
    } else {
        key.starts_with("goog-")
            .then_some("keys that start with goog- are Google's own; choose another")
    }
}

fn scope(value: &str) -> Scope {
    internal_if(matches!(value, "Internal" | "internal"))
}

fn configure(draft: &mut ServiceDraft) -> Result<(), ConfigureError> {
    draft.annotate_internal(TYPE, "Internal");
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
