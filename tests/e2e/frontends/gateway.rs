//! Gateways: those that have a Service, and those that the AWS Load Balancer Controller serves.

use serde_json::{Value, json};

use super::{running, tags, wait_for_violation, wait_until_compliant};
use crate::harness::{Request, World, assert_mentions, eventually_eq, with};

fn for_gateways(spec: Value) -> Value {
    with(json!({"kinds": ["Gateway"]}), spec)
}

fn made_for(gateway: &str) -> Value {
    json!({"labels": {"gateway.networking.k8s.io/gateway-name": gateway}})
}

fn naming(configuration: &str) -> Value {
    let reference = json!({
        "group": "gateway.k8s.aws", "kind": "LoadBalancerConfiguration", "name": configuration,
    });
    json!({"spec": {"infrastructure": {"parametersRef": reference}}})
}

fn writes_gateway_api(request: &Request) -> bool {
    request.is_write() && request.path_has("/apis/gateway.")
}

#[test]
fn a_gateway_with_a_service_is_selected_by_its_own_labels_and_tagged_through_the_service() {
    let world = running();
    let gateway = world.gateway_of_class(
        "istio",
        "edge",
        json!({"metadata": {"labels": {"tier": "edge"}}}),
    );
    world.gateway_of_class("istio", "other", json!({}));
    let service = world.foreign_service("edge-istio", made_for("edge"));
    let other = world.foreign_service(
        "other-istio",
        with(made_for("other"), json!({"labels": {"tier": "edge"}})),
    );
    let built = service.load_balancer();

    let spec = json!({"selector": {"matchLabels": {"tier": "edge"}}, "enforced": {"env": "prod"}});
    let policy = world.policy("finance", for_gateways(spec));

    service.wait_for_annotated_tags(&["env=prod"]);
    built.wait_for_tags(json!({"env": "prod"}));
    wait_until_compliant(&policy, 1);
    assert_eq!(other.annotations(), Value::Null);

    policy.edit(json!({"deletionPolicy": "Delete", "required": [{"key": "owner"}]}));
    policy.wait_for_status(|it| {
        it["violations"][0]["kind"] == "Gateway" && it["violations"][0]["name"] == "edge"
    });

    gateway.edit_metadata(json!({"labels": {"tier": null}}));
    wait_until_compliant(&policy, 0);
    eventually_eq(|| service.annotations(), Value::Null);
    built.wait_for_tags(json!({}));
    world.traffic.assert_none(writes_gateway_api);
}

#[test]
fn a_gateway_with_an_alb_gets_its_tags_through_its_own_configuration() {
    let world = running();
    let owners = json!({"env": "qa", "app": "cart"});
    let gateway = world.lbc_gateway("edge", json!({"tags": owners}));
    let built = gateway.load_balancer();
    let enforced = json!({"env": "prod", "external": "yes"});

    let policy = world.policy("finance", for_gateways(json!({"enforced": enforced})));

    gateway.wait_for_event("FailedBuildModel", "external managed tag key external");
    built.wait_for_tags(tags(with(owners.clone(), enforced.clone())));
    wait_until_compliant(&policy, 1);
    let stored = world.configuration_of("edge");
    assert_eq!(
        stored["spec"]["tags"],
        json!({"env": "prod", "app": "cart"})
    );
    world.assert_quiet();

    built.untag(&built.id, "env");
    built.wait_for_tags(tags(with(owners.clone(), enforced)));

    policy.delete_with_tags();
    built.wait_for_tags(tags(owners.clone()));
    let annotations = || world.configuration_of("edge")["metadata"]["annotations"].take();
    eventually_eq(annotations, Value::Null);
    assert_eq!(world.configuration_of("edge")["spec"]["tags"], owners);
    world
        .traffic
        .assert_none(|it| it.is_write() && it.path_has("/gateways/"));
}

#[test]
fn a_configuration_that_two_gateways_share_is_reported_and_not_written() {
    let world = running();
    let built = world
        .lbc_gateway("edge", json!({"tags": {"env": "qa"}}))
        .load_balancer();
    let second = world.gateway_of_class("alb", "second", naming("edge-settings"));
    second.load_balancer();

    let policy = world.policy(
        "finance",
        for_gateways(json!({"enforced": {"env": "prod"}})),
    );

    policy.wait_for_status(|it| {
        let violations = it["violations"].to_string();
        ["edge", "second"]
            .iter()
            .all(|it| violations.contains(&format!("shared with Gateway {it}")))
    });
    world.assert_quiet();
    built.assert_tags(tags(json!({"env": "qa"})));
    world
        .traffic
        .assert_none(|it| writes_gateway_api(it) || it.is_aws_write());

    second.delete();
    built.wait_for_tags(tags(json!({"env": "prod"})));
    wait_until_compliant(&policy, 1);
}

#[test]
fn a_retained_tag_follows_a_gateway_that_names_another_configuration_while_the_operator_is_down() {
    let world = running();
    let gateway = world.lbc_gateway("edge", json!({}));
    let built = gateway.load_balancer();
    let policy = world.policy(
        "finance",
        for_gateways(json!({"enforced": {"env": "prod"}})),
    );
    built.wait_for_tags(tags(json!({"env": "prod"})));
    world.operator.stop();
    drop(policy);

    world.configure_gateway("new", json!({"tags": {"app": "cart"}}));
    gateway.edit(naming("new-settings"));
    built.wait_for_tags(tags(json!({"app": "cart"})));
    world.operator.start();

    built.wait_for_tags(tags(json!({"app": "cart", "env": "prod"})));
    world.assert_quiet();
}

#[test]
fn a_public_gateway_is_reported_and_an_internal_nlb_is_not() {
    let world = running();
    world
        .gateway_of_class("nlb", "inside", json!({}))
        .load_balancer();
    world
        .lbc_gateway("edge", json!({"scheme": "internet-facing"}))
        .load_balancer();

    let policy = world.exposure_policy(json!({}));

    let message = wait_for_violation(&policy, "Gateway/edge: ScopeNotAllowed");
    assert_mentions(&message, &["spec.scheme", "edge-settings"]);
    policy.wait_for_status(|it| it["matched"] == 2 && it["compliant"] == 1);
    world.configure_gateway("edge", json!({"scheme": "internal"}));
    wait_until_compliant(&policy, 2);
}

#[test]
fn a_cluster_without_the_gateway_api_is_fine() {
    let world = World::new();
    let service = world.foreign_service("theirs", made_for("absent"));
    let kinds = ["Service", "Ingress", "Gateway"];

    let policy = world.policy(
        "finance",
        json!({"kinds": kinds, "services": "All", "enforced": {"env": "prod"}}),
    );

    service
        .load_balancer()
        .wait_for_tags(json!({"env": "prod"}));
    wait_until_compliant(&policy, 1);
    world.assert_quiet();
    let log = world.operator.log();
    assert!(!log.to_lowercase().contains("gateway"), "{log}");
}
