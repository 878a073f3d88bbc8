//! `lbsteward report`.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Fault, Outcome, World, assert_mentions, items, lbsteward, with};

/// Returns an audit row in the format of release 0.2.0.
fn old_row(result: &str) -> Value {
    json!({
        "namespace": "shop", "service": "web", "ingressController": null, "address": "web.example.com",
        "loadBalancer": "a1", "type": "NLB", "scope": "External", "result": result, "missing": [], "wrong": [],
        "drifted": [], "tags": {}, "notes": [], "kind": "Service", "name": "web", "declaredScope": "External",
        "policies": [],
    })
}

fn audit_of(cluster: &str, result: &str) -> String {
    let origin = json!({"cluster": cluster, "takenAt": "2026-01-02T03:04:05Z"});
    json!([with(old_row(result), origin)]).to_string()
}

fn report(format: &str, files: &[(&str, &[u8])]) -> Outcome {
    let folder = TempDir::new().unwrap();
    let paths = Vec::from_iter(files.iter().map(|(name, content)| {
        let path = folder.path().join(name);
        fs::write(&path, content).unwrap();
        path.display().to_string()
    }));
    let mut args = vec!["report", "-o", format];
    args.extend(paths.iter().map(String::as_str));
    lbsteward(&args, "")
}

/// Returns the cluster, the kind and the result of each row.
fn merged(code: i32, files: &[(&str, &[u8])]) -> Vec<String> {
    let rows: Value = serde_json::from_str(&report("json", files).exit(code)).unwrap();
    let words = |row: &Value| {
        ["cluster", "kind", "result"]
            .map(|it| row[it].as_str().unwrap())
            .join(" ")
    };
    items(&rows).iter().map(words).collect()
}

#[test]
fn a_cluster_that_could_not_be_read_is_unknown_and_only_a_violation_outranks_it() {
    let (good, bad) = (audit_of("eu", "compliant"), audit_of("us", "violation"));
    let of_check = r#"[{"kind": "Service", "namespace": "a", "name": "b", "result": "compliant"}]"#;
    for (content, cause) in [
        ("", "it is empty"),
        ("\u{feff}\r\n", "it is empty"),
        (&good[..40], "EOF while parsing"),
        (of_check, "missing field"),
    ] {
        let files = [
            ("1.json", good.as_bytes()),
            ("asia.json", content.as_bytes()),
        ];
        assert_eq!(
            merged(2, &files),
            ["eu Service compliant", "asia Cluster unknown"]
        );
        assert_mentions(
            &report("html", &files).exit(2),
            &[
                "Incomplete for asia",
                cause,
                "no policy covers a load balancer of eu",
            ],
        );
    }
    merged(1, &[("1.json", bad.as_bytes()), ("asia.json", b"")]);
    assert_eq!(merged(0, &[("new.json", b"[]")]), ["new Cluster compliant"]);
}

#[test]
fn an_audit_from_0_2_is_named_after_its_file_in_utf8_or_utf16() {
    let text = format!("{:#}", json!([old_row("violation")]));
    let utf16 = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(
        merged(1, &[("a.json", text.as_bytes()), ("b.json", &utf16)]),
        ["a Service violation", "b Service violation"]
    );
}

#[test]
fn a_repeated_audit_counts_once_and_two_audits_of_one_name_stay_apart() {
    let (good, bad) = (audit_of("prod", "compliant"), audit_of("prod", "violation"));
    let (good, bad) = (good.as_bytes(), bad.as_bytes());
    assert_eq!(
        merged(0, &[("a.json", good), ("b.json", good)]),
        ["prod Service compliant"]
    );
    let both = merged(1, &[("a.json", bad), ("b.json", good)]);
    assert!(both[0].ends_with("a.json) Service violation"), "{both:?}");
    assert!(both[1].ends_with("b.json) Service compliant"), "{both:?}");
}

#[test]
fn a_report_preserves_real_audits_and_shows_that_one_was_incomplete() {
    let world = World::without_operator();
    world.foreign_service("web", json!({})).load_balancer();
    let policy = json!({
        "apiVersion": "lbsteward.io/v1", "kind": "ExposurePolicy", "metadata": {"name": "report"},
        "spec": {"exceptions": [{"namespace": world.namespace, "ports": [1], "reason": "SEC-1"}]},
    });
    let audit = |name: &str, code| {
        let args = ["-f", "-", "-o", "json", "--cluster-name", name];
        world.audit(&args, &policy.to_string()).exit(code)
    };
    let whole = audit("<eu>", 1);
    world.traffic.inject(
        |it| it.path_has("/ingresses"),
        Fault::kubernetes(403, "Forbidden"),
    );
    let partial = audit("us", 2);

    let row = &serde_json::from_str::<Value>(&whole).unwrap()[0];
    assert_eq!(
        [&row["account"], &row["region"]],
        ["123456789012", "us-east-1"]
    );
    assert_eq!(
        report("json", &[("1.json", whole.as_bytes())]).exit(1),
        whole
    );
    let files = [("1.json", whole.as_bytes()), ("2.json", partial.as_bytes())];
    assert_eq!(
        merged(1, &files),
        [
            "<eu> Service violation",
            "us Service violation",
            "us Cluster unknown"
        ]
    );
    assert_mentions(
        &report("csv", &files).exit(1),
        &[
            "exceptions,cluster,account,region,takenAt\n",
            ",us,123456789012,us-east-1,20",
        ],
    );
    assert_mentions(
        &report("html", &files).exit(1),
        &[
            "Incomplete for us",
            "SEC-1",
            "<span class=\"cluster\">&lt;eu&gt;</span>",
            "<span class=\"cluster\">us</span>",
        ],
    );
}
