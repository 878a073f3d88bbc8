//! The watches behind the caches, and which objects each change makes due.

use std::sync::{Arc, atomic::AtomicBool};

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Event, Namespace, Service};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject},
    runtime::{
        reflector::{ObjectRef, store::Writer},
        watcher::{self, Config},
    },
};
use lbsteward_core::{
    api::{self, ExposurePolicy, FrontendKind, IngressController},
    frontend::{ObjectKind, gateway},
    ledger::LEDGER,
    naming, ownership,
    plan::{GlobalTags, openshift::object::openshift_owner},
    policy::Policies,
};
use tokio::sync::{Notify, watch};
use tracing::warn;

use super::{
    frontends::FrontendCache,
    infrastructure::{self, InfrastructureState},
    optional::OptionalStore,
    stores::{Caches, is_referenced, reference},
};
use crate::kube::{
    client::scoped,
    queue::Queue,
    watch::{Changed, Unreadable, events_if_served, strip_metadata, watch_into_store},
};

/// How the cloud controller and the AWS Load Balancer Controller report that they failed.
const PROVISIONING_ERRORS: [&str; 3] = [
    "SyncLoadBalancerFailed",
    "FailedBuildModel",
    "FailedDeployModel",
];

impl Caches {
    /// Starts the watches, in one namespace or in all.
    pub fn start(client: &Client, namespace: Option<&str>) -> Arc<Self> {
        let (controllers, services, policies, namespaces, provisioning_errors) = (
            Writer::default(),
            Writer::default(),
            Writer::default(),
            Writer::default(),
            Writer::default(),
        );
        let ingress_errors = Writer::default();
        let [records, natives] = [
            api::dns_record_resource(),
            api::native_controller_resource(),
        ];
        let (record_cache, native_cache) =
            (Writer::new(records.clone()), Writer::new(natives.clone()));
        let caches = Arc::new(Self {
            controllers: controllers.as_reader(),
            services: services.as_reader(),
            tag_policies: policies.as_reader(),
            has_tag_policies: AtomicBool::new(false),
            exposure_policies: OptionalStore::new(ApiResource::erase::<ExposurePolicy>(&())),
            policies: watch::Sender::new(None),
            namespaces: namespaces.as_reader(),
            only_namespace: namespace.map(str::to_owned),
            provisioning_errors: [provisioning_errors.as_reader(), ingress_errors.as_reader()],
            frontends: FrontendCache::new(),
            records: record_cache.as_reader(),
            infrastructure: watch::Sender::new(None),
            due_controllers: Queue::new(),
            due_services: Queue::new(),
            recount: Notify::new(),
        });
        let (this, client) = (caches.clone(), client.clone());
        tokio::spawn(async move {
            tokio::join!(
                this.follow_controllers(&client, controllers),
                this.follow_services(&client, services),
                this.follow_policies(&client, policies),
                this.follow_namespaces(&client, namespaces),
                this.follow_provisioning_errors(
                    &client,
                    FrontendKind::Service,
                    provisioning_errors
                ),
                this.follow_provisioning_errors(&client, FrontendKind::Ingress, ingress_errors),
                this.frontends
                    .follow(&client, |kind, change| this.frontend_changed(kind, change)),
                this.follow_openshift_objects(&client, records, record_cache),
                this.follow_openshift_objects(&client, natives, native_cache),
                infrastructure::follow(client.clone(), |known| this.learn(known)),
            )
        });
        caches
    }

    pub fn wake_all(&self) {
        self.wake_inside(None);
    }

    /// `None` stands for every namespace.
    fn wake_inside(&self, namespace: Option<&String>) {
        let is_inside =
            |theirs: &Option<String>| namespace.is_none() || theirs.as_ref() == namespace;
        let controllers = self
            .controllers
            .state_filter(|it| is_inside(&it.metadata.namespace));
        self.due_controllers
            .extend(controllers.iter().map(|it| ObjectRef::from_obj(&**it)));
        self.wake_unowned(|service| {
            is_inside(&service.metadata.namespace)
                || gateway::named_by(service).map(|it| it.0) == namespace.map(String::as_str)
        });
        self.frontends.wake_all();
        self.recount.notify_one();
    }

    fn frontend_changed(&self, kind: ObjectKind, change: Changed<DynamicObject>) {
        match change {
            Changed::Everything => {
                self.wake_unowned(|service| gateway::named_by(service).is_some())
            }
            Changed::One(object) if kind == ObjectKind::Gateway => {
                let named = object
                    .metadata
                    .namespace
                    .as_deref()
                    .zip(object.metadata.name.as_deref());
                self.wake_unowned(|service| gateway::named_by(service) == named);
            }
            Changed::One(_) => {}
        }
        self.recount.notify_one();
    }

    fn wake_unowned(&self, is_concerned: impl Fn(&Service) -> bool) {
        let services = self
            .services
            .state_filter(|it| is_concerned(it) && !is_referenced(it));
        self.due_services
            .extend(services.iter().map(|it| ObjectRef::from_obj(&**it)));
    }

    async fn follow_controllers(&self, client: &Client, mut cache: Writer<IngressController>) {
        let changed = |change: Changed<IngressController>| {
            let Changed::One(controller) = change else {
                return self.wake_all();
            };
            let reference = ObjectRef::from_obj(controller);
            // A claim that begins, moves or ends takes a Service from the policies or gives it back.
            if controller.spec.existing_service.is_some()
                || self.controllers.get(&reference).is_none()
            {
                let home = naming::home(controller);
                self.wake_unowned(|service| service.metadata.namespace == home);
            }
            self.due_controllers.extend([reference]);
            self.recount.notify_one();
        };
        let api = scoped(client, self.only_namespace.as_deref());
        watch_into_store(
            api,
            Config::default(),
            &mut cache,
            Unreadable::LeaveOut,
            |_| true,
            changed,
        )
        .await;
    }

    /// The API server sends only LoadBalancer Services, and of those only the needed ones are kept.
    async fn follow_services(&self, client: &Client, mut cache: Writer<Service>) {
        let covers_all =
            |policies: &Option<Arc<Policies>>| policies.as_ref().map(|it| it.cover_all_services());
        let mut policies = self.policies.subscribe();
        loop {
            let current = covers_all(&policies.borrow());
            let follow = async {
                let Some(keeps_all) = current else {
                    return std::future::pending().await;
                };
                let keep = |service: &mut Service| {
                    keeps_all
                        || service.annotations().contains_key(LEDGER)
                        || ownership::owner_of(service).is_some()
                };
                let api = scoped(client, self.only_namespace.as_deref());
                let config = Config::default().fields("spec.type=LoadBalancer");
                watch_into_store(
                    api,
                    config,
                    &mut cache,
                    Unreadable::LeaveOut,
                    keep,
                    |change| self.service_changed(change),
                )
                .await;
            };
            tokio::select! {
                () = follow => {}
                _ = async { policies.wait_for(|all| covers_all(all) != current).await.is_ok() } => {}
            }
        }
    }

    fn service_changed(&self, change: Changed<Service>) {
        let Changed::One(service) = change else {
            return self.wake_all();
        };
        let (namespace, name) = (service.metadata.namespace.as_deref(), service.name_any());
        if let Some((namespace, owner)) = ownership::owner_of(service) {
            self.due_controllers
                .extend([reference(Some(&namespace), &owner)]);
        } else {
            // By name as well, in case the change was that the Service lost its marks.
            let namesake = name
                .rsplit_once("-lb")
                .map(|(owner, _)| reference(namespace, owner));
            let claimants = self.claimants(namespace, &name);
            self.due_controllers.extend(
                claimants
                    .iter()
                    .map(|it| ObjectRef::from_obj(&**it))
                    .chain(namesake),
            );
        }
        if !is_referenced(service) {
            self.due_services.extend([ObjectRef::from_obj(service)]);
            self.recount.notify_one();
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
        let changed = |change: Changed<Namespace>| match change {
            // A shard's Service may be in this namespace, and its IngressController in another.
            Changed::One(namespace) if namespace.name_any() == naming::ROUTER_NAMESPACE => {
                self.wake_all()
            }
            Changed::One(namespace) => self.wake_inside(namespace.metadata.name.as_ref()),
            Changed::Everything => self.wake_all(),
        };
        watch_into_store(
            Api::all(client.clone()),
            config,
            &mut cache,
            Unreadable::LeaveOut,
            metadata_only,
            changed,
        )
        .await;
    }

    async fn follow_provisioning_errors(
        &self,
        client: &Client,
        kind: FrontendKind,
        mut cache: Writer<Event>,
    ) {
        let is_provisioning_error = |event: &mut Event| {
            event
                .reason
                .as_deref()
                .is_some_and(|reason| PROVISIONING_ERRORS.contains(&reason))
        };
        let changed = |change: Changed<Event>| {
            let Changed::One(Event {
                involved_object: about,
                ..
            }) = change
            else {
                return self.wake_all();
            };
            let name = about.name.as_deref().unwrap_or_default();
            if kind == FrontendKind::Ingress {
                let id = ObjectRef::new_with(name, self.frontends.resource(kind).clone());
                self.frontends
                    .wake(&id.within(about.namespace.as_deref().unwrap_or_default()));
            } else if let Some(service) = self
                .services
                .get(&reference(about.namespace.as_deref(), name))
            {
                self.service_changed(Changed::One(&service));
            }
        };
        let config = Config::default().fields(&format!("type=Warning,involvedObject.kind={kind}"));
        watch_into_store(
            scoped(client, self.only_namespace.as_deref()),
            config,
            &mut cache,
            Unreadable::LeaveOut,
            is_provisioning_error,
            changed,
        )
        .await;
    }

    /// Follows the metadata of our objects of one of OpenShift's kinds, on clusters that serve it.
    async fn follow_openshift_objects(
        &self,
        client: &Client,
        resource: ApiResource,
        mut cache: Writer<DynamicObject>,
    ) {
        let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
        let mut events = std::pin::pin!(events_if_served(
            api,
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
                    let owner = openshift_owner(object);
                    self.due_controllers
                        .extend(owner.map(|(namespace, name)| reference(Some(namespace), name)));
                }
                watcher::Event::InitDone => self.wake_all(),
                _ => {}
            }
        }
    }

    pub(super) fn learn(&self, known: InfrastructureState) {
        let previous = self.infrastructure.send_replace(Some(known.clone()));
        if previous.as_ref() != Some(&known) {
            if let GlobalTags::Unreadable(cause) = &known.tags {
                warn!("{cause}; live load balancers keep its tags, and no Service is created");
            }
            self.wake_all();
        }
    }
}
