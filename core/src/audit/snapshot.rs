//! A cluster at one moment, or a set of manifests: what `audit`, `check` and `diff` judge.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use crate::{
    api::{IngressController, OpenShiftConfig},
    cloud::{Lookup, Reading},
    frontend::{Catalog, DirectFrontend, gateway},
    ledger::Ledger,
    naming::{self, first_service_name},
    ownership,
    plan::{
        Cluster, Observed,
        direct::{DirectPlan, plan_stack},
        first_claimant,
        openshift::object::OpenShiftObject,
        requested,
    },
    policy::{NamespaceMeta, Policy},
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
    pub catalog: Catalog,
    pub only_namespace: Option<String>,
    services: Vec<Arc<Service>>,
    controllers: BTreeMap<Key, Arc<IngressController>>,
    by_name: HashMap<Key, Arc<Service>>,
    by_owner: HashMap<Key, Vec<Arc<Service>>>,
    /// By the Service that they name.
    claimants: HashMap<Key, Vec<Arc<IngressController>>>,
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
            catalog: Catalog::default(),
            only_namespace: None,
            namespaces: BTreeMap::new(),
            controllers: BTreeMap::new(),
            by_name: services.iter().map(|it| (key(&**it), it.clone())).collect(),
            by_owner: HashMap::new(),
            claimants: HashMap::new(),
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
        for ((namespace, _), controller) in &self.controllers {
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

    pub fn namespace_of(&self, object: &impl ResourceExt) -> NamespaceMeta {
        self.namespace(&object.namespace().unwrap_or_default())
    }

    pub fn namespace(&self, name: &str) -> NamespaceMeta {
        self.namespaces
            .get(name)
            .cloned()
            .unwrap_or_else(|| NamespaceMeta::named(name))
    }

    /// The IngressController that owns or names the Service.
    pub fn controller_of(&self, service: &Service) -> Option<&IngressController> {
        let owner = ownership::owner_of(service).and_then(|it| self.controllers.get(&it));
        owner
            .map(Arc::as_ref)
            .or_else(|| first_claimant(self.claimants.get(&key(service))?, service))
    }

    /// What the operator would have gathered for an IngressController.
    pub fn observe_controller(
        &self,
        controller: &IngressController,
        readings: &Readings,
    ) -> Observed {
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
        let is_openshift = self.openshift.is_some() || naming::is_shard(controller);
        let found = if is_openshift {
            OpenShiftObject::Absent
        } else {
            OpenShiftObject::Unserved
        };
        Observed {
            native: found.clone(),
            record: found,
            openshift: self.openshift.clone().unwrap_or_default(),
            claimants: self.claimants.get(&named).cloned().unwrap_or_default(),
            namespace: self.namespace_of(controller),
            service_namespace: Some(self.namespace(&home)),
            ..observe(services, readings)
        }
    }

    pub fn observe_service(&self, service: &Arc<Service>, readings: &Readings) -> Observed {
        Observed {
            namespace: self.namespace_of(&**service),
            gateway: gateway::served_by(&self.catalog.objects, service)
                .map(|it| (it.clone(), self.namespace_of(&**it))),
            ..observe(vec![service.clone()], readings)
        }
    }

    /// The plans for the Ingresses and Gateways that have a load balancer of their own.
    pub fn direct_plans(&self, readings: &Readings) -> Vec<DirectPlan> {
        let observe = |_: &DirectFrontend, service| Some(self.observe_service(&service, readings));
        let mut plans: Vec<_> = self
            .stacks_in_view()
            .flat_map(|stack| plan_stack(&self.cluster, stack, observe))
            .collect();
        plans.retain(|it| self.is_in_view(&it.frontend));
        plans
    }

    /// With their members in other namespaces, which bear on the plan.
    fn stacks_in_view(&self) -> impl Iterator<Item = &[Arc<DirectFrontend>]> {
        self.catalog
            .stacks()
            .filter(|stack| stack.iter().any(|it| self.is_in_view(it)))
    }

    fn is_in_view(&self, frontend: &DirectFrontend) -> bool {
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
            let declared = requested(
                service,
                self.cluster.platform,
                &Ledger::of(service).unwrap_or_default(),
            );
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
            .flatten()
            .filter_map(|it| Lookup::direct(it));
        self.services
            .iter()
            .filter_map(|it| profile.lookup(it))
            .chain(direct)
            .collect()
    }
}

pub fn reading_of<'a>(object: &impl ResourceExt, readings: &'a Readings) -> Option<&'a Reading> {
    readings.get(object.meta().uid.as_ref()?)
}

fn observe(services: Vec<Arc<Service>>, readings: &Readings) -> Observed {
    let mut observed = Observed::default();
    for service in &services {
        let mut inspection = Inspection::default();
        if let Some(Reading::Found(found)) = reading_of(&**service, readings) {
            inspection = Inspection::of(found);
            observed
                .balancers
                .insert(service.name_any(), found.summary.clone());
        }
        observed.inspections.insert(service.name_any(), inspection);
    }
    Observed {
        services,
        ..observed
    }
}
