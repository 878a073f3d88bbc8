//! Tests ExposurePolicies in the operator and in `audit`.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::harness::{
    Fault, Request, World, assert_mentions, aws, eventually_eq, items, scoped, with,
};

fn violators(status: &Value) -> Vec<&Value> {
    items(&status["violations"])
        .iter()
        .map(|it| &it["name"])
        .collect()
}

#[test]
fn every_load_balancer_is_checked_against_the_cloud_and_none_is_modified() {
    let world = World::new();
    world
        .foreign_service("inside", json!({"annotations": {aws::INTERNAL: "true"}}))
        .load_balancer();
    let late = world.foreign_service("late", json!({}));
    late.load_balancer();
    late.edit_metadata(json!({"annotations": {aws::INTERNAL: "true"}}));
    let ours = world.create_ready(json!({}));
    world.traffic.forget();

    let policy = world.exposure_policy(json!({"onViolation": "Block"}));
    let status = policy.wait_for_status(|it| violators(it) == ["late", "public"]);
    assert_eq!([&status["matched"], &status["compliant"]], [3, 1]);
    assert_eq!(status["platform"], "aws");
    ours.wait_for("PolicyCompliant=False/ScopeNotAllowed");
    late.wait_for_event("ScopeNotAllowed", "annotated internal");
    let allowed = |name| world.operator.metric("lbsteward_exposure_allowed", &[name]);
    assert_eq!(
        ["inside", "late", "public"].map(allowed),
        [1.0, 0.0, 0.0].map(Some)
    );
    world
        .traffic
        .assert_none(|it| it.writes_service() || it.is_aws_write());

    let rows: Value = serde_json::from_str(&world.audit(&["-o", "json"], "").exit(1)).unwrap();
    assert_eq!(
        [
            &rows[0]["result"],
            &rows[1]["result"],
            &rows[1]["declaredScope"],
            &rows[1]["scope"]
        ],
        ["compliant", "violation", "Internal", "External"]
    );
    assert_eq!(rows[1]["policies"], json!([policy.name]));

    world.operator.stop();
    world.traffic.forget();
    world.operator.start();
    world.wait_for_sweeps(3);
    world.traffic.assert_none(Request::is_write);
}

#[test]
fn an_expired_exception_is_reported_on_time_and_deletes_no_service() {
    let world = World::new();
    let exception = json!({"namespace": world.namespace, "name": "public"});
    let policy = world.exposure_policy(json!({"onViolation": "Block", "exceptions": [exception]}));
    let ingress = world.create_ready(json!({}));
    let expires = format!("{:.0}", Timestamp::now() + SignedDuration::from_secs(3));
    policy.edit(json!({"exceptions": [with(exception, json!({"expires": expires}))]}));
    assert_mentions(
        &ingress.wait_for("PolicyCompliant=False/ScopeNotAllowed"),
        &[&expires],
    );
    policy.wait_for_status(|it| it["exceptions"].is_null() && it["compliant"] == 0);
    world.traffic.assert_none(Request::deletes_service);

    ingress.delete_service();
    ingress.wait_for("LoadBalancerReady=False/ServiceNotFound");
    ingress.edit(scoped("Internal"));
    ingress.wait_until_ready();
}

#[test]
fn the_operator_runs_without_the_crd_and_picks_it_up_later() {
    let world = World::without_operator();
    world.traffic.inject(
        |it| it.path_has("exposurepolicies"),
        Fault::kubernetes(404, "NotFound"),
    );
    world.operator.start();
    let ingress = world.create_ready(json!({}));
    world.traffic.heal();
    let _policy = world.exposure_policy(json!({}));
    ingress.wait_for("PolicyCompliant=False/ScopeNotAllowed");
}

#[test]
fn a_tag_policy_in_audit_mode_reports_what_it_would_overwrite_and_writes_nothing() {
    let world = World::new();
    let theirs = world.foreign_service("theirs", json!({})).load_balancer();
    theirs.tag(json!({"env": "prod", "tier": "gold"}));
    let spec = json!({"services": "All", "mode": "Audit", "enforced": {"env": "dev"}, "defaults": {"tier": "tin"}});
    let policy = world.policy("trial", spec);
    let messages = || -> Value {
        let status = policy.wait_for_status(|_| true);
        items(&status["violations"])
            .iter()
            .map(|it| it["message"].clone())
            .collect()
    };
    eventually_eq(
        messages,
        json!([r#"would change tag "env" from "prod" to "dev""#]),
    );
    world
        .traffic
        .assert_none(|it| it.writes_service() || it.is_aws_write());
    policy.edit(json!({"mode": "Enforce"}));
    theirs.wait_for_tags(json!({"env": "dev", "tier": "gold"}));
}

const EXPIRY: &str = "lbsteward_exception_expiry_timestamp_seconds";
const MISSING: &str = "lbsteward_exception_namespace_missing";

fn warnings(status: &Value) -> Vec<&Value> {
    let all = status["warnings"].as_array().into_iter().flatten();
    all.map(|it| &it["reason"]).collect()
}

#[test]
fn expiry_warnings_appear_on_time_and_an_exceptions_metrics_are_removed_with_it() {
    let world = World::new();
    let ending = |name: &str, at: Timestamp| json!({"namespace": world.namespace, "name": name, "expires": format!("{at:.0}")});
    let policy = world.exposure_policy(json!({}));
    let soon = Timestamp::now() + SignedDuration::from_secs(4);
    let later = soon + SignedDuration::from_hours(14 * 24) + SignedDuration::from_secs(2);
    // The operator watches one namespace, so it cannot determine whether another one exists.
    let unseen = json!({"namespace": "not-watched"});

    policy.edit(json!({"exceptions": [ending("a", soon), ending("b", later), unseen]}));

    let status = policy.wait_for_status(|it| warnings(it) == ["ExpiresSoon", "Expired"]);
    assert_mentions(&status["warnings"][0].to_string(), &["/b expires at"]);
    let metric = |name, label| world.operator.metric(name, &[label]);
    assert_eq!(
        metric(EXPIRY, r#"name="b""#),
        Some(later.as_second() as f64)
    );
    assert_eq!(metric(MISSING, r#"name="b""#), Some(0.0));
    assert_eq!(metric(MISSING, "not-watched"), None);

    policy.edit(json!({"exceptions": [ending("a", soon)]}));
    policy.wait_for_status(|it| warnings(it) == ["Expired"]);
    assert_eq!(metric(EXPIRY, r#"name="b""#), None);
    drop(policy);
    eventually_eq(|| metric(EXPIRY, ""), None);
}

#[test]
fn an_exception_for_a_missing_namespace_is_flagged_while_the_namespace_is_missing() {
    let world = World::without_operator();
    let name = format!("{}-later", world.namespace);
    let for_others = world.apply_policy("for-others", json!({}));
    (world.operator).start_with(|it| it.env("LBSTEWARD_WATCH_NAMESPACE", &name));
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
    let spec = json!({"namespaceSelector": selector, "exceptions": [{"namespace": name}]});
    let policy = world.exposure_policy(spec);
    let expect = |reasons: &[&str]| {
        policy.wait_for_status(|it| warnings(it) == reasons);
        let gauge = world.operator.metric(MISSING, &[&name]);
        assert_eq!(gauge, Some(reasons.len() as f64));
    };
    expect(&["NamespaceNotFound"]);

    let path = format!("/api/v1/namespaces/{name}");
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace"});
    world.cluster.apply(&path, &namespace).unwrap();
    expect(&[]);

    world.cluster.delete(&path);
    expect(&["NamespaceNotFound"]);
    (world.traffic).assert_none(|it| it.is_write() && it.path_has(&for_others.name));
}
