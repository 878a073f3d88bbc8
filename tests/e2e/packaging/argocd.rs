//! Tests the shipped Argo CD settings against objects that the operator wrote.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::harness::{
    Fault, Kind, NEW, NodeWorld, OpenStack, Request, Vendor, World, assert_mentions, aws,
    eventually, in_repo, items, render, scoped, text, with,
};

const PATCH: &str = "manifests/argocd/argocd-cm.yaml";

fn settings() -> Value {
    let patch = fs::read_to_string(in_repo(PATCH)).expect("the shipped patch");
    serde_saphyr::from_str::<Value>(&patch).expect("YAML")["data"].take()
}

fn setting(kind: &str, of: &str) -> String {
    let key = format!("resource.customizations.{kind}.{of}");
    settings()[&key].as_str().expect(&key).to_owned()
}

fn as_lua(value: &Value) -> String {
    let table = |fields: Vec<String>| format!("{{{}}}", fields.join(","));
    match value {
        Value::Null => "nil".into(),
        Value::String(text) => format!("[=====[{text}]=====]"),
        Value::Array(all) => table(all.iter().map(as_lua).collect()),
        Value::Object(fields) => {
            let field = |(key, value): (&String, _)| {
                format!("[ {} ]={}", as_lua(&json!(key)), as_lua(value))
            };
            table(fields.iter().map(field).collect())
        }
        other => other.to_string(),
    }
}

/// Runs the shipped health check on the object, and returns `STATUS: MESSAGE`.
fn health(object: &Value) -> String {
    let script = setting("health", &format!("lbsteward.io_{}", text(&object["kind"])));
    let mut lua = Command::new(in_repo("tools/run"));
    lua.arg("lua")
        .arg(in_repo("tests/fixtures/argocd-health.lua"));
    let output = lua
        .args([script, as_lua(object)])
        .output()
        .expect("tools/run starts");
    assert!(output.status.success(), "{output:#?}");
    String::from_utf8_lossy(&output.stdout).into()
}

#[track_caller]
fn assert_health(object: &Value, status: &str, words: &str) {
    let health = health(object);
    assert!(
        health.starts_with(status) && health.contains(words),
        "{health}{:#}",
        object["status"]
    );
}

#[test]
fn an_ingress_controllers_health_is_correct_from_creation_through_a_replacement() {
    let world = World::without_operator();
    let ingress = world.create(json!({"replacement": {"drain": "1h"}}));
    assert_health(&ingress.object(), "Progressing", "waiting for lbsteward");
    world.operator.start();
    ingress.wait_until_ready();
    assert_health(&ingress.object(), "Healthy", "as declared");

    world.operator.stop();
    ingress.edit(scoped("Internal"));
    assert_health(&ingress.object(), "Progressing", "waiting for lbsteward");
    world.operator.start();
    let id = ingress.pending_id();
    assert_health(&ingress.object(), "Suspended", &id);

    ingress.approve();
    ingress.wait_at("Draining", &[]);
    assert_health(&ingress.object(), "Progressing", "drains until");
    ingress.edit(json!({"replacement": {"drain": "0"}}));
    ingress.wait_until_settled_on(NEW);
    assert_health(&ingress.object(), "Healthy", "");

    ingress.edit(json!({"paused": true}));
    ingress.wait_for("Admitted=True");
    assert_health(&ingress.object(), "Suspended", "paused");
}

#[test]
fn only_errors_that_do_not_clear_by_themselves_degrade_an_ingress_controller() {
    let world = World::new();
    let unbuilt = world.create_named("unbuilt", Kind::NeverBuilt.spec(json!({})));
    unbuilt.wait_for("LoadBalancerReady=False/Pending");
    assert_health(&unbuilt.object(), "Progressing", "an address");

    let ingress = world.create_ready(json!({}));
    for (fault, condition, status) in [
        (
            Fault::aws(400, "Throttling"),
            "Unknown/Throttled",
            "Progressing",
        ),
        (
            Fault::aws(403, "AccessDenied"),
            "False/AccessDenied",
            "Degraded",
        ),
    ] {
        world.traffic.heal();
        world.traffic.inject(Request::is_aws, fault);
        let message = ingress.wait_for(&format!("TagsSynced={condition}"));
        assert_health(&ingress.object(), status, &message);
    }

    ingress.edit(json!({"service": {"annotations": {aws::TAGS: "dept=R&D"}}}));
    ingress.wait_for("Admitted=False");
    assert_health(&ingress.object(), "Degraded", "dept");
}

#[test]
fn a_wrong_scope_is_progressing_only_if_the_cloud_can_change_it_in_place() {
    for (vendor, status) in [(Vendor::Aws, "Degraded"), (Vendor::Azure, "Progressing")] {
        let world = World::on(vendor);
        world.operator.start();
        let theirs = json!({
            "apiVersion": "v1", "kind": "Service", "metadata": vendor.internal(),
            "spec": {"type": "LoadBalancer", "loadBalancerClass": "example.com/nobody", "ports": [{"port": 80}]},
        });
        let theirs = world.cluster.apply(&world.service_path("theirs"), &theirs);
        world.provision_public(&[theirs.expect("a Service")]);

        let ingress =
            world.create(json!({"selector": null, "existingService": {"name": "theirs"}}));

        ingress.wait_for("UpToDate=False/ScopeMismatch");
        assert_health(&ingress.object(), status, "public");
    }
}

#[test]
fn a_policy_is_degraded_by_its_own_faults_and_not_by_violations() {
    let world = World::new();
    let ingress = world.create_ready(json!({}));
    let policies = [
        (
            "tagpolicies",
            world.policy("p", json!({"required": [{"key": "owner"}]})),
        ),
        ("exposurepolicies", world.exposure_policy(json!({}))),
    ];
    ingress.wait_for("PolicyCompliant=False");
    assert_health(&ingress.object(), "Degraded", "Policy");

    for (plural, policy) in &policies {
        let path = format!("/apis/lbsteward.io/v1/{plural}/{}", policy.name);
        policy.wait_for_status(|it| it["matched"] == 1);
        assert_health(&world.cluster.get(&path), "Healthy", "1 of 1 do not comply");

        world.operator.stop();
        policy.edit(json!({"namespaceSelector": {"matchLabels": {"a b": "c"}}}));
        assert_health(&world.cluster.get(&path), "Progressing", "waiting");
        world.operator.start();
        policy.wait_until_broken();
        assert_health(&world.cluster.get(&path), "Degraded", "a b");
    }
}

#[test]
fn the_health_of_node_metadata_follows_the_state_of_its_sources() {
    let world = NodeWorld::new();
    let cloud = OpenStack::start(&world);
    let id = cloud.boot("a", "east", "kvm-1");
    world.create_node(
        "a",
        json!({"spec": {"providerID": format!("openstack:///{id}")}}),
    );
    let object = || world.cluster.get("/apis/lbsteward.io/v1/nodemetadata/test");
    let secret = world.secret("openstack", json!({}));
    world
        .declare(json!({"openstack": {"credentialsSecret": secret, "labels": {"host": "HostID"}}}));
    world.wait_for("Ready=False");
    assert_health(&object(), "Degraded", "clouds.yaml");

    let auth = json!({
        "application_credential_id": "app-1",
        "application_credential_secret": OpenStack::APPLICATION_SECRET,
    });
    let data = json!({"clouds.yaml": cloud.clouds_yaml(auth), "ca.crt": cloud.authority});
    world.secret("openstack", data);
    world.wait_for("Ready=True");
    assert_health(&object(), "Healthy", "");

    cloud.state().regions_down.extend(["east", "west"]);
    world.wait_for("Ready=Unknown");
    assert_health(&object(), "Progressing", "failed");
}

/// Returns the field managers and JSON pointers that Argo CD ignores on objects like `live`.
///
/// Argo CD stores the key `GROUP_KIND` as `GROUP/KIND`, and a bare `KIND` unchanged. For pointers,
/// it accepts both forms. For field managers, it looks up only `GROUP/KIND`, even if the group is
/// empty.
fn ignored_on(live: &Value) -> (Vec<Value>, Vec<Value>) {
    let (version, kind) = (text(&live["apiVersion"]), text(&live["kind"]));
    let group = version.split_once('/').map_or("", |(group, _)| group);
    let (mut managers, mut pointers) = (Vec::new(), Vec::new());
    for (key, setting) in settings().as_object().expect("a map") {
        let Some(key) = key.strip_prefix("resource.customizations.ignoreDifferences.") else {
            continue;
        };
        let stored = key.replace('_', "/");
        let setting: Value = serde_saphyr::from_str(&text(setting)).expect("YAML");
        if stored == format!("{group}/{kind}") {
            managers.extend_from_slice(items(&setting["managedFieldsManagers"]));
        }
        if stored.split_once('/').unwrap_or(("", &stored)) == (group, &kind) {
            pointers.extend_from_slice(items(&setting["jsonPointers"]));
        }
    }
    (managers, pointers)
}

/// Compares the annotations and labels in `git` with those of `live`. Returns the number that
/// differ, and the JSON pointers of the differences that the shipped settings do not make Argo CD
/// ignore.
fn differences(git: &Value, live: &Value) -> (usize, Vec<String>) {
    let (managers, pointers) = ignored_on(live);
    let (mut all, mut seen) = (0, Vec::new());
    for map in ["annotations", "labels"] {
        let declared = git[map].as_object().into_iter().flatten();
        for (key, _) in declared.filter(|(key, value)| live["metadata"][map][key] != **value) {
            let pointer = format!("/metadata/{map}/{}", key.replace('/', "~1"));
            let is_trusted = items(&live["metadata"]["managedFields"]).iter().any(|it| {
                managers.contains(&it["manager"])
                    && it["fieldsV1"]["f:metadata"][format!("f:{map}")][format!("f:{key}")]
                        .is_object()
            });
            all += 1;
            if !is_trusted && !pointers.contains(&json!(pointer)) {
                seen.push(pointer);
            }
        }
    }
    (all, seen)
}

#[test]
fn what_the_operator_and_the_webhook_change_on_a_service_is_ignored_and_nothing_else() {
    let world = World::without_operator();
    let _webhook = world.start_with_webhook();
    let _policy = world.policy("p", json!({"services": "All", "enforced": {"cost": "1"}}));
    let git = json!({
        "annotations": {aws::TAGS: "env=prod", "example.com/note": "git"},
        "labels": {"tier": "git", "app": "git"},
    });
    let theirs = world.foreign_service("theirs", git.clone());
    assert_eq!(differences(&git, &theirs.object()), (1, vec![]));

    let overrides =
        json!({"annotations": {"example.com/note": "ours"}, "labels": {"tier": "ours"}});
    world.create_ready(
        json!({"selector": null, "existingService": {"name": "theirs"}, "service": overrides}),
    );
    theirs.edit_metadata(json!({"labels": {"app": "by-hand"}}));

    let by_hand = vec!["/metadata/labels/app".to_owned()];
    assert_eq!(differences(&git, &theirs.object()), (4, by_hand));
}

#[test]
fn the_tags_annotations_of_azure_and_of_an_ingress_are_ignored_whoever_wrote_them() {
    let on_azure = render("azure", json!({"tags": {"cost": "1"}})).document();
    let world = World::with_lb_controller();
    world.operator.start();
    let _policy = world.policy(
        "p",
        json!({"kinds": ["Ingress"], "enforced": {"cost": "1"}}),
    );
    let ingress = world.alb_ingress("web", json!({}));
    let tags_key = |object: &Value| {
        let mut annotations = object["metadata"]["annotations"].as_object()?.iter();
        Some(annotations.find(|(_, value)| *value == "cost=1")?.0.clone())
    };
    let tagged = eventually("the tag", || ingress.object(), |it| tags_key(it).is_some());

    for live in [on_azure, tagged] {
        let git = json!({"annotations": {tags_key(&live).expect("a tags annotation"): ""}});
        let unmanaged = with(live, json!({"metadata": {"managedFields": null}}));
        assert_eq!(differences(&git, &unmanaged), (1, vec![]));
    }
}

#[test]
fn the_patch_applies_as_the_guide_says_and_keeps_other_settings() {
    let world = World::without_operator();
    let create = "create configmap argocd-cm --from-literal=url=kept";
    world.kubectl(create, "").success();
    let guide = fs::read_to_string(in_repo("docs/guides/argo-cd.md")).expect("the guide");
    let command = format!("patch configmap argocd-cm --type merge --patch-file {PATCH}");
    assert_mentions(&guide, &[&command]);

    let patched = world.kubectl(&format!("{command} -o json"), "").document();

    assert_eq!(patched["data"], with(settings(), json!({"url": "kept"})));
}
