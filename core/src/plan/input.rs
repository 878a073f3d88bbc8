//! The inputs from which lbsteward computes a plan, which is the list of writes that one object
//! needs. [`Cluster`] holds the cluster-wide settings, and [`ObservedState`] holds the current
//! state of the object and of the objects related to it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, LazyLock},
};

use k8s_openapi::{api::core::v1::Service, jiff::Timestamp};
use kube::{ResourceExt, core::DynamicObject};

use super::{default_class::DefaultClass, openshift::object::OpenShiftObject};
use crate::{
    annotations::AnnotationSlot,
    api::{Infrastructure, IngressController, Network, OpenShiftConfig, Scope},
    frontend::{Classes, ClasslessHandler, Frontend, Objects, service::address},
    ledger::LEDGER,
    ownership,
    platform::{Platform, PlatformSetup},
    policy::{Finding, Policies, Selection, evaluate},
    site::SiteSettings,
    subject::{DeclaredConfig, NamespaceMeta, ScopeFacts, ScopeReading, Subject},
    sync::LastSync,
    tags::{self, InvalidTag, Tags},
};

/// The settings that apply to every object in a cluster.
#[derive(Debug, Clone, Default)]
pub struct Cluster {
    pub platform: PlatformSetup,
    pub global_tags: GlobalTags,
    pub policies: Arc<Policies>,
    pub network: Network,
    pub site: Arc<SiteSettings>,
    /// The webhooks that give new Services a `loadBalancerClass`. They matter only for manifests,
    /// because a stored Service already has its class.
    pub default_class: DefaultClass,
    /// Whether to assume, when checking manifests, that lbsteward's webhook will see each object
    /// being created.
    pub assumes_webhook: bool,
}

impl Cluster {
    /// Returns what is needed to determine which controller serves an Ingress or a Gateway.
    pub fn classes<'a>(&'a self, objects: &'a Objects) -> Classes<'a> {
        let classless = match (&self.global_tags, self.platform.kind) {
            // Only OpenShift has an Infrastructure object to read global tags from.
            (GlobalTags::Read(_), _) => ClasslessHandler::OpenShiftRouter,
            (_, Platform::Gcp) => ClasslessHandler::Gke,
            _ => ClasslessHandler::DefaultClass,
        };
        Classes {
            objects,
            classless,
            passive: &self.site.passive_classes,
        }
    }

    pub fn with_policies(&self, policies: Policies) -> Self {
        Self {
            policies: Arc::new(policies),
            ..self.clone()
        }
    }

    pub fn new(platform: impl Into<PlatformSetup>) -> Self {
        Self {
            platform: platform.into(),
            ..Self::default()
        }
    }
}

/// The `resourceTags` of OpenShift's Infrastructure object. A failed read has its own variant, so
/// that it is never mistaken for an empty set of tags.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum GlobalTags {
    #[default]
    Absent,
    Read(Tags),
    Unreadable(String),
}

impl GlobalTags {
    /// Returns the valid tags and, separately, the invalid ones. An invalid tag is skipped, so that
    /// it does not block every load balancer.
    pub fn of(infrastructure: &Infrastructure) -> (Self, Vec<InvalidTag>) {
        let (mut valid, mut invalid) = (Tags::new(), Vec::new());
        for tag in infrastructure.resource_tags() {
            match tags::parse_tag(&tag.key, &tag.value) {
                Ok(tag) => valid.extend([tag]),
                Err(error) => invalid.push(error),
            }
        }
        (Self::Read(valid), invalid)
    }
}

/// The current state that is relevant to one IngressController, or to one Service, Ingress or
/// Gateway that has no IngressController. [`super::ClusterView`] assembles it.
#[derive(Debug, Clone, Default)]
pub struct ObservedState {
    /// For an IngressController, these are the Services that it owns, the Service that its spec
    /// refers to, and any other Service with a name that it would use. For a Service without an
    /// IngressController, this is just that Service.
    pub services: Vec<Arc<Service>>,
    /// What is known of each object's load balancer, by the object's name.
    pub syncs: BTreeMap<String, LastSync>,
    /// OpenShift's IngressController of the same name.
    pub native: OpenShiftObject,
    /// The IngressController's OpenShift DNSRecord.
    pub record: OpenShiftObject,
    /// An OpenShift IngressController that lbsteward did not create, but that affects this
    /// IngressController, such as the one whose router pods it selects. See
    /// `native::neighbour_key`.
    pub neighbour: OpenShiftObject,
    /// OpenShift's cluster-wide DNS and ingress settings.
    pub openshift: OpenShiftConfig,
    /// If the spec refers to an existing Service, every IngressController that has that Service as
    /// its `existingService`. This one can be among them. For `adoptService`, the Service's current
    /// owner can be too.
    pub claimants: Vec<Arc<IngressController>>,
    /// Other IngressControllers that may ask for something that only one load balancer can have,
    /// such as a node port.
    pub rivals: Vec<Arc<IngressController>>,
    pub reverts: OwnerReverts,
    pub namespace: NamespaceMeta,
    /// The namespace of the Services, if it is not the IngressController's namespace. That is the
    /// case for an OpenShift shard.
    pub service_namespace: Option<NamespaceMeta>,
    /// The Gateway that the Service serves, and its namespace.
    pub gateway: Option<(Arc<DynamicObject>, NamespaceMeta)>,
    /// The object to plan, if it is an Ingress or a Gateway with its own load balancer rather than
    /// a Service.
    pub direct: Option<Frontend>,
    /// Whether the object is being created, and so has no load balancer yet. Only the webhook can
    /// know that, but `check --assume-webhook` assumes it.
    pub is_new: bool,
    /// The annotation changes that the Ingress's group does not allow yet, each with what the
    /// Ingress does instead.
    pub turns: BTreeMap<AnnotationSlot, GroupDecision>,
    pub now: Timestamp,
}

/// What an Ingress does instead of changing an annotation that applies to its whole group. The AWS
/// Load Balancer Controller stops a group if two of its Ingresses have different values.
#[derive(Debug, Clone, PartialEq)]
pub enum GroupDecision {
    /// The Ingress waits, because another Ingress has to change first.
    Waits,
    /// The Ingress temporarily removes the old value, so that another Ingress can write the new
    /// one.
    RemovesOldValue,
    /// Another Ingress has a different value. `why` completes the phrase "because the change ...".
    /// `removes_value` is true if this Ingress should remove its own value, which is currently
    /// stopping the group.
    Conflict { why: String, removes_value: bool },
}

/// The inputs for planning one IngressController.
#[derive(Clone, Copy)]
pub struct PlanInput<'a> {
    pub controller: &'a IngressController,
    pub cluster: &'a Cluster,
    pub observed: &'a ObservedState,
    pub selection: &'a Selection<'a>,
}

/// What the operator remembers about an object whose owner, such as a GitOps tool, reverts
/// lbsteward's writes.
#[derive(Debug, Clone, Default)]
pub struct OwnerReverts {
    /// The annotations and labels that lbsteward has had to rewrite too often. Label keys have the
    /// prefix `label:`.
    pub contested: BTreeSet<String>,
    /// A copy of the last planned ledger (the annotation that records what lbsteward wrote), in
    /// case the owner removes that annotation too.
    pub ledger: Option<String>,
}

impl OwnerReverts {
    /// Puts the remembered ledger on `frontend`, if `frontend` has none.
    pub fn restore_ledger(&self, frontend: &mut Frontend) {
        if let Some(text) = self
            .ledger
            .as_ref()
            .filter(|_| !frontend.annotations().contains_key(LEDGER))
        {
            frontend
                .annotations_mut()
                .insert(LEDGER.to_owned(), text.clone());
        }
    }
}

impl ObservedState {
    /// Returns what is known about the load balancer of the object called `name`.
    pub fn sync(&self, name: &str) -> &LastSync {
        static NOTHING: LazyLock<LastSync> = LazyLock::new(LastSync::default);
        self.syncs.get(name).unwrap_or(&NOTHING)
    }

    /// Returns the Ingress or Gateway in `direct`, if any, and then the Services.
    pub fn frontends(&self) -> impl Iterator<Item = Frontend> {
        let services = self.services.iter().cloned().map(Frontend::Service);
        self.direct.iter().cloned().chain(services)
    }

    /// Returns the namespace that ExposurePolicies are matched against, which is the namespace of
    /// the Services.
    pub fn home(&self) -> &NamespaceMeta {
        self.service_namespace.as_ref().unwrap_or(&self.namespace)
    }
}

impl PlanInput<'_> {
    /// Gives the object the owner references that the IngressController's `deletionPolicy` calls
    /// for.
    pub fn set_owner(&self, object: &mut DynamicObject) {
        let namespace_uid = self.observed.namespace.uid.as_deref();
        ownership::write_owner(&mut object.metadata, self.controller, namespace_uid);
    }

    /// Returns the scope of the Service's load balancer as it was last read from the cloud. After a
    /// restart, the value comes from the IngressController's status until the next read.
    pub fn read_scope(&self, service: &Service) -> Option<Scope> {
        if let Some(balancer) = self.observed.sync(&service.name_any()).balancer.as_ref() {
            return Some(balancer.scope);
        }
        let reported = self.controller.status.as_ref()?.load_balancer.as_ref()?;
        let has_same_address = reported.address.as_deref() == Some(address(service)?);
        reported
            .scope
            .filter(|_| reported.id.is_some() && has_same_address)
    }

    /// Returns the facts about the scope of a Service that has no load balancer yet.
    pub fn proposed_scope(&self, service: Service) -> ScopeFacts {
        self.own_scope(&service.into(), ScopeReading::Unobtainable)
    }

    /// Returns the facts about the scope of one of the IngressController's own Services. `read` is
    /// what is known about the load balancer's real scope.
    pub fn own_scope(&self, service: &Frontend, read: ScopeReading) -> ScopeFacts {
        let (profile, owner) = (self.cluster.platform.profile(), self.controller.name_any());
        let mut facts = ScopeFacts::of(service, profile, Some(&owner), read);
        // On a platform that has no scope annotation, rely on the spec. A private address does not
        // disprove `External`, because the load balancer may be behind NAT.
        let stated = self.controller.spec.load_balancer().and_then(|it| it.scope);
        if !profile.has_scope() && stated == Some(Scope::External) {
            (facts.declared, facts.doubt) = (stated, None);
            facts.remedy = "set loadBalancer.scope: Internal on its IngressController".to_owned();
        }
        facts
    }

    /// Returns the first policy finding that forbids creating a load balancer with the tags and
    /// annotations in `declared` and with this scope.
    pub fn blocker(&self, declared: Option<DeclaredConfig>, scope: ScopeFacts) -> Option<Finding> {
        let proposal = Subject {
            declared,
            scopes: vec![scope],
            ..Subject::default()
        };
        evaluate(self.selection, &proposal)
            .into_iter()
            .find(|it| it.blocks)
    }
}
