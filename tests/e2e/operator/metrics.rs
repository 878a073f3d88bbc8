//! The metrics that the operator serves at `/metrics`.

use serde_json::json;

use crate::harness::{Fault, Request, World, aws, eventually, eventually_eq};

const PUBLIC: &str = r#"name="public""#;
const VERIFIED: &str = "lbsteward_last_verification_timestamp_seconds";

#[test]
fn reconciles_aws_calls_and_repairs_are_counted() {
    let world = World::new();
    let ingress = world.create_ready(json!({"tags": {"owner": "a=1"}}));
    let metric = |name, labels: &[&str]| world.operator.metric(name, labels);
    assert_eq!(metric("lbsteward_drift_repairs_total", &[]), Some(0.0));

    let classic = ingress.load_balancer();
    classic.untag(&classic.id, "owner");

    eventually_eq(|| metric("lbsteward_drift_repairs_total", &[]), Some(1.0));
    let writes = world.traffic.matching(|it| it.is_action("AddTags")).len();
    let labels = [r#"action="elasticloadbalancing:AddTags""#, r#"result="ok""#];
    assert_eq!(
        metric("lbsteward_aws_calls_total", &labels),
        Some(writes as f64)
    );
    assert!(metric("lbsteward_reconciles_total", &[]) >= Some(1.0));
    assert!(metric("lbsteward_reconcile_duration_seconds_sum", &[]) > Some(0.0));
}

#[test]
fn the_gauges_of_an_ingresscontroller_track_its_state_and_are_removed_with_it() {
    let world = World::new();
    let ingress = world.create_ready(json!({}));
    let gauge = |name| world.operator.metric(name, &[PUBLIC]);
    for name in [
        "lbsteward_ready",
        "lbsteward_tags_synced",
        "lbsteward_policy_compliant",
    ] {
        eventually_eq(|| gauge(name), Some(1.0));
    }

    world
        .traffic
        .inject(Request::is_aws, Fault::aws(400, "Throttling"));
    eventually_eq(|| gauge("lbsteward_tags_synced"), Some(0.0));
    let verified = gauge(VERIFIED);
    assert!(verified > Some(0.0));
    let throttled = || {
        world
            .operator
            .metric("lbsteward_aws_calls_total", &[r#"result="throttled""#])
    };
    eventually("further throttled calls", throttled, |it| *it >= Some(3.0));
    assert_eq!(gauge(VERIFIED), verified);

    world.traffic.heal();
    eventually(
        "a new verification",
        || gauge(VERIFIED),
        |it| *it > verified,
    );
    ingress.delete();
    eventually_eq(|| [gauge("lbsteward_ready"), gauge(VERIFIED)], [None; 2]);
}

#[test]
fn a_port_that_the_spec_lacks_shows_in_the_drift_gauge_until_it_is_removed() {
    let world = World::new();
    let ingress = world.create_ready(json!({}));
    let gauge = || world.operator.metric("lbsteward_exposure_drift", &[PUBLIC]);
    eventually_eq(gauge, Some(0.0));
    let declared = ingress.service()["spec"]["ports"].take();
    let mut ports = declared.as_array().unwrap().clone();
    ports.push(json!({"name": "ssh", "port": 22}));

    ingress.edit_service(json!({"spec": {"ports": ports}}));
    eventually_eq(gauge, Some(1.0));

    ingress.edit_service(json!({"spec": {"ports": declared}}));
    eventually_eq(gauge, Some(0.0));
}

#[test]
fn a_listener_added_by_hand_to_someone_elses_load_balancer_shows_in_an_event_and_the_gauge() {
    let world = World::new();
    let annotations = json!({aws::TYPE: "nlb", aws::INTERNAL: "true"});
    let service = world.foreign_service("web", json!({"annotations": annotations}));
    let nlb = service.load_balancer();
    let _policy = world.exposure_policy(json!({}));
    let gauge = || world.operator.metric("lbsteward_exposure_drift", &["web"]);
    eventually_eq(gauge, Some(0.0));

    world.cloud.add_listener(&nlb, 22);
    service.wait_for_event("ExposureDrift", "22");
    eventually_eq(gauge, Some(1.0));

    world.cloud.delete_listener(&nlb, 22);
    eventually_eq(gauge, Some(0.0));
    (world.traffic).inject(Request::is_aws, Fault::aws(403, "AccessDenied"));
    eventually_eq(gauge, None);
    world.traffic.assert_none(Request::writes_service);
}
