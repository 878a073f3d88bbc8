//! Changes that need a new load balancer: approval, BlueGreen and Recreate.

use serde_json::{Value, json};

use crate::harness::{
    Fault, Kind, NEW, OLD, Request, Timeline, World, assert_mentions, aws, eventually_eq, scoped,
    with,
};

pub fn tags() -> Value {
    json!({"owner": "devops"})
}

/// Returns a spec with tags, a domain and these replacement settings. The default drain is 1s.
pub fn replaceable(settings: Value) -> Value {
    let settings = with(json!({"drain": "1s"}), settings);
    json!({"domain": "apps.example.com", "tags": tags(), "replacement": settings})
}

pub fn automatic(drain: &str) -> Value {
    replaceable(json!({"approval": "Automatic", "drain": drain}))
}

#[test]
fn external_becomes_internal_with_a_live_tagged_load_balancer_at_every_moment() {
    let world = World::new();
    let ingress = world.create_ready(replaceable(json!({})));
    let timeline = Timeline::of(&ingress);
    ingress.edit(scoped("Internal"));
    let id = ingress.pending_id();
    assert_mentions(
        &ingress.wait_for("UpToDate=False"),
        &["approve-replacement", &id],
    );
    assert_eq!(world.service_names(), [OLD]);

    ingress.approve();

    ingress.wait_until_settled_on(NEW);
    timeline.assert_no_outage(&[OLD, NEW], &tags());
    assert_eq!(world.load_balancer_of(NEW).scheme, "internal");
    assert_eq!(ingress.status()["loadBalancer"]["scope"], "Internal");
    let created = world.traffic.created_services();
    assert_eq!(created.len(), 2);
    let created_with = &created[1]["metadata"]["annotations"];
    assert_eq!(created_with[aws::INTERNAL], "true");
    assert_eq!(created_with[aws::TAGS], "owner=devops");
}

#[test]
fn the_new_load_balancer_gets_the_tags_that_were_set_by_hand_before_the_approval() {
    let world = World::without_operator();
    // The long interval ensures that no sweep sees the hand-set tags.
    world
        .operator
        .start_with(|it| it.args(["--drift-interval", "1h"]));
    let ingress = world.create_ready(replaceable(json!({})));
    let old = ingress.load_balancer();
    old.tag(json!({"backup": "daily"}));
    ingress.edit(scoped("Internal"));
    ingress.pending_id();
    old.tag(json!({"ticket": "42"}));

    ingress.approve();

    ingress.wait_until_settled_on(NEW);
    world
        .load_balancer_of(NEW)
        .assert_tags(json!({"owner": "devops", "backup": "daily", "ticket": "42"}));
}

#[test]
fn a_kill_at_each_write_of_a_replacement_causes_no_outage() {
    let world = World::new();
    let ingress = world.create_ready(replaceable(json!({})));
    ingress.edit(scoped("Internal"));
    ingress.pending_id();
    world.operator.stop();
    ingress.approve();
    let timeline = Timeline::of(&ingress);

    let fatal = world.run_with_a_kill_at_each_write(|| {
        ingress.has("Ready=True") && world.service_names() == [NEW]
    });

    timeline.assert_no_outage(&[OLD, NEW], &tags());
    assert_eq!(world.load_balancer_of(NEW).scheme, "internal");
    assert!(fatal.iter().any(Request::creates_service));
    assert!(fatal.iter().any(Request::deletes_service));
    world
        .traffic
        .assert_none(|it| it.writes_service() && it.mentions("public-lb-3"));
}

#[test]
fn classic_becomes_an_nlb_without_manual_approval_when_approval_is_automatic() {
    let world = World::new();
    let ingress = world.create_ready(automatic("1s"));
    let timeline = Timeline::of(&ingress);

    ingress.edit(Kind::Nlb.spec(json!({})));

    ingress.wait_until_settled_on(NEW);
    timeline.assert_no_outage(&[OLD, NEW], &tags());
    assert_eq!(world.load_balancer_of(NEW).kind, Kind::Nlb);
    assert_eq!(ingress.status()["loadBalancer"]["type"], "NLB");
}

#[test]
fn during_the_drain_dns_has_only_the_new_service_and_tags_reach_both() {
    let world = World::new();
    let ingress = world.create_ready(with(automatic("1h"), json!({"tags": {"stale": "x"}})));
    ingress.edit(scoped("Internal"));
    ingress.wait_until_served_by(NEW);

    ingress.edit(json!({"tags": {"owner": "platform", "stale": null}}));

    for name in [OLD, NEW] {
        world
            .load_balancer_of(name)
            .wait_for_tags(json!({"owner": "platform"}));
    }
    assert_mentions(
        &ingress.wait_for("UpToDate=False/Replacing"),
        &[OLD, "drains"],
    );
    assert_eq!(world.services_in_dns(), [NEW]);
    world.traffic.assert_none(Request::deletes_service);
}

#[test]
fn recreate_keeps_the_name_and_deletes_nothing_while_the_new_service_would_be_refused() {
    let world = World::new();
    let ingress = world.create_ready(replaceable(json!({"strategy": "Recreate"})));
    let old = ingress.load_balancer();
    world.traffic.forget();
    world.traffic.inject(
        Request::creates_service,
        Fault::kubernetes(403, "Forbidden"),
    );
    ingress.edit(scoped("Internal"));

    ingress.approve();

    world.traffic.wait_for(2, Request::creates_service);
    world.traffic.assert_none(Request::deletes_service);
    assert_mentions(&ingress.status().to_string(), &["injected by the test"]);

    world.traffic.heal();
    ingress.wait_until_settled_on(OLD);
    let new = ingress.load_balancer();
    assert_ne!(new.id, old.id);
    assert_eq!(new.scheme, "internal");
    new.assert_tags(tags());
}

#[test]
fn blue_green_cannot_work_with_a_fixed_node_port_but_recreate_can() {
    let world = World::new();
    // This node port is low in the range, where the API server assigns ports last.
    let ports = json!({"ports": [{"name": "http", "port": 80, "nodePort": 20017}]});
    let ingress = world.create_ready(with(automatic("1s"), ports));
    world.traffic.forget();

    ingress.edit(scoped("Internal"));

    assert_mentions(
        &ingress.wait_for("UpToDate=False/ReplacementRequired"),
        &["BlueGreen cannot work", "20017", "Recreate"],
    );
    world.wait_for_sweeps(1);
    world
        .traffic
        .assert_none(|it| it.creates_service() || it.deletes_service());

    ingress.edit(json!({"replacement": {"strategy": "Recreate"}}));
    ingress.wait_until_settled_on(OLD);
    assert_eq!(ingress.load_balancer().scheme, "internal");
    assert_eq!(ingress.service()["spec"]["ports"][0]["nodePort"], 20017);
}

#[test]
fn azure_and_gcp_change_scope_both_ways_on_the_same_service() {
    for (platform, key, internal) in [
        (
            "azure",
            "service.beta.kubernetes.io/azure-load-balancer-internal",
            "true",
        ),
        ("gcp", "cloud.google.com/load-balancer-type", "Internal"),
    ] {
        let world = World::without_operator();
        world.operator.start_on(platform);
        let ingress =
            world.create(Kind::NeverBuilt.spec(json!({"replacement": {"approval": "Automatic"}})));
        let service = ingress.wait_for_service();
        world.set_address(&service, "lb.example.com");

        for (scope, annotation) in [("Internal", json!(internal)), ("External", Value::Null)] {
            ingress.edit(scoped(scope));

            eventually_eq(|| ingress.annotation(key), annotation);
            ingress.wait_until_settled_on(OLD);
        }
        assert_eq!(
            ingress.service()["metadata"]["uid"],
            service["metadata"]["uid"]
        );
    }
}
