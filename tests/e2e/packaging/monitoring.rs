//! The shipped alerts and dashboard.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use regex::Regex;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{World, eventually, in_repo};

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
