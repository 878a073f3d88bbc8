//! Tests how `diff`, `explain` and `import service` report the annotations that policies set.

use serde_json::{Value, json};

use super::{
    annotations::{deleting, policy},
    estate::{ALB, Estate},
    listeners::{alb, web},
    scene::{INTERNAL, assert_mentions, with},
    simulation::AWS,
};
use crate::{
    api::Scope,
    audit::{AppliedObjects, ComplianceResult, Preview},
};

const NOTE: &str = "example.com/note";
const ENFORCED: &str = "TagPolicy/all:enforced";

fn diff(estate: &mut Estate, policy: Value) -> Preview {
    let (before, readings) = (estate.snapshot(), estate.readings());
    estate.delete("TagPolicy", "all");
    estate.apply(policy);
    let after = estate.snapshot();
    let policies = after.cluster.policies.headers().map(|it| it.id.clone());
    let applied = AppliedObjects {
        policies: policies.collect(),
        ..AppliedObjects::default()
    };
    after.preview(&before, &applied, &readings)
}

fn changes(preview: &Preview) -> Value {
    let changes = preview.changes.iter();
    (changes.map(|it| json!([it.object.name, it.key, it.from, it.to, it.source]))).collect()
}

#[test]
fn diff_shows_each_change_once_with_its_policy_and_notes_what_is_held_back() {
    let list = format!("{ALB}load-balancer-attributes");
    let attribute = format!("{list}#b");
    let rules = json!({"enforced": {NOTE: "ours", INTERNAL: "true", &list: "b=2"}});
    let mut estate = Estate::on_aws([
        web(&[443], &[], json!({})),
        alb("shop/site", json!({"load-balancer-attributes": "a=1,b=1"})),
        policy(json!({}), deleting()),
    ])
    .run();
    let assert_held = |preview: &Preview, result| {
        assert_eq!(
            Vec::from_iter(preview.notes.iter().map(|it| it.0)),
            [result]
        );
        assert_mentions(&preview.notes[0].1, &["AnnotationHeldBack", INTERNAL]);
    };

    let preview = diff(&mut estate, policy(rules, deleting()));
    assert_eq!(
        changes(&preview),
        json!([
            ["web", NOTE, null, "ours", ENFORCED],
            ["site", attribute, "1", "2", ENFORCED],
            ["site", NOTE, null, "ours", ENFORCED],
        ])
    );
    assert_held(&preview, ComplianceResult::Violation);

    let fewer = policy(json!({"enforced": {INTERNAL: "true"}}), deleting());
    let preview = diff(&mut estate.run(), fewer);
    assert_eq!(
        changes(&preview),
        json!([
            ["web", NOTE, "ours", null, null],
            ["site", attribute, "2", "1", null],
            ["site", NOTE, "ours", null, null],
        ])
    );
    assert_held(&preview, ComplianceResult::Compliant);
}

#[test]
fn diff_shows_the_final_value_for_each_ingress_that_waits_for_its_turn() {
    let key = format!("{ALB}wafv2-acl-arn");
    let member = |name| alb(name, json!({"group.name": "all", "wafv2-acl-arn": "old"}));
    let unset = policy(json!({}), deleting());
    let mut estate = Estate::on_aws([member("shop/a"), member("shop/b"), unset]).run();

    let preview = diff(
        &mut estate,
        policy(json!({"enforced": {&key: "new"}}), deleting()),
    );

    let expected = ["a", "b"].map(|name| json!([name, key, "old", "new", ENFORCED]));
    assert_eq!(changes(&preview), json!(expected));
}

#[test]
fn explain_lists_what_is_written_held_back_and_retained() {
    let rules = policy(
        json!({"enforced": {NOTE: "ours", INTERNAL: "true"}}),
        json!({}),
    );
    let lines = |estate: &Estate| -> Value {
        let explained = (estate.snapshot()).explain(&estate.frontends()[0], &estate.readings());
        let lines = explained.annotations.iter();
        (lines.map(|it| json!([it.key, it.wanted, it.present, it.source, it.is_held_back])))
            .collect()
    };
    let mut estate = Estate::on_aws([web(&[443], &[], json!({})), rules]).run();
    assert_eq!(
        lines(&estate),
        json!([
            [NOTE, "ours", "ours", ENFORCED, false],
            [INTERNAL, "true", null, ENFORCED, true]
        ])
    );

    estate.delete("TagPolicy", "all");
    assert_eq!(
        lines(&estate.run()),
        json!([[NOTE, "ours", "ours", "Retained", false]])
    );
}

#[test]
fn import_leaves_a_policys_annotations_to_the_policy_and_keeps_the_scope() {
    let (timeout, zones) = (
        "connection-idle-timeout",
        "cross-zone-load-balancing-enabled",
    );
    let rules = json!({
        "enforced": {NOTE: "ours", format!("{AWS}{timeout}"): "77", format!("{AWS}{zones}"): "true"},
        "defaults": {INTERNAL: "true"},
    });
    let mut estate = Estate::on_aws([policy(rules, deleting())]);
    estate.create_through_webhook(with(
        web(&[443], &[], json!({})),
        json!({"metadata": {"annotations": {NOTE: "theirs"}}, "spec": {"selector": {"app": "web"}}}),
    ));
    let estate = estate.run();
    let snapshot = estate.snapshot();

    let adoption = snapshot
        .adoption(&snapshot.services()[0], &estate.readings())
        .unwrap();

    let spec = json!(adoption.controller.spec);
    let balancer = &spec["endpointPublishingStrategy"]["loadBalancer"];
    assert_eq!(spec["service"]["annotations"], json!({NOTE: "theirs"}));
    assert_eq!(balancer["scope"], json!(Scope::Internal));
    assert!(
        !balancer.to_string().contains("connectionIdleTimeout"),
        "{balancer}"
    );
    let differences = adoption.differences.concat();
    assert!(!differences.contains("annotation"), "{differences}");
}
