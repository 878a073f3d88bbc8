//! Holds the objects of a cluster at one moment, or a set of manifests, for commands such as
//! `audit`, `check` and `diff`. A [`Snapshot`] replaces the operator's watch caches, so that the
//! commands can run the operator's own planning code. A "frontend" is a Service, Ingress or Gateway
//! that gets a load balancer.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use k8s_openapi::api::core::v1::Service;
use kube::{
    ResourceExt,
    core::{DynamicObject, ObjectMeta},
};

use crate::{
    api::{IngressController, OpenShiftConfig},
    cloud::{Lookup, Reading},
    frontend::{Catalog, DirectFrontend, Frontend, Members, ObjectKind, gateway},
    naming::{self, first_service_name},
    ownership,
    plan::{
        Cluster, ClusterView, ObservedState, first_claimant, index_keys,
        openshift::object::OpenShiftObject, requested,
    },
    policy::{CompiledExposurePolicy, Policy},
    subject::NamespaceMeta,
    sync::{ControllerErrors, LastSync, TagSnapshot},
};

/// What was read from the cloud for each frontend, by the frontend's UID.
pub type Readings = HashMap<String, Reading>;

/// A namespace and a name.
type Key = (String, String);

/// The Kubernetes objects and policies that a command works on.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub cluster: Cluster,
    /// OpenShift's cluster configuration, or `None` on other clusters.
    pub openshift: Option<OpenShiftConfig>,
    pub namespaces: BTreeMap<String, NamespaceMeta>,
    /// Whether `namespaces` may be incomplete. A missing Namespace may then have any labels, so
    /// policies that read those labels cannot be evaluated for its objects.
    pub may_lack_namespaces: bool,
    /// The Ingresses and Gateways, with the objects that configure them.
    pub catalog: Catalog,
    /// The namespace that the command is limited to, if any.
    pub only_namespace: Option<String>,
    /// The errors that load balancer controllers have reported, by the UID of the object.
    pub controller_errors: ControllerErrors,
    services: Vec<Arc<Service>>,
    controllers: BTreeMap<Key, Arc<IngressController>>,
    /// Each Service, indexed by its own name and by the name of the IngressController that owns it.
    services_by_name: HashMap<Key, Vec<Arc<Service>>>,
    /// The IngressControllers, indexed by the keys from `index_keys`, such as the `NAMESPACE/NAME`
    /// of the Service in `spec.existingService`.
    index: HashMap<String, Vec<Arc<IngressController>>>,
}

fn key(object: &impl ResourceExt) -> Key {
    (object.namespace().unwrap_or_default(), object.name_any())
}

impl Snapshot {
    /// Returns a snapshot of these objects. `services` are the Services that have a load balancer.
    pub fn new(
        cluster: Cluster,
        services: Vec<Service>,
        controllers: Vec<IngressController>,
    ) -> Self {
        let services: Vec<Arc<Service>> = services.into_iter().map(Arc::new).collect();
        let mut services_by_name = HashMap::<Key, Vec<_>>::new();
        for service in &services {
            for name in BTreeSet::from_iter(
                ownership::owner_of(service)
                    .into_iter()
                    .chain([key(&**service)]),
            ) {
                services_by_name
                    .entry(name)
                    .or_default()
                    .push(service.clone());
            }
        }
        let mut snapshot = Self {
            cluster,
            services,
            services_by_name,
            ..Self::default()
        };
        snapshot.apply(controllers);
        snapshot
    }

    /// Adds or updates IngressControllers, as applying them to the cluster would. An existing
    /// IngressController keeps its identity and status, and gets the new labels and spec. The new
    /// annotations are merged into the existing ones.
    pub fn apply(&mut self, controllers: Vec<IngressController>) {
        for mut controller in controllers {
            if let Some(live) = self.controllers.get(&key(&controller)) {
                let mut next = IngressController::clone(live);
                next.metadata.labels = controller.metadata.labels.take();
                next.annotations_mut().append(controller.annotations_mut());
                next.spec = controller.spec;
                controller = next;
            }
            self.controllers
                .insert(key(&controller), Arc::new(controller));
        }
        self.index.clear();
        for controller in self.controllers.values() {
            for key in index_keys(controller) {
                self.index.entry(key).or_default().push(controller.clone());
            }
        }
    }

    /// Adds the Services from `all` that serve a Gateway in `only_namespace`, but are themselves in
    /// another namespace.
    pub fn add_services_of_gateways(&mut self, all: Vec<Service>) {
        let only = self.only_namespace.clone();
        let serves = |it: &Service| {
            let served = gateway::served_by(it, |namespace, name| self.gateway(namespace, name));
            it.namespace() != only && served.is_some_and(|it| it.namespace() == only)
        };
        let found: Vec<_> = all.into_iter().filter(serves).map(Arc::new).collect();
        self.services.extend(found);
    }

    pub fn services(&self) -> &[Arc<Service>] {
        &self.services
    }

    pub fn controllers(&self) -> impl Iterator<Item = &Arc<IngressController>> {
        self.controllers.values()
    }

    /// Returns the IngressController with this object's namespace and name.
    pub fn controller(&self, object: &ObjectMeta) -> Option<&Arc<IngressController>> {
        self.controllers
            .get(&(object.namespace.clone()?, object.name.clone()?))
    }

    /// Returns the IngressController that owns the Service, or whose spec refers to it.
    pub fn controller_of(&self, service: &Service) -> Option<&IngressController> {
        let owner = ownership::owner_of(service).and_then(|it| self.controllers.get(&it));
        let (namespace, name) = key(service);
        let claimant = || first_claimant(self.index.get(&format!("{namespace}/{name}"))?, service);
        owner.map(Arc::as_ref).or_else(claimant)
    }

    /// Returns the state from which writes are planned for an object that has no IngressController.
    /// It is the state that the operator or the webhook would gather.
    pub(super) fn observe_other(&self, frontend: Frontend) -> ObservedState {
        ObservedState {
            is_new: self.cluster.assumes_webhook,
            ..self.observe_frontend(frontend)
        }
    }

    /// Returns the state from which writes are planned for an IngressController. It is the state
    /// that the operator would gather.
    pub fn observe(&self, controller: &IngressController, readings: &Readings) -> ObservedState {
        // Gather the IngressController's own Services. Also include the Service with the name that
        // it refers to or would create, if that Service is not its own.
        let home = naming::service_namespace(controller).unwrap_or_default();
        let named = controller.spec.named_service();
        let named = (
            home,
            named.map_or_else(|| first_service_name(controller), str::to_owned),
        );
        let indexed = |name: &Key| self.services_by_name.get(name).into_iter().flatten();
        let is_own = |it: &&Arc<Service>| ownership::is_owned_by(it, controller);
        let foreign = indexed(&named).filter(|it| key(&***it) == named && !is_own(it));
        let services = indexed(&key(controller))
            .filter(is_own)
            .chain(foreign)
            .cloned()
            .collect();
        self.observe_controller(controller, services)
            .with_readings(readings)
    }

    /// Returns the stacks that have a member in `only_namespace`, or all stacks if that is not set.
    /// A stack is the set of Ingresses, or the single Gateway, that uses one load balancer. Members
    /// in other namespaces are included, because they affect the plan.
    pub(super) fn stacks_in_view(&self) -> impl Iterator<Item = &Members> {
        self.catalog
            .stacks()
            .filter(|stack| stack.iter().any(|it| self.is_in_view(it)))
    }

    /// Whether the Ingress or Gateway is in `only_namespace`. This is always true if that is not
    /// set.
    pub(super) fn is_in_view(&self, frontend: &DirectFrontend) -> bool {
        self.only_namespace.is_none() || self.only_namespace == frontend.object.metadata.namespace
    }

    /// Changes the tag keys in `readings` to the capitalization that policies and Services use.
    /// This applies only to clouds whose tag keys are case-insensitive.
    pub fn respell(&self, readings: &mut Readings) {
        for service in &self.services {
            if let Some(reading) = service.uid().and_then(|uid| readings.get_mut(&uid)) {
                let declared =
                    requested(&Frontend::Service(service.clone()), self.cluster.platform);
                let of_policies = self.cluster.policies.tags.iter().flat_map(Policy::keys);
                let keys = declared.keys().map(String::as_str).chain(of_policies);
                self.cluster.platform.profile().respell(reading, keys);
            }
        }
    }

    /// Returns a request to find each load balancer in the cloud.
    pub fn lookups(&self) -> Vec<Lookup> {
        let services = self.services.iter().cloned().map(Frontend::Service);
        let all = services.chain(self.stacks_in_view().flat_map(Frontend::each_of));
        all.filter_map(|it| self.lookup(&it)).collect()
    }

    /// Returns the request to find one frontend's load balancer. The request also asks for settings
    /// such as access logs, if any ExposurePolicy requires one. Returns `None` if the load balancer
    /// does not exist yet, or if lbsteward does not read it from the cloud.
    pub fn lookup(&self, frontend: &Frontend) -> Option<Lookup> {
        let mut policies = self.cluster.policies.exposure.iter();
        Some(Lookup {
            reads_settings: policies.any(CompiledExposurePolicy::requires_settings),
            ..self.cluster.platform.profile().lookup(frontend)?
        })
    }
}

impl ClusterView for Snapshot {
    fn namespace(&self, name: &str) -> NamespaceMeta {
        self.namespaces
            .get(name)
            .cloned()
            .unwrap_or_else(|| NamespaceMeta {
                is_missing: self.may_lack_namespaces,
                ..NamespaceMeta::named(name)
            })
    }

    fn gateway(&self, namespace: &str, name: &str) -> Option<Arc<DynamicObject>> {
        self.catalog
            .objects
            .get(ObjectKind::Gateway, namespace, name)
            .cloned()
    }

    fn indexed(&self, key: &str) -> Vec<Arc<IngressController>> {
        self.index.get(key).cloned().unwrap_or_default()
    }

    /// A snapshot does not contain OpenShift's own objects. On OpenShift, and for a router shard,
    /// they are treated as absent. Otherwise the cluster is assumed not to serve their kinds.
    fn openshift(&self, controller: &IngressController) -> (OpenShiftObject, OpenShiftConfig) {
        let is_served = self.openshift.is_some() || naming::is_shard(controller);
        let object = if is_served {
            OpenShiftObject::Absent
        } else {
            OpenShiftObject::Unserved
        };
        (object, self.openshift.clone().unwrap_or_default())
    }
}

pub fn reading_of<'a>(object: &ObjectMeta, readings: &'a Readings) -> Option<&'a Reading> {
    readings.get(object.uid.as_ref()?)
}

impl ObservedState {
    /// Adds what was read from the cloud. A load balancer that was not read is treated as having no
    /// tags, so that no plan waits for a read.
    pub(super) fn with_readings(mut self, readings: &Readings) -> Self {
        for frontend in Vec::from_iter(self.frontends()) {
            let found = reading_of(frontend.meta(), readings).and_then(Reading::found);
            let sync = LastSync {
                balancer: found.map(|it| it.summary.clone()),
                tag_snapshot: Some(found.map(TagSnapshot::of).unwrap_or_default()),
                ..LastSync::default()
            };
            self.syncs.insert(frontend.name().to_owned(), sync);
        }
        self
    }
}
