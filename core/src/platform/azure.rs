//! Azure. Its cloud controller changes the scope in place.

use super::{
    marker::{ScopeMarker, internal_if},
    plain,
    profile::Profile,
    tagging::{Overwrites, Tagging},
};
use crate::{
    api::ProviderType,
    tags::{TagRules, annotation::Spacing},
};

pub const INTERNAL: &str = "service.beta.kubernetes.io/azure-load-balancer-internal";
pub const PROFILE: Profile = Profile {
    cloud_name: "Azure",
    openshift_names: &["Azure"],
    provider_id_schemes: &["azure"],
    provider_types: &[ProviderType::Azure],
    scope_markers: &[ScopeMarker {
        key: INTERNAL,
        internal: "true",
        external: "false",
        read: |value| internal_if(value == "true"),
    }],
    restrictions: &[
        "service.beta.kubernetes.io/azure-allowed-ip-ranges",
        "service.beta.kubernetes.io/azure-allowed-service-tags",
        "service.beta.kubernetes.io/azure-deny-all-except-load-balancer-source-ranges",
    ],
    addresses: &[
        "service.beta.kubernetes.io/azure-load-balancer-ipv4",
        "service.beta.kubernetes.io/azure-pip-name",
    ],
    // These tags go on the public IP; the load balancer itself is shared by the whole cluster.
    tagging: Some(TAGGING),
    configure: |draft| {
        draft.mark_internal(INTERNAL, "true");
        Ok(())
    },
    // The cluster shares the load balancer, so only its frontend tells Services apart.
    short_id: |id| match Vec::from_iter(id.rsplit('/'))[..] {
        [frontend, _, balancer, ..] => format!("{balancer}/{frontend}"),
        _ => id.to_owned(),
    },
    ..plain::PROFILE
};

const TAGGING: Tagging = Tagging {
    annotation: "service.beta.kubernetes.io/azure-pip-tags",
    is_annotation_safe: true,
    has_api: true,
    // The cloud controller drops an item with a second "=".
    carries_equals_sign: false,
    spacing: Spacing::Trimmed,
    // The Service's name and the cluster's.
    provider_tags: 2,
    rules: &TagRules {
        max_tags: 50,
        ignores_case: true,
        uncounted: &[],
        refuses,
    },
    overwrites: Overwrites::AnnotatedKeys,
    left_to_others: |_| None,
};

/// Azure ignores the case of keys.
fn refuses(key: &str, _value: &str) -> Option<&'static str> {
    const MARKS: [&str; 3] = [
        "service",
        "kubernetes-cluster-name",
        "kubernetes-dns-label-service",
    ];
    let key = key.to_ascii_lowercase();
    if key.contains('/') {
        Some(
            "Azure allows no \"/\" in a key, and would refuse the whole public IP; choose another key",
        )
    } else if MARKS.contains(&&*key) || key.starts_with("k8s-azure-") {
        Some("Azure's cloud controller marks its public IPs with this key; choose another")
    } else {
        None
    }
}
