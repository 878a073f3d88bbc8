//! The platform profile for OpenStack, whose load balancers are provided by Octavia. It lists the
//! annotations that OpenStack's cloud controller reads.

use std::net::IpAddr;

use super::{
    draft::{ConfigureError, ServiceDraft},
    plain,
    profile::{self, Profile},
    scope_annotation::{ScopeAnnotation, internal_if},
};
use crate::{
    api::{ProviderType, Scope},
    frontend::service::annotation,
};

const INTERNAL: &str = "service.beta.kubernetes.io/openstack-internal-load-balancer";
const PROXY_PROTOCOL: &str = "loadbalancer.openstack.org/proxy-protocol";

/// The annotation that puts the Service on another Service's load balancer.
const SHARED: &str = "loadbalancer.openstack.org/load-balancer-id";

pub const PROFILE: Profile = Profile {
    openshift_names: &["OpenStack"],
    provider_id_schemes: &["openstack"],
    provider_types: &[ProviderType::OpenStack],
    scope_annotations: &[ScopeAnnotation {
        key: INTERNAL,
        internal: "true",
        external: "false",
        read: |value| internal_if(value == "true"),
    }],
    // A shared load balancer may be public, whatever this Service's annotation says.
    certain_scope: |profile, service| {
        profile
            .agreed_scope(service)
            .filter(|&scope| scope == Scope::External || annotation(service, SHARED).is_none())
    },
    is_scope_immutable: true,
    immutable: &[profile::ADDRESS],
    exclusive: &["loadbalancer.openstack.org/port-id"],
    addresses: &[SHARED],
    sends_proxy_protocol: |service| {
        matches!(
            annotation(service, PROXY_PROTOCOL),
            Some("true" | "v1" | "v2")
        )
    },
    cannot_build: |service, scope| {
        let is_unsafe = scope == Scope::Internal && annotation(service, SHARED).is_some();
        Vec::from_iter(is_unsafe.then(|| {
            format!(
                "{SHARED} shares another Service's load balancer, which may be public, so it \
                 cannot be combined with scope: Internal; drop one of them"
            )
        }))
    },
    configure,
    ..plain::PROFILE
};

fn configure(draft: &mut ServiceDraft) -> Result<(), ConfigureError> {
    draft.annotate_internal(INTERNAL, "true");
    let floating = draft
        .parameters
        .openstack
        .as_ref()
        .and_then(|it| it.floating_ip.as_ref());
    let Some(floating) = floating.filter(|ip| !ip.is_empty()) else {
        return Ok(());
    };
    let address = &mut draft.service.spec.get_or_insert_default().load_balancer_ip;
    let problem = if draft.scope == Scope::Internal {
        "cannot be combined with scope: Internal"
    } else if floating.parse::<IpAddr>().is_err() {
        "is not an IP address"
    } else if address.get_or_insert(floating.clone()) != floating {
        "differs from spec.service.loadBalancerIP"
    } else {
        return Ok(());
    };
    Err(ConfigureError::Invalid(format!(
        "openstack.floatingIP {floating:?} {problem}"
    )))
}
