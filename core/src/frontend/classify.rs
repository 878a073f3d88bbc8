//! Decides whether an Ingress or a Gateway has a cloud load balancer of its own, as opposed to
//! being served through a Service. The object's class is only one input. A controller's finalizer,
//! or a load balancer address that no Service has, shows that a load balancer exists even if the
//! class would create none.

use std::sync::Arc;

use kube::{ResourceExt, core::DynamicObject};

use super::{
    alb,
    class::{Class, Classes},
    direct::{DirectFrontend, TagsPlace},
    listeners,
    objects::{ObjectKind, addresses, items},
    service::go_boolean,
    table::{ControllerOutput, FINALIZERS, ScopeRule, ServiceRule, is_cloud_name},
};
use crate::api::Scope;

const PRIVATE_IP: &str = "appgw.ingress.kubernetes.io/use-private-ip";

/// A function that returns whether some Service has the given address. It returns `None` if such a
/// Service may exist in a namespace that lbsteward cannot see.
pub type ServiceAddressLookup<'a> = &'a dyn Fn(&str) -> Option<bool>;

/// Describes the load balancer of an Ingress or a Gateway, or returns `None` if the object has no
/// load balancer of its own.
pub fn classify(
    classes: Classes,
    kind: ObjectKind,
    object: &Arc<DynamicObject>,
    is_service_address: ServiceAddressLookup,
) -> Option<DirectFrontend> {
    let mut frontend = DirectFrontend::new(kind, object);
    if let Some(advice) = always_public(kind, object) {
        (frontend.declared_scope, frontend.scope_advice) = (Some(Scope::External), advice);
        if kind == ObjectKind::MultiClusterIngress {
            frontend.access = Arc::new(listeners::on_google_or_azure(&frontend));
        }
        return Some(frontend);
    }
    let class = classes.of(frontend.kind, object);
    let first_finalizer = load_balancer_finalizers(object).next();
    let finalizers = Vec::from_iter(load_balancer_finalizers(object).map(|(it, _)| it.as_str()));
    frontend.multiple_finalizers = (finalizers.len() > 1).then(|| finalizers.join(" and "));
    let has_address = frontend.address().is_some();
    let has_only_service_addresses =
        has_address && addresses(object).all(|it| is_service_address(it) == Some(true));
    let has_own_cloud_address =
        addresses(object).any(|it| is_cloud_name(it) && is_service_address(it) == Some(false));
    let is_being_deleted = object.metadata.deletion_timestamp.is_some();
    let builds = match (class.builds, first_finalizer) {
        (_, None) if is_being_deleted && !has_address => return None,
        // GKE gives an Ingress with no class a load balancer, but a cluster on Google Cloud may run
        // without GKE's controller. If the Ingress has only the addresses of Services, conclude
        // that it has no load balancer of its own.
        (_, None) if has_only_service_addresses && class.name.is_none() => return None,
        // If the class is not known to create a load balancer, a finalizer decides.
        (builds @ ControllerOutput::LoadBalancer(_), _) | (_, Some((_, builds))) => builds,
        _ if has_own_cloud_address => ControllerOutput::Unknown,
        (ControllerOutput::Unknown, _) if !has_only_service_addresses => ControllerOutput::Unknown,
        (ControllerOutput::Service(ServiceRule::EnvoyGateway), _)
            if addresses(object).any(|it| is_service_address(it).is_none()) =>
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
    // Either the object is being deleted, or it has a load balancer that its current class would
    // not create. In both cases the controller has removed the object from its group, and ignores
    // its tags.
    if is_being_deleted || builds != class.builds {
        frontend.tags_place = TagsPlace::Nowhere;
        // The finalizer `group.ingress.k8s.aws/NAME` still shows which group the Ingress was in.
        let group = first_finalizer.and_then(|(it, _)| it.strip_prefix("group.")?.split_once('/'));
        if let Some((_, group)) = group {
            (frontend.stack.name, frontend.stack.is_group) = (group.to_owned(), true);
        }
    }
    if builds == ControllerOutput::Unknown {
        let (doubt, advice) = doubt(class, first_finalizer.is_some() || has_own_cloud_address);
        (frontend.doubt, frontend.scope_advice) = (Some(doubt), advice);
    }
    Some(frontend)
}

/// Returns the object's finalizers that indicate a load balancer, each with what its controller
/// creates.
pub fn load_balancer_finalizers(
    object: &DynamicObject,
) -> impl Iterator<Item = (&String, ControllerOutput)> {
    object.finalizers().iter().filter_map(|finalizer| {
        let (_, builds) = FINALIZERS.iter().find(|it| finalizer.starts_with(it.0))?;
        Some((finalizer, *builds))
    })
}

/// Fills in the fields of `frontend` that depend on its controller.
fn describe(classes: Classes, class: Class, frontend: &mut DirectFrontend) {
    let ControllerOutput::LoadBalancer(rule) = class.builds else {
        return;
    };
    frontend.rule = Some(rule);
    if matches!(rule, ScopeRule::Always(_) | ScopeRule::ApplicationGateway) {
        frontend.access = Arc::new(listeners::on_google_or_azure(frontend));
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

/// Returns two messages: why the object's load balancer is unknown, and what the user can do about
/// it. `has_evidence` is true if a finalizer or an address shows that a load balancer exists.
fn doubt(class: Class, has_evidence: bool) -> (String, String) {
    match (class.name, class.object) {
        _ if has_evidence => (
            "its address or finalizer shows a load balancer that belongs to no Service and that its class is not known to build".to_owned(),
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
            format!("class {name} is missing, and lbsteward cannot determine from its name what it builds"),
            format!("add the class, or pass --passive-class {name} if it builds no load balancer"),
        ),
    }
}

/// If objects of this kind are always public, returns advice on how to avoid the public access.
/// Returns `None` for every other kind.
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
                "it opens its endpoints ({endpoints}) to the internet, including internal ones, so delete it"
            ))
        }
        _ => None,
    }
}
