//! Replacements that are reverted, stall or fail. The old load balancer must survive these events.

use serde_json::json;

use crate::harness::{
    Kind, NEW, OLD, Request, Timeline, World, assert_mentions, eventually_eq, scoped,
};
use crate::replacement::strategies::{automatic, replaceable, tags};

#[test]
fn a_new_load_balancer_that_is_not_ready_gets_tag_edits_but_no_traffic() {
    let world = World::new();
    let ingress = world.create_ready(automatic("1s"));
    ingress.edit(Kind::NeverBuilt.spec(scoped("Internal")));
    ingress.wait_for_progress("no address");

    // An address alone is not enough: AWS has no such load balancer.
    world.set_address(&world.service_named(NEW), "nothing.example.com");
    ingress.edit(json!({"tags": {"owner": "platform"}}));

    ingress
        .load_balancer()
        .wait_for_tags(json!({"owner": "platform"}));
    world.wait_for_sweeps(4);
    assert_mentions(&ingress.wait_for("UpToDate=False/Replacing"), &[NEW]);
    assert_eq!(ingress.status()["serviceName"], OLD);
    assert_eq!(world.services_in_dns(), [OLD]);
    world.traffic.assert_none(Request::deletes_service);

    let new = world.provision(&world.service_named(NEW));
    new.assert_tags(json!({"owner": "platform"}));
    ingress.wait_until_settled_on(NEW);
}

#[test]
fn a_revert_half_way_removes_the_new_service_and_voids_the_approval() {
    let world = World::new();
    let ingress = world.create_ready(replaceable(json!({})));
    let timeline = Timeline::of(&ingress);
    let change = Kind::NeverBuilt.spec(scoped("Internal"));
    ingress.edit(change.clone());
    let used = ingress.pending_id();
    ingress.approve();
    world.service_named(NEW);

    ingress.edit(json!({"endpointPublishingStrategy": null, "service": null}));

    ingress.wait_until_settled_on(OLD);
    ingress.edit(change);
    assert_ne!(ingress.pending_id(), used);
    assert_eq!(world.service_names(), [OLD]);
    timeline.assert_no_outage(&[OLD], &tags());
}

#[test]
fn a_revert_during_the_drain_moves_back_to_the_old_load_balancer() {
    let world = World::new();
    let ingress = world.create_ready(replaceable(json!({"drain": "1h"})));
    let old = ingress.load_balancer();
    let timeline = Timeline::of(&ingress);
    ingress.edit(scoped("Internal"));
    ingress.approve();
    ingress.wait_until_served_by(NEW);

    ingress.edit(scoped("External"));

    ingress.wait_until_served_by(OLD);
    eventually_eq(|| world.services_in_dns(), [OLD]);
    world.traffic.assert_none(Request::deletes_service);
    ingress.edit(json!({"replacement": {"drain": "1s"}}));
    ingress.wait_until_settled_on(OLD);
    assert_eq!(ingress.load_balancer().id, old.id);
    timeline.assert_no_outage(&[OLD, NEW, OLD], &tags());
}

#[test]
fn the_old_load_balancer_stays_if_the_new_one_is_deleted_during_the_drain() {
    let world = World::new();
    let ingress = world.create_ready(automatic("1h"));
    ingress.edit(Kind::NeverBuilt.spec(Kind::Nlb.spec(scoped("Internal"))));
    let new = world.provision(&world.service_named(NEW));
    ingress.wait_until_served_by(NEW);

    new.delete();
    ingress.edit(json!({"replacement": {"drain": "1s"}}));

    ingress.wait_for_progress("stays until");
    world.wait_for_sweeps(3);
    world.traffic.assert_none(Request::deletes_service);
    ingress.load_balancer().assert_tags(tags());

    world.provision(&world.service_named(NEW));
    ingress.wait_until_settled_on(NEW);
}

#[test]
fn a_finalizer_that_blocks_the_old_services_deletion_is_reported_and_never_removed() {
    // No cloud controller serves this class, so nothing removes this finalizer.
    let finalizer = "example.com/load-balancer-cleanup";
    let world = World::new();
    let ingress = world.create(Kind::NeverBuilt.spec(automatic("1s")));
    world.provision(&ingress.wait_for_service());
    ingress.edit_service(json!({"metadata": {"finalizers": [finalizer]}}));
    ingress.wait_until_ready();

    ingress.edit(scoped("Internal"));
    world.provision(&world.service_named(NEW));

    assert_mentions(&ingress.wait_for_progress(finalizer), &[&format!("{OLD} ")]);
    world.traffic.forget();
    world.wait_for_sweeps(2);
    world.traffic.assert_none(Request::writes_service);
    assert_eq!(
        ingress.service()["metadata"]["finalizers"],
        json!([finalizer])
    );
    assert_eq!(ingress.status()["serviceName"], NEW);

    ingress.edit_service(json!({"metadata": {"finalizers": null}}));
    ingress.wait_until_settled_on(NEW);
}
