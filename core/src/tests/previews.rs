//! Tests `mode: Audit`, and importing an AWS tag policy as a TagPolicy.

use serde_json::{Value, json};

use super::{
    scene::{Scene, TAGS, assert_mentions},
    simulation::Simulation,
};
use crate::{plan::Plan, platform::Platform, policy::import_aws_tag_policy};

fn previewed(plan: Plan) -> Vec<String> {
    plan.previewed.into_iter().map(|it| it.sentence()).collect()
}

#[test]
fn a_policy_that_audits_names_each_change_and_makes_none() {
    let mut simulation =
        Simulation::serving(Platform::Aws, json!({"tags": {"env": "prod", "same": "1"}}));
    let before = simulation.service("public-lb");
    simulation.scene.replace_policies(json!({"p": {
        "mode": "Audit", "onViolation": "Block",
        "enforced": {"env": "dev", "same": "1"}, "defaults": {"new": "x"}, "required": [{"key": "owner"}],
    }}));
    assert_eq!(
        previewed(simulation.plan()),
        ["its load balancer has not been read"]
    );
    simulation.settle();
    assert_eq!(
        previewed(simulation.plan()),
        [
            r#"TagPolicy p requires tag "owner"; give it a value"#,
            r#"would change tag "env" from "prod" to "dev""#,
            r#"would add tag "new" with the value "x""#,
        ]
    );
    assert_eq!(simulation.service("public-lb"), before);
    simulation.expect("Ready=True", "");
}

#[test]
fn a_policy_that_audits_blocks_nothing_and_removes_nothing() {
    let mut policy = json!({"enforced": {"k": "1"}, "required": [{"key": "owner"}], "onViolation": "Block", "mode": "Audit"});
    let mut scene = Scene::unconverged(json!({}));
    scene.set_policies(json!({"p": policy}));
    assert_eq!(scene.annotation(TAGS), None);
    for mode in ["Enforce", "Audit"] {
        policy["mode"] = json!(mode);
        scene.set_policies(json!({"p": policy}));
        assert_eq!(scene.annotation(TAGS), Some("k=1"));
    }
}

fn imported(entry: Value) -> (Value, String) {
    let imported = import_aws_tag_policy(&json!({"tags": {"team": entry}})).unwrap();
    (json!(imported.required), imported.left_out.join("\n"))
}

#[test]
fn both_forms_of_an_aws_tag_policy_give_the_same_rule() {
    let effective = json!({"tag_key": "Team", "tag_value": ["edge", "a.b-*"], "report_required_tag_for": ["elasticloadbalancing:loadbalancer"]});
    let fields = effective.as_object().unwrap().iter();
    let written = fields
        .map(|(name, value)| (name, json!({"@@assign": value})))
        .collect();
    let expected = json!([{"key": "Team", "values": ["edge"], "pattern": r"a\.b\-.*"}]);
    let answer = json!({"EffectivePolicy": {"PolicyContent": json!({"tags": {"team": effective}}).to_string()}});
    assert_eq!(
        json!(import_aws_tag_policy(&answer).unwrap().required),
        expected
    );
    for form in [effective, written] {
        assert_eq!(imported(form), (expected.clone(), String::new()));
    }
}

#[test]
fn what_an_import_cannot_carry_over_is_named() {
    let optional = json!([{"key": "team", "optional": true}]);
    for (entry, rules, named) in [
        (
            json!({"enforced_for": ["ec2:instance"]}),
            &optional,
            "enforced_for",
        ),
        (
            json!({"tag_value": {"@@remove": ["a"]}}),
            &optional,
            "@@remove",
        ),
        (json!({"tag_colour": "red"}), &optional, "tag_colour"),
        (json!({"tag_value": ["R&D"]}), &json!([]), "R&D"),
        (json!({"tag_value": [1]}), &json!([]), "tag_value"),
        (json!({"tag_key": "aws:x"}), &json!([]), "reserved"),
    ] {
        let (required, left_out) = imported(entry);
        assert_eq!(required, *rules);
        assert_mentions(&left_out, &["tags.team", named]);
    }
}
