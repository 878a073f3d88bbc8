//! lbsteward caches the list of an NLB's parts between sweeps, but must still find new parts.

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
    // A value with "=" stays out of the annotation, so only the operator can write it.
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
fn a_hand_added_part_is_found_within_ten_sweeps_and_at_the_next_if_it_replaces_another() {
    let world = World::new();
    let ingress = world.create_ready(Kind::Nlb.spec(json!({"tags": {"owner": "devops"}})));
    let nlb = ingress.load_balancer();
    let sweeps_until_tagged = |change: &dyn Fn() -> String| {
        // Make the change just after the parts were listed, so that the next listing is as far away
        // as possible.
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

    // Free one of the Service's ports for the new listener. A listener on any other port would be
    // drift, and the cloud controller would remove it.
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
