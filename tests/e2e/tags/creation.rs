//! The main job: declared tags reach the real load balancer, and survive its recreation.

use serde_json::json;

use crate::harness::{Kind, Request, World, aws, items};

#[test]
fn a_classic_load_balancer_always_ends_up_with_the_declared_tags() {
    the_load_balancer_always_ends_up_with_the_declared_tags(Kind::Classic);
}

#[test]
fn an_nlb_and_its_parts_always_end_up_with_the_declared_tags() {
    the_load_balancer_always_ends_up_with_the_declared_tags(Kind::Nlb);
}

fn the_load_balancer_always_ends_up_with_the_declared_tags(kind: Kind) {
    let world = World::new();
    let tags = json!({"environment": "prod", "owner": "devops"});
    let ingress = world.create_ready(kind.spec(json!({"tags": tags})));
    let first = ingress.load_balancer();
    assert_eq!(first.kind, kind);
    first.assert_tags(tags);

    first.tag(json!({"backup": "daily"}));
    ingress.edit(json!({"tags": {"owner": "platform"}}));
    first.wait_for_tags(json!({"environment": "prod", "owner": "platform", "backup": "daily"}));

    ingress.edit(json!({"tags": {"environment": null}}));
    ingress.wait_until_ready();
    first.assert_tags(json!({"owner": "platform", "backup": "daily"}));

    world.operator.restart();
    ingress.delete_service();
    let second = ingress.load_balancer();
    assert_ne!(second.id, first.id);
    second.wait_for_tags(json!({"owner": "platform"}));
    ingress.wait_for_status(|status| status["loadBalancer"]["id"] == second.id);
    world
        .kubectl("wait --for=condition=Ready --timeout=90s lbic/public", "")
        .success();
}

#[test]
fn a_deleted_service_comes_back_with_its_tags_in_the_creating_request() {
    let world = World::new();
    let tags = json!({"environment": "prod", "owner": "devops"});
    let ingress = world.create_ready(json!({"tags": tags}));
    ingress.wait_for_event("ServiceCreated", "public-lb");

    ingress.delete_service();

    ingress.load_balancer().assert_tags(tags);
    let creations = world.traffic.created_services();
    assert!(creations.len() >= 2, "{creations:#?}");
    for service in creations {
        assert_eq!(
            service["metadata"]["annotations"][aws::TAGS],
            "environment=prod,owner=devops"
        );
    }
    world.traffic.assert_none(Request::is_aws_write);
}

#[test]
fn status_and_kubectl_get_show_what_was_read_back() {
    let world = World::new();
    let ingress = world.create_ready(Kind::Nlb.spec(json!({"tags": {"owner": "devops"}})));

    let (status, nlb) = (ingress.status(), ingress.load_balancer());
    let read_back =
        json!({"address": nlb.address, "id": nlb.id, "type": "NLB", "scope": "External"});
    let mut balancer = status["loadBalancer"].clone();
    let listeners = balancer
        .as_object_mut()
        .unwrap()
        .remove("listeners")
        .unwrap();
    assert_eq!(balancer, read_back);
    let ports = items(&listeners)
        .iter()
        .map(|it| format!("{} {}", it["port"], it["basis"]));
    assert_eq!(
        Vec::from_iter(ports),
        [r#"80 "ReadBack""#, r#"443 "ReadBack""#]
    );
    assert_eq!(
        status["tags"],
        json!([{"key": "owner", "value": "devops", "source": "spec.tags"}])
    );
    assert_eq!(status["serviceName"], "public-lb");
    assert_eq!(status["observedGeneration"], 1);
    for kind in ["Admitted", "LoadBalancerReady", "TagsSynced", "UpToDate"] {
        let condition = items(&status["conditions"])
            .iter()
            .find(|it| it["type"] == kind);
        assert_eq!(condition.expect(kind)["status"], "True");
    }

    let table = world.kubectl("get lbic", "").success();
    let rows: Vec<Vec<_>> = table
        .lines()
        .map(|row| row.split_whitespace().collect())
        .collect();
    assert_eq!(
        rows[0],
        ["NAME", "SCOPE", "ADDRESS", "READY", "REASON", "AGE"]
    );
    assert_eq!(rows[1][..4], ["public", "External", &nlb.address, "True"]);
}

#[test]
fn a_load_balancer_that_is_never_built_is_never_ready() {
    let world = World::new();

    let ingress = world.create(Kind::NeverBuilt.spec(json!({"tags": {"owner": "devops"}})));

    ingress.wait_for("LoadBalancerReady=False/Pending");
    ingress.wait_for("TagsSynced=Unknown/Pending");
    ingress.wait_for("Ready=False/Pending");
}
