//! `spec.existingService`: tags and metadata on a Service that someone else owns.

use serde_json::{Value, json};

use crate::harness::{
    Ingress, LEDGER, Request, World, assert_mentions, aws, eventually, eventually_eq, with,
};

/// This limit allows a few retries. A write loop would exceed it within seconds.
const FEW_WRITES: usize = 12;

/// Returns `spec` with the Service `theirs` as its `existingService`, and with no selector.
fn on_theirs(spec: Value) -> Value {
    let existing = json!({"existingService": {"name": "theirs"}});
    let mut spec = with(existing, spec);
    spec["selector"] = Value::Null;
    spec
}

fn service_writes(world: &World) -> usize {
    world.traffic.matching(Request::writes_service).len()
}

#[test]
fn tags_and_metadata_are_added_and_removed_and_the_owners_values_stay() {
    let world = World::new();
    let annotations = json!({aws::TAGS: "app=shop", "example.com/shared": "theirs"});
    let metadata = json!({"annotations": annotations, "labels": {"app": "shop"}});
    let theirs = world.foreign_service("theirs", metadata);
    let classic = theirs.load_balancer();
    let before = theirs.object();

    let ingress = world.create_ready(on_theirs(json!({
        "tags": {"owner": "devops"},
        "service": {
            "annotations": {"example.com/new": "ours", "example.com/shared": "ours"},
            "labels": {"team": "edge"},
        },
    })));
    classic.assert_tags(json!({"app": "shop", "owner": "devops"}));
    theirs.wait_for_annotated_tags(&["app=shop", "owner=devops"]);
    let added = theirs.annotations();
    assert_eq!(
        [&added["example.com/new"], &added["example.com/shared"]],
        ["ours"; 2]
    );
    assert_eq!(theirs.labels(), json!({"app": "shop", "team": "edge"}));
    assert_eq!(ingress.status()["serviceName"], "theirs");
    world.assert_quiet();

    ingress.edit(json!({"tags": null, "service": null}));
    classic.wait_for_tags(json!({"app": "shop"}));
    eventually_eq(
        || with(theirs.annotations(), json!({LEDGER: null})),
        annotations,
    );
    assert_eq!(theirs.labels(), json!({"app": "shop"}));
    assert_eq!(theirs.object()["spec"], before["spec"]);
    assert_eq!(world.service_names(), ["theirs"]);
}

#[test]
fn the_owners_value_returns_to_an_nlb_when_ours_is_dropped() {
    let world = World::new();
    let annotations = json!({aws::TYPE: "nlb", aws::TAGS: "app=shop,env=dev"});
    let theirs = world.foreign_service("theirs", json!({"annotations": annotations}));
    let nlb = theirs.load_balancer();
    let ingress = world.create_ready(on_theirs(json!({"tags": {"env": "prod", "owner": "ops"}})));
    let ours = || ["app", "env", "owner"].map(|key| nlb.all_tags(&nlb.id).remove(key));
    assert_eq!(json!(ours()), json!(["shop", "prod", "ops"]));
    theirs.wait_for_annotated_tags(&["app=shop", "env=prod", "owner=ops"]);

    ingress.edit(json!({"tags": null}));

    theirs.wait_for_annotated_tags(&["app=shop", "env=dev"]);
    eventually_eq(|| json!(ours()), json!(["shop", "dev", null]));
    ingress.wait_until_ready();
    for tags in nlb.parts.iter().map(|part| nlb.all_tags(part)) {
        assert!(!tags.contains_key("owner"), "{tags:?}");
        assert!(tags.get("env").is_none_or(|it| it == "dev"), "{tags:?}");
    }
    world.assert_quiet();
}

#[test]
fn an_annotation_that_would_change_scope_or_type_is_refused() {
    let world = World::new();
    world.foreign_service("theirs", json!({})).load_balancer();

    for (key, value) in [(aws::INTERNAL, "true"), (aws::TYPE, "nlb")] {
        let ingress = world.create(on_theirs(json!({"service": {"annotations": {key: value}}})));
        let message = ingress.wait_for("Admitted=False/ContradictoryAnnotation");
        assert_mentions(&message, &[key]);
    }
    let internal = world.create(on_theirs(crate::harness::scoped("Internal")));
    assert_mentions(&internal.wait_for("Admitted=False/InvalidSpec"), &["scope"]);

    world.traffic.assert_none(Request::writes_service);
}

#[test]
fn a_missing_service_is_waited_for_and_additions_return_when_it_is_recreated() {
    let world = World::new();
    let ingress = world.create(on_theirs(json!({
        "tags": {"owner": "devops"},
        "service": {"annotations": {"example.com/a": "b"}},
    })));
    let message = ingress.wait_for("LoadBalancerReady=False/ServiceNotFound");
    assert_mentions(&message, &["theirs"]);
    assert!(world.service_names().is_empty());

    let theirs = world.foreign_service("theirs", json!({}));
    ingress.wait_until_ready();
    let first = theirs.load_balancer();
    first.assert_tags(json!({"owner": "devops"}));

    theirs.recreate();
    let second = theirs.load_balancer();
    assert_ne!(second.id, first.id);
    second.wait_for_tags(json!({"owner": "devops"}));
    assert_eq!(theirs.annotations()["example.com/a"], "b");
    ingress.wait_for_status(|status| status["loadBalancer"]["id"] == second.id);
    world
        .traffic
        .assert_none(|it| it.creates_service() || it.deletes_service());
}

#[test]
fn deleting_the_ingresscontroller_leaves_the_service_and_its_tags() {
    let world = World::new();
    let theirs = world.foreign_service("theirs", json!({}));
    let ingress = world.create_ready(on_theirs(json!({"tags": {"owner": "devops"}})));
    // A second IngressController keeps the sweeps reading AWS, which `wait_for_sweeps` needs.
    world.create_named("witness", json!({})).wait_until_ready();
    let before = theirs.object();
    assert_eq!(before["metadata"]["ownerReferences"], Value::Null);

    ingress.delete();
    eventually("the deletion", || ingress.object(), Value::is_null);
    world.wait_for_sweeps(2);

    assert_eq!(theirs.object(), before);
    theirs
        .load_balancer()
        .assert_tags(json!({"owner": "devops"}));
}

#[test]
fn of_two_claims_on_one_service_the_older_wins() {
    let world = World::new();
    let theirs = world.foreign_service("theirs", json!({}));
    let claim = |name| world.create_named(name, on_theirs(json!({"tags": {"owner": name}})));
    let older = claim("older");
    older.wait_until_ready();

    let newer = claim("newer");
    assert_mentions(&newer.wait_for("Admitted=False/Conflict"), &["older"]);
    world.assert_quiet();
    assert!(older.has("Ready=True"));
    theirs
        .load_balancer()
        .assert_tags(json!({"owner": "older"}));

    older.delete();
    newer.wait_until_ready();
    theirs
        .load_balancer()
        .wait_for_tags(json!({"owner": "newer"}));
}

#[test]
fn openshifts_router_is_tagged_only_through_the_aws_api() {
    let world = World::on_openshift(json!({"red-hat-managed": "true"}));
    let theirs = world.foreign_service("theirs", json!({
        "labels": {"ingresscontroller.operator.openshift.io/owning-ingresscontroller": "default"},
        "annotations": {aws::TAGS: "red-hat-managed=true"},
    }));
    let classic = theirs.load_balancer();
    classic.tag(json!({"red-hat-clustertype": "rosa"}));
    let red_hats = json!({"red-hat-managed": "true", "red-hat-clustertype": "rosa"});

    let ingress = world.create_ready(on_theirs(json!({"tags": {"owner": "devops"}})));
    ingress.wait_for("UpToDate=True/DirectTagging");
    classic.assert_tags(with(red_hats.clone(), json!({"owner": "devops"})));
    assert_eq!(theirs.annotations()[aws::TAGS], "red-hat-managed=true");

    world.set_global_tags(json!({}));
    ingress.edit(json!({"tags": null}));
    ingress.wait_for_status(|status| !status["tags"][0].is_object());
    ingress.wait_until_ready();
    classic.wait_for_tags(red_hats);

    let managed = "service.beta.kubernetes.io/aws-load-balancer-proxy-protocol";
    ingress.edit(json!({"service": {"annotations": {managed: "*"}}}));
    let message = ingress.wait_for("Admitted=False/ContradictoryAnnotation");
    assert_mentions(&message, &[managed]);
    assert_eq!(theirs.annotations()[aws::TAGS], "red-hat-managed=true");
    world.traffic.assert_none(|it| {
        it.mentions("owner=devops") || it.writes_service() && it.mentions(managed)
    });
}

/// Asserts that lbsteward stops writing the tags annotation and tags through AWS instead. The
/// Service's owner must keep resetting that annotation to `app=shop`.
#[track_caller]
fn assert_falls_back_to_direct_tagging(world: &World, ingress: &Ingress) {
    let classic = world.load_balancer_of("theirs");
    assert_mentions(
        &ingress.wait_for("UpToDate=True/DirectTagging"),
        &[aws::TAGS],
    );
    ingress.wait_until_ready();
    classic.wait_for_tags(json!({"app": "shop", "owner": "devops", "env": "prod"}));
    world.wait_for_sweeps(1);
    let writes = service_writes(world);
    assert!((2..=FEW_WRITES).contains(&writes), "{writes} writes");
    world.assert_quiet();

    ingress.edit(json!({"tags": {"env": null}}));
    classic.wait_for_tags(json!({"app": "shop", "owner": "devops"}));
    ingress.wait_until_ready();
    world.assert_quiet();
}

#[test]
fn tags_are_written_directly_if_the_owner_keeps_reverting_the_tags_annotation() {
    let world = World::new();
    let annotations = json!({aws::TAGS: "app=shop"});
    world.foreign_service("theirs", json!({"annotations": annotations}));
    let _owner = world.keep_reverting("theirs", annotations);

    let ingress = world.create(on_theirs(
        json!({"tags": {"owner": "devops", "env": "prod"}}),
    ));
    assert_falls_back_to_direct_tagging(&world, &ingress);

    world.operator.restart();
    world.wait_for_sweeps(2);
    world.traffic.assert_none(Request::is_write);
}

#[test]
fn a_retry_writes_the_contested_keys_again_without_a_restart() {
    let world = World::new();
    let annotations = json!({aws::TAGS: "app=shop", "example.com/a": "theirs"});
    let theirs = world.foreign_service("theirs", json!({"annotations": annotations}));
    let owner = world.keep_reverting("theirs", annotations);
    let ingress = world.create(on_theirs(json!({
        "tags": {"owner": "devops"},
        "service": {"annotations": {"example.com/a": "ours"}},
    })));
    ingress.wait_for("UpToDate=False/Contested");
    drop(owner);
    let advice = world.read_only("explain", &["svc/theirs", "-n", &world.namespace], "");
    let advice = advice.exit(1);
    let (_, command) = advice.split_once("    kubectl ").expect("a command");

    world.kubectl(command.trim(), "").success();

    ingress.wait_for("UpToDate=True/AsDeclared");
    theirs.wait_for_annotated_tags(&["app=shop", "owner=devops"]);
    let now = theirs.annotations();
    assert_eq!(
        json!([now["example.com/a"], now["lbsteward.io/retry"]]),
        json!(["ours", null])
    );
    ingress.wait_until_ready();
    world.assert_quiet();
}

#[test]
fn tags_are_written_directly_if_the_owner_also_keeps_removing_the_ledger() {
    let world = World::new();
    let annotations = json!({aws::TAGS: "app=shop"});
    let theirs = world.foreign_service("theirs", json!({"annotations": annotations}));
    let _owner = world.keep_wiping("theirs", annotations.clone());

    let ingress = world.create(on_theirs(
        json!({"tags": {"owner": "devops", "env": "prod"}}),
    ));
    assert_falls_back_to_direct_tagging(&world, &ingress);

    assert_eq!(theirs.annotations(), annotations);
}

#[test]
fn another_writer_on_our_own_service_causes_no_tight_loop_and_our_value_is_restored() {
    let world = World::new();
    let ingress =
        world.create_ready(json!({"service": {"annotations": {"example.com/a": "ours"}}}));
    world.traffic.forget();

    let rival = world.keep_reverting("public-lb", json!({"example.com/a": "theirs"}));
    world.traffic.wait_for(2, Request::writes_service);
    world.wait_for_sweeps(4);
    let writes = service_writes(&world);
    assert!(writes <= FEW_WRITES, "{writes} writes");

    drop(rival);
    ingress.wait_for_annotation("example.com/a", "ours");
    ingress.wait_until_ready();
}
