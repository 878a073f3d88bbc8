//! `TagPolicy.spec.services: All`: LoadBalancer Services that have no IngressController.

use serde_json::{Value, json};

use crate::harness::{LEDGER, Request, World, assert_mentions, aws, eventually_eq, with};

fn finance(spec: Value) -> Value {
    with(
        json!({"services": "All", "enforced": {"cost-center": "4711"}}),
        spec,
    )
}

#[test]
fn old_and_new_services_get_the_tags_and_lose_them_with_the_policy() {
    let world = World::new();
    let annotations = json!({aws::TAGS: "cost-center=1,env=prod"});
    let old = world.foreign_service("old", json!({"annotations": annotations}));
    let classic = old.load_balancer();

    let policy = world.policy("finance", finance(json!({"defaults": {"env": "dev"}})));
    let new = world.foreign_service("new", json!({"annotations": {aws::TYPE: "nlb"}}));
    let nlb = new.load_balancer();
    classic.wait_for_tags(json!({"cost-center": "4711", "env": "prod"}));
    nlb.wait_for_tags(json!({"cost-center": "4711", "env": "dev"}));
    old.wait_for_annotated_tags(&["cost-center=4711", "env=prod"]);
    assert!(new.annotations()[LEDGER].is_string());
    policy.wait_for_status(|status| status["matched"] == 2 && status["compliant"] == 2);

    policy.delete_with_tags();
    classic.wait_for_tags(json!({"cost-center": "1", "env": "prod"}));
    nlb.wait_for_tags(json!({}));
    eventually_eq(|| old.annotations(), annotations);
    eventually_eq(|| new.annotations(), json!({aws::TYPE: "nlb"}));
    let series = || world.operator.metric("lbsteward_tags_synced", &[]);
    eventually_eq(series, None);
}

#[test]
fn only_selected_services_are_touched_and_only_by_a_policy_for_all() {
    let world = World::new();
    let edge = json!({"matchLabels": {"tier": "edge"}});
    let elsewhere = json!({"matchLabels": {"example.com/absent": "yes"}});
    let _elsewhere = world.apply_policy(
        "elsewhere",
        finance(json!({"namespaceSelector": elsewhere})),
    );
    let selective = world.policy(
        "edge",
        finance(json!({"selector": edge, "deletionPolicy": "Delete"})),
    );
    let managed = world.policy("managed", json!({"enforced": {"managed": "yes"}}));
    let other = world.foreign_service("other", json!({}));
    let chosen = world.foreign_service("chosen", json!({"labels": {"tier": "edge"}}));
    let (untouched, classic) = (other.load_balancer(), chosen.load_balancer());

    classic.wait_for_tags(json!({"cost-center": "4711"}));
    world.wait_for_sweeps(2);
    selective.wait_for_status(|status| status["matched"] == 1);
    managed.wait_for_status(|status| status["matched"] == 0);
    untouched.assert_tags(json!({}));
    world
        .traffic
        .assert_none(|it| it.is_write() && it.path_has("/services/other"));

    chosen.edit_metadata(json!({"labels": {"tier": null}}));
    other.edit_metadata(json!({"labels": {"tier": "edge"}}));
    classic.wait_for_tags(json!({}));
    untouched.wait_for_tags(json!({"cost-center": "4711"}));
}

#[test]
fn a_violation_shows_in_the_policy_in_events_in_metrics_and_in_an_audit() {
    let world = World::new();
    let policy = world.policy("finance", finance(json!({"required": [{"key": "owner"}]})));
    let theirs = world.foreign_service("theirs", json!({}));
    let gauge = |name| {
        world
            .operator
            .metric(name, &[r#"kind="Service""#, r#"name="theirs""#])
    };

    let status = policy.wait_for_status(|it| it["violations"][0]["reason"] == "MissingRequiredTag");
    assert_eq!([&status["matched"], &status["compliant"]], [1, 0]);
    assert_mentions(
        &status["violations"].to_string(),
        &["Service", "theirs", "owner"],
    );
    theirs.wait_for_event("MissingRequiredTag", "owner");
    eventually_eq(|| gauge("lbsteward_tags_synced"), Some(1.0));
    assert_eq!(gauge("lbsteward_policy_compliant"), Some(0.0));
    let rows: Value =
        serde_json::from_str(&world.audit(&["-o", "json"], "").exit(1)).expect("JSON");
    assert_eq!(
        json!([rows[0]["service"], rows[0]["missing"]]),
        json!(["theirs", ["owner"]])
    );

    theirs.edit_metadata(json!({"annotations": {aws::TAGS: "owner=shop"}}));
    policy.wait_for_status(|status| status["compliant"] == 1);
    eventually_eq(|| gauge("lbsteward_policy_compliant"), Some(1.0));
    theirs.wait_for_annotated_tags(&["cost-center=4711", "owner=shop"]);
    theirs
        .load_balancer()
        .wait_for_tags(json!({"cost-center": "4711", "owner": "shop"}));
    world.audit(&[], "").success();
}

#[test]
fn covered_services_get_no_writes_at_rest_or_after_a_restart_and_drift_is_repaired() {
    let world = World::new();
    let policy = world.policy("finance", finance(json!({"required": [{"key": "owner"}]})));
    let theirs = world.foreign_service("theirs", json!({"annotations": {aws::TYPE: "nlb"}}));
    let nlb = theirs.load_balancer();
    nlb.wait_for_tags(json!({"cost-center": "4711"}));
    policy.wait_for_status(|status| status["matched"] == 1);
    world.wait_for_sweeps(2);

    world.traffic.forget();
    world.wait_for_sweeps(2);
    world.operator.restart();
    world.wait_for_sweeps(3);
    world.traffic.assert_none(Request::is_write);

    nlb.untag(&nlb.id, "cost-center");
    nlb.wait_for_tags(json!({"cost-center": "4711"}));
}

#[test]
fn a_service_with_no_load_balancer_is_neither_written_to_nor_counted() {
    let world = World::new();
    let plain = json!({"apiVersion": "v1", "kind": "Service", "spec": {"ports": [{"port": 80}]}});
    let path = world.service_path("plain");
    let before = world.cluster.apply(&path, &plain).unwrap();
    let policy = world.policy("finance", finance(json!({})));
    world.foreign_service("theirs", json!({}));

    let status = policy.wait_for_status(|it| it["compliant"] == 1);

    assert_eq!(status["matched"], 1);
    assert_eq!(world.cluster.get(&path), before);
}

#[test]
fn an_operator_that_watches_one_namespace_reports_a_wider_policy_as_unknown() {
    let world = World::new();
    let names = json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": [world.namespace, "elsewhere"]});
    let wider = json!({"namespaceSelector": {"matchLabels": null, "matchExpressions": [names]}});

    let status = world
        .policy("wider", wider)
        .wait_for_status(|it| it["conditions"][1]["status"] == "Unknown");

    assert_mentions(
        &status["conditions"][1].to_string(),
        &["watches only namespace"],
    );
}
