//! Decides whether an Ingress or a Gateway has a load balancer of its own. Evidence counts first, and its class second.

use std::sync::Arc;

use kube::{ResourceExt, core::DynamicObject};

use super::{
    alb,
    class::{Class, Classes},
    direct::{DirectFrontend, TagsPlace},
    listeners,
    objects::{ObjectKind, addresses, items},
    service::go_boolean,
    table::{Builds, FINALIZERS, ScopeRule, ServiceRule, is_cloud_name},
};
use crate::api::Scope;

const PRIVATE_IP: &str = "appgw.ingress.kubernetes.io/use-private-ip";

/// Says whether a Service has this address. It gives `None` if the Service may be in a namespace that is out of view.
pub type IsServices<'a> = &'a dyn Fn(&str) -> Option<bool>;

/// Returns `None` for an object that has no load balancer of its own.
pub fn classify(
    classes: Classes,
    kind: ObjectKind,
    object: &Arc<DynamicObject>,
    is_services: IsServices,
) -> Option<DirectFrontend> {
    let mut frontend = DirectFrontend::new(kind, object);
    if let Some(advice) = always_public(kind, object) {
        (frontend.declared_scope, frontend.scope_advice) = (Some(Scope::External), advice);
        if kind == ObjectKind::MultiClusterIngress {
            frontend.access = Arc::new(listeners::elsewhere(&frontend));
        }
        return Some(frontend);
    }
    let class = classes.of(frontend.kind, object);
    let held = holders(object).next();
    let finalizers = Vec::from_iter(holders(object).map(|(it, _)| it.as_str()));
    frontend.several_holders = (finalizers.len() > 1).then(|| finalizers.join(" and "));
    let has_address = frontend.address().is_some();
    let is_served = has_address && addresses(object).all(|it| is_services(it) == Some(true));
    let is_stray = addresses(object).any(|it| is_cloud_name(it) && is_services(it) == Some(false));
    let is_leaving = object.metadata.deletion_timestamp.is_some();
    let builds = match (class.builds, held) {
        (_, None) if is_leaving && !has_address => return None,
        // On Google Cloud, a cluster may run without GKE's controller.
        (_, None) if is_served && class.name.is_none() => return None,
        (builds @ Builds::LoadBalancer(_), _) | (_, Some((_, builds))) => builds,
        _ if is_stray => Builds::Unknown,
        (Builds::Unknown, _) if !is_served => Builds::Unknown,
        (Builds::Service(ServiceRule::EnvoyGateway), _)
            if addresses(object).any(|it| is_services(it).is_none()) =>
        {
            frontend.doubt = Some(
                "Envoy Gateway keeps its Service in a namespace that is not watched".to_owned(),
            );
            frontend.scope_advice = "let the operator watch all namespaces".to_owned();
            return Some(frontend);
        }
        _ => return None,
    };
    describe(classes, Class { builds, ..class }, &mut frontend);
    // The controller has dropped such an object from its group, and takes no more tags from it.
    if is_leaving || builds != class.builds {
        frontend.tags_place = TagsPlace::Nowhere;
        let group = held.and_then(|(it, _)| it.strip_prefix("group.")?.split_once('/'));
        if let Some((_, group)) = group {
            (frontend.stack.name, frontend.stack.is_group) = (group.to_owned(), true);
        }
    }
    if builds == Builds::Unknown {
        let (doubt, advice) = doubt(class, held.is_some() || is_stray);
        (frontend.doubt, frontend.scope_advice) = (Some(doubt), advice);
    }
    Some(frontend)
}

/// Returns the object's finalizers that show a load balancer, each with what its controller builds.
pub fn holders(object: &DynamicObject) -> impl Iterator<Item = (&String, Builds)> {
    object.finalizers().iter().filter_map(|finalizer| {
        let (_, builds) = FINALIZERS.iter().find(|it| finalizer.starts_with(it.0))?;
        Some((finalizer, *builds))
    })
}

fn describe(classes: Classes, class: Class, frontend: &mut DirectFrontend) {
    let Builds::LoadBalancer(rule) = class.builds else {
        return;
    };
    frontend.rule = Some(rule);
    if matches!(rule, ScopeRule::Always(_) | ScopeRule::ApplicationGateway) {
        frontend.access = Arc::new(listeners::elsewhere(frontend));
    }
    match rule {
        ScopeRule::Always(scope) => frontend.declared_scope = Some(scope),
        ScopeRule::Alb | ScopeRule::AutoMode => alb::ingress(classes.objects, class, frontend),
        ScopeRule::AwsGateway => alb::gateway(classes.objects, class, frontend),
        ScopeRule::ApplicationGateway => {
            let value = frontend.object.annotations().get(PRIVATE_IP);
            let is_private = value.and_then(|it| go_boolean(it)) == Some(true);
            frontend.declared_scope = is_private.then_some(Scope::Internal);
            frontend.scope_advice = format!("annotate it {PRIVATE_IP}: \"true\"");
        }
    }
}

/// Returns why it is not known what the object gets, and what to do about that.
fn doubt(class: Class, has_evidence: bool) -> (String, String) {
    match (class.name, class.object) {
        _ if has_evidence => (
            "its address or finalizer shows a load balancer that no Service has and that its class does not explain".to_owned(),
            "find that load balancer in the cloud".to_owned(),
        ),
        (None, _) => (
            "it names no class, and there is no default class".to_owned(),
            "give it a class".to_owned(),
        ),
        (Some(name), Some(_)) => (
            format!("lbsteward does not know what the controller of class {name} builds"),
            format!("if it builds no load balancer, pass --passive-class {name}"),
        ),
        (Some(name), None) => (
            format!("class {name} is missing, and its name does not tell what it builds"),
            format!("add the class, or pass --passive-class {name} if it builds no load balancer"),
        ),
    }
}

/// For the kinds that are public whatever they say, returns how to do without them.
fn always_public(kind: ObjectKind, object: &DynamicObject) -> Option<String> {
    match kind {
        ObjectKind::MultiClusterIngress => {
            Some("use a Gateway of an internal multi-cluster class in its place".to_owned())
        }
        ObjectKind::GlobalAccelerator => {
            let groups = items(&object.data["spec"]["listeners"])
                .iter()
                .flat_map(|it| items(&it["endpointGroups"]));
            let endpoints = groups
                .flat_map(|it| items(&it["endpoints"]))
                .filter_map(|it| {
                    let name = it["name"].as_str().or(it["endpointID"].as_str())?;
                    Some(format!("{} {name}", it["type"].as_str()?))
                });
            let endpoints = Vec::from_iter(endpoints).join(", ");
            Some(format!(
                "it opens its endpoints ({endpoints}) to the internet, also those that are internal, so delete it"
            ))
        }
        _ => None,
    }
}
