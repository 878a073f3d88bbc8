//! Tests the shipped alerts and dashboard, and the metrics that they use.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use regex::Regex;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Fault, NEW, Request, World, eventually, eventually_eq, in_repo, scoped};

fn shipped(name: &str) -> String {
    fs::read_to_string(in_repo("manifests/monitoring").join(name)).expect("a shipped file")
}

#[test]
fn each_alert_fires_when_it_should_and_not_before() {
    let folder = TempDir::new().unwrap();
    let rule: Value = serde_saphyr::from_str(&shipped("alerts.yaml")).unwrap();
    fs::write(folder.path().join("rules.json"), rule["spec"].to_string()).unwrap();
    let cases = folder.path().join("cases.yaml");
    fs::copy(in_repo("tests/fixtures/alerts-test.yaml"), &cases).unwrap();

    let mut promtool = Command::new(in_repo("tools/promtool"));
    let output = promtool
        .args(["test", "rules"])
        .arg(cases)
        .output()
        .unwrap();

    assert!(output.status.success(), "{output:#?}");
}

#[test]
fn the_operator_serves_every_metric_of_the_alerts_and_the_dashboard() {
    let world = World::new();
    world.create_ready(json!({}));
    let exception = json!({"namespace": world.namespace, "expires": "2100-01-01T00:00:00Z"});
    let _policy = world.exposure_policy(json!({"exceptions": [exception]}));
    let dashboard: Value = serde_json::from_str(&shipped("dashboard.json")).unwrap();
    let metric = Regex::new(r"lbsteward_\w+").unwrap();

    for text in [shipped("alerts.yaml"), dashboard.to_string()] {
        let names: BTreeSet<_> = metric.find_iter(&text).map(|it| it.as_str()).collect();
        assert!(!names.is_empty());
        for name in names {
            eventually(name, || world.operator.metric(name, &[]), Option::is_some);
        }
    }
}

#[test]
fn a_replacement_counts_as_held_at_a_gate_but_not_before_approval_or_during_the_drain() {
    let world = World::new();
    let ingress = world.create_ready(json!({"replacement": {"drain": "1h"}}));
    let held = || world.operator.metric("lbsteward_replacement_held", &[]);
    let fail_targets = || world.set_cloud_fault(NEW, json!({"unhealthyPorts": [80]}));
    fail_targets();
    ingress.edit(scoped("Internal"));
    ingress.pending_id();
    assert_eq!(held(), Some(0.0));

    ingress.approve();
    ingress.wait_at("Building", &["HealthyTargets"]);
    assert_eq!(held(), Some(1.0));

    world.set_cloud_fault(NEW, json!({}));
    ingress.wait_at("Draining", &[]);
    assert_eq!(held(), Some(0.0));

    fail_targets();
    ingress.edit(json!({"replacement": {"drain": "1s"}}));
    ingress.wait_at("Draining", &["HealthyTargets"]);
    assert_eq!(held(), Some(1.0));

    ingress.delete();
    eventually_eq(held, None);
}

#[test]
fn a_scope_mismatch_that_awaits_approval_shows_in_its_gauge() {
    let world = World::new();
    let ingress = world.create_ready(scoped("Internal"));
    let mismatch = || world.operator.metric("lbsteward_scope_mismatch", &[]);
    assert_eq!(mismatch(), Some(0.0));

    let public = Fault::Rewrite {
        from: "<Scheme>internal<",
        to: "<Scheme>internet-facing<",
    };
    world.traffic.inject(Request::is_aws, public);

    ingress.wait_for("UpToDate=False/ScopeMismatch");
    ingress.wait_at("AwaitingApproval", &[]);
    assert_eq!(mismatch(), Some(1.0));
    world.traffic.heal();
    eventually_eq(mismatch, Some(0.0));
}

#[test]
fn the_count_of_exposure_policies_falls_to_zero_and_stays_there_after_a_restart() {
    let world = World::new();
    let count = || world.operator.metric("lbsteward_exposure_policies", &[]);
    let policy = world.exposure_policy(json!({}));
    eventually_eq(count, Some(1.0));

    // After a restart, the gauge must not report 0 while the policies are still being listed.
    world.operator.restart();
    eventually_eq(|| world.operator.probe("/healthz"), Some(200));
    assert_eq!(eventually("a count", count, Option::is_some), Some(1.0));

    drop(policy);
    eventually_eq(count, Some(0.0));
    world.operator.restart();
    eventually_eq(|| world.operator.probe("/healthz"), Some(200));
    eventually_eq(count, Some(0.0));
}
