//! How the AWS Load Balancer Controller reads an Ingress's annotations, and what it builds from
//! them.

use std::collections::BTreeMap;

use serde_json::json;

use crate::harness::{World, alb, eventually};

#[test]
fn a_target_group_that_an_action_forwards_to_is_someone_elses_and_never_tagged() {
    let world = World::with_lb_controller();
    world.operator.start();
    let terraform = BTreeMap::from([("env".to_owned(), "legacy".to_owned())]);
    let theirs = world
        .cloud
        .create_target_group(&format!("legacy-{}", world.namespace), &terraform);
    let ingress = world.alb_ingress("web", json!({}));
    let path = json!({
        "path": "/old", "pathType": "Exact",
        "backend": {"service": {"name": "old", "port": {"name": "use-annotation"}}},
    });
    let action = json!({"type": "forward", "targetGroupARN": theirs}).to_string();
    let mut rules = ingress.object()["spec"]["rules"].take();
    rules
        .as_array_mut()
        .unwrap()
        .push(json!({"http": {"paths": [path]}}));
    ingress.edit(json!({
        "metadata": {"annotations": {"alb.ingress.kubernetes.io/actions.old": action}},
        "spec": {"rules": rules},
    }));
    let rules = || {
        ingress
            .load_balancer()
            .parts
            .iter()
            .filter(|it| it.contains("-rule/"))
            .count()
    };
    eventually("the second rule", rules, |it| *it == 2);

    let policy = world.policy(
        "p",
        json!({"kinds": ["Ingress"], "enforced": {"env": "prod"}}),
    );

    policy.wait_for_status(|it| it["compliant"] == 1);
    world.wait_for_sweeps(2);
    let built = ingress.load_balancer();
    assert_eq!(built.all_tags(&theirs), terraform);
    for part in built.parts.iter().filter(|it| **it != theirs) {
        assert_eq!(built.all_tags(part)["env"], "prod", "{part}");
    }
}

#[test]
fn spaces_around_an_equals_sign_do_not_make_a_policy_stop_a_group() {
    let world = World::with_lb_controller();
    world.operator.start();
    let spaced = json!({alb::GROUP: world.namespace, alb::TAGS: "team = a"});
    let first = world.alb_ingress("first", json!({"annotations": spaced}));
    let second = world.alb_ingress(
        "second",
        json!({"annotations": {alb::GROUP: world.namespace}}),
    );
    let built = second.load_balancer();
    let watch = world.watch_groups();

    let policy = world.policy(
        "p",
        json!({"kinds": ["Ingress"], "enforced": {"team": "b"}}),
    );

    first.wait_for_annotated_tags(json!({"team": "b"}));
    built.wait_for_tags(json!({"managed-by": "lbc", "team": "b"}));
    policy.wait_for_status(|it| it["compliant"] == 2);
    watch.assert_no_conflict();
}
