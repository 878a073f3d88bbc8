//! `run --audit-only` reports what it would change, and writes only status and Events.

use serde_json::{Value, json};

use crate::harness::{Kind, Request, World, assert_mentions};

fn start_auditing(world: &World) {
    world.traffic.forget();
    world.operator.start_with(|it| it.arg("--audit-only"));
}

fn is_more_than_a_report(request: &Request) -> bool {
    request.is_write() && !request.path_has("/status") && !request.path_has("/events")
}

#[test]
fn drift_and_edits_are_reported_and_left_as_they_are() {
    let world = World::new();
    let ingress = world.create_ready(Kind::Nlb.spec(json!({"tags": {"owner": "devops"}})));
    let (nlb, service) = (ingress.load_balancer(), ingress.service());
    world.operator.stop();
    start_auditing(&world);

    nlb.untag(&nlb.id, "owner");
    assert_mentions(&ingress.wait_for("TagsSynced=False/Drifted"), &["owner"]);
    ingress.edit(json!({"tags": {"team": "edge"}}));

    assert_mentions(
        &ingress.wait_for("UpToDate=False/WritesWithheld"),
        &["audit-only"],
    );
    world.wait_for_sweeps(2);
    world.traffic.assert_none(is_more_than_a_report);
    assert_eq!(ingress.service(), service);
}

#[test]
fn no_service_is_created_and_no_deleted_load_balancer_is_rebuilt() {
    let world = World::new();
    let old = world.create_ready(json!({}));
    world.operator.stop();
    old.load_balancer().delete();
    start_auditing(&world);

    let new = world.create_named("new", json!({}));

    new.wait_for("LoadBalancerReady=False/ServiceNotFound");
    old.wait_for("LoadBalancerReady=False/Missing");
    world.traffic.wait_for(3, Request::is_aws);
    world.traffic.assert_none(is_more_than_a_report);
    assert_eq!(new.service(), Value::Null);
}
