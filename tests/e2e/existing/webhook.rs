//! The admission webhook, registered with the API server from the shipped manifest.

use serde_json::{Value, json};

use crate::harness::{Request, World, assert_mentions, aws, eventually, in_repo, with};

const CREATE: &str = "create -f - -o json";

fn service(kind: &str, annotations: Value) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Service",
        "metadata": {"name": "theirs", "annotations": annotations},
        "spec": {"type": kind, "selector": {"app": "theirs"}, "ports": [{"port": 80}]},
    })
}

/// Creates a Service and returns it as first stored, before any controller could write to it.
fn create(world: &World, kind: &str, annotations: Value) -> Value {
    let service = service(kind, annotations);
    world.kubectl(CREATE, &service.to_string()).document()
}

fn tags_of(service: &Value) -> &Value {
    &service["metadata"]["annotations"][aws::TAGS]
}

fn finance() -> Value {
    json!({"services": "All", "enforced": {"cost-center": "4711"}})
}

fn review(world: &World, object: Value) -> Value {
    json!({
        "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
        "request": {
            "uid": "one", "operation": "CREATE", "userInfo": {}, "dryRun": false,
            "kind": {"group": "", "version": "v1", "kind": "Service"},
            "resource": {"group": "", "version": "v1", "resource": "services"},
            "name": "theirs", "namespace": world.namespace, "object": object,
        },
    })
}

#[test]
fn a_new_service_is_created_with_the_policys_tags_and_needs_no_aws_write() {
    let world = World::without_operator();
    let _webhook = world.start_with_webhook();
    let _policy = world.policy("finance", finance());

    let args = "create service loadbalancer theirs --tcp=80 -o json";
    let created = world.kubectl(args, "").document();

    assert_eq!(tags_of(&created), "cost-center=4711");
    let load_balancer = world.load_balancer_of("theirs");
    load_balancer.assert_tags(json!({"cost-center": "4711"}));
    world.wait_for_sweeps(2);
    world.traffic.assert_none(Request::is_aws_write);
}

#[test]
fn a_manifest_that_was_exported_with_its_status_is_tagged_at_creation_too() {
    let world = World::without_operator();
    let _webhook = world.start_with_webhook();
    let _policy = world.policy("finance", finance());
    let status = json!({"status": {"loadBalancer": {"ingress": [{"hostname": "old.example"}]}}});

    let exported = with(service("LoadBalancer", json!({})), status);
    let created = world.kubectl(CREATE, &exported.to_string()).document();

    assert_eq!(tags_of(&created), "cost-center=4711");
}

#[test]
fn the_owners_tags_beat_defaults_and_lose_to_enforced_ones() {
    let world = World::without_operator();
    let _webhook = world.start_with_webhook();
    let defaults = json!({"defaults": {"environment": "dev", "tier": "web"}});
    let _policy = world.policy("finance", with(finance(), defaults));

    let theirs = json!({aws::TAGS: "cost-center=0,environment=prod,team=edge"});
    let created = create(&world, "LoadBalancer", theirs);

    assert_eq!(
        tags_of(&created),
        "cost-center=4711,environment=prod,team=edge,tier=web"
    );
}

#[test]
fn a_missing_required_tag_is_a_warning_and_never_a_denial() {
    let world = World::without_operator();
    let _webhook = world.start_with_webhook();
    let strict = json!({"required": [{"key": "owner"}], "onViolation": "Block"});
    let policy = world.policy("finance", with(finance(), strict));
    let warnings = |args: &str, annotations: Value| {
        let service = service("LoadBalancer", annotations).to_string();
        world.kubectl(args, &service).warnings()
    };

    let compliant = json!({aws::TAGS: "owner=devops"});
    assert_eq!(warnings("create -f - --dry-run=server", compliant), "");
    assert_mentions(
        &warnings(CREATE, json!({})),
        &["Warning: lbsteward:", "owner", &policy.name],
    );
    let load_balancer = world.load_balancer_of("theirs");
    load_balancer.assert_tags(json!({"cost-center": "4711"}));
}

#[test]
fn the_webhooks_result_is_changed_neither_by_the_webhook_nor_by_the_operator() {
    let world = World::without_operator();
    let webhook = world.start_with_webhook();
    let _policy = world.policy("finance", finance());
    let theirs = json!({aws::TAGS: "team=edge,cost-center=0"});
    let patch_for = |object| {
        let mut answer = webhook.post(&review(&world, object)).unwrap();
        answer["response"]["patch"].take()
    };
    assert!(!patch_for(service("LoadBalancer", theirs.clone())).is_null());

    let created = create(&world, "LoadBalancer", theirs);

    assert_eq!(patch_for(created), Value::Null);
    world.wait_for_sweeps(2);
    world.traffic.assert_none(Request::writes_service);
}

#[test]
fn an_existing_service_gets_its_ingresscontrollers_tags_at_creation() {
    let world = World::without_operator();
    let _webhook = world.start_with_webhook();
    let ingress = world.create(json!({
        "selector": null,
        "existingService": {"name": "theirs"},
        "service": {"annotations": {"example.com/a": "b"}, "labels": {"team": "edge"}},
        "tags": {"owner": "devops"},
    }));
    ingress.wait_for("LoadBalancerReady=False/ServiceNotFound");

    let created = create(&world, "LoadBalancer", json!({}));

    assert_eq!(tags_of(&created), "owner=devops");
    assert_eq!(created["metadata"]["annotations"]["example.com/a"], "b");
    assert_eq!(created["metadata"]["labels"]["team"], "edge");
    ingress.wait_until_ready();
    world.traffic.assert_none(Request::is_aws_write);
}

#[test]
fn only_a_service_that_is_becoming_a_load_balancer_reaches_the_webhook() {
    let world = World::without_operator();
    let webhook = world.start_with_webhook();
    let _policy = world.policy("finance", finance());
    let edit = |patch: Value| world.cluster.patch(&world.service_path("theirs"), &patch);
    let before = webhook.calls();

    create(&world, "ClusterIP", json!({}));
    let node_port = edit(json!({"spec": {"type": "NodePort"}}));
    assert_eq!(node_port["metadata"]["annotations"], Value::Null);
    assert_eq!(webhook.calls(), before);

    let changed = edit(json!({"spec": {"type": "LoadBalancer"}}));
    assert_eq!(tags_of(&changed), "cost-center=4711");
    let after = webhook.calls();
    assert!(after > before);

    edit(json!({"metadata": {"labels": {"edited": "yes"}}}));
    assert_eq!(webhook.calls(), after);
}

#[test]
fn with_the_operator_down_the_create_succeeds_and_the_tags_follow() {
    let world = World::without_operator();
    let webhook = world.start_with_webhook();
    let _policy = world.policy("finance", finance());
    world.operator.stop();
    let before = webhook.calls();

    let args = "create service loadbalancer theirs --tcp=80";
    world.kubectl(args, "").success();
    assert!(webhook.calls() > before);
    let load_balancer = world.load_balancer_of("theirs");
    load_balancer.assert_tags(json!({}));

    webhook.start_operator();
    load_balancer.wait_for_tags(json!({"cost-center": "4711"}));
}

#[test]
fn a_rotated_certificate_is_served_without_a_restart() {
    let world = World::without_operator();
    let webhook = world.start_with_webhook();
    let review = review(&world, service("LoadBalancer", json!({})));
    webhook.post(&review).expect("the first certificate");

    webhook.issue_certificate();

    let answer = eventually(
        "the new certificate",
        || webhook.post(&review),
        Result::is_ok,
    );
    assert_eq!(answer.unwrap()["response"]["allowed"], true);
}

#[test]
fn a_malformed_review_is_allowed_unchanged() {
    let world = World::without_operator();
    let webhook = world.start_with_webhook();
    let _policy = world.policy("finance", finance());
    let bad_ports = json!({"spec": {"ports": "many"}});
    let bad_service = with(service("LoadBalancer", json!({})), bad_ports);

    for (body, uid) in [
        (review(&world, bad_service), "one"),
        (review(&world, Value::Null), "one"),
        (json!({"request": {"uid": "two"}}), "two"),
        (json!([]), ""),
    ] {
        let answer = webhook.post(&body).unwrap();
        let response = &answer["response"];
        assert_eq!(answer["apiVersion"], "admission.k8s.io/v1", "{body}");
        assert_eq!(answer["kind"], "AdmissionReview", "{body}");
        assert_eq!(response["uid"], uid, "{body}");
        assert_eq!(response["allowed"], true, "{body}");
        assert_eq!(response["patch"], Value::Null, "{body}");
    }
}

#[test]
fn the_examples_for_other_peoples_services_are_accepted() {
    let world = World::without_operator();
    for name in [
        "openshift-default-router",
        "ingress-nginx",
        "istio",
        "gateway",
        "all-services",
    ] {
        let yaml = std::fs::read_to_string(in_repo(&format!("manifests/examples/{name}.yaml")));
        let example = serde_saphyr::from_str(&yaml.unwrap()).unwrap();
        let here = with(example, json!({"metadata": {"namespace": null}}));
        let args = "create -f - --dry-run=server --validate=strict";
        world.kubectl(args, &here.to_string()).success();
    }
}
