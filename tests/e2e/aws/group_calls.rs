//! How many AWS calls lbsteward makes for a whole Ingress group.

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
    // Count only the reads before the first write. If the controller is slow on a busy machine,
    // lbsteward writes the tags itself, and reading them back takes more calls.
    let calls = world.traffic.matching(Request::is_aws);
    let reads = calls.iter().take_while(|it| !it.is_write()).count();
    assert!((1..=15).contains(&reads), "{calls:#?}");
}
