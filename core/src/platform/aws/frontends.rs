//! The Ingresses and Gateways that the AWS Load Balancer Controller or EKS Auto Mode serves.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use kube::{ResourceExt, core::DynamicObject};
use serde::Deserialize;
use serde_json::Value;

use super::controller;
use crate::{
    api::{FrontendKind, IngressClassStatus, Scope},
    frontend::{
        Catalog, DirectFrontend, ObjectKind, Objects, Stack, addresses, backends, gateway::has_word,
    },
    string_map::StringMap,
};

pub const TAGS: &str = "alb.ingress.kubernetes.io/tags";
const SCHEME: &str = "alb.ingress.kubernetes.io/scheme";
const GROUP: &str = "alb.ingress.kubernetes.io/group.name";
pub const PREFIX: &str = "alb.ingress.kubernetes.io/";
/// It beats `spec.ingressClassName`, and such an Ingress has no class parameters.
const CLASS: &str = "kubernetes.io/ingress.class";
const DEFAULT_CLASS: &str = "ingressclass.kubernetes.io/is-default-class";
const USUAL_CLASS: &str = "alb";
const INGRESS_CONTROLLERS: [&str; 2] = ["ingress.k8s.aws/alb", "eks.amazonaws.com/alb"];
const GATEWAY_CONTROLLERS: [&str; 2] = ["gateway.k8s.aws/alb", "gateway.k8s.aws/nlb"];

pub fn catalog(objects: Objects) -> Catalog {
    let mut frontends: Vec<_> = objects
        .of_kind(ObjectKind::Ingress)
        .filter_map(|it| ingress(&objects, it))
        .collect();
    share_scopes(&mut frontends);
    frontends.extend(
        objects
            .of_kind(ObjectKind::Gateway)
            .filter_map(|it| gateway(&objects, it)),
    );
    let classes = objects
        .of_kind(ObjectKind::IngressClass)
        .map(|class| IngressClassStatus {
            name: class.name_any(),
            has_load_balancer: builds_albs(class),
            scope: class_parameters(&objects, class)
                .and_then(|it| scope(it.data["spec"]["scheme"].as_str()?)),
        });
    let classes = classes.collect();
    Catalog::new(objects, classes, frontends)
}

fn scope(scheme: &str) -> Option<Scope> {
    [Scope::Internal, Scope::External]
        .into_iter()
        .find(|&it| controller::scheme(it) == scheme)
}

fn own_stack(object: &DynamicObject) -> String {
    format!(
        "{}/{}",
        object.namespace().unwrap_or_default(),
        object.name_any()
    )
}

fn builds_albs(class: &DynamicObject) -> bool {
    INGRESS_CONTROLLERS
        .iter()
        .any(|&it| class.data["spec"]["controller"] == it)
}

fn class_parameters<'a>(
    objects: &'a Objects,
    class: &DynamicObject,
) -> Option<&'a Arc<DynamicObject>> {
    let kinds = [
        ObjectKind::IngressClassParams,
        ObjectKind::AutoModeClassParams,
    ];
    objects.parameters(&class.data["spec"]["parameters"], "", &kinds)
}

fn ingress(objects: &Objects, object: &Arc<DynamicObject>) -> Option<DirectFrontend> {
    let annotation = |key| object.annotations().get(key).map(String::as_str);
    let class_name = annotation(CLASS).or(object.data["spec"]["ingressClassName"].as_str());
    let class = match class_name {
        Some(name) => objects.get(ObjectKind::IngressClass, "", name),
        None => objects.of_kind(ObjectKind::IngressClass).find(|it| {
            it.annotations()
                .get(DEFAULT_CLASS)
                .is_some_and(|it| it == "true")
        }),
    };
    if !class.map_or_else(
        || looks_like_an_alb(object, class_name),
        |it| builds_albs(it),
    ) {
        return None;
    }
    // Auto Mode reads neither of these two annotations.
    let is_auto_mode =
        class.is_some_and(|it| it.data["spec"]["controller"] == INGRESS_CONTROLLERS[1]);
    let parameters = class
        .filter(|_| is_auto_mode || annotation(CLASS).is_none())
        .and_then(|it| class_parameters(objects, it));
    let fixed = parameters.map_or(&Value::Null, |it| &it.data["spec"]);
    let group = fixed["group"]["name"]
        .as_str()
        .or(annotation(GROUP).filter(|_| !is_auto_mode));
    let tags = fixed["tags"].as_array().into_iter().flatten();
    Some(DirectFrontend {
        kind: FrontendKind::Ingress,
        object: object.clone(),
        stack: Stack {
            // A group's name has no "/", and the controller refuses one that has.
            name: group.map_or_else(|| own_stack(object), |it| it.replace('/', " ")),
            is_group: group.is_some(),
            backends: backends(object),
            fixed_tags: tags
                .filter_map(|it| {
                    Some((
                        it["key"].as_str()?.to_owned(),
                        it["value"].as_str()?.to_owned(),
                    ))
                })
                .collect(),
        },
        declared_scope: fixed["scheme"]
            .as_str()
            .or(annotation(SCHEME))
            .and_then(scope),
        scope_advice: match parameters.filter(|_| fixed["scheme"].is_string()) {
            Some(parameters) => format!(
                "use another class, as IngressClassParams {} sets the scheme",
                parameters.name_any()
            ),
            None => format!("annotate it {SCHEME}: \"internal\""),
        },
        scope_conflict: None,
        tags_elsewhere: None,
    })
}

/// For a class that is not at hand, as in a chart's manifests. Another controller publishes its Service's
/// address, and that is not named as an ALB is.
fn looks_like_an_alb(ingress: &DynamicObject, class: Option<&str>) -> bool {
    match addresses(ingress).next() {
        _ if class == Some(USUAL_CLASS) => true,
        Some(address) => {
            address.trim_start_matches("internal-").starts_with("k8s-")
                && address.contains(".elb.amazonaws.")
        }
        None => {
            class.is_some_and(|it| has_word(it, USUAL_CLASS))
                || ingress
                    .annotations()
                    .keys()
                    .any(|key| key.starts_with(PREFIX))
        }
    }
}

/// An Ingress that names no scheme gets its group's. Where they disagree, none is certainly internal.
fn share_scopes(ingresses: &mut [DirectFrontend]) {
    // For each group, one Ingress that asks for each scheme.
    let mut asked = HashMap::<String, BTreeMap<&str, (Scope, String)>>::new();
    for ingress in ingresses
        .iter()
        .filter(|it| it.object.metadata.deletion_timestamp.is_none())
    {
        if let Some(scope) = ingress.declared_scope {
            let schemes = asked.entry(ingress.stack.name.clone()).or_default();
            schemes.insert(
                controller::scheme(scope),
                (scope, own_stack(&ingress.object)),
            );
        }
    }
    for ingress in ingresses {
        let schemes = asked.get(&ingress.stack.name).into_iter().flatten();
        match Vec::from_iter(schemes)[..] {
            [] => {}
            [(_, (scope, _))] => ingress.declared_scope = Some(*scope),
            [(one, (_, first)), (other, (_, second)), ..] => {
                ingress.declared_scope.take_if(|it| *it == Scope::Internal);
                ingress.scope_conflict = Some(format!(
                    "the Ingresses of group {:?} disagree on the scheme: {first} asks for {one} and {second} for {other}, so the controller stops the whole group",
                    ingress.stack.name
                ));
            }
        }
    }
}

fn gateway(objects: &Objects, object: &Arc<DynamicObject>) -> Option<DirectFrontend> {
    let (spec, namespace) = (&object.data["spec"], object.namespace().unwrap_or_default());
    let reference = &spec["infrastructure"]["parametersRef"];
    let class = spec["gatewayClassName"]
        .as_str()
        .and_then(|name| objects.get(ObjectKind::GatewayClass, "", name));
    let is_served = match class {
        Some(class) => GATEWAY_CONTROLLERS
            .iter()
            .any(|&it| class.data["spec"]["controllerName"] == it),
        None => {
            reference["kind"] == "LoadBalancerConfiguration"
                || ["alb", "nlb"].iter().any(|word| {
                    has_word(spec["gatewayClassName"].as_str().unwrap_or_default(), word)
                })
        }
    };
    if !is_served {
        return None;
    }
    let configuration = |reference| {
        objects.parameters(
            reference,
            &namespace,
            &[ObjectKind::LoadBalancerConfiguration],
        )
    };
    let (own, of_class) = (
        configuration(reference),
        class.and_then(|it| configuration(&it.data["spec"]["parametersRef"])),
    );
    let prefers_own = of_class.is_some_and(|it| it.data["spec"]["mergingMode"] == "prefer-gateway");
    let strongest_last = if prefers_own {
        [of_class, own]
    } else {
        [own, of_class]
    };
    let merged = || strongest_last.into_iter().flatten();
    let sets_scheme = merged().rfind(|it| it.data["spec"]["scheme"].is_string());
    let place = |field: &str, configuration: Option<&Arc<DynamicObject>>| match configuration {
        Some(it) => format!(
            "spec.{field} of LoadBalancerConfiguration {}",
            own_stack(it)
        ),
        None => format!(
            "spec.{field} of a LoadBalancerConfiguration, and name that in the Gateway's infrastructure.parametersRef"
        ),
    };
    Some(DirectFrontend {
        kind: FrontendKind::Gateway,
        object: object.clone(),
        stack: Stack {
            name: own_stack(object),
            fixed_tags: merged()
                .flat_map(|it| StringMap::deserialize(&it.data["spec"]["tags"]).unwrap_or_default())
                .collect(),
            ..Stack::default()
        },
        declared_scope: sets_scheme.and_then(|it| scope(it.data["spec"]["scheme"].as_str()?)),
        scope_advice: format!(
            "put \"internal\" in {}",
            place("scheme", sets_scheme.or(own))
        ),
        scope_conflict: None,
        tags_elsewhere: Some(place("tags", own.or(of_class))),
    })
}
