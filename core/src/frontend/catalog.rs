//! Defines the catalog: all Ingresses and Gateways, the objects that configure them, and their
//! grouping into stacks. A stack is the set of objects that share one load balancer. A catalog is
//! built either from a live cluster or from manifests that have not been applied yet.

use std::{collections::HashSet, sync::Arc};

use k8s_openapi::api::core::v1::Service;
use kube::{ResourceExt, core::DynamicObject};

use super::{
    alb,
    any::Members,
    class::{CLASS_ANNOTATION, Classes},
    classify::{ServiceAddressLookup, classify},
    configuration::dependent_gateways,
    direct::DirectFrontend,
    gateway, implied,
    objects::{ObjectKey, ObjectKind, Objects, class_name, object_key},
    stacks::Stacks,
    table::{ControllerOutput, ScopeRule},
};
use crate::api::{FrontendKind, IngressClassStatus};

/// Ingresses, Gateways and related objects, with the load balancer that each of them uses.
#[derive(Debug, Clone, Default)]
pub struct Catalog {
    pub objects: Objects,
    pub stacks: Stacks,
}

impl Catalog {
    /// Builds the catalog of a live cluster.
    pub fn of_cluster(classes: Classes, is_service_address: ServiceAddressLookup) -> Self {
        let mut stacks = Stacks::default();
        let all = candidates(classes.objects).map(|(kind, it)| object_key(kind, it));
        stacks.update(classes, is_service_address, all.collect());
        Self {
            objects: classes.objects.clone(),
            stacks,
        }
    }

    /// Stores an object, or removes it if `object` is `None`.
    ///
    /// Returns the affected Ingresses and Gateways, which the caller must pass to
    /// [`Stacks::update`]. Returns `None` if the change involves a class or its parameters, in
    /// which case the caller must rebuild the catalog.
    pub fn store(
        &mut self,
        key: ObjectKey,
        object: Option<Arc<DynamicObject>>,
    ) -> Option<Vec<ObjectKey>> {
        let (kind, before) = (key.0, self.objects.remove(&key));
        if let Some(object) = &object {
            self.objects.insert(kind, object.clone());
        }
        let mut affected = Vec::from_iter(kind.frontend_kind().map(|_| key));
        match kind {
            ObjectKind::Gateway | ObjectKind::LoadBalancerConfiguration => {
                for version in before.iter().chain(&object) {
                    affected.extend(dependent_gateways(&self.objects, kind, version)?);
                }
            }
            _ if affected.is_empty() => return None,
            _ => {}
        }
        Some(affected)
    }

    /// Builds the catalog of manifests that have not been applied yet. Also appends to `services`
    /// the Services that controllers would create for these Ingresses and Gateways.
    pub fn of_manifests(classes: Classes, services: &mut Vec<Service>) -> Self {
        let mut objects = classes.objects.clone();
        // Like the API server, give the default class to each Ingress that specifies no class.
        for ingress in classes.objects.of_kind(ObjectKind::Ingress) {
            if class_name(ingress).is_none()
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
        // Find the Gateways whose Service is among the manifests. A Service in another namespace
        // can be matched to a Gateway only by its address, and manifests have no addresses. So
        // only Services in the Gateway's namespace count.
        let local_gateway = |it| {
            gateway::named_by(it)
                .filter(|(namespace, _)| it.namespace().as_deref() == Some(namespace))
        };
        let served: HashSet<_> = services.iter().filter_map(local_gateway).collect();
        let classified = |(kind, it)| classify(classes, kind, it, &|_| Some(false));
        let mut frontends = Vec::from_iter(candidates(&objects).filter_map(classified));
        for kind in [ObjectKind::Ingress, ObjectKind::Gateway] {
            for object in objects.of_kind(kind) {
                let mut frontend = DirectFrontend::new(kind, object);
                let class = classes.of(frontend.kind, object);
                let (namespace, name) = (object.namespace().unwrap_or_default(), object.name_any());
                let has_its_service =
                    kind == ObjectKind::Gateway && served.contains(&(&namespace, &name));
                if let (ControllerOutput::Service(rule), false) = (class.builds, has_its_service) {
                    match implied::service(&objects, rule, object, class) {
                        Ok(service) => created.push(service),
                        // The Service cannot be predicted, so report the object itself as unknown.
                        Err(why) => {
                            (frontend.doubt, frontend.scope_advice) = (Some(why), String::new());
                            frontends.push(frontend);
                        }
                    }
                }
            }
        }
        services.append(&mut created);
        Self {
            stacks: Stacks::of(frontends),
            objects,
        }
    }

    /// Returns, for each load balancer, the Ingresses or the Gateway that use it.
    pub fn stacks(&self) -> impl Iterator<Item = &Members> {
        self.stacks.iter()
    }

    pub fn frontends(&self) -> impl Iterator<Item = &Arc<DirectFrontend>> {
        self.stacks().flat_map(|it| it.iter())
    }
}

/// Returns the objects that may have a load balancer of their own.
fn candidates(objects: &Objects) -> impl Iterator<Item = (ObjectKind, &Arc<DynamicObject>)> {
    let of_kind = |kind| objects.of_kind(kind).map(move |it| (kind, it));
    ObjectKind::FRONTENDS.into_iter().flat_map(of_kind)
}

/// Returns, for each IngressClass, whether its controller creates a load balancer and with which
/// scope. The status of an ExposurePolicy shows this list.
pub fn ingress_classes(classes: Classes) -> Vec<IngressClassStatus> {
    let status = |class: &Arc<DynamicObject>| {
        let name = class.name_any();
        let builds = classes.named(FrontendKind::Ingress, &name).builds;
        let parameters = alb::class_parameters(classes.objects, class).unwrap_or_default();
        IngressClassStatus {
            has_load_balancer: matches!(builds, ControllerOutput::LoadBalancer(_)),
            scope: match builds {
                ControllerOutput::LoadBalancer(ScopeRule::Always(scope)) => Some(scope),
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
