//! Adding, changing and dropping tags on a live load balancer, beside other people's tags.

use serde_json::json;

use crate::harness::{Fault, Kind, Request, World, aws, numbered_tags, with};

fn removes_tags(request: &Request) -> bool {
    request.is_action("RemoveTags")
}

#[test]
fn an_added_or_changed_tag_reaches_every_part_of_a_live_nlb() {
    let world = World::new();
    let ingress = world.create_ready(Kind::Nlb.spec(json!({"tags": {"owner": "devops"}})));
    let nlb = ingress.load_balancer();
    assert_eq!(
        nlb.parts.len(),
        5,
        "expected the NLB, two listeners and two target groups"
    );

    ingress.edit(json!({"tags": {"owner": "platform", "tier": "edge"}}));

    ingress.wait_until_ready();
    nlb.assert_tags(json!({"owner": "platform", "tier": "edge"}));
    assert_eq!(ingress.annotation(aws::TAGS), "owner=platform,tier=edge");
    assert_eq!(ingress.load_balancer().id, nlb.id);
    ingress.wait_for_event("TagsWritten", "tier");
}

#[test]
fn a_tag_dropped_while_the_operator_is_down_leaves_the_annotation_and_then_the_cloud() {
    for kind in [Kind::Classic, Kind::Nlb] {
        let world = World::new();
        let ingress =
            world.create_ready(kind.spec(json!({"tags": {"owner": "devops", "old": "x"}})));
        let load_balancer = ingress.load_balancer();
        load_balancer.tag(json!({"backup": "daily"}));

        world.operator.stop();
        ingress.edit(json!({"tags": {"old": null}}));
        world.traffic.forget();
        world.operator.start();

        ingress.wait_until_ready();
        assert_eq!(ingress.annotation(aws::TAGS), "owner=devops");
        load_balancer.assert_tags(json!({"owner": "devops", "backup": "daily"}));
        world
            .traffic
            .assert_order(Request::writes_service, removes_tags);
        ingress.wait_for_event("TagsRemoved", "old");
    }
}

#[test]
fn a_removal_that_a_kill_cuts_short_is_finished_after_the_restart() {
    let world = World::new();
    let ingress = world.create_ready(Kind::Nlb.spec(json!({"tags": {"old": "x"}})));
    world.traffic.inject(removes_tags, Fault::Hang);
    ingress.edit(json!({"tags": null}));
    world.traffic.wait_for(1, removes_tags);

    world.operator.kill();
    assert_eq!(ingress.annotation(aws::TAGS), json!(null));
    world.traffic.heal();
    world.operator.start();

    ingress.wait_until_ready();
    ingress.load_balancer().assert_tags(json!({}));
}

#[test]
fn a_key_that_was_dropped_is_free_for_others_to_use() {
    let world = World::new();
    let ingress = world.create_ready(Kind::Nlb.spec(json!({"tags": {"a": "1", "old": "ours"}})));
    ingress.edit(json!({"tags": {"old": null}}));
    ingress.wait_until_ready();
    world.wait_for_sweeps(1);

    ingress.load_balancer().tag(json!({"old": "theirs"}));

    world.wait_for_sweeps(2);
    ingress
        .load_balancer()
        .assert_tags(json!({"a": "1", "old": "theirs"}));
}

#[test]
fn reserved_tags_in_the_cloud_are_ignored_and_never_removed() {
    let world = World::new();
    let ingress = world.create_ready(Kind::Nlb.spec(json!({"tags": {"owner": "devops"}})));
    let nlb = ingress.load_balancer();
    let reserved = json!({
        "aws:cloudformation:stack-name": "edge",
        "kubernetes.io/role": "elb",
        "elbv2.k8s.aws/note": "a",
        "service.k8s.aws/note": "b",
    });
    nlb.tag(reserved.clone());

    ingress.edit(json!({"tags": null}));

    ingress.wait_until_ready();
    nlb.assert_tags(reserved);
    let service_name = format!("{}/public-lb", world.namespace);
    assert_eq!(
        nlb.all_tags(&nlb.id)["kubernetes.io/service-name"],
        service_name
    );
}

#[test]
fn a_rename_on_a_full_load_balancer_removes_before_it_adds() {
    let world = World::new();
    let ingress = world.create_ready(Kind::Nlb.spec(json!({"tags": {"before": "x"}})));
    let nlb = ingress.load_balancer();
    let foreign = numbered_tags("foreign", 47);
    nlb.tag(foreign.clone());
    assert_eq!(nlb.all_tags(&nlb.id).len(), 50);
    world.traffic.forget();

    ingress.edit(json!({"tags": {"before": null, "after": "x"}}));

    ingress.wait_until_ready();
    nlb.assert_tags(with(foreign, json!({"after": "x"})));
    for part in &nlb.parts {
        world.traffic.assert_order(
            |it| removes_tags(it) && it.mentions(part),
            |it| it.is_action("AddTags") && it.mentions(part),
        );
    }
}

#[test]
fn a_value_with_an_equals_sign_bypasses_the_annotation_and_arrives_whole() {
    let world = World::new();
    let tags = json!({"checksum": "YmFyCg==", "schedule": "off=19 tz=cet", "owner": "devops"});

    let ingress = world.create_ready(json!({"tags": tags}));

    ingress.load_balancer().assert_tags(tags);
    assert_eq!(ingress.annotation(aws::TAGS), "owner=devops");
    assert_eq!(ingress.tag_status("checksum")["afterCreation"], true);
    assert_eq!(ingress.tag_status("schedule")["afterCreation"], true);
    assert_ne!(ingress.tag_status("owner")["afterCreation"], true);
}

#[test]
fn tags_in_any_script_reach_the_cloud_unchanged() {
    let world = World::new();
    let ingress = world.create_ready(Kind::Nlb.spec(json!({"tags": {"Cost Center": "Zürich 2"}})));

    ingress.edit(json!({"tags": {"部門": "開発"}}));

    ingress.wait_until_ready();
    ingress
        .load_balancer()
        .assert_tags(json!({"Cost Center": "Zürich 2", "部門": "開発"}));
    assert_eq!(
        ingress.annotation(aws::TAGS),
        "Cost Center=Zürich 2,部門=開発"
    );
}
