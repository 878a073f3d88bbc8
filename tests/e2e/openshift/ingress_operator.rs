//! Working with OpenShift's ingress operator: its refusals, its DNS zones and its default router.

use serde_json::{Value, json};

use crate::harness::{
    Kind, OPERATOR_NAMESPACE, ROUTER_NAMESPACE, Request, World, assert_mentions, aws, eventually_eq,
};

fn running() -> World {
    let world = World::for_shards(ROUTER_NAMESPACE);
    world.operator.start();
    world
}

#[test]
fn a_shard_that_openshift_refuses_is_not_ready_until_it_is_fixed() {
    let world = running();
    let shard = world.create_shard("buffers", json!({}));
    shard.wait_until_ready();

    shard.edit(json!({"tuningOptions": {"headerBufferBytes": 16384, "headerBufferMaxRewriteBytes": 20000}}));

    assert_mentions(
        &shard.wait_for("Ready=False/RouterRefused"),
        &["headerBufferBytes"],
    );
    shard.edit(json!({"tuningOptions": null}));
    shard.wait_until_ready();
}

#[test]
fn a_shard_whose_domain_is_in_use_stays_out_of_dns_and_is_admitted_once_it_is_free() {
    let world = running();
    let rival = world.native("rival");
    rival.create(json!({"apiVersion": "operator.openshift.io/v1", "kind": "IngressController", "spec": {"domain": "heir.example.com"}}));
    rival.wait_for("/status/conditions/0/status", "True");

    let shard = world.create_shard("heir", json!({}));

    assert_mentions(
        &shard.wait_for("Ready=False/RouterRefused"),
        &["conflicts with: rival"],
    );
    world.assert_quiet();
    assert_eq!(world.dns_record("heir").get(), Value::Null);
    rival.delete();
    shard.wait_for("DnsPublished=True");
    shard.wait_until_ready();
}

#[test]
fn a_shard_is_not_ready_while_the_dns_zone_refuses_its_name() {
    let world = running();
    world.refuse_in_zone(&["*.denied.example.com."]);

    let shard = world.create_shard("denied", json!({}));

    assert_mentions(
        &shard.wait_for("Ready=False/NotPublished"),
        &["ProviderError", "AccessDenied"],
    );
    world.refuse_in_zone(&[]);
    shard.wait_until_ready();
}

#[test]
fn a_misspelt_router_setting_is_refused_on_a_new_shard_and_on_a_live_one() {
    let world = running();
    let misspelt = json!({"tuningOptions": {"clientTimeOut": "60s"}});
    let shard = world.create_shard("typo", misspelt.clone());
    for is_live in [false, true] {
        assert_mentions(
            &shard.wait_for("Admitted=False/InvalidSpec"),
            &["spec.tuningOptions.clientTimeOut"],
        );
        assert_eq!(shard.service().is_object(), is_live);
        shard.edit(json!({"tuningOptions": null}));
        shard.wait_until_ready();
        shard.edit(misspelt.clone());
    }
}

#[test]
fn a_dns_name_is_removed_when_its_shard_is_deleted_or_the_domain_changes() {
    let world = World::for_shards(OPERATOR_NAMESPACE);
    world.operator.start();
    let shard = world.create_shard("leaving", json!({}));
    shard.wait_for("DnsPublished=True");
    assert!(world.zone()["*.leaving.example.com."].is_array());
    // Remove the DNSRecord's finalizers, to match a record that an older release created.
    world.operator.stop();
    world
        .dns_record("leaving")
        .edit_metadata(json!({"finalizers": null}));
    shard.delete();
    world.operator.start();
    eventually_eq(
        || world.zone()["*.leaving.example.com."].take(),
        Value::Null,
    );
    drop(world);

    let world = running();
    let ingress = world.create_named("renamed", json!({"domain": "before.example.com"}));
    ingress.wait_for("DnsPublished=True");
    ingress.edit(json!({"domain": "after.example.com"}));
    let names =
        || ["*.before.example.com.", "*.after.example.com."].map(|it| world.zone()[it].is_array());
    eventually_eq(names, [false, true]);
}

#[test]
fn a_domain_outside_the_base_domain_is_unmanaged_and_ready() {
    let world = running();
    let shard = world.create_shard("outside", json!({"domain": "far.example.org"}));
    world
        .dns_record("outside")
        .wait_for("/spec/dnsManagementPolicy", "Unmanaged");
    shard.wait_until_ready();
}

#[test]
fn a_new_shard_follows_the_clusters_default_type_and_a_live_one_does_not() {
    let world = running();
    let live = world.create_shard("earlier", json!({"replacement": {"approval": "Automatic"}}));
    live.wait_until_ready();
    world.traffic.forget();

    world.set_default_load_balancer(json!({"platform": {"type": "AWS", "aws": {"type": "NLB"}}}));
    let new = world.create_shard("later", json!({}));
    live.edit(json!({"replicas": 3}));

    new.wait_until_ready();
    live.wait_until_ready();
    assert_eq!(
        [live.load_balancer().kind, new.load_balancer().kind],
        [Kind::Classic, Kind::Nlb]
    );
    assert_mentions(
        &new.annotation(&format!("{}target-group-attributes", aws::PREFIX))
            .to_string(),
        &["proxy_protocol_v2.enabled=true"],
    );
    world
        .native("later")
        .wait_for("/spec/tuningOptions/tunnelTimeout", "349s");
    assert_eq!(world.traffic.matching(Request::creates_service).len(), 1);
}

#[test]
fn a_service_in_front_of_the_default_router_must_use_the_routers_protocol() {
    let world = running();
    let selector = json!({"selector": {"app": null, "ingresscontroller.operator.openshift.io/deployment-ingresscontroller": "default"}});
    let ingress = world.create_named("second-door", Kind::Nlb.spec(selector));

    assert_mentions(
        &ingress.wait_for("Ready=False/ProtocolMismatch"),
        &["default", "protocol: PROXY"],
    );

    let parameters = json!({"aws": {"networkLoadBalancer": {"protocol": "PROXY"}}});
    ingress.edit(
        json!({"endpointPublishingStrategy": {"loadBalancer": {"providerParameters": parameters}}}),
    );
    ingress.wait_until_ready();
}

#[test]
fn a_dns_name_is_removed_when_a_shard_is_deleted_after_a_refused_edit() {
    let world = World::for_shards(OPERATOR_NAMESPACE);
    world.operator.start();
    let shard = world.create_shard("selecting", json!({}));
    shard.wait_for("DnsPublished=True");
    shard.edit(json!({"selector": {"a": "b"}}));
    shard.wait_for("Admitted=False/InvalidSpec");

    shard.delete();

    eventually_eq(
        || world.zone()["*.selecting.example.com."].take(),
        Value::Null,
    );
}
