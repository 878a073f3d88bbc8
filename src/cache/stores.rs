//! The caches, and the questions that they answer.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use k8s_openapi::api::core::v1::{Namespace, Service};
use kube::{
    ResourceExt,
    api::DynamicObject,
    runtime::reflector::{ObjectRef, Store},
};
use lbsteward_core::{
    api::{FrontendKind, Infrastructure, IngressController, TagPolicy},
    frontend::{Catalog, Frontend, Objects, gateway},
    naming,
    plan::{Cluster, ClusterView, deletion::Cascade, openshift::object::ObjectKey},
    platform::PlatformSetup,
    policy::{Deletions, Header, Policies},
    site::Site,
    subject::NamespaceMeta,
};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::{
    confirmations::Confirmations,
    controller_errors::ErrorCache,
    frontends::FrontendCache,
    infrastructure::InfrastructureState,
    optional::{OptionalStore, Unlisted},
    summaries::{ControllerSummary, ServiceSummary},
};
use crate::kube::{
    object_id::Name,
    object_id::{ObjectId, kind_of},
    packed::{PackedStore, Summary},
    work::WorkQueue,
};

/// Live Services must not wait on an Infrastructure that never answers.
const INFRASTRUCTURE_PATIENCE: Duration = Duration::from_secs(10);
/// Nor must they wait on a list of Events.
const EVENTS_PATIENCE: Duration = Duration::from_secs(10);

pub struct Caches {
    pub controllers: PackedStore<IngressController, ControllerSummary>,
    /// For each IngressController that is being deleted, its UID and how the deletion was asked for. The
    /// object shows that only for a moment, which the watch sees and a reconcile may miss.
    pub(super) cascades: Mutex<HashMap<Name, (Option<String>, Cascade)>>,
    /// The Services with a load balancer that lbsteward has written to, or all of them while a policy covers others' objects.
    pub services: PackedStore<Service, ServiceSummary>,
    /// `services` has been filled with all of them.
    pub(super) has_all_services: AtomicBool,
    pub tag_policies: Store<TagPolicy>,
    /// `None` until the TagPolicies have been listed.
    pub(super) deleted_tag_policies: Mutex<Option<Deletions>>,
    pub exposure_policies: OptionalStore,
    /// Compiled once for each change; `None` until the first list.
    pub policies: watch::Sender<Option<Arc<Policies>>>,
    pub namespaces: Store<Namespace>,
    pub only_namespace: Option<String>,
    pub(super) site: Arc<Site>,
    /// There is one for each [`FrontendKind`].
    pub(super) controller_errors: [ErrorCache; 3],
    pub frontends: FrontendCache,
    pub records: Store<DynamicObject>,
    pub infrastructure: watch::Sender<Option<InfrastructureState>>,
    pub(super) confirmations: Confirmations,
    pub due_controllers: WorkQueue,
    /// Services without an IngressController, and the stacks of Ingresses and Gateways.
    pub due_frontends: WorkQueue,
    /// Notified when a policy's status may be out of date.
    pub recount: Notify,
}

impl Caches {
    /// Waits until a plan made from the caches would be complete.
    pub async fn synced(&self) -> anyhow::Result<()> {
        let mut infrastructure = self.infrastructure.subscribe();
        let answered = infrastructure.wait_for(Option::is_some);
        if tokio::time::timeout(INFRASTRUCTURE_PATIENCE, answered)
            .await
            .is_err()
        {
            self.learn(InfrastructureState::unreadable(
                "the API server does not answer",
            ));
        }
        self.controllers.wait_until_listed().await;
        self.namespaces.wait_until_ready().await?;
        // Their watch begins only once the policies are known.
        self.services.wait_until_listed().await;
        // Without the Events, a restart would call an object Ready for a moment although its controller fails.
        let answers = self
            .controller_errors
            .iter()
            .map(ErrorCache::wait_until_answered);
        let _ = tokio::time::timeout(EVENTS_PATIENCE, futures::future::join_all(answers)).await;
        Ok(())
    }

    pub fn infrastructure(&self) -> Option<Infrastructure> {
        self.infrastructure.borrow().as_ref()?.object.clone()
    }

    pub fn cluster(&self, platform: PlatformSetup) -> Cluster {
        let tags = self
            .infrastructure
            .borrow()
            .as_ref()
            .map(|known| known.tags.clone());
        Cluster {
            assumes_webhook: false,
            platform,
            global_tags: tags.unwrap_or_else(|| {
                InfrastructureState::unreadable("it has not been asked for yet").tags
            }),
            policies: self.policies(),
            site: self.site.clone(),
            default_class: Default::default(),
            network: self
                .infrastructure()
                .map(|it| it.network())
                .unwrap_or_default(),
        }
    }

    /// A part of the objects would give wrong groups and scopes, so the catalog is there whole or not at all.
    pub fn catalog(&self, platform: PlatformSetup) -> Result<Arc<Catalog>, Unlisted> {
        self.frontends
            .catalog(|objects| self.catalog_of(platform, objects))
    }

    pub fn catalog_of(&self, platform: PlatformSetup, objects: &Objects) -> Catalog {
        let sees_all =
            self.only_namespace.is_none() && self.has_all_services.load(Ordering::Relaxed);
        let is_services = |address: &str| {
            let is_cached = !self
                .services
                .indexed(&address.to_ascii_lowercase())
                .is_empty();
            (is_cached || sees_all).then_some(is_cached)
        };
        Catalog::of_cluster(self.cluster(platform).classes(objects), &is_services)
    }

    pub fn policies(&self) -> Arc<Policies> {
        self.policies.borrow().clone().unwrap_or_default()
    }

    /// `None` for a namespace that is not watched, or is newer than the cache.
    pub fn cached_namespace(&self, name: &str) -> Option<NamespaceMeta> {
        Some(NamespaceMeta::of(
            &*self.namespaces.get(&ObjectRef::new(name))?,
        ))
    }

    /// Returns whether a namespace does not exist, or `None` for one that is not watched.
    pub fn lacks_namespace(&self, name: &str) -> Option<bool> {
        self.watches(name)
            .then(|| self.namespaces.get(&ObjectRef::new(name)).is_none())
    }

    pub fn watches(&self, namespace: &str) -> bool {
        self.only_namespace
            .as_deref()
            .is_none_or(|only| only == namespace)
    }

    /// An operator that watches one namespace has nothing to say about a policy for others,
    /// also while its namespace does not exist.
    pub fn is_in_view(&self, policy: &Header) -> bool {
        let namespace = self.only_namespace.as_deref().map(|name| {
            self.cached_namespace(name)
                .unwrap_or_else(|| NamespaceMeta::named(name))
        });
        namespace.is_none_or(|it| !policy.excludes_namespace(&it))
    }

    /// Everything that a policy could cover. With no catalog, it leaves out what cannot be judged without one.
    pub fn covered_objects(&self, catalog: Option<&Catalog>) -> Vec<ObjectId> {
        let policies = self.policies();
        let lacks_gateways = catalog.is_none() && policies.cover(FrontendKind::Gateway);
        let mut ids = self.controllers.select("", |name, it| {
            (!it.is_leaving).then(|| name.id::<IngressController>())
        });
        if policies.cover_all_services() {
            ids.extend(self.services.select("", |name, it| {
                let is_claimed = it.is_referenced || self.has_controller(name, it);
                let awaits_gateway = lacks_gateways && it.gateway.is_some();
                (!is_claimed && !awaits_gateway).then(|| name.id::<Service>())
            }));
        }
        let direct = catalog
            .into_iter()
            .flat_map(Catalog::frontends)
            .filter(|it| {
                policies.cover(it.kind) && self.watches(&it.object.namespace().unwrap_or_default())
            });
        ids.extend(direct.map(|it| self.frontends.id(it)));
        ids
    }

    /// The Services that are this IngressController's or bear a name of its, and the one that it names.
    pub fn services_of(&self, controller: &IngressController) -> Vec<Arc<Service>> {
        let namespace = controller.metadata.namespace.as_deref();
        let mut names = BTreeSet::from_iter(self.services.indexed(Name::of(controller).text()));
        names.extend(
            controller
                .spec
                .named_service()
                .map(|name| Name::new(namespace, name)),
        );
        let family = naming::Family::of(controller);
        let shard_home =
            (namespace == Some(naming::OPERATOR_NAMESPACE)).then_some(naming::ROUTER_NAMESPACE);
        for namespace in namespace.into_iter().chain(shard_home) {
            let stem = Name::new(Some(namespace), family.stem());
            names.extend(self.services.select(stem.text(), |name, _| {
                family.includes(name.name()).then(|| name.clone())
            }));
        }
        self.services.get_all(names)
    }

    pub fn cascade(&self, controller: &IngressController) -> Option<Cascade> {
        let cascades = self.cascades.lock();
        let (uid, cascade) = cascades.get(&Name::of(controller))?;
        (*uid == controller.metadata.uid).then_some(*cascade)
    }

    pub fn owner(&self, service: &Service) -> Option<Arc<IngressController>> {
        self.controllers.get(&ServiceSummary::of(service).owner?)
    }

    /// Whether some IngressController looks after the Service.
    pub fn is_claimed(&self, service: &Service) -> bool {
        let summary = ServiceSummary::of(service);
        summary.is_referenced || self.has_controller(&Name::of(service), &summary)
    }

    fn has_controller(&self, name: &Name, service: &ServiceSummary) -> bool {
        match &service.owner {
            // An IngressController has let go of such a Service, so the policies judge it by itself.
            _ if service.is_leaving => false,
            Some(owner) => self.controllers.contains(owner),
            None => !self.controllers.indexed(name.text()).is_empty(),
        }
    }

    /// Returns the controller's own words, if its last attempt to apply the object has failed.
    pub fn provisioning_error(&self, frontend: &Frontend) -> Option<String> {
        let uid = frontend.meta().uid.as_deref();
        self.controller_errors.iter().find_map(|it| it.get(uid))
    }

    pub fn has_record(&self, key: &ObjectKey) -> bool {
        let record = ObjectRef::new_with(&key.name, key.resource.clone()).within(&key.namespace);
        self.records.get(&record).is_some()
    }

    pub fn exists(&self, id: &ObjectId) -> bool {
        let name = Name::new(id.namespace.as_deref(), &id.name);
        match kind_of(id) {
            "Service" => self.services.contains(&name),
            "IngressController" => self.controllers.contains(&name),
            _ => self.frontends.contains(id),
        }
    }

    pub fn wake(&self, id: &ObjectId) {
        let name = Name::new(id.namespace.as_deref(), &id.name);
        match kind_of(id) {
            "IngressController" => self.wake_controller(name),
            "Service" => self.due_frontends.add(name, true),
            _ => self
                .frontends
                .stack_name_of(id)
                .into_iter()
                .for_each(|it| self.due_frontends.add(it, false)),
        }
    }

    pub fn is_urgent(&self, controller: &Name) -> bool {
        self.controllers.summary(controller, |it| it.is_urgent) == Some(true)
    }

    pub(super) fn wake_controller(&self, name: Name) {
        let is_urgent = self.is_urgent(&name);
        self.due_controllers.add(name, is_urgent);
    }

    /// Whether it is known which Gateway the Service serves, as far as that matters to a policy.
    pub fn knows_gateway_of(&self, service: &Service) -> bool {
        match self.frontends.gateways().listed() {
            _ if gateway::named_by(service).is_none() => true,
            Err(Unlisted::Failed(_)) => !self.policies().cover(FrontendKind::Gateway),
            listed => listed.is_ok(),
        }
    }
}

impl ClusterView for Caches {
    fn namespace(&self, name: &str) -> NamespaceMeta {
        self.cached_namespace(name)
            .unwrap_or_else(|| NamespaceMeta::named(name))
    }

    fn gateway(&self, namespace: &str, name: &str) -> Option<Arc<DynamicObject>> {
        self.frontends.gateways().get(Some(namespace), name)
    }

    fn indexed(&self, key: &str) -> Vec<Arc<IngressController>> {
        self.controllers.get_all(self.controllers.indexed(key))
    }
}
