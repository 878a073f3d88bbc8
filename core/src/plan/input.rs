//! What a plan is made from.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, LazyLock},
};

use k8s_openapi::{api::core::v1::Service, jiff::Timestamp};
use kube::{ResourceExt, core::DynamicObject};

use super::{default_class::DefaultClass, openshift::object::OpenShiftObject};
use crate::{
    annotations::Slot,
    api::{Infrastructure, IngressController, Network, OpenShiftConfig, Scope},
    frontend::{Classes, Classless, Frontend, Objects, service::address},
    ledger::LEDGER,
    ownership,
    platform::{Platform, PlatformSetup},
    policy::{Finding, Policies, Selection, evaluate},
    site::Site,
    subject::{Declared, NamespaceMeta, ScopeFacts, ScopeReading, Subject},
    sync::LastSync,
    tags::{self, InvalidTag, Tags},
};

/// What is the same for every object in a cluster.
#[derive(Debug, Clone, Default)]
pub struct Cluster {
    pub platform: PlatformSetup,
    pub global_tags: GlobalTags,
    pub policies: Arc<Policies>,
    pub network: Network,
    pub site: Arc<Site>,
    /// Only manifests need it, because a stored Service has its class already.
    pub default_class: DefaultClass,
    /// For manifests: the webhook is going to see each object created.
    pub assumes_webhook: bool,
}

impl Cluster {
    pub fn classes<'a>(&'a self, objects: &'a Objects) -> Classes<'a> {
        let classless = match (&self.global_tags, self.platform.kind) {
            (GlobalTags::Read(_), _) => Classless::OpenShiftRouter,
            (_, Platform::Gcp) => Classless::Gke,
            _ => Classless::DefaultClass,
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

/// OpenShift's `resourceTags`. What could not be read is never an empty set.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum GlobalTags {
    #[default]
    Absent,
    Read(Tags),
    Unreadable(String),
}

impl GlobalTags {
    /// Also returns the tags that had to be left out; they must not stop every load balancer.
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

/// What exists for one IngressController, or for one object that has none. [`super::ClusterView`] assembles it.
#[derive(Debug, Clone, Default)]
pub struct Observed {
    /// Services that bear one of its names, whoever made them, and the one that it names.
    pub services: Vec<Arc<Service>>,
    /// What is known of each object's load balancer, by the object's name.
    pub syncs: BTreeMap<String, LastSync>,
    /// OpenShift's IngressController of the same name.
    pub native: OpenShiftObject,
    pub record: OpenShiftObject,
    /// Someone else's native IngressController; see `native::neighbour_key`.
    pub neighbour: OpenShiftObject,
    pub openshift: OpenShiftConfig,
    /// Every IngressController that has the Service which this one names as its `existingService`, or owns it.
    pub claimants: Vec<Arc<IngressController>>,
    /// Other IngressControllers that may claim what only one load balancer can hold.
    pub rivals: Vec<Arc<IngressController>>,
    pub reverts: OwnerReverts,
    pub namespace: NamespaceMeta,
    /// That of the Services, where it is another: a shard's.
    pub service_namespace: Option<NamespaceMeta>,
    /// The Gateway that the Service serves, and its namespace.
    pub gateway: Option<(Arc<DynamicObject>, NamespaceMeta)>,
    /// The Ingress or Gateway that is planned, in place of any Service.
    pub direct: Option<Frontend>,
    /// The object is being created, so it has no load balancer yet. Only the webhook knows that.
    pub is_new: bool,
    /// The changes of annotations that the Ingress's group does not allow right now.
    pub turns: BTreeMap<Slot, Turn>,
    pub now: Timestamp,
}

/// Why an Ingress does not change an annotation that holds for its whole group.
#[derive(Debug, Clone, PartialEq)]
pub enum Turn {
    /// Another Ingress goes first.
    Waits,
    /// It removes the old value for now, so that another Ingress can write the new one.
    LetsGo,
    /// Another Ingress has another value. `why` completes a sentence about the change. With `lets_go`, this
    /// Ingress has a value that stops the group right now.
    Conflict { why: String, lets_go: bool },
}

/// The inputs of one plan.
#[derive(Clone, Copy)]
pub struct PlanInput<'a> {
    pub controller: &'a IngressController,
    pub cluster: &'a Cluster,
    pub observed: &'a Observed,
    pub selection: &'a Selection<'a>,
}

/// What the operator remembers of an owner that undoes its writes.
#[derive(Debug, Clone, Default)]
pub struct OwnerReverts {
    /// Annotations, and labels behind `label:`, that were written again too often.
    pub contested: BTreeSet<String>,
    /// The ledger as last planned, for an owner that wipes it too.
    pub ledger: Option<String>,
}

impl OwnerReverts {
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

impl Observed {
    pub fn sync(&self, name: &str) -> &LastSync {
        static NOTHING: LazyLock<LastSync> = LazyLock::new(LastSync::default);
        self.syncs.get(name).unwrap_or(&NOTHING)
    }

    pub fn frontends(&self) -> impl Iterator<Item = Frontend> {
        let services = self.services.iter().cloned().map(Frontend::Service);
        self.direct.iter().cloned().chain(services)
    }

    /// The namespace that ExposurePolicies go by.
    pub fn home(&self) -> &NamespaceMeta {
        self.service_namespace.as_ref().unwrap_or(&self.namespace)
    }
}

impl PlanInput<'_> {
    /// Gives the object the owner references that the IngressController's `deletionPolicy` calls for.
    pub fn set_owner(&self, object: &mut DynamicObject) {
        let namespace_uid = self.observed.namespace.uid.as_deref();
        ownership::write_owner(&mut object.metadata, self.controller, namespace_uid);
    }

    /// After a restart, status has the last reading until there is a new one.
    pub fn read_scope(&self, service: &Service) -> Option<Scope> {
        if let Some(balancer) = self.observed.sync(&service.name_any()).balancer.as_ref() {
            return Some(balancer.scope);
        }
        let reported = self.controller.status.as_ref()?.load_balancer.as_ref()?;
        let is_same = reported.address.as_deref() == Some(address(service)?);
        reported.scope.filter(|_| reported.id.is_some() && is_same)
    }

    /// Returns the facts about the scope of a Service that has no load balancer yet.
    pub fn proposed_scope(&self, service: Service) -> ScopeFacts {
        self.own_scope(&service.into(), ScopeReading::Unobtainable)
    }

    /// Returns the facts about the scope of one of the IngressController's own Services.
    pub fn own_scope(&self, service: &Frontend, read: ScopeReading) -> ScopeFacts {
        let (profile, owner) = (self.cluster.platform.profile(), self.controller.name_any());
        let mut facts = ScopeFacts::of(service, profile, Some(&owner), read);
        // No annotation says it there. A private address does not refute it, because NAT may stand in front.
        let stated = self.controller.spec.load_balancer().and_then(|it| it.scope);
        if !profile.has_scope() && stated == Some(Scope::External) {
            (facts.declared, facts.doubt) = (stated, None);
            facts.remedy = "set loadBalancer.scope: Internal on its IngressController".to_owned();
        }
        facts
    }

    /// Returns the first finding that forbids a load balancer with these tags and this scope.
    pub fn blocker(&self, declared: Option<Declared>, scope: ScopeFacts) -> Option<Finding> {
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
