//! The AWS calls that the Ingresses of a group cost together.

use serde_json::{Value, json};

use crate::harness::{Request, World, alb};

#[test]
fn a_new_value_is_read_back_for_three_ingresses_in_at_most_fifteen_reads() {
    let world = World::with_lb_controller();
    world
        .operator
        .start_with(|it| it.env("LBSTEWARD_DRIFT_INTERVAL", "1h"));
    let in_group = json!({"annotations": {alb::GROUP: world.namespace}});
    let members = ["cart", "pay", "web"].map(|name| {
        let ingress = world.alb_ingress(name, in_group.clone());
        ingress.load_balancer();
        ingress
    });
    let has_all = |generation: i64| {
        move |it: &Value| it["observedGeneration"] == generation && it["compliant"] == 3
    };
    let policy = world.policy(
        "p",
        json!({"kinds": ["Ingress"], "enforced": {"env": "qa"}}),
    );
    policy.wait_for_status(has_all(1));
    world.traffic.forget();

    policy.edit(json!({"enforced": {"env": "prod"}}));

    policy.wait_for_status(has_all(2));
    let built = members[0].load_balancer();
    for part in &built.parts {
        assert_eq!(built.all_tags(part)["env"], "prod", "{part}");
    }
    // A controller that is slow on a busy machine leaves the writes to lbsteward, which then reads them back.
    let calls = world.traffic.matching(Request::is_aws);
    let reads = calls.iter().take_while(|it| !it.is_write()).count();
    assert!((1..=15).contains(&reads), "{calls:#?}");
}
