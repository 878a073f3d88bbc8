//! Loads a Service that lbsteward owns into a `StoredService`. That type combines three sources:
//! the Service in the API server, its ledger (the annotation that records what lbsteward wrote),
//! and the scope that was read from the cloud.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{Service, ServicePort, ServiceSpec};
use kube::ResourceExt;

use super::merge;
use crate::{
    api::{ReplacedService, Scope},
    condition::ConditionValue,
    exposure::{Evidence, Exposure},
    frontend::service,
    ledger::{LEDGER, Ledger, Template},
    naming,
    plan::{input::PlanInput, last_admitted::LastAdmitted},
    platform::{self, Profile},
    string_map::StringMap,
};

/// A Service that lbsteward owns, with its parsed ledger and the facts derived from both.
pub struct StoredService {
    pub service: Arc<Service>,
    pub ledger: Ledger,
    /// The number in the Service's name: 1 for `NAME-lb`, 2 for `NAME-lb-2`, and so on. It is 0 for
    /// any other name, such as that of an adopted Service.
    pub ordinal: u32,
    /// The fields that lbsteward last applied to the Service.
    pub applied: Service,
    /// The Service as its controller will see it after drift is repaired: the live object,
    /// including what others have added, with lbsteward's annotations restored.
    pub running: Service,
    /// Whether the ledger lacks the Service's role in a replacement. A ledger written by 0.1.0 has
    /// no roles, and a ledger can also be lost.
    pub has_unknown_role: bool,
    /// The scope that lbsteward asked for. It is `None` only on a platform without scopes, when no
    /// scope is recorded.
    pub asked_scope: Option<Scope>,
    /// The load balancer's real scope, if it has been read.
    pub read_scope: Option<Scope>,
}

impl StoredService {
    /// Loads a Service that lbsteward manages. Fails if its ledger is unreadable or was written for
    /// another platform.
    pub fn open(input: PlanInput, service: Arc<Service>) -> Result<Self, ConditionValue> {
        let ledger = Ledger::for_platform(&service.metadata, input.cluster.platform)?;
        Ok(Self::with_ledger(input, service, ledger))
    }

    /// Loads a hand-made Service for adoption. Its current settings become the baseline (`applied`)
    /// that the spec is compared with. They are not recorded as written by lbsteward, so lbsteward
    /// will not remove them.
    pub fn adopt(input: PlanInput, service: Arc<Service>) -> Result<Self, ConditionValue> {
        let previous = Ledger::for_platform(&service.metadata, input.cluster.platform)?;
        let mut ledger = Ledger {
            adopted: true,
            tags: previous.tags,
            policy_annotations: previous.policy_annotations,
            direct: previous.direct,
            removing: previous.removing,
            spared: previous.spared,
            existing: previous.existing,
            unknown: previous.unknown,
            ..Ledger::default()
        };
        ledger.created_with = input.cluster.platform.profile().immutable_values(&service);
        if input.read_scope(&service) == Some(Scope::Internal) {
            ledger
                .created_with
                .insert(platform::SCOPE.to_owned(), Scope::Internal.to_string());
        }
        // Build the baseline from a temporary ledger that lists the current settings as managed.
        let mut baseline = ledger.clone();
        baseline.managed.annotations = service
            .annotations()
            .keys()
            .filter(|key| *key != LEDGER)
            .cloned()
            .collect();
        baseline.managed.ports = service::ports(&service).map(service::port_key).collect();
        baseline.managed.fields = [platform::ADDRESS.name, merge::SOURCE_RANGES_FIELD]
            .map(str::to_owned)
            .into();
        ledger.managed.applied = Some(Template::of(&owned_part(&service, &baseline)));
        Ok(Self::with_ledger(input, service, ledger))
    }

    fn with_ledger(input: PlanInput, service: Arc<Service>, mut ledger: Ledger) -> Self {
        let profile = input.cluster.platform.profile();
        let asked_scope = asked_scope(input, &service, &ledger);
        if ledger.created_with.is_empty() {
            // The ledger was lost, so take the immutable properties from the Service itself.
            ledger.created_with = profile.immutable_values(&service);
        }
        let mut applied = (ledger.managed.applied.as_ref())
            .and_then(|it| it.whole_service(&input.controller.spec, Some(&service)))
            .unwrap_or_else(|| owned_part(&service, &ledger));
        if asked_scope == Some(Scope::Internal) && ledger.managed.applied.is_none() {
            profile.annotate_internal(&mut applied, &service);
        }
        for property in profile.immutable_properties() {
            let recorded = ledger.created_with.entry(property.name.to_owned());
            recorded.or_insert_with(|| (property.read)(&applied));
        }
        let mut running = Service::clone(&service);
        running
            .annotations_mut()
            .extend(applied.annotations().clone());
        if asked_scope == Some(Scope::Internal) {
            profile.annotate_internal(&mut running, &service);
        }
        Self {
            has_unknown_role: ledger.managed.applied.is_none()
                && ledger.succession.activated_at.is_none()
                && ledger.succession.retired_at.is_none(),
            ordinal: naming::ordinal(&input.controller.name_any(), &service.name_any())
                .unwrap_or(0),
            read_scope: input.read_scope(&service),
            service,
            ledger,
            applied,
            running,
            asked_scope,
        }
    }

    pub fn name(&self) -> String {
        self.service.name_any()
    }

    /// Whether a newer Service has taken the traffic over from this one.
    pub fn is_retired(&self) -> bool {
        self.ledger.succession.retired_at.is_some()
    }

    /// Whether this adopted Service needs no scope annotation. That is the case if the Service
    /// specifies no scope, and its controller's default already gives it the requested one. The
    /// result is false for a Service that was not adopted.
    pub fn has_implicit_scope(&self, profile: &Profile) -> bool {
        self.ledger.adopted
            && profile.scope(&self.service).is_none()
            && self.read_scope.is_some()
            && self.read_scope == self.asked_scope
    }

    /// Returns who can connect to the load balancer. The scope is the one read from the cloud, if
    /// known. Otherwise it follows from the Service's settings. On a platform without scopes, the
    /// requested scope is used instead of those settings.
    pub fn exposure(&self, profile: &Profile) -> Exposure {
        let declared = profile.exposure(&self.running);
        match self.read_scope {
            Some(read) => declared.with_scope(Some(read), Evidence::ReadBack),
            None if profile.has_scope() => declared,
            None => declared.with_scope(self.asked_scope, Evidence::Declared),
        }
    }

    /// Returns the settings in `template` as the load balancer's controller would see them on this
    /// Service: with the `loadBalancerClass` that a webhook set, if any.
    pub fn with_injected_class(&self, template: &Service) -> Service {
        let mut seen = template.clone();
        if service::load_balancer_class(&self.applied).is_none() {
            let class = &mut seen.spec.get_or_insert_default().load_balancer_class;
            let injected = service::load_balancer_class(&self.service);
            *class = class.take().or(injected.map(str::to_owned));
        }
        seen
    }
}

/// Returns the scope that lbsteward asked for. The ledger takes precedence over the live
/// annotations, because a hand edit of an annotation is drift that must be repaired.
///
/// If the ledger has no scope, the IngressController's status may still record that this Service is
/// internal. That record counts only if the ledger was lost, or if the platform has no scope
/// annotation. Otherwise the annotations decide.
fn asked_scope(input: PlanInput, service: &Service, ledger: &Ledger) -> Option<Scope> {
    let profile = input.cluster.platform.profile();
    let is_reported = input.controller.reported_service() == service.metadata.name.as_deref();
    let may_have_lost_scope = ledger.platform.is_none() || !profile.has_scope();
    let remembered = || {
        let was_internal = is_reported
            && may_have_lost_scope
            && LastAdmitted::of(input.controller)?.stays_internal;
        was_internal.then_some(Scope::Internal)
    };
    let annotated = || {
        profile
            .has_scope()
            .then(|| profile.annotated_scope(service))
    };
    ledger.scope().or_else(remembered).or_else(annotated)
}

/// Returns the fields of `service` that the ledger lists as set by lbsteward, with their live
/// values. This is for a ledger that records the names of those fields but not their values. The
/// selector, the traffic policy and the IP family settings are always included, and node ports
/// never are.
fn owned_part(service: &Service, ledger: &Ledger) -> Service {
    let live = service.spec.clone().unwrap_or_default();
    let listed = |all: &StringMap, keys: &std::collections::BTreeSet<String>| {
        let mut ours = all.clone();
        ours.retain(|key, _| keys.contains(key));
        Some(ours)
    };
    let ports = service::ports(service)
        .filter(|port| ledger.managed.ports.contains(&service::port_key(port)))
        .map(|port| ServicePort {
            node_port: None,
            ..port.clone()
        });
    let owns = |field: &str| ledger.managed.fields.contains(field);
    let is_declared = |class: &String| ledger.created_with.get(platform::CLASS.name) == Some(class);
    let mut part = Service::default();
    part.metadata.annotations = listed(service.annotations(), &ledger.managed.annotations);
    part.metadata.labels = listed(service.labels(), &ledger.managed.labels);
    part.spec = Some(ServiceSpec {
        type_: Some("LoadBalancer".to_owned()),
        ports: Some(ports.collect()),
        selector: live.selector,
        external_traffic_policy: live.external_traffic_policy,
        ip_family_policy: live.ip_family_policy,
        ip_families: live.ip_families,
        load_balancer_class: live.load_balancer_class.filter(is_declared),
        load_balancer_ip: live
            .load_balancer_ip
            .filter(|_| owns(platform::ADDRESS.name)),
        load_balancer_source_ranges: (live.load_balancer_source_ranges)
            .filter(|_| owns(merge::SOURCE_RANGES_FIELD)),
        ..ServiceSpec::default()
    });
    part
}

/// Returns the Service's name and address, for `status.replacement`.
pub fn named(service: &Service) -> ReplacedService {
    ReplacedService {
        service_name: service.name_any(),
        address: service::address(service).map(str::to_owned),
    }
}
