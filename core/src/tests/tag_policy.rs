//! Tests how TagPolicies merge, require and deny tags and annotations.

use serde_json::{Value, json};

use super::scene::{INTERNAL, Scene, TAGS, assert_mentions, with};
use crate::{
    condition::Reason,
    platform::Platform,
    report::{StatusInput, policy_status},
};

fn under(policies: Value, spec: Value) -> Scene {
    let mut scene = Scene::unconverged(spec);
    scene
        .observed
        .namespace
        .labels
        .insert("example.com/team".into(), "edge".into());
    scene.set_policies(policies);
    scene
}

#[test]
fn tags_merge_by_source_and_then_by_priority() {
    let scene = under(
        json!({
            "high": {"priority": 9, "defaults": {"a": "high", "b": "high", "d": "high"}},
            "low": {
                "defaults": {"a": "low"}, "enforced": {"c": "low", "d": "low"},
                "fromNamespaceLabels": {"team": "example.com/team", "unset": "example.com/unset"},
            },
            "elsewhere": {"namespaceSelector": {"matchLabels": {"x": "y"}}, "enforced": {"a": "no"}},
        }),
        json!({"tags": {"b": "own", "team": "own"}, "service": {"annotations": {TAGS: "c=own"}}}),
    );
    assert_eq!(
        scene.annotation(TAGS),
        Some("a=high,b=own,c=low,d=low,team=edge")
    );
}

#[test]
fn each_violation_has_its_reason_and_only_block_withholds_the_service() {
    let required = json!({"required": [{"key": "owner"}, {"key": "env", "values": ["dev"]}]});
    for (policy, spec, reason) in [
        (
            &required,
            json!({"tags": {"env": "dev"}}),
            Reason::MissingRequiredTag,
        ),
        (
            &required,
            json!({"tags": {"env": "dev", "owner": ""}}),
            Reason::MissingRequiredTag,
        ),
        (
            &required,
            json!({"tags": {"env": "qa", "owner": "x"}}),
            Reason::ValueNotAllowed,
        ),
        (
            &json!({"deniedAnnotations": ["example.com/*groups"]}),
            json!({"service": {"annotations": {"example.com/extra-groups": "x"}}}),
            Reason::DeniedAnnotation,
        ),
    ] {
        for (on_violation, services) in [("Report", 1), ("Block", 0)] {
            let mut policy = policy.clone();
            policy["onViolation"] = json!(on_violation);
            let mut scene = under(json!({"p": policy}), spec.clone());
            assert_eq!(scene.compliance().verdict().reason, reason);
            assert_eq!(scene.observed.services.len(), services);
        }
    }
}

#[test]
fn a_tie_is_a_conflict_that_leaves_the_live_value() {
    let mut scene = under(json!({"b": {"enforced": {"k": "old"}}}), json!({}));
    scene.set_policies(json!({"a": {"enforced": {"k": "new"}}, "b": {"enforced": {"k": "old"}}}));
    assert_eq!(scene.compliance().verdict().reason, Reason::PolicyConflict);
    assert_eq!(scene.annotation(TAGS), Some("k=old"));
}

#[test]
fn a_tie_between_defaults_is_no_conflict_if_the_spec_overrides_them() {
    let policies = json!({"a": {"defaults": {"k": "1"}}, "b": {"defaults": {"k": "2"}}});
    assert!(
        under(policies, json!({"tags": {"k": "3"}}))
            .compliance()
            .verdict()
            .is_true()
    );
}

#[test]
fn a_broken_policy_removes_no_tag_until_it_is_fixed() {
    let mut scene = under(json!({"p": {"enforced": {"k": "1"}}}), json!({}));
    for broken in [
        json!({"enforced": {"k": "R&D"}}),
        json!({"selector": {"matchExpressions": [{"key": "a", "operator": "Is"}]}}),
        json!({"namespaceSelector": {"matchLabels": {"a b": "c"}}}),
    ] {
        scene.set_policies(json!({"p": broken}));
        assert!(scene.cluster.policies.tags[0].header.problem.is_some());
        assert_eq!(scene.annotation(TAGS), Some("k=1"));
    }
    scene.set_policies(json!({"p": {}}));
    assert_eq!(
        (scene.annotation(TAGS), scene.removing()),
        (None, vec!["k".into()])
    );
}

#[test]
fn a_denied_annotation_is_never_written_and_never_withdrawn() {
    let mut scene = under(
        json!({}),
        json!({"service": {"annotations": {"a/live": "1", TAGS: "t=1"}}}),
    );
    scene.set_policies(json!({"p": {"deniedAnnotations": ["a/*", TAGS]}}));
    scene.edit(json!({"service": {"annotations": {"a/live": "2", "a/new": "2", TAGS: "t=2"}}}));
    let seen = ["a/live", "a/new", TAGS].map(|key| scene.annotation(key));
    assert_eq!(seen, [Some("1"), None, Some("t=1")]);
}

#[test]
fn leaving_out_a_denied_annotation_never_makes_a_load_balancer_public() {
    let deny_all = json!({"p": {"deniedAnnotations": ["*"]}});
    let annotated = |key: &str, value: &str| json!({"service": {"annotations": {key: value}}});
    let scene = under(deny_all.clone(), annotated(INTERNAL, "0.0.0.0/0"));
    assert_eq!(scene.annotation(INTERNAL), Some("true"));

    let ranges = annotated(
        "service.beta.kubernetes.io/load-balancer-source-ranges",
        "10.0.0.0/8",
    );
    assert_eq!(under(deny_all.clone(), ranges).observed.services, []);

    let mut scene = Scene::unconverged(annotated("metallb.io/address-pool", "private"));
    scene.cluster.platform = Platform::VSphere.into();
    scene.set_policies(deny_all);
    assert_eq!(scene.observed.services, []);
}

#[test]
fn a_policy_status_counts_everything_and_lists_a_few() {
    let mut scene = under(json!({"p": {"required": [{"key": "owner"}]}}), json!({}));
    let violating = scene.compliance();
    scene.edit(json!({"tags": {"owner": "x"}}));
    let compliant = scene.compliance();
    let objects = (0..100)
        .map(|n| if n < 30 { &compliant } else { &violating }.clone())
        .collect();
    let status = policy_status(
        &scene.cluster.policies.tags[0].header,
        StatusInput {
            objects: &objects,
            unlisted: None,
            now: scene.observed.now,
        },
        None,
    );
    assert_eq!(
        (status.matched, status.compliant, status.violations.len()),
        (100, 30, 20)
    );
}

#[test]
fn a_pattern_has_to_match_the_whole_value() {
    for (rule, value, reason) in [
        (
            json!({"pattern": "[0-9]{4}"}),
            json!("4711"),
            Reason::Compliant,
        ),
        (
            json!({"pattern": "[0-9]{4}"}),
            json!("47110"),
            Reason::ValueNotAllowed,
        ),
        (
            json!({"pattern": "a|b"}),
            json!("ab"),
            Reason::ValueNotAllowed,
        ),
        (
            json!({"pattern": "[0-9]{4}", "values": ["none"]}),
            json!("none"),
            Reason::Compliant,
        ),
        (
            json!({"pattern": "(a*)*b"}),
            json!("a".repeat(256)),
            Reason::ValueNotAllowed,
        ),
        (
            json!({"pattern": ".*"}),
            Value::Null,
            Reason::MissingRequiredTag,
        ),
        (
            json!({"pattern": "a", "optional": true}),
            Value::Null,
            Reason::Compliant,
        ),
        (json!({"pattern": "a)|(b"}), json!("a"), Reason::Pending),
    ] {
        let policy = json!({"p": {"required": [with(rule.clone(), json!({"key": "k"}))]}});
        let mut scene = under(policy, json!({"tags": {"k": value}}));
        assert_eq!(
            scene.compliance().verdict().reason,
            reason,
            "{rule} {value}"
        );
    }
}

#[test]
fn a_rule_that_nothing_can_meet_is_named_on_the_policy() {
    for (rule, cause) in [
        (
            json!({"key": "k", "pattern": "[0-9"}),
            "unclosed character class",
        ),
        (json!({"key": "k", "pattern": "(?=a)"}), "look-around"),
        (json!({"key": "k", "pattern": r"(\w{100}){100}"}), "2 MiB"),
        (json!({"key": "k", "pattern": "a".repeat(4097)}), "4096"),
        (json!({"key": "k", "values": ["ok", "R&D"]}), "R&D"),
    ] {
        let scene = under(json!({"p": {"required": [rule]}}), json!({}));
        let problem = scene.cluster.policies.tags[0]
            .header
            .problem
            .clone()
            .unwrap();
        assert_mentions(&problem.message, &["spec.required", "\"k\"", cause]);
    }
}

#[test]
fn a_namespace_annotation_becomes_a_tag_and_an_invalid_one_keeps_the_last_value() {
    let mut scene = under(
        json!({"p": {"fromNamespaceAnnotations": {"owner": "example.com/owner"}}}),
        json!({}),
    );
    for (value, reason) in [
        ("a@example.com", Reason::Compliant),
        ("A, B", Reason::InvalidTag),
    ] {
        scene
            .observed
            .namespace
            .annotations
            .insert("example.com/owner".into(), value.into());
        assert_eq!(scene.compliance().verdict().reason, reason);
        assert_eq!(scene.annotation(TAGS), Some("owner=a@example.com"));
    }
}
