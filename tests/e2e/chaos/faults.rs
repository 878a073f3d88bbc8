//! A failure of the API server or of AWS never deletes a Service, and is never reported as success.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::harness::{Fault, Kind, Request, World, assert_mentions, aws};

#[test]
fn no_apiserver_error_deletes_the_service_or_moves_its_node_ports() {
    for fault in [
        Fault::kubernetes(403, "Forbidden"),
        Fault::kubernetes(404, "NotFound"),
        Fault::kubernetes(409, "Conflict"),
        Fault::kubernetes(422, "Invalid"),
        Fault::kubernetes(500, "InternalError"),
        Fault::CutBefore,
    ] {
        let world = World::new();
        let ingress = world.create(Kind::NeverBuilt.spec(json!({"tags": {"owner": "devops"}})));
        let before = ingress.wait_for_service();
        ingress.wait_for("Admitted=True");
        world.traffic.forget();
        world.traffic.inject(Request::writes_service, fault);

        ingress.edit(json!({"tags": {"owner": "platform"}}));
        world.traffic.wait_for(2, Request::writes_service);
        world.traffic.heal();

        ingress.wait_for_annotation(aws::TAGS, "owner=platform");
        world.traffic.assert_none(|it| it.is_method("DELETE"));
        assert_eq!(ingress.service()["spec"], before["spec"]);
    }
}

#[test]
fn a_service_whose_creation_went_unanswered_is_still_recognised_as_ours() {
    let world = World::new();
    world
        .traffic
        .inject(Request::creates_service, Fault::CutAfter);
    let ingress = world.create(Kind::NeverBuilt.spec(json!({"tags": {"owner": "devops"}})));
    ingress.wait_for_service();

    ingress.edit(json!({"tags": {"owner": "platform"}}));

    ingress.wait_for_annotation(aws::TAGS, "owner=platform");
    ingress.wait_for("Admitted=True");
}

#[test]
fn tags_that_cannot_be_read_back_are_unknown_until_aws_answers_again() {
    let world = World::new();
    let ingress = world.create_ready(json!({"tags": {"owner": "devops"}}));

    world.traffic.inject(Request::is_aws, Fault::CutBefore);
    ingress.wait_for("TagsSynced=Unknown/CloudUnreachable");
    assert_mentions(
        &world.kubectl("get lbic", "").success(),
        &["CloudUnreachable"],
    );
    world.traffic.heal();

    ingress.wait_until_ready();
    world.traffic.assert_none(Request::is_aws_write);
}

#[test]
fn a_denied_write_is_reported_with_its_action_and_made_once_it_is_allowed() {
    let world = World::new();
    let ingress = world.create_ready(Kind::Nlb.spec(json!({})));
    world
        .traffic
        .inject(Request::is_aws_write, Fault::aws(403, "AccessDenied"));

    ingress.edit(json!({"tags": {"owner": "devops"}}));

    assert_mentions(
        &ingress.wait_for("TagsSynced=False/AccessDenied"),
        &["AddTags"],
    );
    ingress.wait_for("Ready=False/AccessDenied");
    world.traffic.heal();
    ingress.wait_until_ready();
    ingress
        .load_balancer()
        .assert_tags(json!({"owner": "devops"}));
}

#[test]
fn throttling_is_reported_as_unknown_and_causes_backoff_but_no_account_scan() {
    /// How many times the AWS SDK attempts each call.
    const ATTEMPTS: usize = 3;
    let world = World::new();
    let ingress = world.create_ready(json!({"tags": {"owner": "devops"}}));
    let is_throttled = |it: &Request| it.is_action("DescribeLoadBalancers");
    let began = Instant::now();
    world
        .traffic
        .inject(is_throttled, Fault::aws(400, "Throttling"));
    world.traffic.forget();

    let message = ingress.wait_for("TagsSynced=Unknown/Throttled");
    assert_mentions(&message, &["DescribeLoadBalancers"]);
    ingress.wait_for("Ready=Unknown");
    world.traffic.wait_for(3 * ATTEMPTS + 1, is_throttled);

    // This is a lower bound, so a slow machine cannot make it fail.
    assert!(began.elapsed() >= Duration::from_secs(1 + 2 + 4));
    world.traffic.assert_none(Request::lists_load_balancers);
    world.traffic.heal();
    ingress.wait_until_ready();
    world
        .traffic
        .assert_none(|it| it.scans_account() || it.is_aws_write() || it.writes_service());
}

#[test]
fn a_part_that_cannot_be_read_is_unknown_and_causes_no_scan() {
    let world = World::new();
    let ingress = world.create_ready(Kind::Nlb.spec(json!({"tags": {"owner": "devops"}})));

    world.traffic.inject(
        |it| it.is_action("DescribeListeners"),
        Fault::aws(400, "Throttling"),
    );

    ingress.wait_for("TagsSynced=Unknown/Throttled");
    world.traffic.heal();
    ingress.wait_until_ready();
    world.traffic.assert_none(Request::scans_account);
}

#[test]
fn a_hanging_aws_call_times_out_as_unknown_and_delays_no_service() {
    let world = World::new();
    let old = world.create_named(
        "old",
        Kind::NeverBuilt.spec(json!({"tags": {"owner": "devops"}})),
    );
    let stuck = world.create_ready(json!({}));
    world.provision(&old.wait_for_service());
    old.wait_until_ready();
    world.traffic.inject(Request::is_aws, Fault::Hang);
    world.traffic.forget();
    world.traffic.wait_for(1, Request::is_aws);

    let new = world.create_named("new", Kind::NeverBuilt.spec(json!({})));
    old.delete_service();

    new.wait_for_service();
    old.wait_for_annotation(aws::TAGS, "owner=devops");
    stuck.wait_for("TagsSynced=Unknown/CloudUnreachable");
    // Both Services were created before the hanging call timed out.
    world.traffic.assert_order(
        |it| it.creates_service() && it.mentions("new-lb"),
        |it| it.mentions("CloudUnreachable"),
    );
    world.traffic.assert_order(
        |it| it.creates_service() && it.mentions("old-lb"),
        |it| it.mentions("CloudUnreachable"),
    );
    world.traffic.heal();
    stuck.wait_until_ready();
    world.traffic.assert_none(Request::scans_account);
}
