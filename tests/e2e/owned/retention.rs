//! The ways to keep a Service when its IngressController is deleted.

use serde_json::{Value, json};

use crate::harness::{
    Fault, Ingress, Kind, OPERATOR_NAMESPACE, ROUTER_NAMESPACE, Request, World, assert_mentions,
    aws, eventually_eq,
};

/// Deletes the IngressController, waits until it is gone, and then waits for a pass of the garbage
/// collector.
fn delete_and_collect(world: &World, ingress: &Ingress) {
    ingress.delete();
    eventually_eq(|| ingress.object(), Value::Null);
    world.wait_for_garbage_collector();
}

#[test]
fn retain_takes_effect_while_paused() {
    let world = World::new();
    let ingress = world.create_ready(json!({}));
    ingress.edit(json!({"paused": true}));

    ingress.edit(json!({"deletionPolicy": "Retain"}));
    ingress.wait_for("Admitted=True");
    delete_and_collect(&world, &ingress);

    assert!(ingress.service()["metadata"]["deletionTimestamp"].is_null());
    ingress.load_balancer();
}

#[test]
fn deleting_a_refused_ingresscontroller_of_the_same_name_keeps_a_retained_service() {
    let world = World::new();
    world
        .create_ready(json!({"deletionPolicy": "Retain"}))
        .delete();

    let namesake = world.create(json!({"service": {"annotations": {aws::TAGS: "dept=R&D"}}}));
    namesake.wait_for("Admitted=False");
    world.wait_for_sweeps(1);
    delete_and_collect(&world, &namesake);

    assert!(namesake.service()["metadata"]["deletionTimestamp"].is_null());
    namesake.load_balancer();
}

#[test]
fn deleting_a_refused_ingresscontroller_of_the_same_name_keeps_a_retained_shard() {
    let world = World::for_shards(ROUTER_NAMESPACE);
    world.operator.start();
    let retained = world.create_shard("namesake", json!({"deletionPolicy": "Retain"}));
    retained.wait_until_ready();
    retained.delete();

    let namesake = world.create_shard(
        "namesake",
        json!({"service": {"annotations": {aws::TAGS: "dept=R&D"}}}),
    );
    namesake.wait_for("Admitted=False");
    namesake.delete();

    eventually_eq(|| namesake.object(), Value::Null);
    world.traffic.assert_none(|it| it.is_method("DELETE"));
    assert!(namesake.service()["metadata"]["ownerReferences"].is_null());
}

#[test]
fn a_shard_deleted_with_cascade_orphan_leaves_everything_whether_the_operator_runs_or_not() {
    for (namespace, name, is_down) in [
        (ROUTER_NAMESPACE, "orphan", false),
        (ROUTER_NAMESPACE, "orphan-unseen", true),
        (OPERATOR_NAMESPACE, "orphan-far", true),
    ] {
        let world = World::for_shards(namespace);
        world.operator.start();
        let shard = world.create_shard(name, json!({}));
        shard.wait_until_ready();
        world.dns_record(name).wait();
        if is_down {
            world.operator.stop();
        }

        let delete = format!("delete lbic {name} --cascade=orphan --wait=false");
        world.kubectl(&delete, "").success();
        if is_down {
            eventually_eq(
                || shard.object()["metadata"]["finalizers"].take(),
                json!(["lbsteward.io/shard"]),
            );
            world.operator.start();
        }

        eventually_eq(|| shard.object(), Value::Null);
        world.traffic.assert_none(|it| it.is_method("DELETE"));
        for part in [
            world.native(name),
            world.shard_service(name),
            world.dns_record(name),
        ] {
            let metadata = part.wait()["metadata"].take();
            assert!(
                metadata["ownerReferences"].is_null() && metadata["deletionTimestamp"].is_null()
            );
        }
    }
}

#[test]
fn an_orphaned_service_is_not_reclaimed_by_an_operator_that_has_not_seen_the_deletion() {
    let world = World::new();
    let ingress = world.create_ready(json!({}));
    world.assert_quiet();
    world.traffic.hold_watches("/ingresscontrollers");

    world
        .kubectl("delete lbic public --cascade=orphan --wait=false", "")
        .success();

    world.traffic.wait_for(1, |it| {
        it.has_query("fieldSelector", "metadata.name=public")
    });
    world.wait_for_sweeps(1);
    world.traffic.assert_none(Request::writes_service);
    ingress.load_balancer();
}

fn create_unbuilt<'a>(world: &'a World, name: &str) -> Ingress<'a> {
    let ingress = world.create_named(name, Kind::NeverBuilt.spec(json!({})));
    ingress.wait_for_service();
    ingress
}

fn delete_with(world: &World, name: &str, cascade: &str) {
    let delete = format!("delete lbic {name} --cascade={cascade} --wait=false");
    world.kubectl(&delete, "").success();
}

fn wait_until_only_our_finalizer_is_left(ingress: &Ingress) {
    let finalizers = || ingress.object()["metadata"]["finalizers"].take();
    eventually_eq(finalizers, json!(["lbsteward.io/service"]));
}

#[test]
fn every_kind_of_deletion_but_orphan_deletes_the_service_whether_the_operator_runs_or_not() {
    for is_down in [false, true] {
        let world = World::new();
        let names = ["raw", "paused", "background", "foreground", "orphan"];
        let all = names.map(|name| create_unbuilt(&world, name));
        let [raw, paused, _, foreground, _] = &all;
        paused.edit(json!({"paused": true}));
        if is_down {
            world.operator.stop();
        }

        raw.delete();
        paused.delete();
        for cascade in &names[2..] {
            delete_with(&world, cascade, cascade);
        }

        let mut kept = vec!["orphan-lb"];
        if is_down {
            all.iter().for_each(wait_until_only_our_finalizer_is_left);
            world.wait_for_garbage_collector();
            assert_eq!(world.service_names().len(), names.len());
            // The garbage collector may have removed the owner reference, as it does for
            // `--cascade=orphan`. In that case the operator keeps the Service.
            let owner = foreground.service()["metadata"]["ownerReferences"][0].take();
            if owner["kind"] != "IngressController" {
                kept.insert(0, "foreground-lb");
            }
            world.operator.start();
        }
        for ingress in &all {
            eventually_eq(|| ingress.object(), Value::Null);
        }
        world.wait_for_garbage_collector();
        assert_eq!(world.service_names(), kept);
        for name in kept {
            assert!(world.service_named(name)["metadata"]["ownerReferences"].is_null());
            let events = || {
                world
                    .kubectl("get events --field-selector reason=ServiceKept", "")
                    .success()
            };
            eventually_eq(
                || events().contains(&format!("Service {name} is kept")),
                true,
            );
        }
    }
}

#[test]
fn a_deletion_uses_the_live_services_and_not_the_cache() {
    let world = World::new();
    let orphaned = create_unbuilt(&world, "orphaned");
    orphaned.wait_for("Admitted=True");
    world.traffic.hold_watches("/services");
    let unseen = create_unbuilt(&world, "unseen");

    unseen.delete();
    delete_with(&world, "orphaned", "orphan");

    eventually_eq(
        || [unseen.object(), orphaned.object()],
        [Value::Null, Value::Null],
    );
    assert_eq!(world.service_names(), ["orphaned-lb"]);
}

#[test]
fn deleting_a_namespace_deletes_its_ingresscontroller_and_service() {
    let world = World::new();
    let ingress = create_unbuilt(&world, "public");

    let delete = format!("delete namespace {} --timeout=120s", world.namespace);
    world.kubectl(&delete, "").success();

    assert_eq!(
        [ingress.object(), ingress.service()],
        [Value::Null, Value::Null]
    );
}

#[test]
fn nothing_is_deleted_while_the_crd_cannot_be_read() {
    let world = World::new();
    let ingress = create_unbuilt(&world, "public");
    let forbidden = Fault::kubernetes(403, "Forbidden");
    (world.traffic).inject(|it| it.path_has("/customresourcedefinitions/"), forbidden);

    ingress.delete();

    assert_mentions(
        &ingress.wait_for("Ready=Unknown/AccessDenied"),
        &["lacks a permission"],
    );
    world.traffic.assert_none(Request::deletes_service);
    world.traffic.heal();
    eventually_eq(|| ingress.service(), Value::Null);
}

#[test]
fn no_service_is_created_before_the_finalizer_is_stored() {
    let world = World::new();
    (world.traffic).inject(
        Request::writes_only_finalizers,
        Fault::kubernetes(500, "InternalError"),
    );

    let ingress = world.create(Kind::NeverBuilt.spec(json!({})));

    ingress.wait_for_status(|it| it.to_string().contains("cannot update the finalizers"));
    world.traffic.assert_none(Request::creates_service);
    world.traffic.heal();
    ingress.wait_for_service();
}

#[test]
fn a_service_from_an_older_release_is_protected_from_deletion_even_while_paused_or_refused() {
    let world = World::new();
    let [paused, refused] = ["paused", "refused"].map(|name| create_unbuilt(&world, name));
    world.operator.stop();
    paused.edit(json!({"paused": true}));
    refused.edit(json!({"service": {"annotations": {aws::TAGS: "dept=R&D"}}}));
    // Recreate the state that release 0.2.0 left: one owner reference, and no finalizer.
    for ingress in [&paused, &refused] {
        let owner = ingress.service()["metadata"]["ownerReferences"][0].take();
        ingress.edit_service(json!({"metadata": {"ownerReferences": [owner]}}));
        ingress.edit_metadata(json!({"finalizers": null}));
    }

    world.operator.start();

    wait_until_only_our_finalizer_is_left(&paused);
    wait_until_only_our_finalizer_is_left(&refused);
    world.operator.stop();
    paused.delete_by_force();
    refused.delete_by_force();
    world.wait_for_garbage_collector();
    assert_eq!(world.service_names(), ["paused-lb", "refused-lb"]);
}
