//! Annotations that a policy sets, mostly those of the shipped examples. The tests use the real
//! cloud controller.

use serde_json::{Value, json};

use crate::harness::{
    CERTIFICATE, Policy, Request, World, assert_fits, assert_mentions, aws, eventually_eq, in_repo,
    items, lbsteward, manifest, with,
};

const NOTE: &str = "example.com/note";

fn example(name: &str) -> Vec<Value> {
    let yaml = std::fs::read_to_string(in_repo(&format!("manifests/examples/{name}.yaml")));
    serde_saphyr::from_str_multiple(&yaml.unwrap()).unwrap()
}

/// Returns the spec of an object in an example. The harness limits the policy to the test's
/// namespace.
fn spec_of(name: &str, index: usize) -> Value {
    example(name)[index]["spec"].take()
}

/// Waits until the policy reports this reason for the object, and returns the message.
#[track_caller]
fn wait_for_violation(policy: &Policy, name: &str, reason: &str) -> String {
    let find = |status: &Value| {
        let mut all = items(&status["violations"]).iter();
        let found = all.find(|it| it["name"] == name && it["reason"] == reason);
        found.map(|it| it["message"].to_string())
    };
    find(&policy.wait_for_status(|it| find(it).is_some())).unwrap()
}

#[test]
fn private_by_default_makes_a_new_service_internal_and_tagged_and_reports_a_live_public_one() {
    let world = World::without_operator();
    let _webhook = world.start_with_webhook();
    let live = world.foreign_service("live", json!({}));
    let public = live.load_balancer();
    let policy = world.policy("private", spec_of("private-by-default", 0));
    let tags = json!({"cost-center": "shared"});
    public.wait_for_tags(tags.clone());
    // Its security group gets the tag after the load balancer does.
    world.wait_for_sweeps(2);
    world.traffic.forget();

    let create = |args: &str| world.kubectl(args, "").warnings();
    assert_eq!(create("create service loadbalancer plain --tcp=80"), "");
    create("create service clusterip changed --tcp=80");
    let to_load_balancer = json!({"spec": {"type": "LoadBalancer"}});
    (world.cluster).patch(&world.service_path("changed"), &to_load_balancer);
    let asking = json!({"annotations": {aws::SCHEME: "internet-facing"}});
    world.foreign_service("asking", asking);

    for (name, scheme) in [
        ("plain", "internal"),
        ("changed", "internal"),
        ("asking", "internet-facing"),
    ] {
        let balancer = world.load_balancer_of(name);
        assert_eq!(balancer.scheme, scheme, "{name}");
        balancer.assert_tags(tags.clone());
    }
    policy.wait_for_status(|it| it["matched"] == 4 && it["compliant"] == 3);
    let message = wait_for_violation(&policy, "live", "AnnotationHeldBack");
    assert_mentions(&message, &["would change the scope"]);
    let (now, annotations) = (live.load_balancer(), live.annotations());
    assert_eq!(
        json!([
            now.address,
            now.scheme,
            annotations[aws::INTERNAL],
            annotations[aws::SCHEME]
        ]),
        json!([public.address, "internet-facing", null, null])
    );
    world.traffic.assert_none(Request::is_aws_write);

    let explained = world.read_only("explain", &["svc/live", "-n", &world.namespace], "");
    let explained = explained.exit(1);
    assert_mentions(
        &explained,
        &["Annotations from policies", ":defaults, held back"],
    );
    assert_fits(&explained);
}

#[test]
fn private_by_default_holds_for_a_service_that_another_webhook_gives_a_class() {
    let world = World::with_lb_controller();
    let _webhook = world.start_with_webhook();
    let policy = world.policy("private", spec_of("private-by-default", 0));
    let probe = "create service loadbalancer again --tcp=80 --dry-run=server -o json";
    let first = world.kubectl(probe, "").document()["metadata"]["annotations"].take();
    world.turn_class_injection_on();

    let args = "create service loadbalancer plain --tcp=80 -o json";
    let created = world.kubectl(args, "").document();

    assert_eq!(created["spec"]["loadBalancerClass"], "service.k8s.aws/nlb");
    assert_eq!(created["metadata"]["annotations"][aws::SCHEME], "internal");
    assert_eq!(world.load_balancer_of("plain").scheme, "internal");

    // Simulate a reinvocation, in which the webhook sees its own result with the class added.
    let again = world.foreign_service("again", json!({"annotations": first}));
    assert_eq!(again.load_balancer().scheme, "internal");
    assert_eq!(again.annotations()[aws::INTERNAL], "true");
    policy.wait_for_status(|it| it["compliant"] == 2);
}

#[test]
fn the_baseline_example_turns_on_access_logs_and_tls_1_2_and_both_are_read_back() {
    let world = World::without_operator();
    // With no sweep, only the edit itself can make lbsteward read the settings again.
    world
        .operator
        .start_with(|it| it.env("LBSTEWARD_DRIFT_INTERVAL", "1h"));
    let tls = json!({format!("{}ssl-cert", aws::PREFIX): CERTIFICATE});
    let internal_nlb = with(
        tls.clone(),
        json!({aws::TYPE: "nlb", aws::INTERNAL: "true"}),
    );
    let services = [("classic", tls), ("nlb", internal_nlb)]
        .map(|(name, it)| world.foreign_service(name, json!({"annotations": it})));
    let addresses = || services.each_ref().map(|it| it.load_balancer().address);
    let before = addresses();
    let verifying = world.exposure_policy(spec_of("aws-baseline", 1));
    let audit = |exit| -> Value {
        serde_json::from_str(&world.audit(&["-o", "json"], "").exit(exit)).expect("JSON")
    };
    for name in ["classic", "nlb"] {
        wait_for_violation(&verifying, name, "SettingRequired");
    }
    let rows = audit(1);
    for row in [&rows[0], &rows[1]] {
        assert_mentions(
            &row["findings"].to_string(),
            &["SettingRequired", "WeakTLS"],
        );
    }
    let manifest = world.policy_manifest("baseline", spec_of("aws-baseline", 0));
    let args = ["-f", "-", "-n", &world.namespace];
    assert_mentions(
        &world
            .read_only("diff", &args, &manifest.to_string())
            .exit(1),
        &[
            "baseline:enforced",
            "6 annotations added; 0 overwritten; 0 removed",
        ],
    );

    let writing = world.policy("baseline", spec_of("aws-baseline", 0));

    verifying.wait_for_status(|it| it["compliant"] == 2);
    writing.wait_for_status(|it| it["compliant"] == 2);
    let rows = audit(0);
    for listener in [&rows[0], &rows[1]].map(|it| &it["listeners"][0]) {
        assert_eq!(
            [&listener["minTLS"], &listener["basis"]],
            ["1.2", "ReadBack"]
        );
    }
    assert_eq!(addresses(), before);

    // The annotations do not change, so lbsteward can see this only by reading from the cloud.
    let nlb = services[1].load_balancer();
    (world.cloud).set_attribute(&nlb, "access_logs.s3.enabled", "false");
    assert_mentions(&audit(1)[1]["findings"].to_string(), &["SettingRequired"]);
}

#[test]
fn the_api_server_refuses_a_policy_with_our_own_or_a_tags_annotation() {
    let world = World::without_operator();
    for rule in ["defaults", "enforced"] {
        for (key, words) in [
            ("lbsteward.io/ledger", "lbsteward's own"),
            (aws::TAGS, "a tags annotation"),
            ("alb.ingress.kubernetes.io/tags", "a tags annotation"),
        ] {
            let policy = world.policy_manifest("bad", json!({"annotations": {rule: {key: "a=b"}}}));
            let answer = world.kubectl("create --dry-run=server -f -", &policy.to_string());
            assert_mentions(&answer.refusal(), &[rule, words]);
        }
    }
}

#[test]
fn an_annotation_that_the_owner_keeps_reverting_is_not_rewritten_until_a_retry() {
    let world = World::new();
    let theirs = world.foreign_service("theirs", json!({"annotations": {NOTE: "theirs"}}));
    theirs.load_balancer();
    let owner = world.keep_reverting("theirs", json!({NOTE: "theirs"}));

    let rules = json!({"services": "All", "annotations": {"enforced": {NOTE: "ours"}}});
    let policy = world.policy("note", rules);

    assert_mentions(&wait_for_violation(&policy, "theirs", "Contested"), &[NOTE]);
    drop(owner);
    world.operator.restart();
    wait_for_violation(&policy, "theirs", "Contested");
    let advice = world.read_only("explain", &["svc/theirs", "-n", &world.namespace], "");
    let advice = advice.exit(1);
    assert_eq!(theirs.annotations()[NOTE], "theirs");
    let writes = world.traffic.matching(Request::writes_service).len();
    assert!(writes <= 8, "{writes} writes");

    let (_, command) = advice.split_once("    kubectl ").expect("a command");
    world.kubectl(command.trim(), "").success();
    eventually_eq(|| theirs.annotations()[NOTE].take(), "ours");
    policy.wait_for_status(|it| it["compliant"] == 1);
}

#[test]
fn an_edit_of_the_namespace_or_of_a_policy_with_no_tags_reaches_the_objects_with_no_sweep() {
    let world = World::without_operator();
    world
        .operator
        .start_with(|it| it.env("LBSTEWARD_DRIFT_INTERVAL", "1h"));
    let (theirs, ours) = (
        world.foreign_service("theirs", json!({})),
        world.create_ready(json!({})),
    );
    let notes = || json!([theirs.annotations()[NOTE], ours.annotation(NOTE)]);
    let policy = world.apply_policy(
        "note",
        json!({
            "services": "All", "deletionPolicy": "Delete",
            "namespaceSelector": {"matchLabels": {"example.com/noted": "yes"}},
            "annotations": {"enforced": {NOTE: "one"}},
        }),
    );

    world.label_namespace(json!({"example.com/noted": "yes"}));
    eventually_eq(notes, json!(["one", "one"]));
    policy.edit(json!({"annotations": {"enforced": {NOTE: "two"}}}));
    eventually_eq(notes, json!(["two", "two"]));
    world.label_namespace(json!({"example.com/noted": null}));
    eventually_eq(notes, json!([null, null]));
    world.label_namespace(json!({"example.com/noted": "yes"}));
    eventually_eq(notes, json!(["two", "two"]));
}

#[test]
fn render_prints_the_annotations_of_the_examples() {
    let mut objects = [example("private-by-default"), example("aws-baseline")].concat();
    objects.push(manifest("ingress", "public", json!({})));
    let input = String::from_iter(objects.iter().map(|it| format!("---\n{it}\n")));

    let service = lbsteward(&["render", "-f", "-", "--platform", "aws"], &input).document();

    let annotations = &service["metadata"]["annotations"];
    let logs = format!("{}access-log-enabled", aws::PREFIX);
    assert_eq!(
        [&annotations[aws::INTERNAL], &annotations[logs]],
        ["true"; 2]
    );
    assert_eq!(annotations["alb.ingress.kubernetes.io/scheme"], Value::Null);
}
