//! Tags that someone set by hand on a load balancer that lbsteward did not create.

use serde_json::{Value, json};

use crate::harness::{Fault, Kind, LEDGER, Request, World, assert_mentions, aws, eventually_eq};

#[test]
fn a_hand_set_tag_overrides_a_default_and_is_restored_after_an_enforced_tag_is_removed() {
    let world = World::new();
    let theirs = world.foreign_service("theirs", json!({}));
    let classic = theirs.load_balancer();
    classic.tag(json!({"environment": "prod"}));

    for (layer, during) in [("defaults", "prod"), ("enforced", "dev")] {
        let policy = world.policy(
            "all",
            json!({"services": "All", layer: {"environment": "dev", "new": "1"}}),
        );
        classic.wait_for_tags(json!({"environment": during, "new": "1"}));
        policy.wait_for_status(|it| it["compliant"] == 1);
        policy.delete_with_tags();
        eventually_eq(|| theirs.annotations(), Value::Null);
        classic.assert_tags(json!({"environment": "prod"}));
        if layer == "defaults" {
            world
                .traffic
                .assert_none(|it| it.is_write() && it.mentions("environment=dev"));
        }
    }
}

#[test]
fn adding_and_deleting_a_policy_with_a_kill_at_each_write_leaves_every_part_as_it_was() {
    let world = World::without_operator();
    let annotations = json!({aws::TYPE: "nlb", aws::TAGS: "team=shop, app=web"});
    let theirs = world.foreign_service("theirs", json!({"annotations": annotations}));
    let nlb = theirs.load_balancer();
    nlb.tag(json!({"environment": "prod"}));
    nlb.untag(&nlb.parts[1], "environment");
    let before = nlb.tags_by_part();

    let rules = json!({"services": "All", "deletionPolicy": "Delete", "enforced": {"environment": "dev", "team": "edge"}, "required": [{"key": "app"}]});
    let policy = world.apply_policy("all", rules);
    let enforced = json!({"app": "web", "environment": "dev", "team": "edge"});
    world.run_with_a_kill_at_each_write(|| nlb.tags_by_part().values().all(|it| *it == enforced));
    world.operator.kill();
    world.traffic.heal();
    drop(policy);
    world.run_with_a_kill_at_each_write(|| theirs.annotations() == annotations);

    assert_eq!(nlb.tags_by_part(), before);
}

#[test]
fn nothing_is_written_to_a_load_balancer_that_cannot_be_read_and_the_policy_says_so() {
    let world = World::new();
    let theirs = world.foreign_service("theirs", json!({}));
    let classic = theirs.load_balancer();
    world
        .traffic
        .inject(Request::is_aws, Fault::aws(403, "AccessDenied"));

    let policy = world.policy(
        "all",
        json!({"services": "All", "defaults": {"environment": "dev"}}),
    );

    world.traffic.wait_for(3, Request::is_aws);
    let status = policy.wait_for_status(|it| it["matched"] == 1);
    assert_mentions(
        &status["violations"].to_string(),
        &["Pending", "environment", "has been read"],
    );
    world.traffic.assert_none(Request::writes_service);
    world.traffic.heal();
    classic.wait_for_tags(json!({"environment": "dev"}));
}

#[test]
fn a_forged_ledger_or_owner_reference_does_not_hide_a_service_from_a_policy() {
    let (world, elsewhere) = (World::new(), World::without_operator());
    elsewhere.create(Kind::NeverBuilt.spec(json!({})));
    let decoy = world
        .create_named("decoy", Kind::NeverBuilt.spec(json!({})))
        .object();
    let ledger = json!({"v": 1, "owner": "public", "ownerNamespace": elsewhere.namespace});
    let by_ledger = world.foreign_service(
        "public-lb",
        json!({"annotations": {LEDGER: ledger.to_string()}}),
    );
    let reference = json!({"apiVersion": "lbsteward.io/v1", "kind": "IngressController", "name": "decoy", "uid": decoy["metadata"]["uid"]});
    let by_reference = world.foreign_service("theirs", json!({"ownerReferences": [reference]}));

    let _policy = world.policy(
        "all",
        json!({"services": "All", "enforced": {"cost": "4711"}}),
    );

    for service in [by_ledger, by_reference] {
        service
            .load_balancer()
            .wait_for_tags(json!({"cost": "4711"}));
    }
}

#[test]
fn a_policy_that_cannot_be_decoded_keeps_its_tags_and_says_so() {
    let world = World::new();
    let policy = world.policy("finance", json!({"enforced": {"cost": "4711"}}));
    let ingress = world.create_ready(Kind::Nlb.spec(json!({})));
    // Simulate a value that only the CRD of a newer release would allow.
    let newer = Fault::Rewrite {
        from: r#""services":"Managed""#,
        to: r#""services":"Ingresses""#,
    };
    world.traffic.inject(
        |it| it.path_has("/tagpolicies") && it.is_method("GET") && !it.has_query("watch", "true"),
        newer,
    );
    world.traffic.hold_watches("/tagpolicies");

    world.operator.restart();

    assert_mentions(&policy.wait_until_broken(), &["cannot read", "Ingresses"]);
    world.wait_for_sweeps(2);
    ingress.load_balancer().assert_tags(json!({"cost": "4711"}));
}

#[test]
fn an_infrastructure_without_a_status_removes_no_tag() {
    let world = World::on_openshift(json!({"site": "fra"}));
    let ingress = world.create_ready(Kind::Nlb.spec(json!({})));

    world.wipe_infrastructure_status();

    let new = world.create_named("new", Kind::NeverBuilt.spec(json!({})));
    world.wait_for_sweeps(2);
    ingress.load_balancer().assert_tags(json!({"site": "fra"}));
    world.set_global_tags(json!({}));
    ingress.load_balancer().wait_for_tags(json!({}));
    new.wait_for_service();
}

#[test]
fn no_part_is_written_to_until_every_part_has_been_read() {
    let world = World::new();
    let theirs = world.foreign_service("theirs", json!({"annotations": {aws::TYPE: "nlb"}}));
    let nlb = theirs.load_balancer();
    let lists_parts = |it: &Request| it.is_action("DescribeListeners");
    world
        .traffic
        .inject(lists_parts, Fault::aws(403, "AccessDenied"));

    let _policy = world.policy(
        "all",
        json!({"services": "All", "defaults": {"environment": "dev"}}),
    );

    world.traffic.wait_for(3, lists_parts);
    world.traffic.assert_none(Request::is_aws_write);
    world.traffic.heal();
    nlb.wait_for_tags(json!({"environment": "dev"}));
}

#[test]
fn a_policy_whose_tags_aws_denies_does_not_count_the_service_as_compliant() {
    let world = World::new();
    let theirs = world.foreign_service("theirs", json!({"annotations": {aws::TYPE: "nlb"}}));
    theirs.load_balancer();
    world
        .traffic
        .inject(Request::is_aws_write, Fault::aws(403, "AccessDenied"));

    let policy = world.policy(
        "all",
        json!({"services": "All", "enforced": {"cost": "4711"}}),
    );

    let status = policy.wait_for_status(|it| it["violations"][0]["reason"] == "AccessDenied");
    assert_eq!(status["compliant"], 0);
    world.traffic.heal();
    policy.wait_for_status(|it| it["compliant"] == 1);
}
