//! Tests the condition `UpToDate`.

use serde_json::{Value, json};

use super::{
    scene::{INTERNAL, Scene, load_balancer},
    simulation::{Simulation, scoped},
};
use crate::{
    api::{AwsType, Scope},
    cloud::Summary,
    condition::{ConditionType, ConditionValue, Reason},
    plan,
    platform::Platform,
    report::Outcome,
    status::status,
    sync::Report,
};

fn addressed(mut scene: Scene) -> Scene {
    scene.tamper(json!({"status": {"loadBalancer": {"ingress": [{"hostname": "lb.example"}]}}}));
    scene
}

/// Returns the condition's status and reason, and the reported scope, for this answer of the cloud.
fn after(
    scene: &Scene,
    cloud: Result<(Scope, AwsType), Reason>,
    withheld: Option<&'static str>,
) -> Value {
    let plan = plan::plan(&scene.controller, &scene.cluster, &scene.observed);
    let balancer = cloud.ok().map(|(scope, kind)| Summary {
        id: "lb".into(),
        kind: Some(kind.to_string()),
        scope,
        access: None,
        unwritable_tags: None,
        others: Vec::new(),
    });
    let exists = cloud.map_or_else(
        |why| ConditionValue::unknown(why, ""),
        |_| ConditionValue::yes(Reason::Provisioned, ""),
    );
    let read_at = scene.observed.now;
    let report = Report {
        exposure: None,
        read_at,
        balancer,
        tags: exists.clone(),
        exists,
        differences: Vec::new(),
        is_whole: true,
        cleared: false,
        needs_controller: false,
        health: None,
        is_final: false,
    };
    let outcome = Outcome {
        frontend: plan.active.clone(),
        sync: crate::sync::LastSync {
            report: Some(report),
            ..Default::default()
        },
        withheld,
        ..Outcome::default()
    };
    let (status, _) = status(None, None, &scene.cluster, &plan, &outcome, read_at);
    let verdict = ConditionValue::recall(ConditionType::UpToDate, &status.conditions).unwrap();
    json!([
        format!("{}/{}", verdict.status, verdict.reason),
        status.load_balancer.unwrap().scope
    ])
}

#[test]
fn the_condition_depends_on_the_scope_and_type_read_from_the_cloud() {
    let classic = load_balancer(json!({"providerParameters": {"aws": {"type": "Classic"}}}));
    let scene = addressed(Scene::new(classic));
    for (cloud, expected) in [
        (Ok((Scope::External, AwsType::Classic)), "True/AsDeclared"),
        (
            Ok((Scope::Internal, AwsType::Classic)),
            "False/ScopeMismatch",
        ),
        (Ok((Scope::External, AwsType::Nlb)), "False/ScopeMismatch"),
        (Err(Reason::CloudUnreachable), "Unknown/CloudUnreachable"),
    ] {
        assert_eq!(after(&scene, cloud, None)[0], expected);
    }
}

#[test]
fn someone_elses_service_that_is_public_by_mistake_is_not_up_to_date() {
    let scene = addressed(Scene::existing(
        json!({"annotations": {INTERNAL: "true"}}),
        json!({}),
    ));
    assert_eq!(
        after(&scene, Ok((Scope::External, AwsType::Nlb)), None)[0],
        "False/ScopeMismatch"
    );
}

#[test]
fn a_scope_that_changes_in_place_is_waited_for_and_nobody_is_told_to_delete_the_service() {
    for platform in [
        Platform::Azure.with_cloud_api(true),
        Platform::Gcp.with_cloud_api(true),
    ] {
        for (from, to) in [("External", "Internal"), ("Internal", "External")] {
            let mut simulation = Simulation::serving(platform, scoped(from));
            simulation.scene.patch_spec(&scoped(to));
            simulation.reconcile();
            simulation.reconcile();

            simulation.expect("UpToDate=False/ScopeMismatch", "has not done so yet");
            simulation.expect("Ready=False", "");
            let said = json!(simulation.status().conditions).to_string();
            assert!(
                !said.contains("created again") && !said.contains("what else"),
                "{said}"
            );
            simulation.settle();
            simulation.expect("Ready=True", "");
        }
    }
}

#[test]
fn a_scope_that_was_never_written_is_not_reported() {
    let mut scene = Scene::unconverged(json!({}));
    scene.cluster.platform = Platform::Azure.into();
    scene.converge();
    let mut scene = addressed(scene);
    scene.patch_spec(&load_balancer(json!({"scope": "Internal"})));
    assert_eq!(
        after(&scene, Err(Reason::Pending), Some("paused")),
        json!(["False/WritesWithheld", "External"])
    );
}
