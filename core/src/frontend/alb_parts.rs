//! Determines which listeners, listener rules and target groups of an ALB belong to one Ingress.
//! The Ingresses of a group share an ALB, but the AWS Load Balancer Controller puts each Ingress's
//! tags only on the resources that this Ingress uses.

use std::collections::{BTreeMap, BTreeSet};

use kube::{ResourceExt, core::DynamicObject};
use serde_json::Value;

use super::{
    direct::{DirectFrontend, Route},
    objects::{backends, items},
    service::{go_boolean, list},
};
use crate::access::Protocol;

pub const PREFIX: &str = "alb.ingress.kubernetes.io/";
/// The spellings of the IngressClassParams field that lists certificates.
pub const CERTIFICATE_FIELDS: &[&str] = &["certificateArn", "certificateARNs"];
/// The spellings of the IngressClassParams field that lists prefix lists.
pub const PREFIX_LIST_FIELDS: &[&str] = &["prefixListsIDs", "PrefixListsIDs"];
/// The port name that makes a backend refer to the annotation `actions.NAME` instead of a Service.
const USE_ANNOTATION: &str = "use-annotation";

/// Returns the annotation `alb.ingress.kubernetes.io/SUFFIX`.
pub(super) fn setting<'a>(ingress: &'a DynamicObject, suffix: &str) -> Option<&'a String> {
    ingress.annotations().get(&format!("{PREFIX}{suffix}"))
}

/// Returns an annotation parsed as JSON. Invalid JSON is returned as JSON null, because the
/// controller creates nothing from such an annotation.
fn json_setting(ingress: &DynamicObject, suffix: &str) -> Option<Value> {
    setting(ingress, suffix).map(|it| serde_json::from_str(it).unwrap_or_default())
}

/// Returns the ports on which an Ingress listens, with their protocols. `parameters` is the spec of
/// its IngressClassParams.
pub(super) fn listen_ports(ingress: &DynamicObject, parameters: &Value) -> BTreeMap<i32, Protocol> {
    if let Some(entries) = json_setting(ingress, "listen-ports") {
        let entries = items(&entries)
            .iter()
            .filter_map(Value::as_object)
            .flatten();
        let entry = |(protocol, port): (&String, &Value)| {
            Some((port.as_i64()?.try_into().ok()?, Protocol::of_name(protocol)))
        };
        return entries.filter_map(entry).collect();
    }
    let has_certificate = setting(ingress, "certificate-arn")
        .is_some_and(|it| list(it).next().is_some())
        || setting(ingress, "create-acm-cert").and_then(|it| go_boolean(it)) == Some(true)
        || (CERTIFICATE_FIELDS.iter()).any(|field| !items(&parameters[field]).is_empty());
    [if has_certificate {
        (443, Protocol::Https)
    } else {
        (80, Protocol::Http)
    }]
    .into()
}

/// Returns the names of the Ingress's backends. If a backend is an action, the result also has the
/// Services to which its `actions.*` annotation forwards.
pub(super) fn services(ingress: &DynamicObject) -> BTreeSet<String> {
    let mut services = backends(ingress);
    for name in services.clone() {
        let action = json_setting(ingress, &format!("actions.{name}")).unwrap_or_default();
        let groups = items(&action["forwardConfig"]["targetGroups"]).iter();
        services.extend(groups.filter_map(|it| Some(it["serviceName"].as_str()?.to_owned())));
    }
    services
}

/// Sets `has_frontend_nlb_tags` and `action_routes` for each Ingress. Both depend on the other
/// Ingresses of the group.
pub(super) fn resolve_group_parts(group: &mut [DirectFrontend]) {
    let has_nlb_tags = (group.iter()).any(|it| setting(&it.object, "frontend-nlb-tags").is_some());
    let routes = Vec::from_iter(group.iter().map(routes));
    let mut counts = BTreeMap::<&Route, usize>::new();
    for route in routes.iter().flatten() {
        *counts.entry(route).or_default() += 1;
    }
    for (ingress, routes) in group.iter_mut().zip(&routes) {
        ingress.stack.has_frontend_nlb_tags = has_nlb_tags;
        // A listener rule does not record its Ingress. If two Ingresses declare the same route,
        // lbsteward assigns the rule to neither and leaves its tags to the controller.
        let own = routes.iter().filter(|it| counts[it] == 1);
        ingress.stack.action_routes = own.cloned().collect();
    }
}

/// Returns the match conditions of the listener rules that an Ingress's `actions.*` annotations
/// create. The result is empty for an Ingress that is in no group.
fn routes(ingress: &DirectFrontend) -> BTreeSet<Route> {
    let mut routes = BTreeSet::new();
    let rules = items(&ingress.object.data["spec"]["rules"]).iter();
    for rule in rules.filter(|_| ingress.stack.is_group) {
        for path in items(&rule["http"]["paths"]) {
            let backend = &path["backend"]["service"];
            if backend["port"]["name"] != USE_ANNOTATION {
                continue;
            }
            let name = backend["name"].as_str().unwrap_or_default();
            let conditions = json_setting(&ingress.object, &format!("conditions.{name}"));
            let conditions = conditions.unwrap_or_default();
            let values = |config: &'static str| {
                let lists = items(&conditions).iter();
                let values = lists.flat_map(move |it| items(&it[config]["values"]));
                values.filter_map(Value::as_str).map(str::to_owned)
            };
            let host = rule["host"].as_str().filter(|it| !it.is_empty());
            for &port in &ingress.stack.ports {
                routes.insert(Route {
                    port,
                    hosts: (values("hostHeaderConfig").chain(host.map(str::to_owned))).collect(),
                    paths: values("pathPatternConfig").chain(patterns(path)).collect(),
                });
            }
        }
    }
    routes
}

/// Converts an Ingress path to the ALB path patterns that the controller creates for it.
fn patterns(path: &Value) -> Vec<String> {
    let text = path["path"].as_str().unwrap_or_default();
    match (
        path["pathType"].as_str(),
        text.strip_suffix('/').unwrap_or(text),
    ) {
        _ if text.is_empty() => Vec::new(),
        (Some("Prefix"), "") => vec!["/*".to_owned()],
        (Some("Prefix"), stem) => vec![stem.to_owned(), format!("{stem}/*")],
        _ => vec![text.to_owned()],
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::frontend::objects::ObjectKind;

    /// Returns an Ingress in a group. Each path is of type Prefix, and has the action `act` as its
    /// backend.
    fn ingress(settings: Value, paths: &[&str]) -> DirectFrontend {
        let settings = settings.as_object().unwrap().iter();
        let mut annotations =
            BTreeMap::from_iter(settings.map(|(k, v)| (format!("{PREFIX}{k}"), v.clone())));
        annotations.insert(format!("{PREFIX}actions.act"), json!("{}"));
        let backend = json!({"service": {"name": "act", "port": {"name": USE_ANNOTATION}}});
        let path = |path| json!({"path": path, "pathType": "Prefix", "backend": backend});
        let object = json!({
            "metadata": {"name": "web", "annotations": annotations},
            "spec": {"rules": [{"host": "a.example", "http": {"paths": Vec::from_iter(paths.iter().map(path))}}]},
        });
        let mut object = serde_json::from_value(object).unwrap();
        ObjectKind::Ingress.trim(&mut object);
        let object = Arc::new(object);
        let mut ingress = DirectFrontend::new(ObjectKind::Ingress, &object);
        ingress.stack.is_group = true;
        ingress.stack.ports = listen_ports(&object, &Value::Null).into_keys().collect();
        ingress
    }

    #[test]
    fn an_ingress_listens_on_its_listed_ports_or_on_the_one_that_suits_its_certificate() {
        let listed = r#"[{"HTTP": 8080}, {"HTTPS": 8443}]"#;
        for (settings, parameters, ports) in [
            (json!({}), json!({}), vec![80]),
            (json!({"certificate-arn": "arn"}), json!({}), vec![443]),
            (json!({}), json!({"certificateArn": ["arn"]}), vec![443]),
            (json!({"listen-ports": listed}), json!({}), vec![8080, 8443]),
            (json!({"listen-ports": "80"}), json!({}), vec![]),
        ] {
            let found = listen_ports(&ingress(settings, &[]).object, &parameters);
            assert_eq!(Vec::from_iter(found.into_keys()), ports);
        }
    }

    #[test]
    fn a_rule_belongs_to_an_ingress_unless_another_declares_the_same_route_on_that_port() {
        let conditions =
            r#"[{"field": "host-header", "hostHeaderConfig": {"values": ["b.example"]}}]"#;
        let mut group = [
            ingress(json!({}), &["/", "/shop/"]),
            ingress(json!({}), &["/"]),
            ingress(json!({"listen-ports": r#"[{"HTTP": 81}]"#}), &["/"]),
            ingress(json!({"conditions.act": conditions}), &["/"]),
        ];
        resolve_group_parts(&mut group);
        let show = |it: &Route| format!("{} {:?} {:?}", it.port, it.hosts, it.paths);
        assert_eq!(
            group.map(|it| String::from_iter(it.stack.action_routes.iter().map(show))),
            [
                r#"80 {"a.example"} {"/shop", "/shop/*"}"#,
                "",
                r#"81 {"a.example"} {"/*"}"#,
                r#"80 {"a.example", "b.example"} {"/*"}"#,
            ]
        );
    }
}
