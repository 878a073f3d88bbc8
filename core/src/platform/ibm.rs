//! The platform profiles for IBM Cloud and PowerVS. The two share a cloud controller, so they use
//! the same annotations.

use super::{
    draft::{ConfigureError, ServiceDraft},
    plain,
    profile::Profile,
    scope_annotation::{ScopeAnnotation, internal_if},
};
use crate::{
    api::{ProviderType, RouterProtocol, Scope, TrafficPolicy},
    frontend::service::items,
};

const IP_TYPE: &str = "service.kubernetes.io/ibm-load-balancer-cloud-provider-ip-type";
pub const FEATURES: &str = "service.kubernetes.io/ibm-load-balancer-cloud-provider-enable-features";
const PROXY_FEATURE: &str = "proxy-protocol";
pub const PROFILE: Profile = Profile {
    openshift_names: &["IBMCloud"],
    provider_id_schemes: &["ibm"],
    provider_types: &[ProviderType::Ibm],
    scope_annotations: &[ScopeAnnotation {
        key: IP_TYPE,
        internal: "private",
        external: "public",
        read: |value| internal_if(value == "private"),
    }],
    is_scope_immutable: true,
    // IBM's load balancers run on separate nodes, which may not have a router pod.
    traffic_policy: TrafficPolicy::Cluster,
    sends_proxy_protocol: |service| items(service, FEATURES).contains(PROXY_FEATURE),
    configure,
    ..plain::PROFILE
};
pub const POWERVS: Profile = Profile {
    openshift_names: &["PowerVS"],
    provider_id_schemes: &["ibmpowervs"],
    ..PROFILE
};

fn configure(draft: &mut ServiceDraft) -> Result<(), ConfigureError> {
    let ip_type = match draft.scope {
        Scope::Internal => "private",
        Scope::External => "public",
    };
    draft.default(IP_TYPE, ip_type);
    match draft.parameters.ibm.as_ref().and_then(|ibm| ibm.protocol) {
        Some(RouterProtocol::Proxy) => draft.include(FEATURES, PROXY_FEATURE, "ibm.protocol"),
        Some(RouterProtocol::Tcp) if (PROFILE.sends_proxy_protocol)(draft.service) => {
            Err(draft.contradiction(FEATURES, "ibm.protocol: TCP"))
        }
        _ => Ok(()),
    }
}
