//! Tests `lbsteward exposure`, and how the other commands show listeners and exceptions.

use serde_json::{Value, json};

use crate::harness::{
    Fault, Request, World, assert_fits, assert_mentions, aws, eventually, items, with,
};

const EVIDENCE: &str = "=SEC-142, approved by security, expires 2099-06-01T00:00:00Z";

/// Creates four load balancers: `smtp` and `ssh` are open to everyone, `web` is open to one CDN,
/// and `wiki` is internal. Returns a policy that allows the CDN and has an exception for `smtp`.
fn four_services(world: &World) -> Value {
    for (name, port, ranges, annotations) in [
        ("smtp", 25, json!(null), json!({})),
        ("ssh", 22, json!(null), json!({})),
        ("web", 443, json!(["203.0.113.0/24"]), json!({})),
        ("wiki", 443, json!(null), json!({aws::INTERNAL: "true"})),
    ] {
        let path = world.service_path(name);
        let service = json!({
            "apiVersion": "v1", "kind": "Service", "metadata": {"annotations": annotations},
            "spec": {"type": "LoadBalancer", "ports": [{"port": port}], "loadBalancerSourceRanges": ranges},
        });
        world.cluster.apply(&path, &service).expect("a Service");
        let has_address = |it: &Value| it["status"]["loadBalancer"]["ingress"].is_array();
        eventually("an address", || world.cluster.get(&path), has_address);
    }
    let spec = json!({
        "allowedScopes": ["Internal", "External"],
        "external": {"ports": [443], "sourceRanges": ["203.0.113.0/24"]},
        "exceptions": [{
            "namespace": world.namespace, "name": "smtp", "ports": [25], "sourceRanges": ["0.0.0.0/0"],
            "reason": "=SEC-142", "approvedBy": "security", "expires": "2099-06-01T00:00:00Z",
        }],
    });
    with(
        world.policy_manifest("cdn", spec),
        json!({"kind": "ExposurePolicy"}),
    )
}

#[test]
fn every_report_distinguishes_an_open_port_from_a_restricted_one_and_shows_the_exception() {
    let world = World::without_operator();
    let policy = four_services(&world);
    let run = |command: &str, args: &str| {
        let args = format!("-n {} -f - {args}", world.namespace);
        world.read_only(
            command,
            &Vec::from_iter(args.split_whitespace()),
            &policy.to_string(),
        )
    };
    let listed = |args: &str, code| {
        let rows = run("exposure", &format!("-o json {args}")).exit(code);
        let rows: Value = serde_json::from_str(&rows).expect("JSON");
        let brief = |it: &Value| json!([it["name"], it["port"], it["result"]]);
        Value::from_iter(items(&rows).iter().map(brief))
    };

    assert_eq!(
        listed("--from 198.51.100.7", 0),
        json!([["smtp", 25, "compliant"], ["ssh", 22, "violation"]])
    );
    assert_eq!(
        listed("--from 203.0.113.9 --port 443", 0),
        json!([["web", 443, "compliant"]])
    );
    assert_eq!(
        listed("--from 10.1.2.3 --port 443", 0),
        json!([["wiki", 443, "compliant"]])
    );
    assert_eq!(listed("--port 5432", 0), json!([]));
    assert_mentions(
        &run("exposure", "").success(),
        &[
            "ReadBack",
            "violation (PortNotAllowed, SourceNotAllowed)",
            EVIDENCE,
        ],
    );
    assert_mentions(
        &run("exposure", "-o csv").success(),
        &[
            "Service,smtp,External,25,TCP,0.0.0.0/0,",
            ",'=SEC-142,security,2099-06-01T00:00:00Z,",
        ],
    );
    for format in ["-o table", "-o csv"] {
        assert_mentions(
            &run("audit", format).exit(1),
            &[
                "22/TCP from 0.0.0.0/0",
                "443/TCP from 203.0.113.0/24",
                EVIDENCE,
            ],
        );
    }
    assert_mentions(
        &run("audit", "-o html").exit(1),
        &[
            "connect to <b>2 listeners",
            "by exception: 1",
            "approved by: security",
            "2099-06-01",
        ],
    );
    let (code, _, notes) = run("diff", "").into_parts();
    assert_eq!(code, Some(1), "{notes}");
    assert_mentions(&notes, &["ssh: PortNotAllowed", EVIDENCE]);
    world.traffic.assert_none(Request::is_write);

    world
        .traffic
        .inject(Request::is_aws, Fault::aws(403, "AccessDenied"));
    assert_eq!(
        listed("--from 198.51.100.7 --port 5432", 2),
        json!(["smtp", "ssh", "web", "wiki"].map(|it| json!([it, null, "unknown"])))
    );
    assert_mentions(
        &run("exposure", "").into_parts().2,
        &["could not determine who can reach", "DescribeLoadBalancers"],
    );
}

#[test]
fn diff_and_explain_read_the_settings_that_a_policy_requires() {
    let world = World::without_operator();
    world.foreign_service("web", json!({})).load_balancer();
    let spec = json!({
        "external": {"require": ["AccessLogs"]},
        "exceptions": [{"namespace": world.namespace, "reason": "SEC-7", "approvedBy": "security"}],
    });
    let policy = with(
        world.policy_manifest("private", spec.clone()),
        json!({"kind": "ExposurePolicy"}),
    );
    let (code, _, notes) = world
        .read_only(
            "diff",
            &["-n", &world.namespace, "-f", "-"],
            &policy.to_string(),
        )
        .into_parts();
    assert_eq!(code, Some(1), "{notes}");
    assert_mentions(&notes, &["web: SettingRequired"]);

    let _applied = world.apply_exposure_policy(spec);
    let text = world
        .read_only("explain", &["service/web", "-n", &world.namespace], "")
        .exit(1);
    assert_fits(&text);
    assert_mentions(
        &Vec::from_iter(text.split_whitespace()).join(" "),
        &[
            "80/TCP, as read from the cloud sources: 0.0.0.0/0",
            "exception: SEC-7, approved by security, never expires",
            "lacks AccessLogs",
        ],
    );
}
