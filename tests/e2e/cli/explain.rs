//! Tests `lbsteward explain`, run with the permissions of the auditor role that lbsteward ships.

use serde_json::json;

use crate::harness::{Fault, Kind, Request, World, assert_fits, assert_mentions, aws, scoped};

/// Runs `explain`, and returns its output with each run of whitespace reduced to one space.
#[track_caller]
fn explain(world: &World, target: &str, code: i32) -> String {
    let text = world
        .read_only("explain", &[target, "-n", &world.namespace], "")
        .exit(code);
    assert_fits(&text);
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn it_shows_each_tags_source_and_real_value_the_policies_and_the_next_step() {
    let world = World::new();
    let applying = world.policy("a", json!({"enforced": {"env": "prod"}}));
    let other = world.policy(
        "b",
        json!({"kinds": ["Ingress"], "enforced": {"env": "qa"}}),
    );
    let ingress = world.create_ready(Kind::Nlb.spec(json!({"tags": {"team": "shop"}})));
    assert_mentions(
        &explain(&world, "lbic/public", 0),
        &[
            "Scope: External, as read from the cloud",
            "team shop shop spec.tags",
            &format!("env prod prod TagPolicy/{}:enforced", applying.name),
            &format!("{} applies", applying.name),
            &format!(
                "{} does not apply: its spec.kinds does not list Service",
                other.name
            ),
            "What to do next Nothing.",
        ],
    );

    ingress.edit(scoped("Internal"));
    ingress.pending_id();
    world.operator.stop();
    let long = "x".repeat(70);
    ingress.load_balancer().tag(json!({"team": long}));
    world.traffic.forget();
    assert_mentions(
        &explain(&world, "svc/public-lb", 1),
        &[
            &format!("team wanted: shop in the cloud: {long} source: spec.tags"),
            "and should be \"shop\"; a running operator corrects the tag",
            "lbsteward approve public -n",
        ],
    );
    world.traffic.assert_none(Request::is_write);
}

#[test]
fn it_exits_2_if_it_cannot_read_or_find_something_and_escapes_control_characters() {
    let world = World::without_operator();
    let tags = json!({"annotations": {aws::TAGS: "team=\u{1b}[2J"}});
    world.foreign_service("web", json!({})).load_balancer();
    world
        .cluster
        .patch(&world.service_path("web"), &json!({"metadata": tags}));
    world
        .traffic
        .inject(Request::is_aws, Fault::aws(403, "AccessDenied"));

    // The cloud controller refuses that tag and reports it in an Event. Hide the Events, because
    // that one would turn the result from unknown into a violation.
    let is_events = |it: &Request| it.path_has("/events");
    (world.traffic).inject(is_events, Fault::kubernetes(403, "Forbidden"));

    let text = explain(&world, "service/web", 2);
    assert_mentions(
        &text,
        &[
            "\\u{1b}[2J not read",
            "as declared; not read from the cloud",
            "DescribeLoadBalancers",
        ],
    );
    for target in ["lbic/web", "ingress/web", "web", "service/../web"] {
        assert_eq!(explain(&world, target, 2), "");
    }
}
