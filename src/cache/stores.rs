//! The caches, and the questions that they answer.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, OnceLock, atomic::AtomicBool},
    time::Duration,
};

use k8s_openapi::api::core::v1::{Namespace, Service};
use kube::{
    api::DynamicObject,
    runtime::reflector::{ObjectRef, Store},
};
use lbsteward_core::{
    api::{FrontendKind, Infrastructure, IngressController, TagPolicy},
    frontend::{Frontend, gateway},
    naming,
    plan::{Cluster, ClusterView, deletion::Cascade, openshift::object::ObjectKey},
    platform::PlatformSetup,
    policy::{Deletions, Header, Policies},
    site::Site,
    subject::NamespaceMeta,
};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{
    confirmations::Confirmations,
    controller_errors::ErrorCache,
    frontends::FrontendCache,
    infrastructure::InfrastructureState,
    optional::{OptionalStore, Unlisted},
    summaries::{ControllerSummary, ServiceSummary, gateway_key},
};
use crate::kube::{
    due::DueSet,
    object_id::{Kind, Name, ObjectId},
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
    pub(super) platform: OnceLock<PlatformSetup>,
    /// There is one for each [`FrontendKind`].
    pub(super) controller_errors: [ErrorCache; 3],
    pub frontends: FrontendCache,
    pub records: Store<DynamicObject>,
    pub infrastructure: watch::Sender<Option<InfrastructureState>>,
    pub(super) confirmations: Confirmations,
    pub due_controllers: WorkQueue,
    /// Services without an IngressController, and the stacks of Ingresses and Gateways.
    pub due_frontends: WorkQueue,
    /// The objects whose part in the policies' counts may have changed, and the policies whose status may be out of date.
    pub recount: DueSet<ObjectId>,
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
        self.has_controller(&Name::of(service), &ServiceSummary::of(service))
    }

    pub(super) fn has_controller(&self, name: &Name, service: &ServiceSummary) -> bool {
        match &service.owner {
            _ if service.is_referenced => true,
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

    /// An Ingress or a Gateway counts only while it has a load balancer of its own.
    pub fn exists(&self, id: &ObjectId) -> bool {
        match id.kind {
            Kind::Service => self.services.contains(&id.name),
            Kind::IngressController => self.controllers.contains(&id.name),
            _ => self.frontends.stack_name_of(id).is_some(),
        }
    }

    pub fn wake(&self, id: &ObjectId) {
        match id.kind {
            Kind::IngressController => self.wake_controller(id.name.clone()),
            Kind::Service => self.wake_service(id.name.clone(), true),
            _ => {
                if let Some(stack) = self.frontends.stack_name_of(id) {
                    self.due_frontends.add(stack, false);
                }
            }
        }
    }

    pub fn is_urgent(&self, controller: &Name) -> bool {
        self.controllers.summary(controller, |it| it.is_urgent) == Some(true)
    }

    pub(super) fn wake_controller(&self, name: Name) {
        let is_urgent = self.is_urgent(&name);
        self.recount.add(name.id(Kind::IngressController));
        self.due_controllers.add(name, is_urgent);
    }

    pub(super) fn wake_service(&self, name: Name, is_urgent: bool) {
        self.recount.add(name.id(Kind::Service));
        self.due_frontends.add(name, is_urgent);
    }

    /// Makes those of the Services due that no IngressController owns.
    pub(super) fn wake_unowned(&self, mut services: Vec<Name>) {
        services.retain(|name| self.services.summary(name, |it| it.is_referenced) == Some(false));
        for name in services {
            self.wake_service(name, false);
        }
    }

    /// `None` stands for every namespace.
    pub(super) fn wake_stacks(&self, namespace: Option<&str>) {
        for stack in self.frontends.stack_names_in(namespace) {
            self.due_frontends.add(stack, false);
        }
    }

    pub fn wake_all(&self) {
        self.recount.add_everything();
        self.wake_inside(None);
    }

    /// `None` stands for every namespace.
    pub(super) fn wake_inside(&self, namespace: Option<&str>) {
        let prefix = namespace.map_or(String::new(), |it| format!("{it}/"));
        for name in self.controllers.select(&prefix, |it, _| Some(it.clone())) {
            self.wake_controller(name);
        }
        self.wake_unowned(self.services.select(&prefix, |it, _| Some(it.clone())));
        self.wake_unowned(self.services.indexed_under(&gateway_key(&prefix)));
        self.wake_stacks(namespace);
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
