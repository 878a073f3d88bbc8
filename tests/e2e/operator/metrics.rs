//! What `/metrics` says of the operator's work.

use serde_json::json;

use crate::harness::{Fault, Request, World, eventually, eventually_eq};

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
fn the_gauges_of_an_ingresscontroller_follow_it_and_go_with_it() {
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
