//! The ways of saying that a Service is to outlive its IngressController.

use serde_json::{Value, json};

use crate::harness::{
    Ingress, Kind, OPERATOR_NAMESPACE, ROUTER_NAMESPACE, Request, World, aws, eventually_eq,
};

/// Deletes it, and waits until the garbage collector has been round since.
fn delete_and_collect(world: &World, ingress: &Ingress) {
    let witness = world.create_named("witness", Kind::NeverBuilt.spec(json!({})));
    witness.wait_for_service();
    ingress.delete();
    witness.delete();
    eventually_eq(|| witness.service(), Value::Null);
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
fn a_refused_namesake_does_not_take_a_retained_service_along() {
    let world = World::new();
    world
        .create_ready(json!({"deletionPolicy": "Retain"}))
        .delete();

    let namesake = world.create(json!({"service": {"annotations": {aws::TAGS: "dept=R&D"}}}));
    namesake.wait_for("Admitted=False");
    world.traffic.wait_for_sweeps(1);
    delete_and_collect(&world, &namesake);

    assert!(namesake.service()["metadata"]["deletionTimestamp"].is_null());
    namesake.load_balancer();
}

#[test]
fn a_refused_namesake_does_not_take_a_retained_shard_along() {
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
fn an_orphaned_service_is_not_taken_back_by_an_operator_that_has_yet_to_hear_why() {
    let world = World::new();
    let ingress = world.create_ready(json!({}));
    world.traffic.assert_quiet();
    world.traffic.hold_watches("/ingresscontrollers");

    world
        .kubectl("delete lbic public --cascade=orphan", "")
        .success();

    world.traffic.wait_for(1, |it| {
        it.has_query("fieldSelector", "metadata.name=public")
    });
    world.traffic.wait_for_sweeps(1);
    world.traffic.assert_none(Request::writes_service);
    ingress.load_balancer();
}
