//! `lbsteward import`.

use serde_json::json;

use crate::harness::{World, assert_mentions, lbsteward, manifest};

#[test]
fn an_imported_aws_tag_policy_applies_and_accepts_the_same_tags_as_aws() {
    let aws = json!({"tags": {"team": {
        "tag_key": {"@@assign": "Team"},
        "tag_value": {"@@assign": ["edge", "platform-*"]},
        "enforced_for": {"@@assign": ["elasticloadbalancing:loadbalancer"]},
        "report_required_tag_for": {"@@assign": ["elasticloadbalancing:loadbalancer"]},
    }}});
    let saved = format!("\u{feff}{aws:#}").replace('\n', "\r\n");
    let (code, policy, stderr) = lbsteward(&["import", "aws-tag-policy", "-"], &saved).into_parts();
    assert_eq!(code, Some(0));
    assert_mentions(&stderr, &["tags.team: enforced_for"]);
    World::without_operator()
        .kubectl("apply --dry-run=server --validate=strict -f -", &policy)
        .success();
    for (tags, code) in [
        (json!({"Team": "platform-a"}), 0),
        (json!({"Team": "edge"}), 0),
        (json!({"Team": "Edge"}), 1),
        (json!({"team": "edge"}), 1),
    ] {
        let input = format!(
            "{policy}---\n{}",
            manifest("shop", "web", json!({"tags": tags}))
        );
        lbsteward(&["check", "-f", "-", "--platform", "aws"], &input).exit(code);
    }
    for other in ["{\"Statement\": []}", "{", ""] {
        assert_eq!(
            lbsteward(&["import", "aws-tag-policy", "-"], other).exit(2),
            ""
        );
    }
}
