//! Tests that the CRDs are documented and up to date, and that they reject common mistakes.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{World, assert_mentions, in_repo, items, lbsteward};

/// Returns the paths of the fields under `schema` that have no description.
fn undescribed(path: &str, schema: &Value) -> Vec<String> {
    let mut found = Vec::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        if field["description"].as_str().is_none_or(str::is_empty) {
            found.push(path.clone());
        }
        for nested in [field, &field["items"], &field["additionalProperties"]] {
            found.extend(undescribed(&path, nested));
        }
    }
    found
}

#[test]
fn every_field_has_a_description() {
    let crds = lbsteward(&["crds"], "").documents();
    let versions: Vec<_> = crds
        .iter()
        .flat_map(|it| items(&it["spec"]["versions"]))
        .collect();
    assert!(!versions.is_empty());
    for version in versions {
        let schema = &version["schema"]["openAPIV3Schema"];
        assert!(schema["properties"]["spec"]["properties"].is_object());
        assert_eq!(undescribed("", schema), [""; 0]);
    }
}

#[test]
fn the_checked_in_crds_are_what_the_binary_prints() {
    let entries = fs::read_dir(in_repo("crds"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries
        .filter(|it| it.extension() == Some("yaml".as_ref()))
        .collect();
    files.sort();

    let checked_in: String = files
        .iter()
        .map(|file| fs::read_to_string(file).unwrap())
        .collect();

    assert!(
        checked_in == lbsteward(&["crds"], "").success(),
        "crds/ is out of date; run `make manifests`"
    );
}

#[test]
fn common_mistakes_fail_at_apply_and_name_the_field() {
    let port = |name, port| json!({"name": name, "port": port, "targetPort": 8443});
    let load_balancer = |settings| json!({"endpointPublishingStrategy": {"type": "LoadBalancerService", "loadBalancer": settings}});
    let alb = json!({"providerParameters": {"type": "AWS", "aws": {"type": "ALB"}}});
    let world = World::without_operator();
    for (spec, field) in [
        (json!({"selector": {"app": null}}), "selector"),
        (json!({"ports": []}), "ports"),
        (json!({"ports": [port("https", 0)]}), "port"),
        (json!({"ports": [port("https", 65536)]}), "port"),
        (json!({"ports": [port("Not A Name", 443)]}), "name"),
        (
            json!({"ports": [port("https", 443), port("https", 444)]}),
            "ports",
        ),
        (json!({"ports": [port("a", 443), port("b", 443)]}), "ports"),
        (
            json!({"endpointPublishingStrategy": {"type": "HostNetwork"}}),
            "type",
        ),
        (load_balancer(json!({"scope": "internal"})), "scope"),
        (load_balancer(alb), "aws.type"),
        (
            json!({"service": {"externalTrafficPolicy": "Nearby"}}),
            "externalTrafficPolicy",
        ),
        (json!({"deletionPolicy": "Keep"}), "deletionPolicy"),
        (json!({"tags": {"": "x"}}), "tags"),
        (
            json!({"ports": [{"port": 443, "targetPort": 0}]}),
            "targetPort",
        ),
        (json!({"tagz": {"owner": "devops"}}), "tagz"),
    ] {
        assert_mentions(&world.refusal_of(spec), &[field]);
    }
}
