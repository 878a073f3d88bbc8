//! A controller that fails to apply an edit to a load balancer that already exists.

use serde_json::json;

use crate::harness::{
    Fault, NEW, OLD, Request, World, alb, assert_mentions, aws, eventually_eq, scoped, with,
};
use crate::replacement::strategies::automatic;

const FAILED: &str = "lbsteward_provisioning_failed";
/// The cloud controller refuses any value but `*`, before it changes anything.
const PROXY: &str = "service.beta.kubernetes.io/aws-load-balancer-proxy-protocol";
const TIMEOUT: &str = "service.beta.kubernetes.io/aws-load-balancer-connection-idle-timeout";

#[test]
fn an_edit_that_the_cloud_controller_refuses_is_reported_until_it_succeeds() {
    let world = World::new();
    let ingress = world.create_ready(json!({}));
    let gauge = || world.operator.metric(FAILED, &[]);
    assert_eq!(gauge(), Some(0.0));

    ingress.edit(json!({"service": {"annotations": {TIMEOUT: "soon"}}}));

    let message = ingress.wait_for("UpToDate=False/ProvisioningFailed");
    assert_mentions(&message, &["Service public-lb", "soon"]);
    assert!(ingress.has("Ready=False") && ingress.has("LoadBalancerReady=True"));
    eventually_eq(gauge, Some(1.0));
    let args = ["-n", &world.namespace];
    let audit = world.read_only("audit", &[&args[..], &["-o", "json"]].concat(), "");
    assert_mentions(&audit.exit(1), &["ProvisioningFailed", "soon"]);
    let explained = world.read_only("explain", &[&args[..], &["svc/public-lb"]].concat(), "");
    assert_mentions(&explained.exit(1), &["soon"]);

    world.operator.stop();
    world.traffic.forget();
    world.operator.start();
    world.wait_for_sweeps(2);
    (world.traffic).assert_none(|it| it.is_write() && it.path_has("/status"));

    ingress.edit(json!({"service": {"annotations": {TIMEOUT: "90"}}}));
    ingress.wait_until_ready();
    eventually_eq(gauge, Some(0.0));
    world.audit(&[], "").success();
}

#[test]
fn without_permission_to_list_events_the_operator_and_an_audit_still_work() {
    let world = World::without_operator();
    let reads_events = |it: &Request| it.path_has("/events") && !it.is_write();
    (world.traffic).inject(reads_events, Fault::kubernetes(403, "Forbidden"));
    world.operator.start();
    world.create_ready(json!({}));

    let (code, _, stderr) = world.audit(&[], "").into_parts();

    assert_eq!(code, Some(0));
    assert_mentions(&stderr, &["cannot list events"]);
}

#[test]
fn a_service_that_a_policy_only_reads_gets_an_event_when_the_error_begins_and_ends() {
    let world = World::new();
    let service = world.foreign_service("web", json!({"annotations": {aws::INTERNAL: "true"}}));
    service.load_balancer();
    let policy = world.exposure_policy(json!({}));
    policy.wait_for_status(|it| it["compliant"] == 1);

    service.edit_metadata(json!({"annotations": {PROXY: "maybe"}}));
    service.wait_for_event("ProvisioningFailed", "proxy-protocol");
    eventually_eq(|| world.operator.metric(FAILED, &["web"]), Some(1.0));

    service.edit_metadata(json!({"annotations": {PROXY: null}}));
    service.wait_for_event("AsDeclared", "UpToDate is True");
    world.traffic.assert_none(Request::writes_service);
}

#[test]
fn an_lb_controller_error_on_a_live_ingress_is_cleared_when_the_controller_succeeds() {
    const TAGS: &str = "alb.ingress.kubernetes.io/tags";
    let world = World::with_lb_controller();
    world.operator.start();
    let annotations = json!({alb::SCHEME: "internal"});
    let ingress = world.alb_ingress("web", json!({"annotations": annotations}));
    ingress.load_balancer();
    let _policy = world.exposure_policy(json!({}));
    let gauge = || world.operator.metric(FAILED, &["Ingress"]);
    eventually_eq(gauge, Some(0.0));

    ingress.edit_metadata(json!({"annotations": {TAGS: "no value"}}));
    eventually_eq(gauge, Some(1.0));

    ingress.edit_metadata(json!({"annotations": {TAGS: null}}));
    eventually_eq(gauge, Some(0.0));
}

#[test]
fn a_replacement_finishes_although_the_old_service_asks_for_deletion_protection() {
    const ATTRIBUTES: &str = "service.beta.kubernetes.io/aws-load-balancer-attributes";
    const PROTECTED: &str = "deletion_protection.enabled=true";
    let world = World::with_lb_controller();
    world.operator.start();
    let service =
        json!({"loadBalancerClass": "service.k8s.aws/nlb", "annotations": {ATTRIBUTES: PROTECTED}});
    let ingress = world.create_ready(with(automatic("1s"), json!({"service": service})));
    let old = world.load_balancer_of(OLD);

    ingress.edit(scoped("Internal"));

    ingress.wait_until_settled_on(NEW);
    assert!(!old.exists());
    let annotations = &world.service_named(NEW)["metadata"]["annotations"];
    assert_eq!(annotations[ATTRIBUTES], PROTECTED);
}
