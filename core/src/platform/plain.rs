//! The profiles for platforms that provide no load balancers, such as bare metal and vSphere.
//! There, an add-on such as MetalLB implements the Service, and only the user's own annotations can
//! configure it. `PROFILE` also supplies the defaults for the profiles of all other platforms.

use super::profile::Profile;
use crate::api::{ProviderType, TrafficPolicy};

pub const PROFILE: Profile = Profile {
    cloud_name: "the cloud",
    openshift_names: &[
        "None",
        "BareMetal",
        "Nutanix",
        "Libvirt",
        "oVirt",
        "KubeVirt",
    ],
    provider_id_schemes: &[],
    provider_types: &[ProviderType::BareMetal, ProviderType::Nutanix],
    scope_annotations: &[],
    scope_classes: &[],
    scope_by_controller: None,
    certain_scope: Profile::agreed_scope,
    overrides_scope: |_| None,
    is_scope_immutable: false,
    immutable: &[],
    exclusive: &[],
    addresses: &[],
    restrictions: &[],
    allowances: &[],
    // kube-proxy applies the source ranges to each IP family separately.
    opens_unlisted_family: |_| true,
    voids_source_ranges: |_| None,
    service_access: Profile::plain_access,
    reads_listeners: false,
    lift_protection: |_| (),
    cannot_build: |_, _| Vec::new(),
    disruption: |_, _| None,
    sends_proxy_protocol: |_| false,
    lookup_hints: &[],
    short_id: str::to_owned,
    builds_for_any_type: |_| false,
    tagging: None,
    tagging_by_controller: |_| None,
    ingress_and_gateway_tagging: None,
    rebuilds_for_scope: |_| false,
    unparsable: |_| Vec::new(),
    reports_target_health: false,
    takes_global_tags: true,
    traffic_policy: TrafficPolicy::Local,
    configure: |_| Ok(()),
    adapt: |_, _| (),
};
pub const VSPHERE: Profile = Profile {
    openshift_names: &["VSphere"],
    provider_id_schemes: &["vsphere"],
    provider_types: &[ProviderType::VSphere],
    ..PROFILE
};
