//! The caches, and the questions that they answer.

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use k8s_openapi::api::core::v1::{Event, Namespace, Service};
use kube::{
    Resource, ResourceExt,
    api::DynamicObject,
    runtime::reflector::{ObjectRef, Store},
};
use lbsteward_core::{
    api::{FrontendKind, Infrastructure, IngressController, TagPolicy},
    frontend::{Catalog, gateway},
    naming, ownership,
    plan::{Cluster, openshift::object::ObjectKey},
    platform::Platform,
    policy::{Header, NamespaceMeta, Policies},
};
use tokio::sync::{Notify, watch};

use super::{
    frontends::FrontendCache,
    infrastructure::InfrastructureState,
    optional::{Availability, OptionalStore},
};
use crate::kube::{
    object_id::{ObjectId, kind_of, object_id},
    queue::Queue,
};

/// Live Services must not wait on an Infrastructure that never answers.
const INFRASTRUCTURE_PATIENCE: Duration = Duration::from_secs(10);

pub struct Caches {
    pub controllers: Store<IngressController>,
    /// LoadBalancer Services that lbsteward has written to; all of them while a policy covers all.
    pub services: Store<Service>,
    pub tag_policies: Store<TagPolicy>,
    /// They have been listed.
    pub(super) has_tag_policies: AtomicBool,
    pub exposure_policies: OptionalStore,
    /// Compiled once for each change; `None` until the first list.
    pub policies: watch::Sender<Option<Arc<Policies>>>,
    pub namespaces: Store<Namespace>,
    pub only_namespace: Option<String>,
    /// About Services, and about Ingresses.
    pub provisioning_errors: [Store<Event>; 2],
    pub frontends: FrontendCache,
    pub records: Store<DynamicObject>,
    pub infrastructure: watch::Sender<Option<InfrastructureState>>,
    pub due_controllers: Queue<IngressController>,
    pub due_services: Queue<Service>,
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
        self.controllers.wait_until_ready().await?;
        self.namespaces.wait_until_ready().await?;
        // Their watch begins only once the policies are known.
        self.services.wait_until_ready().await?;
        Ok(())
    }

    pub fn infrastructure(&self) -> Option<Infrastructure> {
        self.infrastructure.borrow().as_ref()?.object.clone()
    }

    pub fn cluster(&self, platform: Platform) -> Cluster {
        let tags = self
            .infrastructure
            .borrow()
            .as_ref()
            .map(|known| known.tags.clone());
        Cluster {
            platform,
            global_tags: tags.unwrap_or_else(|| {
                InfrastructureState::unreadable("it has not been asked for yet").tags
            }),
            policies: self.policies(),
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
    pub fn namespace(&self, name: &str) -> Option<NamespaceMeta> {
        Some(NamespaceMeta::of(
            &*self.namespaces.get(&ObjectRef::new(name))?,
        ))
    }

    pub fn watches(&self, namespace: &str) -> bool {
        self.only_namespace
            .as_deref()
            .is_none_or(|only| only == namespace)
    }

    /// An operator that watches one namespace has nothing to say about a policy for others.
    pub fn is_in_view(&self, policy: &Header) -> bool {
        let namespace = self
            .only_namespace
            .as_deref()
            .and_then(|name| self.namespace(name));
        namespace.is_none_or(|it| !policy.excludes_namespace(&it))
    }

    /// Everything that a policy could cover.
    pub fn covered_objects(&self, catalog: &Catalog) -> Vec<ObjectId> {
        let controllers = self
            .controllers
            .state_filter(|it| it.metadata.deletion_timestamp.is_none());
        let mut ids: Vec<ObjectId> = controllers.iter().map(|it| object_id(&**it)).collect();
        if self.policies().cover_all_services() {
            let policy_only = self
                .services
                .state()
                .into_iter()
                .filter(|it| !is_referenced(it) && !self.is_claimed(it));
            ids.extend(policy_only.map(|it| object_id(&*it)));
        }
        let policies = self.policies();
        let direct = catalog.frontends().filter(|it| {
            policies.cover(it.kind) && self.watches(&it.object.namespace().unwrap_or_default())
        });
        ids.extend(direct.map(|it| self.frontends.id(it)));
        ids
    }

    /// The Services that bear a name of this IngressController's, and the one that it names.
    pub fn services_of(&self, controller: &IngressController) -> Vec<Arc<Service>> {
        let namespace = controller.metadata.namespace.as_deref();
        let existing = controller.spec.named_service();
        let label = naming::label_value(&controller.name_any());
        let names = naming::Family::of(controller);
        let shard_home =
            (namespace == Some(naming::OPERATOR_NAMESPACE)).then_some(naming::ROUTER_NAMESPACE);
        self.services.state_filter(|service| {
            let theirs = service.metadata.namespace.as_deref();
            ((names.includes(service)
                || service.labels().get(ownership::OWNER_LABEL) == Some(&label))
                && [namespace, shard_home].contains(&theirs))
                || (existing.is_some()
                    && existing == service.metadata.name.as_deref()
                    && theirs == namespace)
        })
    }

    /// The IngressControllers whose `existingService` this is.
    pub fn claimants(&self, namespace: Option<&str>, service: &str) -> Vec<Arc<IngressController>> {
        self.controllers.state_filter(|it| {
            it.spec.existing_service_name() == Some(service)
                && it.metadata.namespace.as_deref() == namespace
                && it.metadata.deletion_timestamp.is_none()
        })
    }

    pub fn owner(&self, service: &Service) -> Option<Arc<IngressController>> {
        let (namespace, name) = ownership::owner_of(service)?;
        self.controllers.get(&reference(Some(&namespace), &name))
    }

    /// Whether some IngressController looks after the Service.
    pub fn is_claimed(&self, service: &Service) -> bool {
        match ownership::owner_of(service) {
            Some((namespace, name)) => self
                .controllers
                .get(&reference(Some(&namespace), &name))
                .is_some(),
            None => !self
                .claimants(service.metadata.namespace.as_deref(), &service.name_any())
                .is_empty(),
        }
    }

    /// The cloud controller's last report of a failure to provision a Service.
    pub fn provisioning_error(&self, service: &Service) -> Option<String> {
        let is_about_it = |event: &Event| event.involved_object.uid == service.metadata.uid;
        let events: Vec<_> = self
            .provisioning_errors
            .iter()
            .flat_map(|it| it.state_filter(is_about_it))
            .collect();
        let last = events
            .iter()
            .max_by_key(|event| (&event.last_timestamp, &event.metadata.name))?;
        Some(last.message.as_ref()?.replace(char::is_control, " "))
    }

    pub fn has_record(&self, key: &ObjectKey) -> bool {
        let record = ObjectRef::new_with(&key.name, key.resource.clone()).within(&key.namespace);
        self.records.get(&record).is_some()
    }

    pub fn exists(&self, id: &ObjectId) -> bool {
        let namespace = id.namespace.as_deref();
        match kind_of(id).parse() {
            Ok(FrontendKind::Service) => {
                self.services.get(&reference(namespace, &id.name)).is_some()
            }
            Ok(kind) => self.frontends.contains(kind, id),
            Err(_) => self
                .controllers
                .get(&reference(namespace, &id.name))
                .is_some(),
        }
    }

    pub fn wake(&self, id: &ObjectId) {
        let namespace = id.namespace.as_deref();
        match kind_of(id).parse() {
            Ok(FrontendKind::Service) => self.due_services.extend([reference(namespace, &id.name)]),
            Ok(_) => self.frontends.wake(id),
            Err(_) => self
                .due_controllers
                .extend([reference(namespace, &id.name)]),
        }
    }

    /// The Gateway that a Service serves, with its namespace. The error is for the time until that is known.
    pub fn gateway_of(
        &self,
        service: &Service,
        platform: Platform,
    ) -> Result<Option<(Arc<DynamicObject>, NamespaceMeta)>, Availability> {
        if gateway::named_by(service).is_none() {
            return Ok(None);
        }
        let catalog = match self.frontends.catalog(platform) {
            Err(Availability::Forbidden) => return Ok(None),
            other => other?,
        };
        Ok(
            gateway::served_by(&catalog.objects, service).map(|gateway| {
                let name = gateway.namespace().unwrap_or_default();
                (
                    gateway.clone(),
                    self.namespace(&name)
                        .unwrap_or_else(|| NamespaceMeta::named(&name)),
                )
            }),
        )
    }
}

/// The cheap sign that a Service is looked after by its IngressController, or is about to go with it.
pub fn is_referenced(service: &Service) -> bool {
    ownership::referenced_owner(service).is_some()
}

pub fn reference<K: Resource<DynamicType = ()>>(
    namespace: Option<&str>,
    name: &str,
) -> ObjectRef<K> {
    ObjectRef::new(name).within(namespace.unwrap_or_default())
}
