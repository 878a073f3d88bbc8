//! The platform profile for Azure: its annotations, and its rules for tags. Azure's cloud
//! controller can switch a Service between internal and public in place.

use super::{
    plain,
    profile::Profile,
    scope_annotation::{ScopeAnnotation, internal_if},
    tagging::{OverwrittenTags, Tagging},
};
use crate::{
    api::ProviderType,
    frontend::service::{SOURCE_RANGES, annotation, items},
    tags::{TagRules, annotation::Spacing},
};

pub const INTERNAL: &str = "service.beta.kubernetes.io/azure-load-balancer-internal";
const ALLOWED_RANGES: &str = "service.beta.kubernetes.io/azure-allowed-ip-ranges";
const ALLOWED_TAGS: &str = "service.beta.kubernetes.io/azure-allowed-service-tags";
pub const PROFILE: Profile = Profile {
    cloud_name: "Azure",
    openshift_names: &["Azure"],
    provider_id_schemes: &["azure"],
    provider_types: &[ProviderType::Azure],
    scope_annotations: &[ScopeAnnotation {
        key: INTERNAL,
        internal: "true",
        external: "false",
        read: |value| internal_if(value == "true"),
    }],
    restrictions: &[
        ALLOWED_RANGES,
        ALLOWED_TAGS,
        "service.beta.kubernetes.io/azure-deny-all-except-load-balancer-source-ranges",
    ],
    allowances: &[
        ALLOWED_RANGES,
        ALLOWED_TAGS,
        "service.beta.kubernetes.io/azure-pls-create",
        "service.beta.kubernetes.io/azure-pls-visibility",
        "service.beta.kubernetes.io/azure-pls-auto-approval",
    ],
    opens_unlisted_family: |_| false,
    service_access: |profile, service| {
        let [ranges, tags] =
            [ALLOWED_RANGES, ALLOWED_TAGS].map(|it| Vec::from_iter(items(service, it)));
        profile.access_with(service, &ranges, &tags)
    },
    cannot_build: |service, _| {
        let mut fields = service
            .spec
            .iter()
            .flat_map(|it| &it.load_balancer_source_ranges);
        let has_field = fields.any(|it| !it.is_empty());
        let keys = [ALLOWED_RANGES, SOURCE_RANGES].into_iter();
        let conflicting = keys.filter(|key| has_field && annotation(service, key).is_some());
        let problem = |key| {
            format!(
                "Azure's controller refuses allowedSourceRanges together with annotation {key}, and then applies no change; keep one of them"
            )
        };
        conflicting.map(problem).collect()
    },
    addresses: &[
        "service.beta.kubernetes.io/azure-load-balancer-ipv4",
        "service.beta.kubernetes.io/azure-pip-name",
    ],
    // The tags go on the Service's public IP, because the whole cluster shares the load balancer.
    tagging: Some(TAGGING),
    configure: |draft| {
        draft.annotate_internal(INTERNAL, "true");
        Ok(())
    },
    // All Services share the load balancer, so the short ID needs the name of the Service's
    // frontend IP configuration too.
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
    // The cloud controller drops a `key=value` item that contains a second "=".
    carries_equals_sign: false,
    spacing: Spacing::Trimmed,
    // The cloud controller adds tags with the Service's name and the cluster's name.
    provider_tags: 2,
    rules: &TagRules {
        max_tags: 50,
        ignores_case: true,
        uncounted: &[],
        refuses,
    },
    overwrites: OverwrittenTags::AnnotatedKeys,
    externally_managed_key: |_| None,
};

/// Returns why a tag cannot be used on Azure, or `None` if it can. Keys are compared in lower case,
/// because Azure ignores their case.
fn refuses(key: &str, _value: &str) -> Option<&'static str> {
    const OWNERSHIP_KEYS: [&str; 3] = [
        "service",
        "kubernetes-cluster-name",
        "kubernetes-dns-label-service",
    ];
    let key = key.to_ascii_lowercase();
    if key.contains('/') {
        Some(
            "Azure allows no \"/\" in a key, and would refuse the whole public IP; choose another key",
        )
    } else if OWNERSHIP_KEYS.contains(&&*key) || key.starts_with("k8s-azure-") {
        Some(
            "Azure's cloud controller uses this key as an ownership tag on its public IPs; choose another",
        )
    } else {
        None
    }
}
