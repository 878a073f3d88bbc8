//! Node labels from vSphere, against the vCenter simulator.

use serde_json::{Value, json};

use crate::harness::{
    NodeWorld, Sessions, VCenter, assert_mentions, eventually, eventually_eq, in_repo, text, with,
};

const VM: &str = "DC0_C0_RP0_VM0";
const LONE_VM: &str = "DC0_H0_VM0";
const POOL: &str = "DC0_C0_RP1";

/// Starts vCenter, and creates the Node `a` for `VM`, which runs on `DC0_C0_H0` in `POOL`.
fn given() -> (VCenter, NodeWorld) {
    let (world, vcenter) = (NodeWorld::new(), VCenter::start());
    vcenter.admin(&["migrate", VM, "DC0_C0_H0", POOL]);
    world.secret("vsphere", vcenter.credentials());
    join(&world, &vcenter, "a", VM);
    (vcenter, world)
}

fn join(world: &NodeWorld, vcenter: &VCenter, node: &str, vm: &str) {
    let id = format!("vsphere://{}", vcenter.uuid(vm));
    world.create_node(node, json!({"spec": {"providerID": id}}));
}

fn declare(world: &NodeWorld, vcenter: &VCenter, labels: Value) {
    let secret = json!({"namespace": "lbsteward-system", "name": "vsphere"});
    let source = json!({"server": vcenter.server, "credentialsSecret": secret, "labels": labels});
    world.declare(json!({"vsphere": source}));
}

/// Calls [`given`], declares one label from each of vCenter's two APIs (SOAP and REST), and waits
/// until the Node has both. Also returns those labels.
fn converged() -> (VCenter, NodeWorld, Value) {
    let (vcenter, world) = given();
    vcenter.admin(&["attach", "DC0_C0", "rack", "r1"]);
    let declared = json!({"host": "Host", "rack": "Tag:rack"});
    declare(&world, &vcenter, declared);
    let labels = json!({"host": "DC0_C0_H0", "rack": "r1"});
    world.wait_for_labels("a", labels.clone());
    world.wait_for("Ready=True");
    (vcenter, world, labels)
}

#[test]
fn a_node_gets_every_attribute_that_its_vm_has() {
    let (vcenter, world) = given();
    join(&world, &vcenter, "lone", LONE_VM);
    vcenter.admin(&["host-group", "DC0_C0", "left", "DC0_C0_H0"]);
    vcenter.admin(&["host-group", "DC0_C0", "right", "DC0_C0_H1"]);

    let labels = json!({
        "host": "Host", "cluster": "Cluster", "dc": "Datacenter",
        "store": "Datastore", "pool": "ResourcePool", "group": "HostGroup",
    });
    declare(&world, &vcenter, labels);

    let both = json!({"dc": "DC0", "store": "LocalDS_0"});
    let clustered =
        json!({"host": "DC0_C0_H0", "cluster": "DC0_C0", "pool": POOL, "group": "left"});
    world.wait_for_labels("a", with(both.clone(), clustered));
    let lone = json!({"host": "DC0_H0", "pool": "Resources"});
    world.wait_for_labels("lone", with(both, lone));
    world.wait_for("Ready=True");
    assert_eq!(world.status()["synced"], 2);
    assert!(
        vcenter.sessions().rest.is_empty(),
        "no label uses a tag, so no REST session is needed"
    );
}

#[test]
fn an_http_address_gets_one_warning_even_if_it_does_not_answer() {
    let (mut vcenter, world) = given();
    vcenter.server = vcenter.server.replace("https://", "http://");

    declare(&world, &vcenter, json!({"host": "Host"}));

    world
        .traffic
        .wait_for(3, |it| it.path_has("/secrets/vsphere"));
    let warnings = || world.events("UnencryptedEndpoint");
    let said = eventually("the warning", warnings, |it| !it.is_empty());
    assert_eq!(said.len(), 1, "{said:?}");
    assert_mentions(&said[0], &["vCenter is at http://127.0.0.1:"]);
    assert!(!world.operator.log().contains("hunter2"));
}

#[test]
fn the_tag_nearest_the_vm_wins() {
    let (vcenter, world) = given();
    let nearest_first = [VM, "DC0_C0_H0", POOL, "DC0_C0", "vm", "DC0"];
    for object in nearest_first {
        vcenter.admin(&["attach", object, "rack", &format!("on-{object}")]);
    }
    vcenter.admin(&["attach", VM, "backup", "nightly"]);

    declare(&world, &vcenter, json!({"rack": "Tag:rack"}));

    for object in nearest_first {
        let tag = format!("on-{object}");
        world.wait_for_labels("a", json!({"rack": tag}));
        vcenter.admin(&["detach", object, "rack", &tag]);
    }
    world.wait_for_labels("a", json!({}));
}

#[test]
fn a_name_that_is_an_invalid_label_value_is_mapped_and_kept_in_an_annotation() {
    let (vcenter, world) = given();
    join(&world, &vcenter, "lone", LONE_VM);
    vcenter.admin(&["attach", VM, "rack", "Rack 4 / Row B"]);
    vcenter.admin(&["attach", LONE_VM, "rack", "Rack 4, Row B"]);

    declare(&world, &vcenter, json!({"rack": "Tag:rack"}));

    world.wait_for_labels("a", json!({"rack": "Rack-4-Row-B--1a265afcdb433fe8"}));
    assert_eq!(world.annotations("a"), json!({"rack": "Rack 4 / Row B"}));
    world.wait_for("Ready=True");
    let similar = text(&world.labels("lone")["rack"]);
    assert_mentions(&similar, &["Rack-4-Row-B--"]);
    assert_ne!(world.labels("a")["rack"], similar);

    vcenter.admin(&["detach", VM, "rack", "Rack 4 / Row B"]);
    vcenter.admin(&["attach", VM, "rack", "r4"]);
    world.wait_for_labels("a", json!({"rack": "r4"}));
    assert_eq!(world.annotations("a"), json!({}));
}

#[test]
fn a_node_without_a_provider_id_is_found_by_its_byte_swapped_system_uuid() {
    let (vcenter, world) = given();
    let uuid = vcenter.uuid(LONE_VM).to_uppercase();
    let head = [
        6..8,
        4..6,
        2..4,
        0..2,
        8..9,
        11..13,
        9..11,
        13..14,
        16..18,
        14..16,
    ];
    let swapped = head.map(|part| &uuid[part]).concat() + &uuid[18..];
    assert_ne!(swapped, uuid);
    world.create_node("b", json!({}));
    let status = json!({"status": {"nodeInfo": {"systemUUID": swapped}}});
    world.patch_node("b/status", status);

    declare(&world, &vcenter, json!({"host": "Host"}));

    world.wait_for_labels("b", json!({"host": "DC0_H0"}));
}

#[test]
fn a_migrated_vm_is_relabelled_and_foreign_labels_stay() {
    let (vcenter, world, _) = converged();
    world.patch_node("a", json!({"metadata": {"labels": {"team": "edge"}}}));
    vcenter.admin(&["attach", "DC0_C0_H2", "rack", "r2"]);

    vcenter.admin(&["migrate", VM, "DC0_C0_H2", POOL]);

    let labels = json!({"host": "DC0_C0_H2", "rack": "r2", "team": "edge"});
    world.wait_for_labels("a", labels);
}

#[test]
fn a_vcenter_that_is_down_removes_nothing() {
    let (vcenter, world, labels) = converged();

    vcenter.admin(&["down"]);
    world.wait_for("SourcesReachable=Unknown/CloudUnreachable");
    assert_eq!(world.labels("a"), labels);

    vcenter.admin(&["migrate", VM, "DC0_C0_H1", POOL]);
    vcenter.admin(&["up"]);
    let labels = with(labels, json!({"host": "DC0_C0_H1"}));
    world.wait_for_labels("a", labels.clone());
    world.wait_for("Ready=True");

    drop(vcenter);
    world.wait_for("SourcesReachable=Unknown/CloudUnreachable");
    assert_eq!(world.labels("a"), labels);
}

#[test]
fn a_vm_that_is_gone_removes_nothing() {
    let (vcenter, world, labels) = converged();

    vcenter.admin(&["destroy", VM]);

    world.wait_for("NodesSynced=False/InstanceNotFound");
    assert_eq!(world.status()["problems"][0]["node"], "a");
    assert_eq!(world.labels("a"), labels);
}

#[test]
fn nothing_is_sent_to_a_vcenter_whose_certificate_is_not_trusted() {
    let (vcenter, world) = given();
    let mut without_ca = vcenter.credentials();
    without_ca.as_object_mut().unwrap().remove("ca.crt");
    world
        .cluster
        .delete("/api/v1/namespaces/lbsteward-system/secrets/vsphere");
    world.secret("vsphere", without_ca);

    declare(&world, &vcenter, json!({"host": "Host"}));

    let message = world.wait_for("SourcesReachable=Unknown/CloudUnreachable");
    assert_mentions(&message, &["certificate"]);
    assert_eq!(vcenter.calls(), [""; 0]);

    world.secret("vsphere", vcenter.credentials());
    world.wait_for_labels("a", json!({"host": "DC0_C0_H0"}));
}

#[test]
fn sessions_are_reused_renewed_and_closed() {
    let (vcenter, world, labels) = converged();
    let first = vcenter.sessions();
    assert_eq!((first.soap.len(), first.rest.len()), (1, 1));
    vcenter.next_reading();
    assert_eq!(vcenter.sessions(), first);

    for (expiry, host) in [("expire-soap", "DC0_C0_H1"), ("expire-rest", "DC0_C0_H2")] {
        vcenter.admin(&[expiry]);
        vcenter.admin(&["migrate", VM, host, POOL]);
        world.wait_for_labels("a", with(labels.clone(), json!({"host": host})));
        vcenter.next_reading();
        let renewed = vcenter.sessions();
        assert_eq!((renewed.soap.len(), renewed.rest.len()), (1, 1), "{expiry}");
    }

    world.operator.stop();
    assert_eq!(vcenter.sessions(), Sessions::default());
}

#[test]
fn deleting_the_resource_removes_its_labels_and_closes_its_sessions() {
    let (vcenter, world, _) = converged();

    world.undeclare();

    world.wait_for_labels("a", json!({}));
    eventually_eq(|| vcenter.sessions(), Sessions::default());
}

#[test]
fn a_wrong_password_is_reported_and_no_secret_is_shown() {
    let (vcenter, world, labels) = converged();
    let Sessions { soap, rest } = vcenter.sessions();

    let wrong = with(vcenter.credentials(), json!({"password": "swordfish"}));
    world.secret("vsphere", wrong);

    let message = world.wait_for("SourcesReachable=False/AccessDenied");
    assert_mentions(&message, &["InvalidLogin"]);
    assert_eq!(world.labels("a"), labels);
    assert_eq!(vcenter.sessions(), Sessions::default());
    let events = || world.cluster.get("/api/v1/events").to_string();
    let events = eventually("an Event", events, |all| all.contains("InvalidLogin"));
    let shown = format!("{}{}{events}", world.operator.log(), world.status());
    for secret in ["swordfish", "hunter2", &soap[0], &rest[0]] {
        assert!(!shown.contains(secret), "{secret} is in:\n{shown}");
    }

    world.secret("vsphere", vcenter.credentials());
    world.wait_for("Ready=True");
}

#[test]
fn calls_do_not_grow_with_nodes() {
    let (vcenter, world, _) = converged();
    let for_one = vcenter.next_reading();

    for n in 1..12 {
        let vm = format!("DC0_C0_RP0_VM{n}");
        join(&world, &vcenter, &format!("n{n}"), &vm);
    }

    eventually_eq(|| world.status()["synced"].take(), 12);
    assert_eq!(world.labels("n11")["rack"], "r1");
    assert_eq!(vcenter.next_reading(), for_one);
}

#[test]
fn the_example_labels_nodes_with_the_key_that_its_routers_spread_over() {
    let (vcenter, world) = given();
    let example = std::fs::read_to_string(in_repo("manifests/examples/spread-routers.yaml"));
    let example = example
        .unwrap()
        .replace("https://vcenter.example.com", &vcenter.server);

    let created = world
        .cluster
        .kubectl(&["create", "-f", "-", "-o", "json"], &example);

    let key = "example.com/hypervisor";
    assert_mentions(&created.success(), &[&format!(r#""topologyKey": "{key}""#)]);
    world.wait_for_labels("a", json!({key: "DC0_C0_H0"}));
}
