//! Compiles the rules from which the admission policy learns which load balancer, if any, an
//! Ingress or a Gateway gets. Each IngressClass and GatewayClass in the cluster gets one line.
//! Further lines, from the table of known controllers, cover classes that do not exist in the
//! cluster. `mod.rs` describes the format.

use kube::core::DynamicObject;

use super::{
    format::{configuration_list, key, word},
    sources,
};
use crate::{
    api::{FrontendKind, Scope},
    frontend::{
        Class, Classes, ObjectKind, Objects, alb,
        table::{ControllerOutput, PARAMETERS, ScopeRule, TABLE},
    },
    string_map::StringMap,
};

/// The common prefix of the annotation names that this file produces.
pub const CLASSES: &str = "classes.";

/// The class name that the admission policy uses for an Ingress with no class.
const CLASSLESS: &str = "<none>";

/// The size limit for the list of LoadBalancerConfigurations. Any tenant can create them, so they
/// must not use up the annotation space that the policies' exceptions need.
const MAX_CONFIGURATION_BYTES: usize = 64 * 1024;

/// Returns the `classes.*` annotations.
pub fn compile(classes: Classes) -> StringMap {
    let of_kind = |kind: FrontendKind| (kind.to_string(), class_lines(classes, kind));
    let parts = [
        of_kind(FrontendKind::Ingress),
        of_kind(FrontendKind::Gateway),
        (
            "configurations".into(),
            configuration_lines(classes.objects),
        ),
        ("sources".into(), sources::configuration_lines(classes)),
    ];
    StringMap::from(parts.map(|(name, text)| (key(&format!("{CLASSES}{name}")), text)))
}

/// Returns the class lines for Ingresses or for Gateways. The admission policy uses the first line
/// that matches, so the lines are in the order in which [`Classes::of`] resolves a class.
fn class_lines(classes: Classes, kind: FrontendKind) -> String {
    let (class_kind, classless) = match kind {
        FrontendKind::Gateway => (ObjectKind::GatewayClass, None),
        _ => (ObjectKind::IngressClass, Some(classes.of_classless())),
    };
    let live = classes.objects.of_kind(class_kind);
    let live = live.filter_map(|it| it.metadata.name.as_deref());
    let names = live.chain(classes.passive.iter().map(String::as_str));
    let named = names.map(|name| (name, classes.named(kind, name)));
    // If there is no default class, omit the line for an Ingress with no class, so that the Ingress
    // is matched by its annotations.
    let classless =
        classless.filter(|it| it.object.is_some() || it.builds != ControllerOutput::Unknown);
    let by_name = named.chain(classless.map(|it| (CLASSLESS, it)));
    let by_name = by_name.map(|(name, class)| {
        let parameters = parameters(classes.objects, class);
        format!("name {} {} {parameters}", word(name), rule(class.builds))
    });

    // The remaining lines guess the controller of an object whose class has no line above.
    let rows = || TABLE.iter().filter(|it| it.kind == kind);
    let by_word = rows().flat_map(|row| {
        let by = if row.allows_partial_name() {
            "word"
        } else {
            "name"
        };
        row.names.iter().map(move |&it| (by, it, row.builds))
    });
    let by_parameters = PARAMETERS.map(|(name, builds)| ("parameters", name, builds));
    let by_annotation = rows().filter_map(|row| Some(("annotation", row.annotations?, row.builds)));
    let guesses = by_word.chain(by_parameters).chain(by_annotation);
    let guesses = guesses.map(|(by, text, builds)| format!("{by} {text} {} - -", rule(builds)));
    Vec::from_iter(by_name.chain(guesses)).join("\n")
}

/// Returns the `RULE` word of a class line. The CEL in `ingresses.yaml` branches on that word.
fn rule(builds: ControllerOutput) -> &'static str {
    match builds {
        // If the controller creates a Service, the admission policy checks that Service instead.
        ControllerOutput::Nothing | ControllerOutput::Service(_) => "Nothing",
        ControllerOutput::Unknown => "Unknown",
        ControllerOutput::LoadBalancer(ScopeRule::Always(Scope::Internal)) => "Internal",
        ControllerOutput::LoadBalancer(ScopeRule::Always(Scope::External)) => "External",
        ControllerOutput::LoadBalancer(ScopeRule::Alb) => "Alb",
        ControllerOutput::LoadBalancer(ScopeRule::AutoMode) => "AutoMode",
        ControllerOutput::LoadBalancer(ScopeRule::AwsGateway) => "AwsGateway",
        ControllerOutput::LoadBalancer(ScopeRule::ApplicationGateway) => "ApplicationGateway",
    }
}

/// Returns the end of a class line, which describes the class's parameters: two words for the
/// scheme, such as `sets internal`, and then the `KEY=VALUE` words.
fn parameters(objects: &Objects, class: Class) -> String {
    let found = match (class.builds, class.object) {
        (ControllerOutput::LoadBalancer(ScopeRule::Alb | ScopeRule::AutoMode), Some(class)) => {
            alb::class_parameters(objects, class)
        }
        (ControllerOutput::LoadBalancer(ScopeRule::AwsGateway), Some(class)) => {
            alb::configuration(objects, &class.data["spec"]["parametersRef"], "")
        }
        _ => Ok(None),
    };
    let parameters = match found {
        Ok(Some(parameters)) => parameters,
        Ok(None) => return "- -".to_owned(),
        Err(_) => return "missing -".to_owned(),
    };
    let is_default = parameters.data["spec"]["mergingMode"] == "prefer-gateway";
    let mut words = vec![match scheme(parameters) {
        Some(scheme) if is_default => format!("defaults {scheme}"),
        Some(scheme) => format!("sets {scheme}"),
        None => "- -".to_owned(),
    }];
    words.extend(match class.builds {
        ControllerOutput::LoadBalancer(ScopeRule::AwsGateway) => {
            sources::of_configuration(parameters)
        }
        _ => sources::of_class_parameters(parameters),
    });
    words.join(" ")
}

fn scheme(parameters: &DynamicObject) -> Option<String> {
    parameters.data["spec"]["scheme"].as_str().map(word)
}

/// Returns a line for each LoadBalancerConfiguration that does not set the scheme to `internal`.
///
/// The admission policy treats a configuration with no line as internal, so that a Gateway can be
/// applied together with a new configuration. If the list is too long, each of the namespaces that
/// take the most space gets a single line in place of its own lines. Every configuration in such a
/// namespace is then treated as possibly public.
fn configuration_lines(objects: &Objects) -> String {
    let words = |configuration: &DynamicObject| {
        let scheme = scheme(configuration).unwrap_or_else(|| "-".to_owned());
        (alb::scope(&scheme) != Some(Scope::Internal)).then_some(scheme)
    };
    configuration_list(objects, words, MAX_CONFIGURATION_BYTES, "unlisted")
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Value, json};

    use super::*;
    use crate::frontend::ClasslessHandler;

    fn add(objects: &mut Objects, kind: ObjectKind, path: &str, spec: Value) {
        let (namespace, name) = path.split_once('/').unwrap_or(("", path));
        let object = json!({"metadata": {"namespace": namespace, "name": name}, "spec": spec});
        objects.insert(kind, Arc::new(serde_json::from_value(object).unwrap()));
    }

    #[test]
    fn live_and_passive_classes_come_before_the_guesses_of_the_table() {
        let mut objects = Objects::default();
        let alb = |name| json!({"controller": "ingress.k8s.aws/alb", "parameters": {"apiGroup": "elbv2.k8s.aws", "kind": "IngressClassParams", "name": name}});
        add(&mut objects, ObjectKind::IngressClass, "a", alb("open"));
        add(&mut objects, ObjectKind::IngressClass, "b", alb("gone"));
        let open = json!({"scheme": "internet-facing", "inboundCIDRs": ["10.0.0.0/8", "a b"], "prefixListsIDs": []});
        add(&mut objects, ObjectKind::IngressClassParams, "open", open);
        let classes = Classes {
            objects: &objects,
            classless: ClasslessHandler::OpenShiftRouter,
            passive: &["two words".to_owned(), "gce".to_owned()],
        };

        let text = class_lines(classes, FrontendKind::Ingress);
        assert_eq!(
            Vec::from_iter(text.lines().take_while(|it| it.starts_with("name "))),
            [
                "name a Alb sets internet-facing ranges=10.0.0.0/8,a?b",
                "name b Alb missing -",
                "name two?words Nothing - -",
                "name gce External - -",
                "name <none> Nothing - -",
            ]
        );
        assert!(text.contains("\nword gce-internal Internal - -\nword gce External - -\n"));
    }

    #[test]
    fn a_namespace_with_too_many_configurations_takes_no_room_from_the_others() {
        let (mut objects, kind) = (Objects::default(), ObjectKind::LoadBalancerConfiguration);
        for (path, scheme) in [
            ("shop/inside", json!("internal")),
            ("shop/open", json!("internet-facing")),
            ("shop/tags", Value::Null),
        ] {
            add(&mut objects, kind, path, json!({"scheme": scheme}));
        }
        for n in 0..300 {
            add(&mut objects, kind, &format!("busy/{n:a>253}"), json!({}));
        }

        assert_eq!(
            configuration_lines(&objects),
            "busy/* unlisted\nshop/open internet-facing\nshop/tags -"
        );
    }
}
