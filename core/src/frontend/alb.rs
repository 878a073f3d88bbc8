//! Works out the scheme, group and tags of the load balancer that the AWS Load Balancer Controller
//! or EKS Auto Mode creates for an Ingress or a Gateway. For an Ingress, these come from its
//! annotations and its IngressClassParams. For a Gateway, they come from its own
//! LoadBalancerConfiguration and that of its class.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kube::{ResourceExt, core::DynamicObject};
use serde_json::Value;

use super::{
    alb_access, alb_parts,
    class::{Class, annotated_class},
    configuration::{OwnConfiguration, other_users, own_reference, remove_state_annotations, tags},
    direct::{DirectFrontend, TagsPlace, path},
    objects::{ObjectKind, Objects},
    service::go_boolean,
    table::{ControllerOutput, ScopeRule},
};
use crate::{
    access::abbreviated_list,
    api::{FrontendKind, Scope},
};

pub use super::alb_parts::PREFIX;

pub const TAGS: &str = "alb.ingress.kubernetes.io/tags";
pub const SCHEME: &str = "alb.ingress.kubernetes.io/scheme";
const GROUP: &str = "alb.ingress.kubernetes.io/group.name";
const FRONTEND_NLB: &str = "alb.ingress.kubernetes.io/enable-frontend-nlb";
pub const FRONTEND_NLB_TAGS: &str = "alb.ingress.kubernetes.io/frontend-nlb-tags";
pub const FRONTEND_NLB_SCHEME: &str = "alb.ingress.kubernetes.io/frontend-nlb-scheme";

/// Converts a scope to the corresponding AWS scheme.
pub fn scheme(scope: Scope) -> &'static str {
    match scope {
        Scope::Internal => "internal",
        Scope::External => "internet-facing",
    }
}

/// Converts an AWS scheme to a scope, or returns `None` if the scheme is invalid.
pub fn scope(text: &str) -> Option<Scope> {
    let mut scopes = [Scope::Internal, Scope::External].into_iter();
    scopes.find(|&it| scheme(it) == text)
}

/// Returns the IngressClassParams of an IngressClass, if it refers to any. Returns an error message
/// if the object that it refers to is missing.
pub fn class_parameters<'a>(
    objects: &'a Objects,
    class: &DynamicObject,
) -> Result<Option<&'a Arc<DynamicObject>>, String> {
    let kinds = [
        ObjectKind::IngressClassParams,
        ObjectKind::AutoModeClassParams,
    ];
    let reference = &class.data["spec"]["parameters"];
    let missing = |name| {
        format!(
            "IngressClass {} has the parameters {name}, which are missing",
            class.name_any()
        )
    };
    let find = |name| {
        objects
            .parameters(reference, "", &kinds)
            .ok_or_else(|| missing(name))
    };
    reference["name"].as_str().map(find).transpose()
}

/// Returns the phrase that messages use for the place where a class sets tags. The phrase is
/// plural, so the message must continue with a plural verb.
pub fn class_parameters_name(kind: FrontendKind) -> &'static str {
    match kind {
        FrontendKind::Gateway => "the tags in the LoadBalancerConfiguration of its GatewayClass",
        _ => "the IngressClassParams",
    }
}

/// Fills in `frontend` for an Ingress on an ALB, from its class and its annotations.
pub(super) fn ingress(objects: &Objects, class: Class, frontend: &mut DirectFrontend) {
    let object = frontend.object.clone();
    let annotation = |key| object.annotations().get(key).map(String::as_str);
    let is_auto_mode = class.builds == ControllerOutput::LoadBalancer(ScopeRule::AutoMode);
    // The AWS Load Balancer Controller ignores IngressClassParams for an Ingress whose class is set
    // by the annotation `kubernetes.io/ingress.class`. EKS Auto Mode ignores that annotation.
    let class = class
        .object
        .filter(|_| is_auto_mode || annotated_class(&object).is_none());
    let parameters = class.map_or(Ok(None), |it| class_parameters(objects, it));
    frontend.doubt = parameters.clone().err();
    let parameters = parameters.unwrap_or_default();
    let fixed = parameters.map_or(&Value::Null, |it| &it.data["spec"]);

    // EKS Auto Mode takes the group only from the IngressClassParams.
    let class_group = fixed["group"]["name"].as_str();
    if let Some(group) = class_group.or(annotation(GROUP).filter(|_| !is_auto_mode)) {
        // The controller rejects a group name that contains "/". Replace that character, so that
        // the name cannot be mistaken for the `NAMESPACE/NAME` of an Ingress with no group.
        (frontend.stack.name, frontend.stack.is_group) = (group.replace('/', " "), true);
    }
    let pair = |it: &Value| Some((it["key"].as_str()?.into(), it["value"].as_str()?.into()));
    let tags = fixed["tags"].as_array().into_iter().flatten();
    frontend.stack.fixed_tags = tags.filter_map(pair).collect();
    frontend.stack.backends = alb_parts::services(&object).into_iter().collect();
    frontend.alb_parameters = Some(Arc::new(fixed.clone()));
    read_annotations(frontend);
    frontend.scope_advice = match parameters.filter(|_| fixed["scheme"].is_string()) {
        _ if frontend.doubt.is_some() => {
            "add the missing parameters, as they override its annotations".to_owned()
        }
        Some(it) => format!(
            "use another class, as IngressClassParams {} sets the scheme",
            it.name_any()
        ),
        None => format!("annotate it {SCHEME}: \"internal\""),
    };
    (frontend.is_on_aws, frontend.tags_place) = (true, TagsPlace::Annotation);
}

/// Sets an Ingress's ports, scope and frontend NLB (the optional NLB in front of its ALB) from its
/// own annotations and its IngressClassParams. [`resolve_group`] later adds the effects of the
/// other Ingresses in its group.
pub(super) fn read_annotations(ingress: &mut DirectFrontend) {
    let (Some(fixed), object) = (ingress.alb_parameters.clone(), ingress.object.clone()) else {
        return;
    };
    let annotation = |key| object.annotations().get(key).map(String::as_str);
    ingress.stack.ports = alb_parts::listen_ports(&object, &fixed)
        .into_keys()
        .collect();
    let asked = fixed["scheme"].as_str().or(annotation(SCHEME));
    ingress.declared_scope = asked.and_then(scope).filter(|_| ingress.doubt.is_none());
    ingress.scope_conflict = None;
    ingress.frontend_nlb =
        has_frontend_nlb(&object).then(|| annotation(FRONTEND_NLB_SCHEME).and_then(scope));
}

/// Updates each Ingress on one load balancer with the settings that it gets from the others.
pub(super) fn resolve_group(members: &mut [DirectFrontend]) {
    resolve_group_scopes(members);
    alb_parts::resolve_group_parts(members);
    alb_access::resolve_group_access(members);
    members
        .iter_mut()
        .for_each(DirectFrontend::mark_listeners_unknown_if_in_doubt);
}

fn has_frontend_nlb(ingress: &DynamicObject) -> bool {
    let value = ingress.annotations().get(FRONTEND_NLB);
    value.and_then(|it| go_boolean(it)) == Some(true)
}

/// Resolves the schemes of a group's ALB and of the NLB in front of it.
///
/// The Ingresses share both load balancers, so an Ingress that specifies no scheme gets the scheme
/// of the others. If the Ingresses disagree, none of them counts as internal.
fn resolve_group_scopes(group: &mut [DirectFrontend]) {
    // Each scheme that is specified, with one Ingress that specifies it.
    let asked = group
        .iter()
        .filter_map(|it| Some((scheme(it.declared_scope?), path(&it.object))));
    let asked = Vec::from_iter(BTreeMap::from_iter(asked));
    let nlb_schemes = group
        .iter()
        .filter_map(|it| it.object.annotations().get(FRONTEND_NLB_SCHEME));
    let nlb_scope = match Vec::from_iter(BTreeSet::from_iter(nlb_schemes))[..] {
        [only] => scope(only),
        _ => None,
    };
    let has_nlb = group.iter().any(|it| it.frontend_nlb.is_some());
    for ingress in group {
        ingress.frontend_nlb = has_nlb.then_some(nlb_scope);
        match &asked[..] {
            [(only, _)] if ingress.doubt.is_none() => ingress.declared_scope = scope(only),
            [(one, first), (other, second)] => {
                ingress.declared_scope.take_if(|it| *it == Scope::Internal);
                ingress.scope_conflict = Some(format!(
                    "the Ingresses of group {:?} disagree on the scheme: {first} asks for {one} and {second} for {other}, so the controller stops the whole group",
                    ingress.stack.name
                ));
            }
            _ => {}
        }
    }
}

/// Returns the LoadBalancerConfiguration that a `parametersRef` refers to, or `None` if the
/// reference has no name. Returns an error message if that object is missing. Like the controller,
/// this function ignores the group and kind in the reference.
pub fn configuration<'a>(
    objects: &'a Objects,
    reference: &Value,
    namespace: &str,
) -> Result<Option<&'a Arc<DynamicObject>>, String> {
    let namespace = reference["namespace"].as_str().unwrap_or(namespace);
    let find = |name| {
        let found = objects.get(ObjectKind::LoadBalancerConfiguration, namespace, name);
        found.ok_or_else(|| {
            format!("LoadBalancerConfiguration {namespace}/{name} configures it, and is missing")
        })
    };
    reference["name"].as_str().map(find).transpose()
}

/// Fills in `frontend` for a Gateway, from its own LoadBalancerConfiguration and that of its class.
pub(super) fn gateway(objects: &Objects, class: Class, frontend: &mut DirectFrontend) {
    let namespace = frontend.object.namespace().unwrap_or_default();
    let own = own_reference(&frontend.object);
    let of_class = class
        .object
        .map_or(&Value::Null, |it| &it.data["spec"]["parametersRef"]);
    let found = [own, of_class].map(|it| configuration(objects, it, &namespace));
    let [own, of_class] = found.clone().map(Result::unwrap_or_default);
    let prefers_own = of_class.is_some_and(|it| it.data["spec"]["mergingMode"] == "prefer-gateway");
    let strongest_last = if prefers_own {
        [of_class, own]
    } else {
        [own, of_class]
    };
    let merged = || strongest_last.into_iter().flatten();
    let sets_scheme = merged().rfind(|it| it.data["spec"]["scheme"].is_string());
    // If the class sets a scheme that overrides the Gateway's, the scheme is certain even when the
    // Gateway's own configuration is missing.
    let is_scheme_certain = !prefers_own && of_class.is_some() && sets_scheme == of_class;
    frontend.doubt = found
        .into_iter()
        .find_map(Result::err)
        .filter(|_| !is_scheme_certain);
    let asked = sets_scheme.and_then(|it| scope(it.data["spec"]["scheme"].as_str()?));
    frontend.declared_scope = asked.filter(|_| frontend.doubt.is_none());
    frontend.scope_advice = match frontend.doubt {
        Some(_) => "add the missing LoadBalancerConfiguration".to_owned(),
        None => format!(
            "put \"internal\" in {}",
            place("scheme", sets_scheme.or(own))
        ),
    };
    frontend.is_on_aws = true;
    alb_access::describe_gateway(
        frontend,
        &Vec::from_iter(merged().map(|it| &it.data["spec"])),
    );

    let gateway = Arc::make_mut(&mut frontend.object);
    remove_state_annotations(gateway);
    let class_tags = of_class.map(|it| tags(it)).unwrap_or_default();
    let mut tags_place = place("tags", own.or(of_class));
    let users = own.or(of_class).map(|it| other_users(objects, it, gateway));
    let users = users.unwrap_or_default();
    // lbsteward writes tags only to a configuration that no other Gateway or class uses. If the
    // Gateway has no such configuration, lbsteward can only read its tags.
    let Some(own) = own.filter(|_| users.is_empty()) else {
        if !users.is_empty() {
            tags_place += &format!(
                ", which is shared with {}; lbsteward does not write to a shared configuration, so set the tag there yourself, or give the Gateway its own",
                abbreviated_list(&users)
            );
        }
        frontend.stack.fixed_tags = merged().flat_map(|it| tags(it)).collect();
        frontend.tags_place = TagsPlace::Elsewhere(tags_place);
        return;
    };
    if prefers_own {
        frontend.fallback_tags = class_tags;
    } else if let Some(it) = of_class.filter(|_| !class_tags.is_empty()) {
        tags_place += &format!(
            ", unless its class's configuration {} sets that tag, which takes precedence",
            path(it)
        );
        frontend.stack.fixed_tags = class_tags;
    }
    let own = OwnConfiguration::attach(objects, own, gateway, tags_place);
    frontend.tags_place = TagsPlace::Configuration(own);
}

/// Returns a phrase for messages that tells the user where to set `field`. If the Gateway has no
/// configuration, the phrase explains how to add one.
fn place(field: &str, configuration: Option<&Arc<DynamicObject>>) -> String {
    match configuration {
        Some(it) => format!("spec.{field} of LoadBalancerConfiguration {}", path(it)),
        None => format!(
            "spec.{field} of a LoadBalancerConfiguration, and name that in the Gateway's infrastructure.parametersRef"
        ),
    }
}
