//! An NLB's parts are remembered between sweeps, and that hides none of them.

use serde_json::json;

use crate::harness::{Kind, Request, World, eventually};

fn lists_parts(request: &Request) -> bool {
    request.is_action("DescribeListeners")
}

#[test]
fn the_parts_of_a_new_port_are_tagged_with_no_sweep() {
    let world = World::without_operator();
    world
        .operator
        .start_with(|it| it.env("LBSTEWARD_DRIFT_INTERVAL", "1h"));
    // Only the operator writes a value with "=".
    let ingress = world.create_ready(
        Kind::Nlb.spec(json!({"tags": {"owner": "a=1"}, "ports": [{"name": "a", "port": 80}]})),
    );

    ingress.edit(json!({"ports": [{"name": "a", "port": 80}, {"name": "b", "port": 443}]}));

    eventually(
        "five parts",
        || ingress.load_balancer().parts,
        |it| it.len() == 5,
    );
    ingress
        .load_balancer()
        .wait_for_tags(json!({"owner": "a=1"}));
}

#[test]
fn a_part_that_is_added_by_hand_is_found_within_ten_sweeps_and_one_that_replaces_another_at_the_next()
 {
    let world = World::new();
    let ingress = world.create_ready(Kind::Nlb.spec(json!({"tags": {"owner": "devops"}})));
    let nlb = ingress.load_balancer();
    let sweeps_until_tagged = |change: &dyn Fn() -> String| {
        // Just after a listing, so that the next one is as far off as it can be.
        world.traffic.forget();
        world.traffic.wait_for(1, lists_parts);
        world.wait_for_sweeps(0);
        let listener = change();
        world.traffic.forget();
        eventually(
            "the tag",
            || nlb.all_tags(&listener),
            |it| it.contains_key("owner"),
        );
        let seen = world
            .traffic
            .matching(|it| it.reads_load_balancer_tags() || it.is_aws_write());
        seen.iter().take_while(|it| !it.is_aws_write()).count()
    };

    // A listener on a port that the Service lacks would be drift, and its controller would remove it.
    let vacate = |port| {
        world.cloud.delete_listener(&nlb, port);
        world.wait_for_sweeps(2);
    };

    vacate(443);
    let sweeps = sweeps_until_tagged(&|| world.cloud.add_listener(&nlb, 443));
    assert!((2..=10).contains(&sweeps), "{sweeps}");

    vacate(80);
    let sweeps = sweeps_until_tagged(&|| {
        let next = world.cloud.add_listener(&nlb, 80);
        world.cloud.delete_listener(&nlb, 443);
        next
    });
    assert!(sweeps <= 2, "{sweeps}");
}
