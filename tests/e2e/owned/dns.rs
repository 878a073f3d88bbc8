//! `*.<domain>` points at the Service's load balancer, through a DNSRecord on OpenShift and through
//! external-dns elsewhere.

use serde_json::{Value, json};

use crate::harness::{Kind, ROUTER_NAMESPACE, Request, World, assert_mentions};

const HOSTNAME: &str = "external-dns.alpha.kubernetes.io/hostname";

fn on_openshift() -> World {
    let world = World::for_shards(ROUTER_NAMESPACE);
    world.operator.start_on("none");
    world
}

fn with_domain() -> Value {
    Kind::NeverBuilt.spec(json!({"domain": "apps.example.com"}))
}

fn policy(name: &str) -> Value {
    json!({"endpointPublishingStrategy": {"loadBalancer": {"dnsManagementPolicy": name}}})
}

fn record_spec(kind: &str, target: &str) -> Value {
    json!({
        "dnsName": "*.apps.example.com.", "targets": [target], "recordType": kind,
        "recordTTL": 30, "dnsManagementPolicy": "Managed",
    })
}

#[test]
fn a_record_has_type_cname_or_a_and_follows_a_recreated_service() {
    let world = on_openshift();
    let shard = world.create_shard("moving", with_domain());
    let (service, record) = (world.shard_service("moving"), world.dns_record("moving"));
    service.assign(json!({"hostname": "lb.example.net"}));
    record.wait_for("/spec", record_spec("CNAME", "lb.example.net"));
    assert_eq!(shard.annotation(HOSTNAME), Value::Null);

    shard.delete_service();
    service.assign(json!({"ip": "192.0.2.7"}));

    record.wait_for("/spec", record_spec("A", "192.0.2.7"));
    world.traffic.assert_none(|it| it.is_method("DELETE"));
}

#[test]
fn an_edited_record_is_restored_and_follows_the_dns_management_policy_and_the_domain() {
    let world = on_openshift();
    let ingress = world.create_named("edited", with_domain());
    world
        .shard_service("edited")
        .assign(json!({"ip": "192.0.2.7"}));
    let record = world.dns_record("edited");
    let first = record.wait();

    record.edit(json!({"targets": ["192.0.2.99"]}));
    record.wait_for("/spec", record_spec("A", "192.0.2.7"));

    ingress.edit(policy("Unmanaged"));
    record.wait_for("/spec/dnsManagementPolicy", "Unmanaged");

    ingress.edit(json!({"domain": "new.example.com"}));
    record.wait_for("/spec/dnsName", "*.new.example.com.");
    // The record must be a new one, because OpenShift removes a name from the zone only when its
    // record is deleted.
    assert_ne!(record.get()["metadata"]["uid"], first["metadata"]["uid"]);

    ingress.edit(json!({"domain": null}));
    record.wait_until_gone();
    assert_eq!(world.native("edited").get(), Value::Null);
}

#[test]
fn someone_elses_record_is_never_adopted_or_deleted() {
    let world = World::for_shards(ROUTER_NAMESPACE);
    world.dns_record("theirs").create(json!({
        "apiVersion": "ingress.operator.openshift.io/v1", "kind": "DNSRecord",
        "spec": record_spec("A", "192.0.2.99"),
    }));
    let theirs = world.dns_record("theirs").without_status();
    world.operator.start_on("none");

    let ingress = world.create_named("theirs", with_domain());

    assert_mentions(
        &ingress.wait_for("Admitted=False/Conflict"),
        &["DNSRecord", "theirs-wildcard"],
    );
    world.traffic.assert_none(Request::creates_service);
    ingress.edit(json!({"domain": null}));
    world
        .shard_service("theirs")
        .assign(json!({"ip": "192.0.2.7"}));
    ingress.wait_until_ready();
    assert_eq!(world.dns_record("theirs").without_status(), theirs);
}

#[test]
fn outside_openshift_a_domain_goes_to_external_dns_unless_it_is_unmanaged() {
    let world = World::new();
    let ingress = world.create(with_domain());
    ingress.wait_for_annotation(HOSTNAME, "*.apps.example.com");

    ingress.edit(policy("Unmanaged"));
    ingress.wait_for_annotation(HOSTNAME, Value::Null);

    ingress.edit(policy("Managed"));
    ingress.edit(json!({"service": {"annotations": {HOSTNAME: "www.example.com"}}}));
    ingress.wait_for_annotation(HOSTNAME, "www.example.com,*.apps.example.com");

    ingress.edit(json!({"domain": null}));
    ingress.wait_for_annotation(HOSTNAME, "www.example.com");
}
