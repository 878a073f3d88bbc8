//! The operator escapes control characters wherever it repeats text from a user.

use serde_json::{Value, json};

use crate::harness::{World, assert_mentions, aws, eventually};

const HOSTILE: &str = "a\x1b[2J\x07\r\u{9b}\u{202e}z";
const SHOWN: &str = r"a\u{1b}[2J\u{7}\r\u{9b}\u{202e}z";
const SUBNETS: &str = "service.beta.kubernetes.io/aws-load-balancer-subnets";

#[track_caller]
fn assert_escaped(text: &str) {
    let is_hostile = |c: char| !c.is_ascii_graphic() && HOSTILE.contains(c);
    assert!(!text.contains(is_hostile), "{text:?}");
}

/// Returns every string in `value`, one per line.
fn strings(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(all) => all.iter().map(strings).collect(),
        Value::Object(fields) => fields.values().map(strings).collect(),
        _ => String::new(),
    }
}

#[test]
fn status_events_and_logs_escape_control_characters() {
    for format in ["text", "json"] {
        let world = World::without_operator();
        (world.operator).start_with(|it| it.args(["--log-format", format]));
        let ingress = world.create_ready(json!({}));

        let annotations = json!({SUBNETS: HOSTILE, "example.com/note": HOSTILE});
        ingress.edit(json!({"service": {"annotations": annotations}}));

        ingress.pending_id();
        ingress.wait_for_event("ReplacementRequired", "subnets");
        let status = ingress.status();
        let events = format!("/api/v1/namespaces/{}/events", world.namespace);
        let log = match format {
            "text" => world.operator.log(),
            _ => (world.operator.log().lines())
                .map(|line| strings(&serde_json::from_str(line).expect(line)))
                .collect(),
        };
        for said in [
            strings(&status["conditions"]),
            strings(&status["pendingReplacement"]),
            strings(&world.cluster.get(&events)),
            log,
        ] {
            assert_mentions(&said, &[SHOWN]);
            assert_escaped(&said);
        }
        assert_escaped(&strings(&status));
        assert_eq!(ingress.annotation("example.com/note"), HOSTILE);
    }
}

#[test]
fn admission_warnings_and_the_status_of_policies_escape_control_characters() {
    let world = World::without_operator();
    let _webhook = world.start_with_webhook();
    let hostile = "a\x1b\x07\r\u{202e}z";
    let required = json!([{"key": "owner", "pattern": hostile}]);
    let tags = world.policy("p", json!({"services": "All", "required": required}));
    let exception = json!({"namespace": world.namespace, "reason": hostile});
    let exposure = world.exposure_policy(json!({"exceptions": [exception]}));
    // A tag may contain this invisible character, because Unicode counts it as a letter.
    let owner = "owner=sh\u{3164}op";
    let service = json!({
        "apiVersion": "v1", "kind": "Service",
        "metadata": {"name": "theirs", "annotations": {aws::TAGS: owner}},
        "spec": {"type": "LoadBalancer", "ports": [{"port": 80}]},
    });

    let warnings = (world.kubectl("create -f -", &service.to_string())).warnings();

    let violations = || strings(&tags.wait_for_status(|_| true)["violations"]);
    let violations = eventually("the violation", violations, |it| it.contains("ValueNot"));
    for said in [warnings, violations] {
        assert_mentions(&said, &[r"\u{1b}", r"\u{202e}", r"sh\u{3164}op"]);
        assert_escaped(&said);
    }
    assert_escaped(&strings(&exposure.wait_for_status(|_| true)));
}
