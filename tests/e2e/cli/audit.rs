//! `lbsteward audit`.

use serde_json::{Value, json};

use crate::harness::{Fault, Kind, Request, World, assert_mentions, aws};

fn rows(text: &str) -> Value {
    serde_json::from_str(text).expect("JSON")
}

#[test]
fn an_audit_needs_no_operator_no_crds_and_no_write_permission() {
    let world = World::without_operator();
    let tagged = |tags: &str| json!({"annotations": {aws::TAGS: tags, aws::INTERNAL: "true"}});
    let good = world
        .foreign_service("good", tagged("owner=devops,env=prod"))
        .load_balancer();
    let bad = world
        .foreign_service("worse", tagged("env=qa,app=shop"))
        .load_balancer();
    bad.tag(json!({"app": "changed"}));
    let rules = json!({"required": [{"key": "owner"}, {"key": "env", "values": ["prod"]}, {"key": "=cmd"}]});
    let policy = world.policy_manifest("rules", rules).to_string();
    good.tag(json!({"=cmd": "x"}));
    world.traffic.inject(
        |request| request.path_has("lbsteward.io"),
        Fault::kubernetes(404, "NotFound"),
    );
    let audit = |format| world.audit(&["-f", "-", "-o", format], &policy).exit(1);

    let rows = rows(&audit("json"));
    assert_eq!(
        [
            &rows[0]["result"],
            &rows[0]["loadBalancer"],
            &rows[0]["scope"]
        ],
        ["compliant", &good.id, "Internal"]
    );
    assert_eq!(
        json!([
            rows[1]["result"],
            rows[1]["missing"],
            rows[1]["wrong"],
            rows[1]["drifted"]
        ]),
        json!(["violation", ["=cmd", "owner"], ["env"], ["app"]])
    );
    assert_mentions(
        &audit("csv"),
        &["namespace,service,", "violation,\"'=cmd, owner\",env,app,"],
    );
    let table = audit("table");
    assert_mentions(
        &table,
        &["MISSING", &bad.id, "1 compliant, 1 in violation, 0 unknown"],
    );
    assert!(
        !table.contains('\x1b'),
        "piped output has colour codes: {table:?}"
    );
    world.traffic.assert_none(Request::is_write);
}

#[test]
fn an_audit_finds_drift_on_any_part_of_our_load_balancer() {
    let world = World::new();
    let _policy = world.policy("finance", json!({"enforced": {"cost-center": "4711"}}));
    let nlb = world
        .create_ready(Kind::Nlb.spec(json!({"tags": {"owner": "devops"}})))
        .load_balancer();
    world.operator.stop();
    assert_eq!(
        rows(&world.audit(&["-o", "json"], "").exit(0))[0]["ingressController"],
        "public"
    );

    let part = nlb.parts.last().expect("a part");
    nlb.untag(part, "owner");
    nlb.untag(part, "cost-center");

    let row = &rows(&world.audit(&["-o", "json"], "").exit(1))[0];
    assert_eq!(
        json!([row["missing"], row["drifted"]]),
        json!([["cost-center"], ["owner"]])
    );
    assert_mentions(&row["notes"].to_string(), &[part]);
}

#[test]
fn an_audit_exits_2_on_a_read_error_and_succeeds_once_the_error_is_gone() {
    let world = World::without_operator();
    world.foreign_service("theirs", json!({})).load_balancer();

    world.traffic.inject(Request::is_aws, Fault::CutBefore);
    let row = &rows(&world.audit(&["-o", "json"], "").exit(2))[0];
    assert_eq!(
        json!([row["result"], row["scope"], row["tags"]]),
        json!(["unknown", null, null])
    );

    world.traffic.heal();
    world.audit(&[], "").exit(0);
    world.audit(&["-f", "-"], "kind: [").exit(2);
    world.traffic.inject(
        |request| request.path_has("/services"),
        Fault::kubernetes(403, "Forbidden"),
    );
    world.audit(&[], "").exit(2);
}
