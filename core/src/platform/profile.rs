//! Defines [`Profile`], which holds everything that lbsteward knows about one platform, such as AWS
//! or Azure. Code outside this module asks the profile instead of matching on the platform. A
//! "frontend" is a Service, Ingress or Gateway that gets a load balancer.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;

use super::tagging::Tagging;
use super::{
    draft::{ConfigureError, ServiceDraft},
    scope_annotation::ScopeAnnotation,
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

/// The annotations, limits and controller behaviour of one platform. `plain::PROFILE` has the
/// default for each field.
pub struct Profile {
    /// The cloud's name, for use in messages.
    pub cloud_name: &'static str,
    /// The values of `status.platformStatus.type` in OpenShift's Infrastructure that identify this
    /// platform.
    pub(super) openshift_names: &'static [&'static str],
    /// The URL schemes of a Node's providerID that identify this platform.
    pub(super) provider_id_schemes: &'static [&'static str],
    /// The values of `providerParameters.type` that an IngressController may use on this platform.
    pub provider_types: &'static [ProviderType],
    /// The annotations that set the scope, in order of precedence. The list is empty if the
    /// platform has no standard way to request an internal load balancer.
    pub scope_annotations: &'static [ScopeAnnotation],
    /// The values of `loadBalancerClass` that set the scope. They override the annotations.
    pub(super) scope_classes: &'static [(&'static str, Scope)],
    /// Returns the scope that the Service's controller would use. It is set only on a platform with
    /// several controllers that read different scope annotations.
    pub(super) scope_by_controller: Option<fn(&Service) -> Option<Scope>>,
    /// Returns the scope that the Service is certain to get, or `None` if there is any doubt.
    /// Policies are checked against this scope. The ValidatingAdmissionPolicy implements the same
    /// rule in CEL.
    pub certain_scope: fn(&Profile, &Service) -> Option<Scope>,
    /// Checks for a setting that makes the load balancer public even if it is declared internal. If
    /// the Service has such a setting, this returns advice on how to turn it off.
    pub overrides_scope: fn(&Service) -> Option<&'static str>,
    /// True if changing the scope requires a new load balancer.
    pub is_scope_immutable: bool,
    /// The properties that cannot be changed after creation, other than the scope and [`CLASS`].
    pub immutable: &'static [ImmutableProperty],
    /// Annotations that list resources, such as Elastic IPs, which only one load balancer can use
    /// at a time.
    pub exclusive: &'static [&'static str],
    /// Annotations that name an address or a load balancer. Several Services can share it if they
    /// use different ports.
    pub addresses: &'static [&'static str],
    /// Annotations that restrict who can connect. Removing one would allow more clients.
    pub restrictions: &'static [&'static str],
    /// Annotations that allow additional clients. An annotation can be in both this list and
    /// `restrictions`. If the Service has source ranges, such an annotation adds clients to them.
    /// If the Service has none, the annotation is its only allow-list, and so restricts clients.
    pub(super) allowances: &'static [&'static str],
    /// Returns true if a dual-stack load balancer accepts all clients of an IP family for which the
    /// Service lists no source range.
    pub(super) opens_unlisted_family: fn(&Service) -> bool,
    /// Checks for a setting that makes the Service's source ranges ineffective. Returns a phrase
    /// for a message that gives the setting and the reason.
    pub(super) voids_source_ranges: fn(&Service) -> Option<&'static str>,
    /// Returns the listeners that a Service declares, with their allowed sources.
    pub service_access: fn(&Profile, &Service) -> Access,
    /// Whether lbsteward reads listeners and their sources from this cloud.
    pub reads_listeners: bool,
    /// Turns off a setting of the Service that would keep its controller from deleting the load
    /// balancer.
    pub lift_protection: fn(&mut Service),
    /// Returns the reasons why the Service's controller would not create its load balancer, or
    /// would not give it this scope.
    pub cannot_build: fn(&Service, Scope) -> Vec<String>,
    /// Returns a warning if this in-place edit of the Service interrupts traffic.
    pub disruption: fn(before: &Service, after: &Service) -> Option<String>,
    pub sends_proxy_protocol: fn(&Service) -> bool,
    /// Annotations whose values help to find a Service's load balancer in the cloud.
    pub(super) lookup_hints: &'static [&'static str],
    /// Shortens a load balancer's ID, for output with little room.
    pub short_id: fn(&str) -> String,
    /// Returns true if the Service gets a load balancer even when its type is not LoadBalancer.
    pub(super) builds_for_any_type: fn(&Service) -> bool,
    /// The default way in which tags reach a Service's load balancer, or `None` if lbsteward cannot
    /// tag it. Use [`Profile::tagging_of`], which takes the Service's controller into account.
    pub tagging: Option<Tagging>,
    /// Returns the rules to use instead of `tagging`, if the Service's controller has its own.
    pub(super) tagging_by_controller: fn(&Service) -> Option<Tagging>,
    /// How tags reach the AWS load balancer of an Ingress or a Gateway.
    pub(super) ingress_and_gateway_tagging: Option<Tagging>,
    /// Returns true if the Service's controller deletes and recreates the load balancer when the
    /// scope changes.
    pub rebuilds_for_scope: fn(&Service) -> bool,
    /// Returns the annotations that the frontend's controller cannot parse, each with a description
    /// of the expected format.
    pub unparsable: fn(&Frontend) -> Vec<(String, &'static str)>,
    /// Whether lbsteward reads the health of a load balancer's targets. If it does, a replacement
    /// waits until the new targets are healthy.
    pub reports_target_health: bool,
    /// Whether load balancers get the cluster-wide tags from OpenShift's Infrastructure.
    pub takes_global_tags: bool,
    /// The default `externalTrafficPolicy`.
    pub traffic_policy: TrafficPolicy,
    /// Translates the fields of an IngressController's spec into the Service's annotations.
    pub configure: fn(&mut ServiceDraft) -> Result<(), ConfigureError>,
    /// Runs after `configure`, and adds the annotations that depend on the existing Service.
    /// `running` is that Service, or `None` if the Service is about to be created.
    pub adapt: fn(&mut ServiceDraft, running: Option<&Service>),
}

/// A property of a load balancer that cannot be changed after creation.
pub struct ImmutableProperty {
    pub name: &'static str,
    /// Returns the property's value for a Service. The value is stored in the ledger annotation and
    /// compared later, so its wording must never change.
    pub read: fn(&Service) -> String,
    /// Returns true if the Service's controller uses this property.
    pub matters: fn(&Service) -> bool,
    /// The annotations that set the property, and those that are valid for only one value of the
    /// property. While a change of the property waits for a replacement, lbsteward leaves these
    /// annotations unchanged on the existing Service.
    pub annotations: &'static [&'static str],
}

impl Profile {
    /// Returns the properties that cannot be changed after creation, except for the scope.
    pub fn immutable_properties(&self) -> impl Iterator<Item = &'static ImmutableProperty> {
        self.immutable.iter().chain([&CLASS])
    }

    /// Returns the Service's value for each immutable property, in the form that the ledger
    /// annotation stores.
    pub fn immutable_values(&self, service: &Service) -> StringMap {
        let value = |it: &ImmutableProperty| (it.name.to_owned(), (it.read)(service));
        self.immutable_properties().map(value).collect()
    }

    /// Whether the Service has a load balancer, or is going to get one.
    pub fn has_load_balancer(&self, service: &Service) -> bool {
        let is_staying = service.metadata.deletion_timestamp.is_none();
        shows_load_balancer(service) || (is_staying && (self.builds_for_any_type)(service))
    }

    /// Returns how tags reach the frontend's load balancer, or `None` if lbsteward cannot tag it.
    pub fn tagging_of(&self, frontend: &Frontend) -> Option<Tagging> {
        match frontend {
            Frontend::Service(service) => self.service_tagging(service),
            Frontend::Direct(it, _) if !it.is_on_aws => None,
            Frontend::Direct(it, _) if it.kind == FrontendKind::Gateway => {
                self.ingress_and_gateway_tagging.map(Tagging::for_gateways)
            }
            Frontend::Direct(..) => self.ingress_and_gateway_tagging,
        }
    }

    /// Whether lbsteward reads this object's load balancer from the cloud.
    pub fn reads(&self, frontend: &Frontend) -> bool {
        self.tagging_of(frontend).is_some_and(|it| it.has_api)
    }

    /// Works like [`Self::tagging_of`], for a Service.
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

    /// Returns what the cloud client needs to find the frontend's load balancer. Returns `None` if
    /// the load balancer has not been created yet, or if lbsteward does not read it from the cloud.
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

    /// Changes the case of the tag keys in `reading` to match `keys`. Does nothing unless the cloud
    /// ignores the case of keys.
    pub fn respell<'a>(&self, reading: &mut Reading, keys: impl Iterator<Item = &'a str> + Clone) {
        if let (Some(tagging), Reading::Found(balancer)) = (&self.tagging, reading) {
            for resource in &mut balancer.resources {
                tagging.rules.respell(&mut resource.tags, keys.clone());
            }
        }
    }

    /// Returns the profile to use when lbsteward has no access to the cloud's API. Tags are then
    /// set only through the tags annotation, or not at all if that annotation is unsafe to write.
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

/// The name of the scope property in the ledger annotation and in `status.pendingReplacement`.
pub const SCOPE: &str = "scope";
/// The name of the load balancer type property, which appears in the same places as [`SCOPE`].
pub const TYPE: &str = "type";

/// The Service's `loadBalancerClass`. Kubernetes itself makes it immutable, on every platform.
pub const CLASS: ImmutableProperty = ImmutableProperty {
    name: "loadBalancerClass",
    read: |service| or_none(load_balancer_class(service)),
    matters: |_| true,
    annotations: &[],
};

/// The Service's `loadBalancerIP`, for platforms that cannot change it in place.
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

/// Returns the text that the ledger stores for an optional property.
pub fn or_none(value: Option<&str>) -> String {
    value.unwrap_or("none").to_owned()
}
