//! `spec.adoptService` and `lbsteward import service`.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use serde_json::{Value, json};

use crate::harness::{Fault, LEDGER, Request, World, assert_mentions, aws, eventually_eq, with};

fn without_our_metadata(service: Value) -> Value {
    let ours = json!({
        "annotations": {LEDGER: null}, "labels": {"lbsteward.io/ingresscontroller": null},
        "resourceVersion": null, "managedFields": null,
    });
    with(service, json!({"metadata": ours}))
}

#[test]
fn an_imported_service_gains_only_our_ledger_and_label_and_is_recreated_under_its_name() {
    let world = World::new();
    let annotations =
        json!({aws::TYPE: "nlb", aws::INTERNAL: "true", aws::TAGS: "team=shop, env=qa"});
    let web = world.foreign_service("web", json!({"annotations": annotations}));
    let (nlb, before) = (web.load_balancer(), web.object());

    let import = ["service", "web", "-n", &world.namespace];
    let mut printed = world.read_only("import", &import, "").document();
    world.traffic.assert_none(Request::is_write);
    assert_eq!(printed["spec"]["deletionPolicy"], "Retain");
    let ingress = world.create_named("web", printed["spec"].take());

    ingress.wait_until_ready();
    assert_eq!(
        without_our_metadata(web.object()),
        without_our_metadata(before.clone())
    );
    assert_eq!(ingress.status()["loadBalancer"]["id"], nlb.id);
    world.assert_quiet();
    world.read_only("import", &import, "").exit(2);
    let second = world.create_named("second", json!({"adoptService": {"name": "web"}}));
    assert_mentions(
        &second.wait_for("Admitted=False/Conflict"),
        &["IngressController web"],
    );
    second.delete();

    world.cluster.delete(&world.service_path("web"));
    ingress.wait_for_status(|it| {
        it["loadBalancer"]["id"]
            .as_str()
            .is_some_and(|id| id != nlb.id)
    });
    assert_eq!(world.service_names(), ["web"]);
    assert_eq!(ingress.status()["loadBalancer"]["scope"], "Internal");
}

#[test]
fn adoption_waits_for_the_service_and_a_cloud_read_and_then_keeps_the_owners_tag() {
    let world = World::new();
    let _policy = world.policy("p", json!({"defaults": {"env": "dev", "tier": "tin"}}));
    world
        .traffic
        .inject(Request::is_aws, Fault::aws(403, "AccessDenied"));
    let ingress = world.create(json!({"adoptService": {"name": "web"}}));
    ingress.wait_for("Ready=False/ServiceNotFound");

    // A Service with no load balancer yet would be adopted at once, as there is nothing to read.
    let is_built = Arc::new(AtomicBool::new(false));
    let is_shown = is_built.clone();
    world.traffic.inject(
        move |it| it.path_has("/services/web") && !is_shown.load(Ordering::SeqCst),
        Fault::kubernetes(404, "NotFound"),
    );
    let classic = world.foreign_service("web", json!({})).load_balancer();
    classic.tag(json!({"env": "prod"}));
    is_built.store(true, Ordering::SeqCst);
    ingress.wait_for("Ready=False/AccessDenied");
    world.traffic.assert_none(Request::writes_service);

    world.traffic.heal();
    ingress.wait_until_ready();
    classic.assert_tags(json!({"env": "prod", "tier": "tin"}));
}

#[test]
fn an_adopted_service_that_is_edited_to_cluster_ip_is_repaired_once_adopt_service_is_dropped() {
    let world = World::new();
    world.foreign_service("web", json!({})).load_balancer();
    let ingress = world.create_ready(json!({"adoptService": {"name": "web"}}));
    ingress.edit(json!({"adoptService": null}));
    ingress.wait_until_ready();

    let cluster_ip = json!({"spec": {"type": "ClusterIP"}});
    world.cluster.patch(&world.service_path("web"), &cluster_ip);

    let kind = || world.cluster.get(&world.service_path("web"))["spec"]["type"].take();
    eventually_eq(kind, json!("LoadBalancer"));
    assert_eq!(world.service_names(), ["web"]);
}
