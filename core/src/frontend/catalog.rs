//! A cluster's Ingresses and Gateways, sorted by the load balancer that each is on.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{
    alb,
    any::Members,
    class::{CLASS_ANNOTATION, Classes},
    classify::{IsServices, classify, holders},
    direct::{DirectFrontend, TagsPlace},
    gateway, implied,
    objects::{ObjectKind, Objects, addresses},
    table::{Builds, ScopeRule},
};
use crate::api::{FrontendKind, IngressClassStatus};

const KINDS: [ObjectKind; 4] = [
    ObjectKind::Ingress,
    ObjectKind::Gateway,
    ObjectKind::MultiClusterIngress,
    ObjectKind::GlobalAccelerator,
];

#[derive(Debug, Clone, Default)]
pub struct Catalog {
    pub objects: Objects,
    pub ingress_classes: Vec<IngressClassStatus>,
    /// By kind and [`DirectFrontend::key`], oldest first.
    stacks: BTreeMap<(FrontendKind, String), Members>,
}

impl Catalog {
    pub fn of_cluster(classes: Classes, is_services: IsServices) -> Self {
        let mut frontends = classify_all(classes, is_services);
        // A controller such as ingress-nginx can stand behind another object's load balancer, and publish its address.
        let known = frontends.iter().filter(|it| it.doubt.is_none());
        let known: HashSet<String> = known
            .flat_map(|it| addresses(&it.object))
            .map(str::to_owned)
            .collect();
        frontends.retain(|it| {
            let is_behind =
                it.address().is_some() && addresses(&it.object).all(|it| known.contains(it));
            it.doubt.is_none()
                || it.tags_place != TagsPlace::Nowhere
                || !is_behind
                || holders(&it.object).next().is_some()
        });
        Self::new(classes, frontends)
    }

    /// Returns the catalog of objects that are yet to be created, and adds the Services that their controllers
    /// would create to `services`.
    pub fn of_manifests(classes: Classes, services: &mut Vec<Service>) -> Self {
        let mut objects = classes.objects.clone();
        // The API server gives a new Ingress the default class.
        for ingress in classes.objects.of_kind(ObjectKind::Ingress) {
            if ingress.data["spec"]["ingressClassName"].is_null()
                && !ingress.annotations().contains_key(CLASS_ANNOTATION)
            {
                let mut ingress = ingress.clone();
                let patch =
                    serde_json::json!({"spec": {"ingressClassName": classes.default_name()}});
                json_patch::merge(&mut Arc::make_mut(&mut ingress).data, &patch);
                objects.insert(ObjectKind::Ingress, ingress);
            }
        }
        let classes = Classes {
            objects: &objects,
            ..classes
        };
        let mut created = Vec::new();
        // A Service in another namespace counts as a Gateway's only by its address, and manifests have none.
        let at_home =
            |it| gateway::named_by(it).filter(|(home, _)| it.namespace().as_deref() == Some(home));
        let served: HashSet<_> = services.iter().filter_map(at_home).collect();
        let mut frontends = classify_all(classes, &|_| Some(false));
        for kind in [ObjectKind::Ingress, ObjectKind::Gateway] {
            for object in objects.of_kind(kind) {
                let mut frontend = DirectFrontend::new(kind, object);
                let class = classes.of(frontend.kind, object);
                let (namespace, name) = (object.namespace().unwrap_or_default(), object.name_any());
                let has_its_service =
                    kind == ObjectKind::Gateway && served.contains(&(&namespace, &name));
                if let (Builds::Service(rule), false) = (class.builds, has_its_service) {
                    match implied::service(&objects, rule, object, class) {
                        Ok(service) => created.push(service),
                        Err(why) => {
                            (frontend.doubt, frontend.scope_advice) = (Some(why), String::new());
                            frontends.push(frontend);
                        }
                    }
                }
            }
        }
        services.append(&mut created);
        Self::new(classes, frontends)
    }

    fn new(classes: Classes, mut frontends: Vec<DirectFrontend>) -> Self {
        frontends.sort_by_key(|it| {
            let created = it.object.creation_timestamp();
            (created.is_none(), created)
        });
        let mut stacks = BTreeMap::<_, Vec<_>>::new();
        for frontend in frontends {
            stacks
                .entry((frontend.kind, frontend.key()))
                .or_default()
                .push(frontend);
        }
        let share = |(key, mut members): (_, Vec<DirectFrontend>)| {
            alb::share(&mut members);
            (key, members.into_iter().map(Arc::new).collect())
        };
        Self {
            objects: classes.objects.clone(),
            ingress_classes: ingress_classes(classes),
            stacks: stacks.into_iter().map(share).collect(),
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
        self.stack(frontend.kind, &frontend.key())
    }

    /// Returns the frontends that have this [`DirectFrontend::key`].
    pub fn stack(&self, kind: FrontendKind, key: &str) -> Option<&Members> {
        self.stacks.get(&(kind, key.to_owned()))
    }
}

fn classify_all(classes: Classes, is_services: IsServices) -> Vec<DirectFrontend> {
    let of_kind = |kind| {
        let objects = classes.objects.of_kind(kind);
        objects.filter_map(move |it| classify(classes, kind, it, is_services))
    };
    KINDS.into_iter().flat_map(of_kind).collect()
}

fn ingress_classes(classes: Classes) -> Vec<IngressClassStatus> {
    let status = |class: &Arc<kube::core::DynamicObject>| {
        let name = class.name_any();
        let builds = classes.named(FrontendKind::Ingress, &name).builds;
        let parameters = alb::class_parameters(classes.objects, class).unwrap_or_default();
        IngressClassStatus {
            has_load_balancer: matches!(builds, Builds::LoadBalancer(_)),
            scope: match builds {
                Builds::LoadBalancer(ScopeRule::Always(scope)) => Some(scope),
                _ => parameters.and_then(|it| alb::scope(it.data["spec"]["scheme"].as_str()?)),
            },
            name,
        }
    };
    classes
        .objects
        .of_kind(ObjectKind::IngressClass)
        .map(status)
        .collect()
}
