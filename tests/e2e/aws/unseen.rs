//! Load balancers that cannot be found from an object's first address, type or class alone.

use serde_json::{Value, json};

use crate::harness::{
    Fault, Policy, Request, World, alb, assert_mentions, aws, eventually, items, text, with,
};

const TARGET_TYPE: &str = "service.beta.kubernetes.io/aws-load-balancer-nlb-target-type";
const SCHEME: &str = "service.beta.kubernetes.io/aws-load-balancer-scheme";

fn for_lb_controller(scheme: &str) -> Value {
    json!({aws::TYPE: "external", TARGET_TYPE: "ip", SCHEME: scheme})
}

fn with_public_nlb() -> Value {
    json!({
        alb::SCHEME: "internal",
        "alb.ingress.kubernetes.io/enable-frontend-nlb": "true",
        "alb.ingress.kubernetes.io/frontend-nlb-scheme": "internet-facing",
    })
}

/// Waits until the policy names exactly these objects, and one of its messages has `word`.
#[track_caller]
fn wait_for_violators(policy: &Policy, names: &[&str], word: &str) {
    policy.wait_for_status(|status| {
        let violations = &status["violations"];
        let mut found = Vec::from_iter(items(violations).iter().map(|it| text(&it["name"])));
        found.sort();
        found.dedup();
        found == names && (names.is_empty() || violations.to_string().contains(word))
    });
}

#[track_caller]
fn audit_rows(world: &World, args: &[&str], code: i32) -> Vec<Value> {
    let args = [&["-o", "json"], args].concat();
    serde_json::from_str(&world.audit(&args, "").exit(code)).expect("JSON")
}

/// Asserts that `audit` lists exactly these objects, and reports each as a public violation.
#[track_caller]
fn assert_public_in_audit(world: &World, args: &[&str], names: &[&str]) {
    let rows = audit_rows(world, args, 1);
    let mut found = Vec::from_iter(rows.iter().map(|it| text(&it["name"])));
    found.sort();
    assert_eq!(found, names, "{rows:#?}");
    for row in &rows {
        assert_eq!(
            [&row["result"], &row["scope"]],
            ["violation", "External"],
            "{row:#}"
        );
    }
}

#[test]
fn an_internal_ingress_with_a_public_frontend_nlb_is_a_violation_and_the_nlb_is_kept_tagged() {
    let world = World::with_lb_controller();
    world.operator.start();
    let ingress = world.alb_ingress("web", json!({"annotations": with_public_nlb()}));
    assert_eq!(ingress.load_balancer().scheme, "internal");
    let second = &ingress.object()["status"]["loadBalancer"]["ingress"][1]["hostname"];
    let nlb = world.cloud.at(&text(second)).expect("the frontend NLB");

    let exposure = world.exposure_policy(json!({}));
    let spec = json!({"kinds": ["Ingress"], "enforced": {"env": "prod"}});
    let tags = world.policy("p", spec);

    wait_for_violators(&exposure, &["web"], "frontend NLB");
    let tagged = json!({"env": "prod", "managed-by": "lbc"});
    nlb.wait_for_tags(tagged.clone());
    tags.wait_for_status(|it| it["compliant"] == 1);
    assert_public_in_audit(&world, &["--all", "--orphan-age=0s"], &["web"]);
    world.traffic.forget();
    nlb.parts.iter().for_each(|part| nlb.untag(part, "env"));
    nlb.wait_for_tags(tagged);
    (world.traffic).wait_for(1, |it| it.is_aws_write() && it.mentions("/net/"));
}

#[test]
fn a_public_ingress_and_service_stay_violations_until_their_finalizers_are_gone() {
    const OF_INGRESS: &str = "alb.ingress.kubernetes.io/load-balancer-attributes";
    const OF_SERVICE: &str = "service.beta.kubernetes.io/aws-load-balancer-attributes";
    const PROTECTED: &str = "deletion_protection.enabled=true";
    let world = World::with_lb_controller();
    let annotations =
        json!({alb::SCHEME: "internet-facing", alb::GROUP: world.namespace, OF_INGRESS: PROTECTED});
    let ingress = world.alb_ingress("web", json!({"annotations": annotations}));
    let annotations = with(
        for_lb_controller("internet-facing"),
        json!({OF_SERVICE: PROTECTED}),
    );
    let service = world.foreign_service("api", json!({"annotations": annotations}));
    let built = [ingress.load_balancer(), service.load_balancer()];

    world
        .kubectl("delete ingress/web service/api --wait=false", "")
        .success();
    service.wait_for_event("FailedBuildModel", "deletion_protection");
    world.operator.start();

    let policy = world.exposure_policy(json!({}));
    wait_for_violators(&policy, &["api", "web"], "has a public load balancer");
    assert_public_in_audit(&world, &["--all", "--orphan-age=0s"], &["api", "web"]);
    assert!(built.iter().all(|it| it.exists()));
    ingress.edit_metadata(json!({"annotations": {OF_INGRESS: null}}));
    service.edit_metadata(json!({"annotations": {OF_SERVICE: null}}));
    policy.wait_for_status(|it| it["matched"] == 0);
}

#[test]
fn an_ingress_with_its_own_name_and_no_ingress_class_is_found_by_its_address() {
    let world = World::with_lb_controller();
    world.operator.start();
    let ingress = world.ingress_of_class("nginx", "web", json!({}));
    let name = format!("Shop-{}", world.namespace);
    ingress.edit(json!({
        "metadata": {"annotations": {
            "kubernetes.io/ingress.class": "legacy",
            "alb.ingress.kubernetes.io/load-balancer-name": name,
            alb::SCHEME: "internet-facing",
        }},
        "spec": {"ingressClassName": null},
    }));
    let address = || ingress.object()["status"]["loadBalancer"]["ingress"].take();
    eventually("its address", address, Value::is_array);

    let policy = world.exposure_policy(json!({}));

    wait_for_violators(&policy, &["web"], "has a public load balancer");
    assert_public_in_audit(&world, &["--all", "--orphan-age=0s"], &["web"]);
    assert_mentions(
        &text(&audit_rows(&world, &[], 1)[0]["loadBalancer"]),
        &[&name],
    );
}

#[test]
fn the_nlb_of_a_cluster_ip_service_is_checked_and_tagged_and_is_not_an_orphan() {
    let world = World::with_lb_controller();
    world.operator.start();
    let named = format!("named-{}", world.namespace);
    let by_name = json!({"service.beta.kubernetes.io/aws-load-balancer-name": named});
    // The first two names share a prefix, and so do the generated names of their NLBs.
    for (name, annotations) in [
        ("database-public", for_lb_controller("internet-facing")),
        ("database-inside", for_lb_controller("internal")),
        ("queue", with(for_lb_controller("internet-facing"), by_name)),
    ] {
        let service = json!({
            "apiVersion": "v1", "kind": "Service",
            "metadata": {"annotations": annotations}, "spec": {"ports": [{"port": 80}]},
        });
        let path = world.service_path(name);
        world.cluster.apply(&path, &service).expect("a Service");
    }

    let exposure = world.exposure_policy(json!({}));
    let spec = json!({"services": "All", "enforced": {"env": "prod"}});
    let tags = world.policy("p", spec);

    wait_for_violators(&exposure, &["database-public", "queue"], "");
    tags.wait_for_status(|it| it["compliant"] == 3);
    let nlb = world.cloud.nlb(&named).expect("the NLB");
    let tagged = json!({"env": "prod", "managed-by": "lbc"});
    nlb.wait_for_tags(tagged.clone());
    nlb.untag(&nlb.id, "env");
    nlb.wait_for_tags(tagged);
    let rows = audit_rows(&world, &["--all", "--orphan-age=0s"], 1);
    let summary = |row: &Value| {
        ["name", "result", "scope"]
            .map(|it| text(&row[it]))
            .join(" ")
    };
    assert_eq!(
        Vec::from_iter(rows.iter().map(summary)),
        [
            "database-inside compliant Internal",
            "database-public violation External",
            "queue violation External",
        ]
    );
}

#[test]
fn the_classic_that_is_left_after_a_move_to_the_lb_controller_is_a_violation_and_is_tagged() {
    let world = World::with_lb_controller();
    world.operator.start();
    let service = world.foreign_service("web", json!({}));
    let classic = service.load_balancer();
    classic.tag(json!({"backup": "daily"}));
    let exposure = world.exposure_policy(json!({}));
    wait_for_violators(&exposure, &["web"], "");

    service.edit_metadata(json!({"annotations": for_lb_controller("internal")}));

    wait_for_violators(&exposure, &["web"], "left from before");
    assert_public_in_audit(&world, &[], &["web"]);
    let spec = json!({"services": "All", "enforced": {"env": "prod"}});
    let manifest = world.policy_manifest("p", spec.clone()).to_string();
    let (_, diff, _) = world
        .read_only("diff", &["-n", &world.namespace, "-f", "-"], &manifest)
        .into_parts();
    assert!(diff.contains("env") && !diff.contains("backup"), "{diff}");
    let tags = world.policy("p", spec);
    classic.wait_for_tags(json!({"backup": "daily", "env": "prod"}));
    tags.wait_for_status(|it| it["compliant"] == 1);
    tags.delete_with_tags();
    classic.wait_for_tags(json!({"backup": "daily"}));

    let address = &service.object()["status"]["loadBalancer"]["ingress"][0]["hostname"];
    world.operator.stop();
    world.cloud.at(&text(address)).expect("the NLB").delete();
    assert_public_in_audit(&world, &[], &["web"]);

    classic.delete();
    world.operator.start();
    exposure.wait_for_status(|it| it["compliant"] == 1);
}

#[test]
fn nothing_is_compliant_while_the_accounts_load_balancers_cannot_be_listed() {
    let world = World::without_operator();
    let internal = json!({"annotations": {aws::INTERNAL: "true"}});
    world.foreign_service("web", internal).load_balancer();
    let fault = Fault::aws(400, "Throttling");
    world.traffic.inject(Request::lists_load_balancers, fault);
    world.operator.start();

    let policy = world.exposure_policy(json!({}));

    assert_eq!(audit_rows(&world, &[], 2)[0]["result"], "unknown");
    policy.wait_for_status(|it| it["compliant"] == 0 && it.to_string().contains("throttles"));
    world.traffic.heal();
    policy.wait_for_status(|it| it["compliant"] == 1);
}

#[test]
fn a_public_classic_stays_a_violation_when_its_controller_ignores_a_change_of_type() {
    let world = World::new();
    // No controller in the sandbox serves this class, so the load balancer stays as it was built.
    let service = json!({
        "apiVersion": "v1", "kind": "Service",
        "spec": {"type": "LoadBalancer", "ports": [{"port": 80}], "loadBalancerClass": "example.com/nobody"},
    });
    let path = world.service_path("web");
    let classic = world.provision(&world.cluster.apply(&path, &service).expect("a Service"));

    let annotations = json!({aws::TYPE: "nlb", aws::INTERNAL: "true"});
    (world.cluster).patch(&path, &json!({"metadata": {"annotations": annotations}}));

    let policy = world.exposure_policy(json!({}));
    wait_for_violators(&policy, &["web"], "has a public load balancer");
    assert_public_in_audit(&world, &[], &["web"]);
    assert_eq!(audit_rows(&world, &[], 1)[0]["loadBalancer"], classic.id);
}
