//! The gates that a new load balancer must pass before it gets traffic, and before the old one is
//! deleted.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::harness::{
    Fault, Kind, NEW, OLD, ROUTER_NAMESPACE, Request, World, assert_mentions, scoped, with,
};
use crate::replacement::strategies::automatic;

fn reads_health(request: &Request) -> bool {
    request.is_action("DescribeTargetHealth") || request.is_action("DescribeInstanceHealth")
}

#[test]
fn the_old_load_balancer_keeps_the_traffic_while_the_new_has_failed_or_has_no_healthy_target() {
    let nlb = Kind::Nlb.spec(json!({}));
    for (edit, fault, gate) in [
        (nlb.clone(), json!({"state": "failed"}), "Active"),
        (nlb, json!({"unhealthyPorts": [443]}), "HealthyTargets"),
        (
            scoped("Internal"),
            json!({"unhealthyPorts": [80]}),
            "HealthyTargets",
        ),
    ] {
        let world = World::new();
        let ingress = world.create_ready(automatic("1s"));
        world.traffic.assert_none(reads_health);
        world.set_cloud_fault(NEW, fault);

        ingress.edit(edit);

        ingress.wait_at("Building", &[gate]);
        world.wait_for_sweeps(3);
        let status = ingress.status();
        assert_eq!(
            [
                &status["serviceName"],
                &status["replacement"]["to"]["serviceName"]
            ],
            [OLD, NEW]
        );
        assert_eq!(world.services_in_dns(), [OLD]);
        world.set_cloud_fault(NEW, json!({}));
        ingress.wait_until_settled_on(NEW);
        assert_eq!(ingress.status()["replacement"], Value::Null);
    }
}

#[test]
fn targets_that_fail_during_the_drain_keep_the_old_service() {
    let world = World::new();
    let ingress = world.create_ready(Kind::Nlb.spec(automatic("1h")));
    ingress.edit(scoped("Internal"));
    ingress.wait_at("Draining", &[]);
    assert!(ingress.status()["replacement"]["drainUntil"].is_string());

    world.set_cloud_fault(NEW, json!({"unhealthyPorts": [80]}));
    ingress.edit(json!({"replacement": {"drain": "1s"}}));

    ingress.wait_at("Draining", &["HealthyTargets"]);
    world.wait_for_sweeps(2);
    world.traffic.assert_none(Request::deletes_service);
    world.set_cloud_fault(NEW, json!({}));
    ingress.wait_until_settled_on(NEW);
}

#[test]
fn a_failed_or_denied_health_read_blocks_the_gate_and_a_denial_names_the_action() {
    let world = World::new();
    let ingress = world.create_ready(automatic("1s"));
    world
        .traffic
        .inject(reads_health, Fault::aws(500, "InternalFailure"));
    ingress.edit(scoped("Internal"));
    ingress.wait_at("Building", &["HealthyTargets"]);
    ingress.wait_for_progress("HTTP 500");

    world.traffic.heal();
    world
        .traffic
        .inject(reads_health, Fault::aws(403, "AccessDenied"));

    assert_mentions(
        &ingress.wait_for_progress("AWS denies"),
        &["elasticloadbalancing:DescribeInstanceHealth"],
    );
    world.wait_for_sweeps(3);
    ingress.wait_at("Building", &["HealthyTargets"]);
    world.traffic.assert_none(Request::deletes_service);
    world.traffic.heal();
    ingress.wait_until_settled_on(NEW);
}

#[test]
fn the_old_service_stays_while_a_zone_refuses_the_change() {
    let world = World::for_shards(ROUTER_NAMESPACE);
    world.operator.start();
    let shard = world.create_shard(
        "unpublished",
        with(
            automatic("1s"),
            json!({"domain": "unpublished.example.com"}),
        ),
    );
    shard.wait_for("DnsPublished=True");
    let old = shard.load_balancer();
    world.refuse_in_zone(&["*.unpublished.example.com."]);

    shard.edit(scoped("Internal"));

    shard.wait_at("Switching", &["DnsPublished"]);
    assert_mentions(
        &shard.wait_for_progress("cannot publish"),
        &["ProviderError", "AccessDenied"],
    );
    world.wait_for_sweeps(4);
    world.traffic.assert_none(Request::deletes_service);
    assert_eq!(
        world.zone()["*.unpublished.example.com."],
        json!([old.address])
    );
    world.refuse_in_zone(&[]);
    world.shard_service("unpublished").wait_until_gone();
}

#[test]
fn a_service_that_a_restore_brings_back_takes_no_traffic_even_with_the_spec_rolled_back() {
    let world = World::new();
    let ingress = world.create_ready(with(automatic("1s"), scoped("External")));
    let backup = ingress.service();
    ingress.edit(scoped("Internal"));
    ingress.wait_until_settled_on(NEW);
    world.operator.stop();
    world.traffic.forget();

    world.restore(backup);
    ingress.edit(with(
        scoped("External"),
        json!({"replacement": {"approval": "Manual", "drain": "1h"}}),
    ));
    world.operator.start();

    ingress.pending_id();
    world.load_balancer_of(OLD);
    world.wait_for_sweeps(3);
    assert_eq!(ingress.status()["serviceName"], NEW);
    assert_eq!(world.services_in_dns(), [NEW]);
    world.traffic.assert_none(Request::deletes_service);
}

#[test]
fn recreate_works_at_the_quota_of_load_balancers() {
    let world = World::new();
    let settings = json!({"replacement": {"approval": "Automatic", "strategy": "Recreate"}});
    let ingress = world.create_ready(settings);
    // The sandbox has no quota controller, so the test sets the quota's usage itself.
    let path = format!("/api/v1/namespaces/{}/resourcequotas/one", world.namespace);
    let count = |n: &str| json!({"services.loadbalancers": n});
    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "spec": {"hard": count("1")}});
    world.cluster.apply(&path, &quota).unwrap();
    let set_used = |n| {
        let status = json!({"status": {"hard": count("1"), "used": count(n)}});
        world.cluster.patch(&format!("{path}/status"), &status);
    };
    set_used("2");

    ingress.edit(scoped("Internal"));

    ingress.wait_for_progress("exceeded quota");
    world.traffic.assert_none(Request::deletes_service);
    set_used("1");
    ingress.wait_for("LoadBalancerReady=False/ProvisioningFailed");
    set_used("0");
    ingress.wait_until_settled_on(OLD);
    assert_eq!(ingress.load_balancer().scheme, "internal");
}

#[test]
fn a_drain_ends_even_if_the_spec_requests_the_old_services_node_port_meanwhile() {
    let world = World::new();
    let ingress = world.create_ready(automatic("1h"));
    let held = ingress.service()["spec"]["ports"][0]["nodePort"].take();
    ingress.edit(scoped("Internal"));
    ingress.wait_until_served_by(NEW);

    let ports = json!([{"name": "http", "port": 80, "nodePort": held}]);
    ingress.edit(json!({"ports": ports, "replacement": {"drain": "1s"}}));

    ingress.wait_until_settled_on(NEW);
    assert_eq!(
        world.service_named(NEW)["spec"]["ports"][0]["nodePort"],
        held
    );
}

#[test]
fn a_new_load_balancer_that_is_healthy_on_every_port_does_not_wait_for_a_reading_of_the_old() {
    let world = World::new();
    let ingress = world.create_ready(automatic("1s"));
    let reads_classic = |request: &Request| matches!(request, Request::Aws { parameters, .. } if parameters["Version"] == "2012-06-01");
    // The old load balancer stays readable until its tags have been copied to the new Service.
    let is_created = AtomicBool::new(false);
    world.traffic.inject(
        move |it| is_created.fetch_or(it.creates_service(), Ordering::SeqCst) && reads_classic(it),
        Fault::aws(500, "InternalFailure"),
    );

    ingress.edit(Kind::Nlb.spec(json!({})));

    ingress.wait_until_settled_on(NEW);
    (world.traffic).assert_none(|it| it.is_action("DescribeInstanceHealth"));
    // Health is read for each of the two ports, once before the switch and once before the
    // deletion.
    world
        .traffic
        .wait_for(4, |it| it.is_action("DescribeTargetHealth"));
}
