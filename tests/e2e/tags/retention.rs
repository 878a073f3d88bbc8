//! Tags that are retained after their policy is gone, and values that are restored after a tag is
//! removed.

use serde_json::{Value, json};

use crate::harness::{
    Fault, Kind, Request, World, aws, eventually, eventually_eq, items, lbsteward, with,
};

const DROP_RETAINED: &str = "lbsteward.io/drop-retained";

fn finance(patch: Value) -> Value {
    with(
        json!({"services": "All", "enforced": {"cost": "4711"}}),
        patch,
    )
}

#[test]
fn tags_are_retained_after_a_selector_typo_and_policy_deletion_until_an_annotation_drops_them() {
    let world = World::new();
    let policy = world.policy("finance", finance(json!({})));
    let ingress = world.create_ready(json!({}));
    let theirs = world.foreign_service("theirs", json!({"annotations": {aws::TYPE: "nlb"}}));
    let balancers = [ingress.load_balancer(), theirs.load_balancer()];
    policy.wait_for_status(|it| it["compliant"] == 2);

    policy.edit(json!({"selector": {"matchLabels": {"taem": "edge"}}}));
    policy.wait_for_status(|it| it["matched"] == 0);
    eventually_eq(
        || ingress.tag_status("cost")["source"].clone(),
        json!("Retained"),
    );
    drop(policy);
    world.operator.restart();
    world.wait_for_sweeps(2);
    for balancer in &balancers {
        balancer.assert_tags(json!({"cost": "4711"}));
    }

    world.traffic.forget();
    ingress.delete_service();
    world.traffic.wait_for(1, Request::creates_service);
    let created = &world.traffic.created_services()[0];
    assert_eq!(created["metadata"]["annotations"][aws::TAGS], "cost=4711");

    let request = json!({"annotations": {DROP_RETAINED: "cost"}});
    world
        .cluster
        .patch(&world.service_path("theirs"), &json!({"metadata": request}));
    balancers[1].wait_for_tags(json!({}));
    ingress.edit_metadata(request);
    ingress.wait_for_status(|it| items(&it["tags"]).is_empty());
}

#[test]
fn an_ingress_keeps_a_deleted_policys_tag_until_its_annotation_drops_it() {
    let world = World::with_lb_controller();
    world.operator.start();
    let policy = world.policy("finance", finance(json!({"kinds": ["Ingress"]})));
    let web = world.alb_ingress("web", json!({}));
    policy.wait_for_status(|it| it["compliant"] == 1);
    let ledger = || web.annotations()[crate::harness::LEDGER].to_string();

    drop(policy);
    eventually("the tag to be retained", ledger, |it| {
        it.contains("retained")
    });
    web.load_balancer()
        .assert_tags(json!({"cost": "4711", "managed-by": "lbc"}));

    web.edit_metadata(json!({"annotations": {DROP_RETAINED: "cost"}}));
    web.load_balancer()
        .wait_for_tags(json!({"managed-by": "lbc"}));
}

#[test]
fn deletion_policy_delete_removes_tags_when_the_policy_is_deleted_but_not_when_its_crd_is() {
    World::alone(|world| {
        let deleting = |key: &str| json!({"deletionPolicy": "Delete", "enforced": {key: "1"}});
        let ingress = world.create(Kind::Nlb.spec(json!({})));
        let source = |key| ingress.tag_status(key)["source"].clone();
        let enforce = |key: &'static str| {
            let policy = world.policy(key, deleting(key));
            policy.wait_for_status(|it| it["compliant"] == 1);
            policy
        };
        let reinstall = || {
            let delete = ["delete", "crd", "tagpolicies.lbsteward.io"];
            world.cluster.kubectl(&delete, "").success();
            world
                .cluster
                .install_crds(&lbsteward(&["crds"], "").success());
        };
        ingress.wait_until_ready();

        let alone = enforce("alone");
        world.operator.stop();
        drop(alone);
        world.operator.start();
        ingress.load_balancer().wait_for_tags(json!({}));

        let _running = enforce("running");
        reinstall();
        eventually_eq(|| source("running"), json!("Retained"));

        let _stopped = enforce("stopped");
        world.operator.stop();
        reinstall();
        world.operator.start();
        eventually_eq(|| source("stopped"), json!("Retained"));
        ingress.wait_until_ready();
        ingress
            .load_balancer()
            .assert_tags(json!({"running": "1", "stopped": "1"}));
    });
}

#[test]
fn a_value_that_was_set_by_hand_on_our_own_load_balancer_is_restored() {
    let world = World::without_operator();
    // The long interval ensures that no sweep sees the hand-set value before the edit.
    world
        .operator
        .start_with(|it| it.args(["--drift-interval", "1h"]));
    for (name, kind) in [("classic", Kind::Classic), ("nlb", Kind::Nlb)] {
        let ingress = world.create_named(name, kind.spec(json!({})));
        ingress.wait_until_ready();
        let balancer = ingress.load_balancer();
        balancer.tag(json!({"owner": "finance"}));

        ingress.edit(json!({"tags": {"owner": "devops"}}));
        balancer.wait_for_tags(json!({"owner": "devops"}));
        ingress.edit(json!({"tags": null}));
        ingress.wait_until_ready();
        assert_eq!(balancer.all_tags(&balancer.id)["owner"], "finance");
    }
}

#[test]
fn a_new_tag_reaches_our_own_service_although_the_cloud_cannot_be_read() {
    let world = World::new();
    let ingress = world.create_ready(json!({}));
    world
        .traffic
        .inject(Request::is_aws, Fault::aws(403, "AccessDenied"));
    ingress.edit(json!({"tags": {"owner": "devops"}}));
    ingress.wait_for_annotation(aws::TAGS, "owner=devops");
}
