//! A cluster at one moment, or a set of manifests: what `audit`, `check` and `diff` judge.

use std::{
    collections::{BTreeMap, HashMap},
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
    frontend::{Catalog, DirectFrontend, Frontend, Members, ObjectKind},
    naming::{self, first_service_name},
    ownership,
    plan::{
        Cluster, ClusterView, Observed, claim_keys, first_claimant,
        openshift::object::OpenShiftObject, requested,
    },
    policy::Policy,
    subject::NamespaceMeta,
    sync::Inspection,
};

/// By the UID of the frontend.
pub type Readings = HashMap<String, Reading>;

/// A namespace and a name.
type Key = (String, String);

#[derive(Clone)]
pub struct Snapshot {
    pub cluster: Cluster,
    /// `None` off OpenShift.
    pub openshift: Option<OpenShiftConfig>,
    pub namespaces: BTreeMap<String, NamespaceMeta>,
    /// A Namespace that `namespaces` lacks may have any labels, so no policy that reads them is judged there.
    pub may_lack_namespaces: bool,
    pub catalog: Catalog,
    pub only_namespace: Option<String>,
    services: Vec<Arc<Service>>,
    controllers: BTreeMap<Key, Arc<IngressController>>,
    by_name: HashMap<Key, Arc<Service>>,
    by_owner: HashMap<Key, Vec<Arc<Service>>>,
    /// By the Service that they name.
    claimants: HashMap<Key, Vec<Arc<IngressController>>>,
    /// By what they want that only one load balancer can hold.
    by_claim: HashMap<String, Vec<Arc<IngressController>>>,
}

fn key(object: &impl ResourceExt) -> Key {
    (object.namespace().unwrap_or_default(), object.name_any())
}

impl Snapshot {
    /// `services` are of type LoadBalancer.
    pub fn new(
        cluster: Cluster,
        services: Vec<Service>,
        controllers: Vec<IngressController>,
    ) -> Self {
        let services: Vec<Arc<Service>> = services.into_iter().map(Arc::new).collect();
        let mut snapshot = Self {
            cluster,
            openshift: None,
            may_lack_namespaces: false,
            catalog: Catalog::default(),
            only_namespace: None,
            namespaces: BTreeMap::new(),
            controllers: BTreeMap::new(),
            by_name: services.iter().map(|it| (key(&**it), it.clone())).collect(),
            by_owner: HashMap::new(),
            claimants: HashMap::new(),
            by_claim: HashMap::new(),
            services,
        };
        for service in &snapshot.services {
            if let Some(owner) = ownership::owner_of(service) {
                snapshot
                    .by_owner
                    .entry(owner)
                    .or_default()
                    .push(service.clone());
            }
        }
        snapshot.apply(controllers);
        snapshot
    }

    /// One that exists keeps its identity, its status and its annotations. Its labels and its spec are replaced.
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
        self.claimants.clear();
        self.by_claim.clear();
        for ((namespace, _), controller) in &self.controllers {
            for claim in claim_keys(controller) {
                self.by_claim
                    .entry(claim)
                    .or_default()
                    .push(controller.clone());
            }
            if let Some(name) = controller.spec.existing_service_name() {
                self.claimants
                    .entry((namespace.clone(), name.to_owned()))
                    .or_default()
                    .push(controller.clone());
            }
        }
    }

    pub fn services(&self) -> &[Arc<Service>] {
        &self.services
    }

    pub fn controllers(&self) -> impl Iterator<Item = &Arc<IngressController>> {
        self.controllers.values()
    }

    /// The IngressController that owns or names the Service.
    pub fn controller_of(&self, service: &Service) -> Option<&IngressController> {
        let owner = ownership::owner_of(service).and_then(|it| self.controllers.get(&it));
        owner
            .map(Arc::as_ref)
            .or_else(|| first_claimant(self.claimants.get(&key(service))?, service))
    }

    /// What the operator would have gathered for an IngressController.
    pub fn observe(&self, controller: &IngressController, readings: &Readings) -> Observed {
        let home = naming::home(controller).unwrap_or_default();
        let named = controller.spec.named_service();
        let named = (
            home.clone(),
            named.map_or_else(|| first_service_name(controller), str::to_owned),
        );
        let mut services = self
            .by_owner
            .get(&key(controller))
            .cloned()
            .unwrap_or_default();
        services.extend(
            self.by_name
                .get(&named)
                .filter(|it| !ownership::is_owned_by(it, controller))
                .cloned(),
        );
        self.observe_controller(controller, services)
            .with_readings(readings)
    }

    /// With their members in other namespaces, which bear on the plan.
    pub(super) fn stacks_in_view(&self) -> impl Iterator<Item = &Members> {
        self.catalog
            .stacks()
            .filter(|stack| stack.iter().any(|it| self.is_in_view(it)))
    }

    pub(super) fn is_in_view(&self, frontend: &DirectFrontend) -> bool {
        self.only_namespace.is_none() || self.only_namespace == frontend.object.metadata.namespace
    }

    /// Spells the keys that were read as policies and Services do, on a cloud that ignores their case.
    pub fn respell(&self, readings: &mut Readings) {
        let Some(tagging) = self
            .cluster
            .platform
            .profile()
            .tagging
            .as_ref()
            .filter(|it| it.rules.ignores_case)
        else {
            return;
        };
        for service in &self.services {
            let Some(Reading::Found(balancer)) =
                service.uid().and_then(|uid| readings.get_mut(&uid))
            else {
                continue;
            };
            let declared = requested(&Frontend::Service(service.clone()), self.cluster.platform);
            for resource in &mut balancer.resources {
                let of_policies = self.cluster.policies.tags.iter().flat_map(Policy::keys);
                tagging.rules.respell(
                    &mut resource.tags,
                    declared.keys().map(String::as_str).chain(of_policies),
                );
            }
        }
    }

    /// Enough to find each load balancer.
    pub fn lookups(&self) -> Vec<Lookup> {
        let profile = self.cluster.platform.profile();
        let direct = self
            .stacks_in_view()
            .flat_map(|it| it.iter())
            .filter_map(|it| Lookup::direct(it));
        self.services
            .iter()
            .filter_map(|it| profile.lookup(&Frontend::Service(it.clone())))
            .chain(direct)
            .collect()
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

    fn claimants(&self, namespace: &str, service: &str) -> Vec<Arc<IngressController>> {
        let claimants = self
            .claimants
            .get(&(namespace.to_owned(), service.to_owned()));
        claimants.cloned().unwrap_or_default()
    }

    fn rivals(&self, controller: &IngressController) -> Vec<Arc<IngressController>> {
        let all = claim_keys(controller)
            .into_iter()
            .filter_map(|it| self.by_claim.get(&it))
            .flatten();
        all.filter(|it| key(&***it) != key(controller))
            .cloned()
            .collect()
    }

    /// A snapshot has none of OpenShift's own objects, so they are taken as absent.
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

impl Observed {
    /// A load balancer that was not read counts as one with no tags, so that no plan waits for a reading.
    pub(super) fn with_readings(mut self, readings: &Readings) -> Self {
        for frontend in Vec::from_iter(self.frontends()) {
            let (name, mut inspection) = (frontend.name().to_owned(), Inspection::default());
            if let Some(Reading::Found(found)) = reading_of(frontend.meta(), readings) {
                inspection = Inspection::of(found);
                self.balancers.insert(name.clone(), found.summary.clone());
            }
            self.inspections.insert(name, inspection);
        }
        self
    }
}
