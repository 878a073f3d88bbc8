//! Starts the watches that fill the caches, and decides which objects each change affects. The
//! `wake_*` functions queue those objects for a reconcile.

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::Ordering},
};

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Namespace, Service};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject},
    runtime::{
        reflector::store::Writer,
        watcher::{self, Config},
    },
};
use lbsteward_core::{
    api::{self, ExposurePolicy, FrontendKind, IngressController},
    frontend::ObjectKind,
    ledger::LEDGER,
    naming, ownership,
    plan::{GlobalTags, deletion::DeletionPropagation, openshift::object::openshift_owner},
    platform::Platform,
    policy::Policies,
    site::SiteSettings,
    sync::InvolvedObject,
};
use tokio::sync::watch;
use tracing::warn;

use super::{
    confirmations::Confirmations,
    frontends::FrontendCache,
    infrastructure::{self, InfrastructureState},
    optional::OptionalStore,
    stores::Caches,
    summaries::{ControllerSummary, ServiceSummary},
};
use crate::kube::{
    client::scoped,
    object_id::{Kind, Name, policy_id},
    packed::{PackedChange, PackedStore, Summary},
    watch::{OnUnreadable, StoreChange, events_if_served, strip_metadata, watch_into_store},
    work::WorkQueue,
};

impl Caches {
    /// Starts the watches, in one namespace or in all.
    pub fn start(client: &Client, namespace: Option<&str>, site: SiteSettings) -> Arc<Self> {
        let (policies, namespaces) = (Writer::default(), Writer::default());
        // A "native" controller is an object of OpenShift's own IngressController kind.
        let [records, natives] = [
            api::dns_record_resource(),
            api::native_controller_resource(),
        ];
        let (record_cache, native_cache) =
            (Writer::new(records.clone()), Writer::new(natives.clone()));
        let caches = Arc::new(Self {
            controllers: PackedStore::new(),
            cascades: Default::default(),
            services: PackedStore::new(),
            tag_policies: policies.as_reader(),
            deleted_tag_policies: Default::default(),
            exposure_policies: OptionalStore::new(ApiResource::erase::<ExposurePolicy>(&())),
            policies: watch::Sender::new(None),
            namespaces: namespaces.as_reader(),
            only_namespace: namespace.map(str::to_owned),
            site: Arc::new(site),
            platform: Default::default(),
            has_all_services: false.into(),
            controller_errors: Default::default(),
            frontends: FrontendCache::new(),
            records: record_cache.as_reader(),
            infrastructure: watch::Sender::new(None),
            confirmations: Confirmations::default(),
            due_controllers: WorkQueue::default(),
            due_frontends: WorkQueue::default(),
            recount: Default::default(),
        });
        let (this, client) = (caches.clone(), client.clone());
        tokio::spawn(async move {
            tokio::join!(
                this.follow_controllers(&client),
                this.follow_services(&client),
                this.follow_policies(&client, policies),
                this.follow_namespaces(&client, namespaces),
                this.follow_controller_errors(&client, FrontendKind::Service),
                this.follow_controller_errors(&client, FrontendKind::Ingress),
                this.follow_controller_errors(&client, FrontendKind::Gateway),
                this.follow_frontends(&client),
                this.follow_openshift_objects(&client, records, record_cache),
                this.follow_openshift_objects(&client, natives, native_cache),
                infrastructure::follow(client.clone(), |known| this.set_infrastructure(known)),
                this.answer_confirmations(&client),
            )
        });
        caches
    }

    async fn follow_controllers(&self, client: &Client) {
        let changed = |change: PackedChange<IngressController, ControllerSummary>| {
            let PackedChange::One { object, before } = change else {
                self.cascades
                    .lock()
                    .retain(|name, _| self.controllers.contains(name));
                return self.wake_all();
            };
            let name = Name::of(object);
            if !self.controllers.contains(&name) {
                self.cascades.lock().remove(&name);
            } else if let Some(cascade) = DeletionPropagation::of(object) {
                self.cascades
                    .lock()
                    .insert(name.clone(), (object.uid(), cascade));
            }
            // `before` and `after` differ if the IngressController was created or deleted, or if
            // its `existingService` changed. That can change who manages a Service: this
            // IngressController, another one, or the policies alone.
            let (before, after) = (
                before.map(|it| it.existing),
                self.controllers.summary(&name, |it| it.existing.clone()),
            );
            if before != after {
                let named = [before, after].into_iter().flatten().flatten();
                for service in named.chain(self.services.indexed(name.text())) {
                    self.wake_claimants(&service);
                    self.wake_service(service, false);
                }
            }
            self.wake_controller(name);
        };
        let api = scoped(client, self.only_namespace.as_deref());
        self.controllers
            .follow(api, Config::default(), |_| true, changed)
            .await;
    }

    /// Queues the IngressControllers that have this Service as their `existingService`.
    fn wake_claimants(&self, service: &Name) {
        for claimant in self.controllers.indexed(service.text()) {
            self.wake_controller(claimant);
        }
    }

    /// Watches all Services, and caches only those that are needed. A field selector cannot do the
    /// filtering, because a Service of any type can have a load balancer.
    async fn follow_services(&self, client: &Client) {
        // The watch restarts whenever the policies start or stop needing all Services.
        let covers_all = |policies: &Option<Arc<Policies>>| {
            policies.as_ref().map(|it| it.cover_unmanaged_objects())
        };
        let mut policies = self.policies.subscribe();
        loop {
            let current = covers_all(&policies.borrow());
            let follow = async {
                let Some(keeps_all) = current else {
                    return std::future::pending().await;
                };
                self.has_all_services.store(false, Ordering::Relaxed);
                let keep = |service: &mut Service| {
                    // The platform may not be known yet. Use AWS's definition of having a load
                    // balancer, because it includes the most Services.
                    Platform::Aws.profile().has_load_balancer(service)
                        && (keeps_all
                            || service.annotations().contains_key(LEDGER)
                            || ownership::owner_of(service).is_some())
                };
                let changed = |change: PackedChange<Service, ServiceSummary>| {
                    match &change {
                        PackedChange::One { object, before } => {
                            self.addresses_changed(object, before)
                        }
                        PackedChange::Everything => {
                            self.has_all_services.store(keeps_all, Ordering::Relaxed);
                            self.rebuild_catalog();
                        }
                    }
                    self.service_changed(change);
                };
                let api = scoped(client, self.only_namespace.as_deref());
                self.services
                    .follow(api, Config::default(), keep, changed)
                    .await;
            };
            tokio::select! {
                () = follow => {}
                _ = async { policies.wait_for(|all| covers_all(all) != current).await.is_ok() } => {}
            }
        }
    }

    /// Updates the catalog of Ingresses and Gateways for each address that the Service gained or
    /// lost. How an Ingress or Gateway is classified depends on whether its address belongs to a
    /// Service.
    fn addresses_changed(&self, service: &Service, before: &Option<ServiceSummary>) {
        let after = (self.services).summary(&Name::of(service), |it| it.addresses.clone());
        let before = before.iter().flat_map(|it| &it.addresses);
        let after = BTreeSet::from_iter(after.iter().flatten());
        for address in BTreeSet::from_iter(before).symmetric_difference(&after) {
            self.address_moved(address);
        }
    }

    /// Queues the Service, and the IngressControllers that its change may affect.
    fn service_changed(&self, change: PackedChange<Service, ServiceSummary>) {
        let PackedChange::One {
            object: service,
            before,
        } = change
        else {
            return self.wake_all();
        };
        let (name, after) = (Name::of(service), ServiceSummary::of(service));
        // Most Services have nothing to do with a load balancer.
        if before.is_none()
            && after.owner.is_none()
            && !Platform::Aws.profile().has_load_balancer(service)
        {
            return;
        }
        if after.owner.is_none() {
            // This Service may occupy a name that an IngressController needs. The Services of the
            // IngressController NAME normally have names that begin with `NAME-lb`, so derive NAME
            // from the Service's name and queue that IngressController.
            let namesake = name
                .name()
                .rsplit_once("-lb")
                .map(|(owner, _)| Name::new(Some(name.namespace()), owner));
            namesake.into_iter().for_each(|it| self.wake_controller(it));
            self.wake_claimants(&name);
        }
        // A Service without an owner reference to an IngressController has its own reconcile, which
        // applies the policies. A Service that has just gained the reference needs one last run.
        let needs_own_reconcile =
            !after.is_referenced || before.as_ref().is_some_and(|it| !it.is_referenced);
        // Also queue the previous owner, in case this change removed the metadata that identifies
        // the Service's owner.
        for owner in after
            .owner
            .into_iter()
            .chain(before.and_then(|it| it.owner))
        {
            self.wake_controller(owner);
        }
        if needs_own_reconcile {
            self.wake_service(name, true);
        }
    }

    async fn follow_namespaces(&self, client: &Client, mut cache: Writer<Namespace>) {
        let only = self.only_namespace.as_ref();
        let config = only.map_or_else(Config::default, |name| {
            Config::default().fields(&format!("metadata.name={name}"))
        });
        let metadata_only = |namespace: &mut Namespace| {
            namespace.spec = None;
            namespace.status = None;
            true
        };
        let changed = |change: StoreChange<Namespace>| match change {
            StoreChange::One(namespace) => self.namespace_changed(&namespace.name_any()),
            StoreChange::Everything => self.wake_all(),
        };
        watch_into_store(
            Api::all(client.clone()),
            config,
            &mut cache,
            OnUnreadable::LeaveOut,
            metadata_only,
            changed,
        )
        .await;
    }

    fn namespace_changed(&self, name: &str) {
        self.wake_inside(Some(name));
        // The Service of an OpenShift router shard is in the router namespace, but its
        // IngressController may be in the ingress operator's namespace.
        if name == naming::ROUTER_NAMESPACE {
            self.wake_inside(Some(naming::OPERATOR_NAMESPACE));
        }
        // The labels of the one watched namespace decide which policies this operator reports on.
        if self.only_namespace.is_some() {
            self.recount.add_everything();
        }
        // A policy's status warns about an exception whose namespace does not exist.
        for policy in &self.policies().exposure {
            if policy.unexpired.iter().any(|it| it.spec.namespace == name) {
                self.recount.add(policy_id(&policy.header.id));
            }
        }
    }

    /// Watches the Events of the load balancer controllers, and queues each object whose error
    /// begins, changes or ends.
    async fn follow_controller_errors(&self, client: &Client, kind: FrontendKind) {
        let changed = |InvolvedObject { namespace, name }| {
            let name = Name::new(Some(&namespace), &name);
            match kind {
                FrontendKind::Ingress => self.wake(&name.id(Kind::Direct(ObjectKind::Ingress))),
                FrontendKind::Gateway => self.wake(&name.id(Kind::Direct(ObjectKind::Gateway))),
                FrontendKind::Service => {
                    if let Some(service) = self.services.get(&name) {
                        self.service_changed(PackedChange::One {
                            object: &service,
                            before: None,
                        });
                    }
                }
            }
        };
        let api = scoped(client, self.only_namespace.as_deref());
        self.controller_errors[kind as usize]
            .follow(api, kind, changed)
            .await;
    }

    /// Watches one of OpenShift's kinds, on clusters that serve it. Only the objects that have
    /// lbsteward's owner label are watched, and only their metadata is cached.
    async fn follow_openshift_objects(
        &self,
        client: &Client,
        resource: ApiResource,
        mut cache: Writer<DynamicObject>,
    ) {
        let mut events = std::pin::pin!(events_if_served(
            client,
            &resource,
            Config::default().labels(ownership::OWNER_LABEL)
        ));
        while let Some(event) = events.next().await {
            let Ok(event) = event else { continue };
            let event = event
                .modify(|object| object.data = serde_json::Value::Null)
                .modify(strip_metadata);
            cache.apply_watcher_event(&event);
            match &event {
                watcher::Event::Apply(object) | watcher::Event::Delete(object) => {
                    if let Some((namespace, name)) = openshift_owner(object) {
                        self.wake_controller(Name::new(Some(namespace), name));
                    }
                }
                watcher::Event::InitDone => self.wake_all(),
                _ => {}
            }
        }
    }

    /// Stores the state of OpenShift's Infrastructure object. If the state has changed, queues
    /// every object for a reconcile.
    pub(super) fn set_infrastructure(&self, known: InfrastructureState) {
        let previous = self.infrastructure.send_replace(Some(known.clone()));
        if previous.as_ref() != Some(&known) {
            if let GlobalTags::Unreadable(cause) = &known.tags {
                warn!(
                    "{cause}; existing load balancers keep their global tags, and no Service is created"
                );
            }
            for error in known.object.iter().flat_map(|it| GlobalTags::of(it).1) {
                warn!("Infrastructure's resourceTags: {error}; that tag is ignored");
            }
            self.rebuild_catalog();
            self.wake_all();
        }
    }
}
