//! Compiles what each class of the cluster builds, followed by the table of controllers for all other classes.

use kube::core::DynamicObject;

use super::{
    format::{configuration_list, key, word},
    sources,
};
use crate::{
    api::{FrontendKind, Scope},
    frontend::{
        Class, Classes, ObjectKind, Objects, alb,
        table::{Builds, PARAMETERS, ScopeRule, TABLE},
    },
    string_map::StringMap,
};

/// How the names of these annotations begin.
pub const CLASSES: &str = "classes.";

/// What the admission policy calls the class of an Ingress that names none.
const CLASSLESS: &str = "<none>";

/// Any tenant can create LoadBalancerConfigurations, so they must not take the room of the exceptions.
const MAX_CONFIGURATION_BYTES: usize = 64 * 1024;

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

/// The lines are in the order in which [`Classes::of`] tries them.
fn class_lines(classes: Classes, kind: FrontendKind) -> String {
    let (class_kind, classless) = match kind {
        FrontendKind::Gateway => (ObjectKind::GatewayClass, None),
        _ => (ObjectKind::IngressClass, Some(classes.of_classless())),
    };
    let live = classes.objects.of_kind(class_kind);
    let live = live.filter_map(|it| it.metadata.name.as_deref());
    let names = live.chain(classes.passive.iter().map(String::as_str));
    let named = names.map(|name| (name, classes.named(kind, name)));
    // With no default class, the annotations of the Ingress decide.
    let classless = classless.filter(|it| it.object.is_some() || it.builds != Builds::Unknown);
    let by_name = named.chain(classless.map(|it| (CLASSLESS, it)));
    let by_name = by_name.map(|(name, class)| {
        let parameters = parameters(classes.objects, class);
        format!("name {} {} {parameters}", word(name), rule(class.builds))
    });

    let rows = || TABLE.iter().filter(|it| it.kind == kind);
    let by_word = rows().flat_map(|row| {
        let by = if row.fits_part_of_a_name() {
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

/// Returns the name of the admission policy's branch.
fn rule(builds: Builds) -> &'static str {
    match builds {
        // A controller that creates a Service is stopped at that Service.
        Builds::Nothing | Builds::Service(_) => "Nothing",
        Builds::Unknown => "Unknown",
        Builds::LoadBalancer(ScopeRule::Always(Scope::Internal)) => "Internal",
        Builds::LoadBalancer(ScopeRule::Always(Scope::External)) => "External",
        Builds::LoadBalancer(ScopeRule::Alb) => "Alb",
        Builds::LoadBalancer(ScopeRule::AutoMode) => "AutoMode",
        Builds::LoadBalancer(ScopeRule::AwsGateway) => "AwsGateway",
        Builds::LoadBalancer(ScopeRule::ApplicationGateway) => "ApplicationGateway",
    }
}

/// Returns two words for what a class's parameters say about the scheme, and further ones for the sources.
fn parameters(objects: &Objects, class: Class) -> String {
    let found = match (class.builds, class.object) {
        (Builds::LoadBalancer(ScopeRule::Alb | ScopeRule::AutoMode), Some(class)) => {
            alb::class_parameters(objects, class)
        }
        (Builds::LoadBalancer(ScopeRule::AwsGateway), Some(class)) => {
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
        Builds::LoadBalancer(ScopeRule::AwsGateway) => sources::of_configuration(parameters),
        _ => sources::of_class_parameters(parameters),
    });
    words.join(" ")
}

fn scheme(parameters: &DynamicObject) -> Option<String> {
    parameters.data["spec"]["scheme"].as_str().map(word)
}

/// Lists the configurations that are not internal. One that is not listed counts as internal, so that a Gateway can be
/// applied together with its new configuration. If the list is too long, each of the namespaces with the most text gets
/// one line, by which none of its configurations is certainly internal.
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
    use crate::frontend::Classless;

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
            classless: Classless::OpenShiftRouter,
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
