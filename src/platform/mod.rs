//! What each platform's cloud controller understands. A platform is one [`Profile`] in one file.

pub mod aws;
mod azure;
mod draft;
mod gcp;
mod ibm;
pub mod openshift;
mod openstack;
mod plain;
mod scope;
pub mod spelling;

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{Service, ServicePort};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use crate::api::{Infrastructure, ProviderType, Scope, TrafficPolicy};

pub use draft::{Draft, Unmet};
pub use scope::{SOURCE_RANGES, ScopeMarker};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Platform {
    Aws,
    Azure,
    Gcp,
    OpenStack,
    Ibm,
    PowerVs,
    VSphere,
    None,
}

pub struct Profile {
    /// Values of `status.platformStatus.type` in OpenShift's Infrastructure.
    openshift_names: &'static [&'static str],
    /// Schemes of a Node's providerID.
    provider_id_schemes: &'static [&'static str],
    pub provider_types: &'static [ProviderType],
    /// Empty where the platform has no notion of scope.
    pub scope_markers: &'static [ScopeMarker],
    /// Values of `loadBalancerClass` that set the scope, whatever the annotations say.
    scope_classes: &'static [(&'static str, Scope)],
    /// Where the platform has several controllers, and they read different markers.
    scope_by_controller: Option<fn(&Service) -> Option<Scope>>,
    /// A change of scope needs a new load balancer.
    pub is_scope_fixed: bool,
    pub fixed: &'static [Fixed],
    /// List annotations whose items only one load balancer can hold at a time.
    pub exclusive: &'static [&'static str],
    /// List annotations whose items several Services can share, on different ports.
    pub addresses: &'static [&'static str],
    /// Annotations without which more clients could connect.
    restrictions: &'static [&'static str],
    /// Annotations that let further clients in.
    allowances: &'static [&'static str],
    /// The setting beside which a Service's source ranges have no effect, and why.
    voids_source_ranges: fn(&Service) -> Option<&'static str>,
    /// Why its controller would not build this Service, or not with this scope.
    pub cannot_build: fn(&Service, Scope) -> Vec<String>,
    /// What an edit that is made in place costs in traffic.
    pub disruption: fn(before: &Service, after: &Service) -> Option<String>,
    pub sends_proxy_protocol: fn(&Service) -> bool,
    pub tagging: Option<Tagging>,
    pub traffic_policy: TrafficPolicy,
    /// Turns the spec's fields into annotations.
    pub configure: fn(&mut Draft) -> Result<(), Unmet>,
    /// Completes a configured Service for the live one that it is written to, if there is one.
    pub adapt: fn(&mut Draft, running: Option<&Service>),
}

/// A property that a load balancer keeps for life.
pub struct Fixed {
    pub name: &'static str,
    /// Ledgers store the result, so its words never change.
    pub read: fn(&Service) -> String,
    /// Whether the controller that runs this Service heeds the property.
    pub matters: fn(&Service) -> bool,
    /// Annotations that set the property or suit only one of its values. They stay as they are on a
    /// live Service while a change of the property waits.
    pub annotations: &'static [&'static str],
}

/// How tags reach a load balancer.
pub struct Tagging {
    pub annotation: &'static str,
    /// Whether lbsteward can read and write the tags in the cloud itself.
    pub has_api: bool,
    /// Whether the annotation of this Service delivers this key and value whole.
    pub carries: fn(&Service, &str, &str) -> bool,
    /// How many tags the cloud controller adds of its own.
    pub provider_tags: fn(&Service) -> usize,
    /// Why this platform cannot take a key that AWS would.
    pub refuses: fn(&str) -> Option<&'static str>,
    pub overwrites: fn(&Service) -> Overwrites,
    /// The key of which a controller's complaint says that it must not be in the annotation.
    pub left_to_others: fn(complaint: &str) -> Option<&str>,
}

/// Which of a live load balancer's tags its controller keeps setting from the annotation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Overwrites {
    Nothing,
    AnnotatedKeys,
    /// It also removes those that the annotation lacks.
    Everything,
}

impl Platform {
    pub fn profile(self) -> &'static Profile {
        match self {
            Self::Aws => &aws::PROFILE,
            Self::Azure => &azure::PROFILE,
            Self::Gcp => &gcp::PROFILE,
            Self::OpenStack => &openstack::PROFILE,
            Self::Ibm => &ibm::PROFILE,
            Self::PowerVs => &ibm::POWERVS,
            Self::VSphere => &plain::VSPHERE,
            Self::None => &plain::PROFILE,
        }
    }

    /// `None` when Infrastructure does not say, as for the platform type `External`.
    pub fn of_infrastructure(infrastructure: &Infrastructure) -> Option<Self> {
        let name = infrastructure.status.platform_status.kind.as_deref()?;
        Self::find(|profile| profile.openshift_names.contains(&name))
    }

    pub fn of_provider_id(provider_id: &str) -> Option<Self> {
        let (scheme, _) = provider_id.split_once("://")?;
        Self::find(|profile| profile.provider_id_schemes.contains(&scheme))
    }

    fn find(matches: impl Fn(&Profile) -> bool) -> Option<Self> {
        <Self as strum::VariantArray>::VARIANTS
            .iter()
            .copied()
            .find(|platform| matches(platform.profile()))
    }
}

impl Profile {
    /// Its fixed properties, but for the scope.
    pub fn fixed_properties(&self) -> impl Iterator<Item = &'static Fixed> {
        self.fixed.iter().chain([&CLASS])
    }

    pub fn has_tag_api(&self) -> bool {
        self.tagging.as_ref().is_some_and(|tagging| tagging.has_api)
    }
}

/// Names of properties, as ledgers and `status.pendingReplacement` have them.
pub const SCOPE: &str = "scope";
pub const TYPE: &str = "type";

/// Kubernetes itself keeps this one fixed, on every platform.
pub const CLASS: Fixed = Fixed {
    name: "loadBalancerClass",
    read: |service| or_none(load_balancer_class(service)),
    matters: |_| true,
    annotations: &[],
};

pub const ADDRESS: Fixed = Fixed {
    name: "loadBalancerIP",
    read: |service| {
        or_none(
            service
                .spec
                .as_ref()
                .and_then(|spec| spec.load_balancer_ip.as_deref()),
        )
    },
    matters: |_| true,
    annotations: &[],
};

fn annotation<'a>(service: &'a Service, key: &str) -> Option<&'a str> {
    service.annotations().get(key).map(String::as_str)
}

/// The items of an annotation that holds a list.
pub fn items<'a>(service: &'a Service, key: &str) -> BTreeSet<&'a str> {
    let list = annotation(service, key).unwrap_or_default();
    list.split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
        .collect()
}

pub fn ports(service: &Service) -> impl Iterator<Item = &ServicePort> {
    let spec = service.spec.iter();
    spec.flat_map(|spec| spec.ports.iter().flatten())
}

fn protocols(service: &Service) -> BTreeSet<&str> {
    ports(service)
        .map(|port| port.protocol.as_deref().unwrap_or("TCP"))
        .collect()
}

pub fn load_balancer_class(service: &Service) -> Option<&str> {
    service.spec.as_ref()?.load_balancer_class.as_deref()
}

fn or_none(value: Option<&str>) -> String {
    value.unwrap_or("none").to_owned()
}

fn internal_if(internal: bool) -> Scope {
    if internal {
        Scope::Internal
    } else {
        Scope::External
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_provider_id_names_its_platform() {
        for (provider_id, expected) in [
            ("aws:///us-east-1a/i-0abc", Some(Platform::Aws)),
            ("azure:///subscriptions/s/vm", Some(Platform::Azure)),
            ("gce://project/zone/vm", Some(Platform::Gcp)),
            ("openstack://region/id", Some(Platform::OpenStack)),
            ("ibm://account///cluster/id", Some(Platform::Ibm)),
            ("ibmpowervs://region/zone/id", Some(Platform::PowerVs)),
            ("vsphere://4203", Some(Platform::VSphere)),
            ("kind://docker/kind/node", None),
            ("", None),
        ] {
            assert_eq!(Platform::of_provider_id(provider_id), expected);
        }
    }
}
