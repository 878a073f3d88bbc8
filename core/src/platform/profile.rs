//! What lbsteward has to know about a platform.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;

use super::tagging::Tagging;
use super::{
    draft::{Draft, Unmet},
    marker::ScopeMarker,
};
use crate::{
    access::Access,
    api::{FrontendKind, ProviderType, Scope, TrafficPolicy},
    cloud::{Lookup, Reading},
    frontend::{
        Frontend, FrontendId,
        service::{load_balancer_class, shows_load_balancer},
    },
    string_map::StringMap,
};

pub struct Profile {
    /// The cloud's name, in messages.
    pub cloud_name: &'static str,
    /// Values of `status.platformStatus.type` in OpenShift's Infrastructure.
    pub(super) openshift_names: &'static [&'static str],
    /// Schemes of a Node's providerID.
    pub(super) provider_id_schemes: &'static [&'static str],
    pub provider_types: &'static [ProviderType],
    /// Empty where the platform has no notion of scope.
    pub scope_markers: &'static [ScopeMarker],
    /// Values of `loadBalancerClass` that set the scope, whatever the annotations say.
    pub(super) scope_classes: &'static [(&'static str, Scope)],
    /// Where the platform has several controllers, and they read different markers.
    pub(super) scope_by_controller: Option<fn(&Service) -> Option<Scope>>,
    /// For policies: the scope that the Service is certain to get. The admission policy says the same in CEL.
    pub certain_scope: fn(&Profile, &Service) -> Option<Scope>,
    /// If a setting makes the load balancer public whatever its scope is, this says how to end that.
    pub overrides_scope: fn(&Service) -> Option<&'static str>,
    /// A change of scope needs a new load balancer.
    pub is_scope_immutable: bool,
    pub immutable: &'static [ImmutableProperty],
    /// List annotations whose items only one load balancer can hold at a time.
    pub exclusive: &'static [&'static str],
    /// List annotations whose items several Services can share, on different ports.
    pub addresses: &'static [&'static str],
    /// Annotations without which more clients could connect.
    pub(super) restrictions: &'static [&'static str],
    /// Annotations that let further clients in. One that adds to the source ranges, and restricts without them, is in both lists.
    pub(super) allowances: &'static [&'static str],
    /// Whether a dual-stack load balancer admits everyone of an IP family for which the Service lists no range.
    pub(super) opens_unlisted_family: fn(&Service) -> bool,
    /// The setting beside which a Service's source ranges have no effect, and why.
    pub(super) voids_source_ranges: fn(&Service) -> Option<&'static str>,
    /// The listeners that a Service asks for.
    pub service_access: fn(&Profile, &Service) -> Access,
    /// Whether lbsteward reads listeners and their sources from this cloud.
    pub reads_listeners: bool,
    /// Turns off a setting of the Service that would keep its controller from deleting the load balancer.
    pub lift_protection: fn(&mut Service),
    /// Why its controller would not build this Service, or not with this scope.
    pub cannot_build: fn(&Service, Scope) -> Vec<String>,
    /// What an edit that is made in place costs in traffic.
    pub disruption: fn(before: &Service, after: &Service) -> Option<String>,
    pub sends_proxy_protocol: fn(&Service) -> bool,
    /// Annotations that help to find a Service's load balancer in the cloud.
    pub(super) lookup_hints: &'static [&'static str],
    /// What stands for a load balancer's id where there is little room.
    pub short_id: fn(&str) -> String,
    /// Whether a Service gets a load balancer although it is not of type LoadBalancer.
    pub(super) builds_for_any_type: fn(&Service) -> bool,
    /// How tags reach a Service's load balancer. [`Profile::tagging_of`] adapts that to the Service's controller.
    pub tagging: Option<Tagging>,
    pub(super) tagging_by_controller: fn(&Service) -> Option<Tagging>,
    /// How tags reach the AWS load balancer of an Ingress or a Gateway.
    pub(super) direct_tagging: Option<Tagging>,
    /// Whether the Service's controller deletes a live load balancer to give it another scope.
    pub rebuilds_for_scope: fn(&Service) -> bool,
    /// The annotations on which the frontend's controller fails, each with the form that it expects.
    pub unparsable: fn(&Frontend) -> Vec<(String, &'static str)>,
    /// Whether lbsteward reads the health of a load balancer's targets. A replacement then waits for it.
    pub reports_target_health: bool,
    /// Whether the tags of OpenShift's Infrastructure count.
    pub takes_global_tags: bool,
    pub traffic_policy: TrafficPolicy,
    /// Turns the spec's fields into annotations.
    pub configure: fn(&mut Draft) -> Result<(), Unmet>,
    /// Completes a configured Service for the live one that it is written to, if there is one.
    pub adapt: fn(&mut Draft, running: Option<&Service>),
}

/// A property that a load balancer keeps for life.
pub struct ImmutableProperty {
    pub name: &'static str,
    /// Ledgers store the result, so its words never change.
    pub read: fn(&Service) -> String,
    /// Whether the controller that runs this Service heeds the property.
    pub matters: fn(&Service) -> bool,
    /// Annotations that set the property or suit only one of its values. They stay as they are on a
    /// live Service while a change of the property waits.
    pub annotations: &'static [&'static str],
}

impl Profile {
    /// Its fixed properties, but for the scope.
    pub fn immutable_properties(&self) -> impl Iterator<Item = &'static ImmutableProperty> {
        self.immutable.iter().chain([&CLASS])
    }

    /// The Service's value for each of those, as a ledger records them.
    pub fn immutable_values(&self, service: &Service) -> StringMap {
        let value = |it: &ImmutableProperty| (it.name.to_owned(), (it.read)(service));
        self.immutable_properties().map(value).collect()
    }

    /// Whether the Service has a load balancer, or is going to get one.
    pub fn has_load_balancer(&self, service: &Service) -> bool {
        let is_staying = service.metadata.deletion_timestamp.is_none();
        shows_load_balancer(service) || (is_staying && (self.builds_for_any_type)(service))
    }

    pub fn tagging_of(&self, frontend: &Frontend) -> Option<Tagging> {
        match frontend {
            Frontend::Service(service) => self.service_tagging(service),
            Frontend::Direct(it, _) if !it.is_on_aws => None,
            Frontend::Direct(it, _) if it.kind == FrontendKind::Gateway => {
                self.direct_tagging.map(Tagging::for_gateways)
            }
            Frontend::Direct(..) => self.direct_tagging,
        }
    }

    /// Whether lbsteward reads this object's load balancer from the cloud.
    pub fn reads(&self, frontend: &Frontend) -> bool {
        self.tagging_of(frontend).is_some_and(|it| it.has_api)
    }

    pub fn service_tagging(&self, service: &Service) -> Option<Tagging> {
        (self.tagging_by_controller)(service).or(self.tagging)
    }

    /// Returns the listeners that the object asks for.
    pub fn access(&self, frontend: &Frontend) -> Arc<Access> {
        match frontend {
            Frontend::Service(service) => Arc::new((self.service_access)(self, service)),
            Frontend::Direct(it, _) => it.access.clone(),
        }
    }

    /// Returns `None` until the frontend's load balancer has been built.
    pub fn lookup(&self, frontend: &Frontend) -> Option<Lookup> {
        let address = frontend.address().unwrap_or_default();
        let hint = |&key: &&str| Some((key.to_owned(), frontend.annotations().get(key)?.clone()));
        let addresses = frontend.addresses().into_iter();
        let (own, nlb) = (self.access(frontend), frontend.frontend_nlb_access());
        Some(Lookup {
            named_groups: nlb
                .into_iter()
                .chain([&own])
                .flat_map(|it| it.named_groups())
                .collect(),
            reads_settings: false,
            frontend: FrontendId::of(frontend)
                .filter(|_| frontend.is_built() && self.reads(frontend))?,
            stack: frontend.direct().map(|it| Box::new(it.stack.clone())),
            address: address.to_owned(),
            known_parts: None,
            other_addresses: addresses
                .filter(|it| *it != address)
                .map(str::to_owned)
                .collect(),
            hints: self.lookup_hints.iter().filter_map(hint).collect(),
        })
    }

    /// Spells the keys of a reading as `keys` are spelt, on a cloud that ignores their case.
    pub fn respell<'a>(&self, reading: &mut Reading, keys: impl Iterator<Item = &'a str> + Clone) {
        if let (Some(tagging), Reading::Found(balancer)) = (&self.tagging, reading) {
            for resource in &mut balancer.resources {
                tagging.rules.respell(&mut resource.tags, keys.clone());
            }
        }
    }

    /// What is left when lbsteward does not read the cloud: tags travel by annotation only, or not at all.
    pub(super) const fn without_cloud_api(mut self) -> Self {
        match &mut self.tagging {
            Some(tagging) if tagging.is_annotation_safe => tagging.has_api = false,
            _ => (self.tagging, self.takes_global_tags) = (None, false),
        }
        self
    }

    pub fn has_tag_api(&self) -> bool {
        self.tagging.as_ref().is_some_and(|tagging| tagging.has_api)
    }
}

/// Names of properties, as ledgers and `status.pendingReplacement` have them.
pub const SCOPE: &str = "scope";
pub const TYPE: &str = "type";

/// Kubernetes itself keeps this one fixed, on every platform.
pub const CLASS: ImmutableProperty = ImmutableProperty {
    name: "loadBalancerClass",
    read: |service| or_none(load_balancer_class(service)),
    matters: |_| true,
    annotations: &[],
};
pub const ADDRESS: ImmutableProperty = ImmutableProperty {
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

pub fn or_none(value: Option<&str>) -> String {
    value.unwrap_or("none").to_owned()
}
