//! `run --policy-reports`.

use serde_json::{Value, json};

use crate::harness::{
    Fault, Request, World, aws, eventually, eventually_eq, in_repo, items, scoped,
};

fn path(world: &World, name: &str) -> String {
    let namespace = &world.namespace;
    format!("/apis/wgpolicyk8s.io/v1alpha2/namespaces/{namespace}/policyreports/{name}")
}

/// Waits until the report has exactly these results, and returns it.
#[track_caller]
fn wait_for(world: &World, name: &str, expected: &[&str]) -> Value {
    let has_them = |report: &Value| {
        let results = report["results"].as_array().into_iter().flatten();
        Value::from_iter(results.map(|it| it["result"].clone())) == json!(expected)
    };
    eventually(name, || world.cluster.get(&path(world, name)), has_them)
}

fn warnings(world: &World, words: &str) -> usize {
    let log = world.operator.log();
    let is_it = |line: &&str| line.contains("WARN") && line.contains(words);
    log.lines().filter(is_it).count()
}

fn is_about_reports(request: &Request) -> bool {
    request.path_has("/policyreports")
}

/// These steps are one test, because each would need its own cluster, in which the CRD and the
/// permissions are installed after the operator has started.
#[test]
fn reports_start_once_the_crd_and_permissions_exist_follow_the_findings_and_are_not_rewritten() {
    const OURS: &str = "lbsteward-ingresscontroller-public";
    const OPEN: &str = "lbsteward-service-open";
    const INSIDE: &str = "lbsteward-service-inside";
    World::alone_with(&[], |world| {
        let read = |file| std::fs::read_to_string(in_repo(file)).unwrap();
        let start = || world.operator.start_with(|it| it.arg("--policy-reports"));
        let open = world.foreign_service("open", json!({}));
        world.foreign_service("inside", json!({"annotations": {aws::INTERNAL: "true"}}));
        start();
        let ingress = world.create_ready(scoped("External"));
        let exception =
            json!({"namespace": world.namespace, "name": "public", "approvedBy": "security"});
        let policy = world.exposure_policy(json!({"exceptions": [exception]}));

        world.traffic.wait_for(2, is_about_reports);
        assert_eq!(warnings(world, "PolicyReports"), 1);
        assert_eq!(warnings(world, "policyreports.wgpolicyk8s.io"), 1);
        world
            .cluster
            .install_crds(&read("tests/fixtures/policy-report-crd.yaml"));
        eventually_eq(|| warnings(world, "lacks a permission"), 1);

        // The API server refuses one report. The other reports must still be written.
        let creates_open =
            |it: &Request| is_about_reports(it) && it.is_write() && it.mentions(OPEN);
        world
            .traffic
            .inject(creates_open, Fault::kubernetes(422, "Invalid"));
        let permissions = read("manifests/policy-reports/rbac.yaml");
        world
            .cluster
            .kubectl(&["create", "-f", "-"], &permissions)
            .success();
        let excepted = wait_for(world, OURS, &["skip"]);
        assert_eq!(
            excepted["results"][0]["properties"]["approvedBy"],
            "security"
        );
        wait_for(world, INSIDE, &["pass"]);
        world.traffic.wait_for(2, creates_open);
        assert_eq!(warnings(world, "could not be written"), 1);
        world.traffic.heal();
        let failed = wait_for(world, OPEN, &["fail"]);
        assert_eq!(failed["results"][0]["rule"], "ScopeNotAllowed");
        let owners = items(&failed["metadata"]["ownerReferences"]);
        assert_eq!(owners[0]["uid"], open.object()["metadata"]["uid"]);

        let forged = json!({"results": [{"policy": policy.name, "result": "pass"}]});
        world.cluster.patch(&path(world, OPEN), &forged);
        world.cluster.delete(&path(world, INSIDE));
        world
            .cluster
            .patch(&path(world, OURS), &json!({"metadata": {"labels": null}}));
        wait_for(world, OPEN, &["fail"]);
        wait_for(world, INSIDE, &["pass"]);
        let labels = || world.cluster.get(&path(world, OURS))["metadata"]["labels"].take();
        eventually_eq(labels, excepted["metadata"]["labels"].clone());

        // After a restart, lbsteward checks a refused spec before it has read the load balancer.
        // That preliminary result must not be published either.
        ingress.edit(json!({"service": {"annotations": {aws::TAGS: "aws:reserved=x"}}}));
        ingress.wait_for("Admitted=False/InvalidTag");
        wait_for(world, OURS, &["fail", "skip"]);
        world.assert_quiet();
        world.operator.stop();
        world.traffic.forget();
        start();
        world.traffic.wait_for(1, is_about_reports);
        world.wait_for_sweeps(3);
        world.traffic.assert_none(Request::is_write);

        let theirs = json!({"apiVersion": "wgpolicyk8s.io/v1alpha2", "kind": "PolicyReport"});
        world
            .cluster
            .apply(&path(world, "theirs"), &theirs)
            .unwrap();
        drop(policy);
        for name in [OPEN, INSIDE] {
            eventually_eq(|| world.cluster.get(&path(world, name)), Value::Null);
        }
        wait_for(world, OURS, &["fail"]);
        assert!(!world.cluster.get(&path(world, "theirs")).is_null());
    });
}
