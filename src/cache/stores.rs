//! Defines [`Caches`], which holds all of the operator's watch caches and work queues, and the
//! queries on it. The watches that fill the caches are started in `triggers.rs`.
//!
//! To "wake" an object is to queue it for a reconcile. A "stack" is the set of Ingresses, or the
//! Gateway, that one load balancer serves; a stack is queued as a whole.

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
    plan::{Cluster, ClusterView, deletion::DeletionPropagation, openshift::object::ObjectKey},
    platform::PlatformSetup,
    policy::{Deletions, Policies, PolicyHeader},
    site::SiteSettings,
    subject::NamespaceMeta,
};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{
    confirmations::Confirmations,
    controller_errors::ErrorCache,
    frontends::FrontendCache,
    infrastructure::InfrastructureState,
    optional::{CacheUnavailable, OptionalStore},
    summaries::{ControllerSummary, ServiceSummary, gateway_key},
};
use crate::kube::{
    due::DueSet,
    object_id::{Kind, Name, ObjectId},
    packed::{PackedStore, Summary},
    work::WorkQueue,
};

/// How long startup waits for OpenShift's Infrastructure object. Existing Services must be
/// reconciled even if that request is never answered.
const INFRASTRUCTURE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long startup waits for the first lists of Events.
const EVENTS_TIMEOUT: Duration = Duration::from_secs(10);

/// The operator's cached view of the cluster, and its work queues.
pub struct Caches {
    pub controllers: PackedStore<IngressController, ControllerSummary>,
    /// For each IngressController that is being deleted, its UID and the deletion's propagation
    /// policy. The object's finalizers show that policy only for a moment, so the watch records the
    /// policy here in case the reconcile comes too late.
    pub(super) cascades: Mutex<HashMap<Name, (Option<String>, DeletionPropagation)>>,
    /// The Services that have a load balancer. All of them are cached while some policy covers
    /// objects that have no IngressController. Otherwise only the Services that lbsteward has
    /// written to are cached.
    pub services: PackedStore<Service, ServiceSummary>,
    /// Whether `services` holds all Services that have a load balancer.
    pub(super) has_all_services: AtomicBool,
    pub tag_policies: Store<TagPolicy>,
    /// What is known about deleted TagPolicies, or `None` until the TagPolicies have been listed.
    pub(super) deleted_tag_policies: Mutex<Option<Deletions>>,
    pub exposure_policies: OptionalStore,
    /// The compiled policies, or `None` until the policies have been listed.
    pub policies: watch::Sender<Option<Arc<Policies>>>,
    pub namespaces: Store<Namespace>,
    /// The value of `--watch-namespace`.
    pub only_namespace: Option<String>,
    /// Configured facts that lbsteward cannot discover, such as which address ranges are internal.
    pub(super) site: Arc<SiteSettings>,
    /// Empty until `set_platform` is called. The watches start before the platform is detected.
    pub(super) platform: OnceLock<PlatformSetup>,
    /// The errors that load balancer controllers report in Events, indexed by [`FrontendKind`].
    pub(super) controller_errors: [ErrorCache; 3],
    /// The Ingresses and Gateways, and the objects that configure them.
    pub frontends: FrontendCache,
    /// The metadata of the OpenShift DNSRecords that lbsteward created.
    pub records: Store<DynamicObject>,
    /// OpenShift's Infrastructure object, or `None` until the first attempt to read it has ended.
    pub infrastructure: watch::Sender<Option<InfrastructureState>>,
    pub(super) confirmations: Confirmations,
    /// The work queue of IngressControllers.
    pub due_controllers: WorkQueue,
    /// The work queue of Services that have no IngressController, and of stacks.
    pub due_frontends: WorkQueue,
    /// The work list for updating the policies' status. It holds the objects that must be counted
    /// again in that status, and the policies whose status may be out of date.
    pub recount: DueSet<ObjectId>,
}

impl Caches {
    /// Waits until the caches hold everything that a reconcile needs.
    pub async fn synced(&self) -> anyhow::Result<()> {
        let mut infrastructure = self.infrastructure.subscribe();
        let answered = infrastructure.wait_for(Option::is_some);
        if tokio::time::timeout(INFRASTRUCTURE_TIMEOUT, answered)
            .await
            .is_err()
        {
            self.set_infrastructure(InfrastructureState::unreadable(
                "the API server does not answer",
            ));
        }
        self.controllers.wait_until_listed().await;
        self.namespaces.wait_until_ready().await?;
        // The watch on Services starts after the policies are listed, so this waits for both.
        self.services.wait_until_listed().await;
        // Without the Events, an object whose controller is failing would briefly be reported as
        // Ready after a restart.
        let answers = self
            .controller_errors
            .iter()
            .map(ErrorCache::wait_until_answered);
        let _ = tokio::time::timeout(EVENTS_TIMEOUT, futures::future::join_all(answers)).await;
        Ok(())
    }

    pub fn infrastructure(&self) -> Option<Infrastructure> {
        self.infrastructure.borrow().as_ref()?.object.clone()
    }

    /// Returns the cluster-wide inputs of a reconcile, such as the policies and the global tags.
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
                InfrastructureState::unreadable("it has not been requested yet").tags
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

    /// Returns `None` for a namespace that is not watched, or that the cache does not have yet.
    pub fn cached_namespace(&self, name: &str) -> Option<NamespaceMeta> {
        Some(NamespaceMeta::of(
            &*self.namespaces.get(&ObjectRef::new(name))?,
        ))
    }

    /// Returns whether a namespace is missing from the cluster, or `None` if it is not watched.
    pub fn lacks_namespace(&self, name: &str) -> Option<bool> {
        self.watches(name)
            .then(|| self.namespaces.get(&ObjectRef::new(name)).is_none())
    }

    pub fn watches(&self, namespace: &str) -> bool {
        self.only_namespace
            .as_deref()
            .is_none_or(|only| only == namespace)
    }

    /// Returns whether this operator reports on a policy. An operator that watches one namespace
    /// ignores the policies whose selector excludes that namespace. If the namespace does not
    /// exist, the selector is matched against its name alone.
    pub fn is_in_view(&self, policy: &PolicyHeader) -> bool {
        let namespace = self.only_namespace.as_deref().map(|name| {
            self.cached_namespace(name)
                .unwrap_or_else(|| NamespaceMeta::named(name))
        });
        namespace.is_none_or(|it| !policy.excludes_namespace(&it))
    }

    /// Returns the cached Services that matter to an IngressController. These are the Services that
    /// it owns, any Service with a name that lbsteward could generate for it, and the Service in
    /// `existingService` or `adoptService`.
    pub fn services_of(&self, controller: &IngressController) -> Vec<Arc<Service>> {
        let namespace = controller.metadata.namespace.as_deref();
        let mut names = BTreeSet::from_iter(self.services.indexed(Name::of(controller).text()));
        names.extend(
            controller
                .spec
                .named_service()
                .map(|name| Name::new(namespace, name)),
        );
        let service_names = naming::ServiceNames::of(controller);
        // An OpenShift router shard can be declared in the ingress operator's namespace, but its
        // Services are in the router namespace.
        let shard_home =
            (namespace == Some(naming::OPERATOR_NAMESPACE)).then_some(naming::ROUTER_NAMESPACE);
        for namespace in namespace.into_iter().chain(shard_home) {
            let stem = Name::new(Some(namespace), service_names.stem());
            names.extend(self.services.select(stem.text(), |name, _| {
                service_names.includes(name.name()).then(|| name.clone())
            }));
        }
        self.services.get_all(names)
    }

    /// Returns the propagation policy with which the IngressController is being deleted, if the
    /// watch saw a foreground or orphan deletion.
    pub fn cascade(&self, controller: &IngressController) -> Option<DeletionPropagation> {
        let cascades = self.cascades.lock();
        let (uid, cascade) = cascades.get(&Name::of(controller))?;
        (*uid == controller.metadata.uid).then_some(*cascade)
    }

    /// Returns the IngressController that the Service was created for, if it is cached.
    pub fn owner(&self, service: &Service) -> Option<Arc<IngressController>> {
        self.controllers.get(&ServiceSummary::of(service).owner?)
    }

    /// Returns whether some IngressController owns the Service or has it as its `existingService`.
    /// Always false for a Service that is being deleted.
    pub fn is_claimed(&self, service: &Service) -> bool {
        self.has_controller(&Name::of(service), &ServiceSummary::of(service))
    }

    pub(super) fn has_controller(&self, name: &Name, service: &ServiceSummary) -> bool {
        match &service.owner {
            _ if service.is_referenced => true,
            // No IngressController manages a Service that is being deleted, so the policies
            // evaluate that Service on its own.
            _ if service.is_deleting => false,
            Some(owner) => self.controllers.contains(owner),
            // An IngressController is indexed under the name of its `existingService`.
            None => !self.controllers.indexed(name.text()).is_empty(),
        }
    }

    /// Returns the load balancer controller's error message, if that controller's last attempt to
    /// apply `frontend` (a Service, Ingress or Gateway) failed.
    pub fn provisioning_error(&self, frontend: &Frontend) -> Option<String> {
        let uid = frontend.meta().uid.as_deref();
        self.controller_errors.iter().find_map(|it| it.get(uid))
    }

    /// Returns whether this DNSRecord is cached.
    pub fn has_record(&self, key: &ObjectKey) -> bool {
        let record = ObjectRef::new_with(&key.name, key.resource.clone()).within(&key.namespace);
        self.records.get(&record).is_some()
    }

    /// Returns whether the object is cached. An Ingress or a Gateway counts only while it has a
    /// load balancer of its own.
    pub fn exists(&self, id: &ObjectId) -> bool {
        match id.kind {
            Kind::Service => self.services.contains(&id.name),
            Kind::IngressController => self.controllers.contains(&id.name),
            _ => self.frontends.stack_name_of(id).is_some(),
        }
    }

    /// Queues an object for a reconcile.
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

    /// Returns whether the IngressController's load balancer is not ready, or is being replaced.
    /// Such an IngressController is reconciled before the others.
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

    /// Queues the given Services, except those that have an owner reference to an
    /// IngressController.
    pub(super) fn wake_unowned(&self, mut services: Vec<Name>) {
        services.retain(|name| self.services.summary(name, |it| it.is_referenced) == Some(false));
        for name in services {
            self.wake_service(name, false);
        }
    }

    /// Queues the stacks that have a member in `namespace`, or all stacks if it is `None`.
    pub(super) fn wake_stacks(&self, namespace: Option<&str>) {
        for stack in self.frontends.stack_names_in(namespace) {
            self.due_frontends.add(stack, false);
        }
    }

    pub fn wake_all(&self) {
        self.recount.add_everything();
        self.wake_inside(None);
    }

    /// Queues the objects in `namespace`, or in all namespaces if it is `None`.
    pub(super) fn wake_inside(&self, namespace: Option<&str>) {
        let prefix = namespace.map_or(String::new(), |it| format!("{it}/"));
        for name in self.controllers.select(&prefix, |it, _| Some(it.clone())) {
            self.wake_controller(name);
        }
        self.wake_unowned(self.services.select(&prefix, |it, _| Some(it.clone())));
        // The Service of a Gateway in this namespace can itself be in another namespace.
        self.wake_unowned(self.services.indexed_under(&gateway_key(&prefix)));
        self.wake_stacks(namespace);
    }

    /// Returns false if the Service must not be evaluated yet, because it was created for a Gateway
    /// and the Gateways have not been listed. If listing them has failed, the result is false only
    /// if some policy covers Gateways.
    pub fn knows_gateway_of(&self, service: &Service) -> bool {
        match self.frontends.gateways().listed() {
            _ if gateway::named_by(service).is_none() => true,
            Err(CacheUnavailable::Failed(_)) => !self.policies().cover(FrontendKind::Gateway),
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
