//! A cluster's Ingresses and Gateways, sorted by the load balancer that each is on.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use k8s_openapi::api::core::v1::Service;
use kube::{ResourceExt, core::DynamicObject};

use super::{
    any::Members,
    direct::DirectFrontend,
    gateway,
    objects::{ObjectKind, Objects},
};
use crate::api::{FrontendKind, IngressClassStatus};

#[derive(Debug, Clone, Default)]
pub struct Catalog {
    pub objects: Objects,
    pub ingress_classes: Vec<IngressClassStatus>,
    /// By kind and the stack's name, oldest first.
    stacks: BTreeMap<(FrontendKind, String), Members>,
}

impl Catalog {
    /// One that is being deleted has left its load balancer.
    pub fn new(
        objects: Objects,
        ingress_classes: Vec<IngressClassStatus>,
        mut frontends: Vec<DirectFrontend>,
    ) -> Self {
        frontends.retain(|it| it.object.metadata.deletion_timestamp.is_none());
        frontends.sort_by_key(|it| {
            (
                it.object.creation_timestamp().is_none(),
                it.object.creation_timestamp(),
            )
        });
        let mut stacks = BTreeMap::<_, Vec<_>>::new();
        for frontend in frontends {
            stacks
                .entry((frontend.kind, frontend.stack.name.clone()))
                .or_default()
                .push(Arc::new(frontend));
        }
        Self {
            objects,
            ingress_classes,
            stacks: stacks
                .into_iter()
                .map(|(key, it)| (key, it.into()))
                .collect(),
        }
    }

    /// The frontends of each load balancer.
    pub fn stacks(&self) -> impl Iterator<Item = &Members> {
        self.stacks.values()
    }

    pub fn frontends(&self) -> impl Iterator<Item = &Arc<DirectFrontend>> {
        self.stacks.values().flat_map(|it| it.iter())
    }

    /// Returns the frontends on the same load balancer, this one included.
    pub fn stack_of(&self, frontend: &DirectFrontend) -> Option<&Members> {
        self.stack(frontend.kind, &frontend.stack.name)
    }

    /// Returns the frontends of the load balancer that its controller knows by this name.
    pub fn stack(&self, kind: FrontendKind, name: &str) -> Option<&Members> {
        self.stacks.get(&(kind, name.to_owned()))
    }

    /// The Ingresses and Gateways that may get a load balancer in a way that lbsteward cannot tell.
    pub fn unjudged(&self) -> Vec<String> {
        let judged: HashSet<_> = self.frontends().map(|it| Arc::as_ptr(&it.object)).collect();
        let has_known_class = |it: &DynamicObject| {
            self.objects
                .get(
                    ObjectKind::IngressClass,
                    "",
                    it.data["spec"]["ingressClassName"]
                        .as_str()
                        .unwrap_or_default(),
                )
                .is_some()
        };
        let ingresses = self
            .objects
            .of_kind(ObjectKind::Ingress)
            .filter(|it| !has_known_class(it))
            .map(|it| ("Ingress", it));
        let gateways = self
            .objects
            .of_kind(ObjectKind::Gateway)
            .filter(|it| gateway::implied_service(it).is_none())
            .map(|it| ("Gateway", it));
        let rest = ingresses
            .chain(gateways)
            .filter(|(_, it)| !judged.contains(&Arc::as_ptr(it)));
        rest.map(|(kind, it)| {
            format!(
                "{kind} {}/{}",
                it.namespace().unwrap_or_default(),
                it.name_any()
            )
        })
        .collect()
    }

    /// For each Gateway that needs a Service and has none among `services`, the one that it would get.
    pub fn implied_services(&self, services: &[Service]) -> Vec<Service> {
        let served: HashSet<_> = services.iter().filter_map(gateway::named_by).collect();
        let lacks_one = |gateway: &&Arc<DynamicObject>| {
            let (namespace, name) = (gateway.namespace().unwrap_or_default(), gateway.name_any());
            !served.contains(&(&*namespace, &*name))
                && !self
                    .stacks
                    .contains_key(&(FrontendKind::Gateway, format!("{namespace}/{name}")))
        };
        self.objects
            .of_kind(ObjectKind::Gateway)
            .filter(lacks_one)
            .filter_map(|it| gateway::implied_service(it))
            .collect()
    }
}
