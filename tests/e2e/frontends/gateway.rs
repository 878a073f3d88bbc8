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
fn a_gateway_with_an_alb_is_only_judged_and_told_what_to_put_in_its_configuration() {
    let world = running();
    let built = world
        .lbc_gateway("edge", json!({"tags": {"env": "qa"}}))
        .load_balancer();

    let policy = world.policy(
        "finance",
        for_gateways(json!({"enforced": {"env": "prod"}})),
    );

    let status = policy.wait_for_status(|it| {
        it["violations"][0]["message"]
            .to_string()
            .contains("LoadBalancerConfiguration")
    });
    assert_eq!([&status["matched"], &status["compliant"]], [1, 0]);
    assert_eq!(status["violations"][0]["kind"], "Gateway");
    assert_mentions(
        &status["violations"].to_string(),
        &["edge-settings", "env", "prod"],
    );
    world.traffic.assert_quiet();
    built.assert_tags(tags(json!({"env": "qa"})));

    world.configure_gateway("edge", json!({"tags": {"env": "prod"}}));
    wait_until_compliant(&policy, 1);

    built.untag(&built.id, "env");
    policy.wait_for_status(|it| it["compliant"] == 0);
    world
        .traffic
        .assert_none(|it| writes_gateway_api(it) || it.is_aws_write());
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
    world.traffic.assert_quiet();
    let log = world.operator.log();
    assert!(!log.to_lowercase().contains("gateway"), "{log}");
}
