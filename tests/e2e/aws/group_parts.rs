//! Which parts of a group's ALB carry an Ingress's tags, and who repairs them.

use serde_json::{Value, json};

use crate::harness::{Request, World, alb, eventually, with};

/// Selects the Ingresses that are labelled `team: shop`.
fn cost_of_shop() -> Value {
    json!({"kinds": ["Ingress"], "enforced": {"cost": "7"}, "selector": {"matchLabels": {"team": "shop"}}})
}

fn member(world: &World, team: &str, annotations: Value) -> Value {
    let annotations = with(json!({alb::GROUP: world.namespace}), annotations);
    json!({"labels": {"team": team}, "annotations": annotations})
}

#[test]
fn a_listener_gets_only_the_tags_of_the_ingresses_on_its_port() {
    let world = World::with_lb_controller();
    world.operator.start();
    world.alb_ingress("web", member(&world, "shop", json!({})));
    let port = json!({"alb.ingress.kubernetes.io/listen-ports": r#"[{"HTTP": 8080}]"#});
    let built = (world.alb_ingress("admin", member(&world, "blog", port))).load_balancer();
    let listeners = Vec::from_iter(built.parts.iter().filter(|it| it.contains(":listener/")));
    assert_eq!(listeners.len(), 2);

    let policy = world.policy("p", cost_of_shop());

    policy.wait_for_status(|it| it["compliant"] == 1);
    let tagged = || {
        let has_it = |it: &&&String| built.all_tags(it).contains_key("cost");
        Vec::from_iter(listeners.iter().filter(has_it))
    };
    let own = tagged();
    assert_eq!(own.len(), 1);
    built.untag(own[0], "cost");
    eventually("the repair", tagged, |it| *it == own);
    world.assert_quiet();
}

#[test]
fn tags_are_repaired_on_the_rules_and_target_groups_of_only_the_covered_members_actions() {
    let world = World::with_lb_controller();
    world.operator.start();
    let target = |name| json!({"serviceName": name, "servicePort": "80", "weight": 1});
    let split = json!({"type": "forward", "forwardConfig": {"targetGroups": [target("blue"), target("green")]}});
    let actions = json!({
        "alb.ingress.kubernetes.io/actions.split": split.to_string(),
        "alb.ingress.kubernetes.io/actions.closed": r#"{"type": "fixed-response"}"#,
    });
    let ingresses = ["shop", "blog"].map(|team| {
        let ingress = world.alb_ingress(team, member(&world, team, actions.clone()));
        let path = |name| json!({
            "path": format!("/{name}"), "pathType": "Prefix",
            "backend": {"service": {"name": name, "port": {"name": "use-annotation"}}},
        });
        let rule = json!({"host": format!("{team}.example"), "http": {"paths": [path("split"), path("closed")]}});
        ingress.edit(json!({"spec": {"rules": [rule]}}));
        ingress
    });
    let policy = world.policy("p", cost_of_shop());
    policy.wait_for_status(|it| it["compliant"] == 1);
    // The ten parts are the ALB, its listener, and two rules and two target groups per Ingress.
    eventually(
        "ten parts",
        || ingresses[0].load_balancer().parts,
        |it| it.len() == 10,
    );
    let built = ingresses[0].load_balancer();
    let costed = || {
        let has_it = |it: &&String| built.all_tags(it).get("cost").is_some_and(|it| it == "7");
        Vec::from_iter(built.parts.iter().filter(has_it))
    };
    let own = eventually("the tag on six parts", costed, |it| it.len() == 6);

    built.tag(json!({"cost": "0"}));

    eventually("the repair", costed, |it| *it == own);
    world.wait_for_sweeps(2);
    assert_eq!(costed(), own);
}

#[test]
fn a_tag_that_is_removed_from_the_alb_of_five_ingresses_is_written_back_once() {
    let world = World::with_lb_controller();
    world.operator.start();
    let names = ["a", "b", "c", "d", "e"];
    let ingresses = names.map(|it| world.alb_ingress(it, member(&world, "shop", json!({}))));
    let built = ingresses[4].load_balancer();
    let policy = world.policy("p", cost_of_shop());
    policy.wait_for_status(|it| it["compliant"] == 5);
    world.assert_quiet();

    built.untag(&built.id, "cost");

    eventually(
        "the tag",
        || built.all_tags(&built.id),
        |it| it.contains_key("cost"),
    );
    world.wait_for_sweeps(2);
    let writes = world.traffic.matching(Request::is_aws_write);
    assert_eq!(writes.len(), 1, "{writes:#?}");
}
