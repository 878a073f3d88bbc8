//! Which tags are accepted, how the raw annotation is merged, and what a refusal says.

use serde_json::{Value, json};

use crate::harness::{
    Kind, Request, World, assert_mentions, aws, lbsteward, numbered_tags, render,
};

/// Returns invalid tags, each as its key, its value, and text that the refusal must contain.
fn bad_tags() -> Vec<(String, String, &'static str)> {
    vec![
        ("dept".into(), "R&D".into(), "&"),
        ("teams".into(), "a,b".into(), ","),
        ("padded".into(), "prod ".into(), "space"),
        ("mood".into(), "🚀".into(), "🚀"),
        ("k".repeat(129), "x".into(), "128"),
        ("essay".into(), "v".repeat(257), "256"),
        ("aws:created-by".into(), "x".into(), "reserved"),
        ("kubernetes.io/role".into(), "x".into(), "reserved"),
        ("elbv2.k8s.aws/cluster".into(), "x".into(), "reserved"),
        ("service.k8s.aws/stack".into(), "x".into(), "reserved"),
    ]
}

/// A message may shorten a very long key.
fn start_of(key: &str) -> &str {
    &key[..key.len().min(24)]
}

fn raw(annotation: &str) -> Value {
    json!({"service": {"annotations": {aws::TAGS: annotation}}})
}

const UNQUOTED: &str = "\
apiVersion: lbsteward.io/v1
kind: IngressController
metadata: {name: public}
spec:
  selector: {app: router}
  tags:
    TAG
";

#[test]
fn a_bad_tag_is_refused_at_apply_and_the_error_names_its_key() {
    let world = World::without_operator();
    for (key, value, _) in bad_tags() {
        assert_mentions(
            &world.refusal_of(json!({"tags": {&key: value}})),
            &[start_of(&key)],
        );
    }
}

#[test]
fn the_limits_count_characters_and_not_bytes() {
    let (key, value) = ("部".repeat(128), "ü".repeat(256));
    let world = World::new();

    let ingress = world.create(Kind::NeverBuilt.spec(json!({"tags": {&key: value}})));

    ingress.wait_for_annotation(aws::TAGS, format!("{key}={value}"));
}

#[test]
fn an_unquoted_value_is_refused_and_never_coerced() {
    let world = World::without_operator();
    for (key, value) in [("billable", "true"), ("code", "0123"), ("version", "1.10")] {
        let input = UNQUOTED.replace("TAG", &format!("{key}: {value}"));
        assert_mentions(
            &world.kubectl("apply -f -", &input).refusal(),
            &[key, "string"],
        );
        let refusal = lbsteward(&["render", "-f", "-", "--platform", "aws"], &input).refusal();
        assert_mentions(&refusal, &[key, "quote"]);
    }
}

#[test]
fn a_live_load_balancer_keeps_its_last_good_tags_while_the_spec_is_refused() {
    let world = World::new();
    let ingress = world.create_ready(json!({"tags": {"owner": "devops"}}));
    world.traffic.forget();

    ingress.edit(json!({"tags": {"owner": null}, "service": raw("dept=R&D")["service"]}));
    assert_mentions(
        &ingress.wait_for("Admitted=False/InvalidTag"),
        &["dept", "&"],
    );
    ingress.wait_for("Ready=False/InvalidTag");
    ingress.wait_for_event("InvalidTag", "dept");
    ingress.edit(raw("aws:created-by=me"));
    assert_mentions(
        &ingress.wait_for("Admitted=False/InvalidTag"),
        &["aws:created-by"],
    );

    world
        .traffic
        .assert_none(|it| it.writes_service() || it.is_aws_write());
    ingress
        .load_balancer()
        .assert_tags(json!({"owner": "devops"}));

    ingress.edit(raw("dept=research"));
    ingress
        .load_balancer()
        .wait_for_tags(json!({"dept": "research"}));
}

#[test]
fn a_folded_raw_annotation_is_parsed_trimmed_and_merged_under_spec_tags() {
    let world = World::new();
    let spec = json!({
        "service": {"annotations": {aws::TAGS: "a=1,\n b=2, bare, flag=, "}},
        "tags": {"b": "two", "c": "3"},
    });

    let ingress = world.create_ready(spec);

    assert_eq!(ingress.annotation(aws::TAGS), "a=1,b=two,bare=,c=3,flag=");
    let tags = json!({"a": "1", "b": "two", "bare": "", "c": "3", "flag": ""});
    ingress.load_balancer().assert_tags(tags);
    assert_eq!(ingress.tag_status("a")["source"], "service.annotations");
    assert_eq!(ingress.tag_status("b")["source"], "spec.tags");
}

#[test]
fn tags_that_leave_no_room_for_the_cloud_controllers_own_create_no_service() {
    let world = World::new();
    let ingress = world.create(json!({"tags": numbered_tags("tag", 49)}));
    ingress.wait_for("Admitted=False/TooManyTags");
    world.traffic.assert_none(Request::writes_service);

    ingress.edit(json!({"tags": {"tag48": null}}));

    ingress.wait_until_ready();
    ingress
        .load_balancer()
        .assert_tags(numbered_tags("tag", 48));
}

#[test]
fn render_names_the_key_and_the_fault_of_a_bad_tag() {
    for (key, value, fault) in bad_tags() {
        let refusal = render("aws", json!({"tags": {&key: value}})).refusal();
        assert_mentions(&refusal, &[start_of(&key), fault]);
    }
}
