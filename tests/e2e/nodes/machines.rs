//! `lbsteward nodes` with Cluster API's Machines as its source.

use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::harness::{
    Machines, NodeWorld, Outcome, Request, World, assert_mentions, eventually, eventually_eq,
    items, lbsteward, text, with,
};

/// The API server puts this taint on every new Node.
const NOT_READY: &str = "node.kubernetes.io/not-ready=:NoSchedule";

/// Installs Cluster API's Machine CRD, and creates the Node `a`, which has no Machine yet.
fn cluster_api(version: &'static str) -> (NodeWorld, Machines) {
    let world = NodeWorld::new();
    let machines = Machines::install(world.cluster, version, "default");
    world.create_node("a", json!({}));
    (world, machines)
}

fn everything() -> Value {
    json!({"machines": {"labels": ["*"], "annotations": ["*"], "taints": true}})
}

fn labelled(labels: Value) -> Value {
    json!({"metadata": {"labels": labels}})
}

fn tainted(taints: &str) -> Value {
    json!({"metadata": {"annotations": {"lbsteward.io/taints": taints}}})
}

/// Returns the taints of Node `a`, sorted, each as `key=value:Effect`.
fn taints(world: &NodeWorld) -> Vec<String> {
    let node = world.node("a");
    let describe = |it: &Value| {
        let value = it["value"].as_str().unwrap_or_default();
        format!("{}={value}:{}", text(&it["key"]), text(&it["effect"]))
    };
    let mut taints: Vec<_> = items(&node["spec"]["taints"])
        .iter()
        .map(describe)
        .collect();
    taints.sort();
    taints
}

/// Parses the output of [`VIEW_KUBECONFIG`]: an administrator's kubeconfig with the CA certificate
/// and the token embedded.
fn kubeconfig(outcome: Outcome) -> Value {
    serde_json::from_str(&outcome.success()).expect("a kubeconfig")
}

const VIEW_KUBECONFIG: [&str; 5] = ["config", "view", "--raw", "--flatten", "--output=json"];

fn selected_metadata_follows_the_machine(version: &'static str) {
    let (world, machines) = cluster_api(version);
    let compartment = "oci.oraclecloud.com/compartment-id";
    let metadata = json!({
        "labels": {"example.com/pool": "edge", "other.io/pool": "no"},
        "annotations": {
            compartment: "ocid1..a", "other.io/note": "no",
            "lbsteward.io/taints": "edge=yes:NoSchedule, spot:PreferNoSchedule",
        },
    });
    machines.create("a", json!({"metadata": metadata}));
    let source = json!({"labels": ["example.com/*"], "annotations": [compartment], "taints": true});
    world.declare(json!({"machines": source}));

    world.wait_for("Ready=True");
    assert_eq!(world.labels("a"), json!({"example.com/pool": "edge"}));
    assert_eq!(world.annotations("a"), json!({compartment: "ocid1..a"}));
    assert_eq!(
        taints(&world),
        ["edge=yes:NoSchedule", NOT_READY, "spot=:PreferNoSchedule"]
    );

    let moved = labelled(json!({"example.com/pool": null, "example.com/rack": "4"}));
    machines.patch("a", with(moved, tainted("edge=no:NoSchedule")));
    world.wait_for_labels("a", json!({"example.com/rack": "4"}));
    assert_eq!(taints(&world), ["edge=no:NoSchedule", NOT_READY]);
}

#[test]
fn selected_metadata_follows_a_v1beta1_machine() {
    selected_metadata_follows_the_machine("v1beta1");
}

#[test]
fn selected_metadata_follows_a_v1beta2_machine() {
    selected_metadata_follows_the_machine("v1beta2");
}

#[test]
fn spec_taints_are_copied_except_those_for_initialisation() {
    let (world, machines) = cluster_api("v1beta2");
    let declared = json!([
        {"key": "gpu", "value": "a100", "effect": "NoExecute", "propagation": "Always"},
        {"key": "booting", "effect": "NoSchedule", "propagation": "OnInitialization"},
    ]);
    machines.create(
        "a",
        with(
            tainted("edge:NoSchedule"),
            json!({"spec": {"taints": declared}}),
        ),
    );
    world.declare(everything());

    eventually_eq(
        || taints(&world),
        ["edge=:NoSchedule", "gpu=a100:NoExecute", NOT_READY],
    );
    assert_eq!(world.annotations("a"), json!({}));
}

#[test]
fn the_machines_value_wins_and_the_original_is_restored_when_the_key_is_dropped() {
    let (world, machines) = cluster_api("v1beta2");
    let theirs = json!({"pool": "theirs", "team": "theirs"});
    let taint = json!({"key": "pool", "value": "theirs", "effect": "NoSchedule"});
    let metadata = json!({"labels": theirs, "annotations": theirs});
    world.patch_node(
        "a",
        json!({"metadata": metadata, "spec": {"taints": [taint]}}),
    );
    let ours = json!({"pool": "ours", "rack": "4"});
    let machine = json!({"metadata": {"labels": ours, "annotations": ours}});
    machines.create(
        "a",
        with(machine, tainted("pool=ours:NoSchedule,rack:NoSchedule")),
    );

    world.declare(everything());
    world.wait_for_labels("a", with(theirs.clone(), ours.clone()));
    assert_eq!(world.annotations("a"), with(theirs.clone(), ours.clone()));
    assert_eq!(taints(&world), ["pool=ours:NoSchedule", "rack=:NoSchedule"]);

    world.patch_node("a", labelled(json!({"rack": null})));
    world.wait_for_labels("a", with(theirs.clone(), ours));

    world.operator.restart();
    world.declare(json!({"machines": {}}));
    world.wait_for_labels("a", theirs.clone());
    assert_eq!(world.node("a")["metadata"]["annotations"], theirs);
    assert_eq!(taints(&world), ["pool=theirs:NoSchedule"]);
}

#[test]
fn only_selected_nodes_are_labelled_and_a_deselected_node_loses_the_labels() {
    let (world, machines) = cluster_api("v1beta2");
    world.create_node("b", labelled(json!({"role": "router"})));
    for node in ["a", "b"] {
        machines.create(node, labelled(json!({"rack": node})));
    }
    let selector = json!({"nodeSelector": {"matchLabels": {"role": "router"}}});
    world.declare(with(everything(), selector));

    world.wait_for("Ready=True");
    assert_eq!(world.labels("a"), json!({}));
    assert_eq!(world.labels("b"), json!({"role": "router", "rack": "b"}));

    world.patch_node("b", labelled(json!({"role": "worker"})));
    world.wait_for_labels("b", json!({"role": "worker"}));
}

#[test]
fn keys_that_cluster_api_manages_are_left_alone() {
    let (world, machines) = cluster_api("v1beta2");
    let tracked = json!({"cluster.x-k8s.io/labels-from-machine": "synced"});
    let metadata = json!({"labels": {"synced": "old"}, "annotations": tracked});
    world.patch_node("a", json!({"metadata": metadata}));
    let labels = json!({
        "synced": "new", "rack": "4", "pool": "edge",
        "node-role.kubernetes.io/worker": "", "a.node.cluster.x-k8s.io/b": "c",
    });
    machines.create("a", labelled(labels));
    world.declare(everything());
    world.wait_for_labels("a", json!({"synced": "old", "rack": "4", "pool": "edge"}));

    let tracked = json!({"cluster.x-k8s.io/labels-from-machine": "rack,synced"});
    world.patch_node("a", json!({"metadata": {"annotations": tracked}}));
    world.undeclare();
    world.wait_for_labels("a", json!({"synced": "old", "rack": "4"}));
    assert_eq!(world.annotations("a"), tracked);
}

#[test]
fn taints_that_others_add_during_a_write_survive() {
    let (world, machines) = cluster_api("v1beta2");
    machines.create("a", json!({}));
    world.declare(everything());
    world.wait_for("Ready=True");
    let (cluster, writes) = (world.cluster, Mutex::new(0..));
    world.before_each_write(move || {
        // Hold the lock until kubectl ends. An Event is a write too, so this hook can run
        // concurrently, and two concurrent `kubectl taint` commands can lose a taint.
        let mut writes = writes.lock();
        let n = writes.next().expect("an endless range");
        if n < 3 {
            let taint = format!("other-{n}:NoSchedule");
            cluster
                .kubectl(&["taint", "node", "a", &taint], "")
                .success();
        }
    });

    machines.patch("a", tainted("edge:NoSchedule"));

    let others = [
        "other-0=:NoSchedule",
        "other-1=:NoSchedule",
        "other-2=:NoSchedule",
    ];
    let all = [&["edge=:NoSchedule", NOT_READY][..], &others].concat();
    eventually_eq(|| taints(&world), all.clone());
    world.undeclare();
    eventually_eq(|| taints(&world), &all[1..]);
}

#[test]
fn a_malformed_taint_or_a_missing_machine_removes_nothing() {
    let (world, machines) = cluster_api("v1beta2");
    machines.create(
        "a",
        with(labelled(json!({"rack": "4"})), tainted("edge:NoSchedule")),
    );
    world.declare(everything());
    world.wait_for("Ready=True");
    world.traffic.forget();

    machines.patch("a", tainted("edge:Never"));
    let message = world.wait_for("NodesSynced=False/InvalidSpec");
    assert_mentions(&message, &["default/machine-a", "NoSchedule"]);
    machines.delete("a");
    world.wait_for("NodesSynced=False/InstanceNotFound");
    Machines::uninstall(world.cluster);
    assert_mentions(
        &world.wait_for("SourcesReachable=Unknown/CloudUnreachable"),
        &["Machines"],
    );

    assert_eq!(world.labels("a"), json!({"rack": "4"}));
    world.traffic.assert_none(Request::writes_node);
}

#[test]
fn neither_heartbeats_nor_a_restart_cause_a_node_write() {
    let (world, machines) = cluster_api("v1beta2");
    machines.create(
        "a",
        with(labelled(json!({"rack": "4"})), tainted("edge:NoExecute")),
    );
    world.declare(everything());
    world.wait_for("Ready=True");
    // Once a newer Node is in sync, the controller has seen all earlier changes.
    let catch_up = |node: &str, count: usize| {
        machines.create(node, json!({}));
        world.create_node(node, json!({}));
        eventually_eq(|| world.status()["synced"].take(), count);
    };
    world.traffic.forget();

    world.heartbeats("a", 30);
    catch_up("b", 2);
    world.operator.restart();
    world.heartbeats("a", 30);
    catch_up("c", 3);

    world.traffic.assert_none(Request::writes_node);
}

#[test]
fn machines_may_live_in_a_management_cluster() {
    let (world, local) = cluster_api("v1beta2");
    local.create("a", labelled(json!({"from": "here"})));
    let management = World::without_operator();
    let machines = Machines::install(management.cluster, "v1beta1", &management.namespace);
    machines.create("a", labelled(json!({"from": "management"})));
    let config = kubeconfig(management.cluster.kubectl(&VIEW_KUBECONFIG, ""));
    let secret = world.secret("management", json!({"value": config.to_string()}));

    let source = json!({"kubeconfigSecret": secret, "namespace": management.namespace});
    world.declare(with(everything(), json!({"machines": source})));
    world.wait_for_labels("a", json!({"from": "management"}));

    machines.patch("a", labelled(json!({"from": "afar"})));
    world.wait_for_labels("a", json!({"from": "afar"}));
}

#[test]
fn a_kubeconfig_that_names_a_program_or_file_is_refused() {
    let (world, machines) = cluster_api("v1beta2");
    machines.create("a", labelled(json!({"rack": "4"})));
    let folder = tempfile::tempdir().expect("a temporary folder");
    let (file, trace) = (folder.path().join("file"), folder.path().join("trace"));
    std::fs::write(&file, "text").expect("a file");
    let program = json!({
        "apiVersion": "client.authentication.k8s.io/v1", "command": "/usr/bin/touch", "args": [trace],
    });
    let (user, cluster) = ("/users/0/user", "/clusters/0/cluster");
    let sound = kubeconfig(world.cluster.kubectl(&VIEW_KUBECONFIG, ""));

    let not_embedded = "must not refer to a program or file";
    for (part, key, value, complaint) in [
        (user, "exec", program, not_embedded),
        (user, "tokenFile", json!(file), not_embedded),
        (user, "client-key", json!(file), not_embedded),
        (user, "client-certificate", json!(file), not_embedded),
        (cluster, "certificate-authority", json!(file), not_embedded),
        (
            cluster,
            "insecure-skip-tls-verify",
            json!(true),
            "always verified",
        ),
    ] {
        let mut config = sound.clone();
        config.pointer_mut(part).expect(part)[key] = value;
        let secret = world.secret(
            &key.to_lowercase(),
            json!({"kubeconfig": config.to_string()}),
        );
        world.declare(with(
            everything(),
            json!({"machines": {"kubeconfigSecret": secret}}),
        ));
        let message = world.wait_for("SourcesReachable=False/InvalidCredentials");
        assert_mentions(&message, &[&key.to_lowercase(), complaint]);
    }
    assert!(!trace.exists());
    assert_eq!(world.labels("a"), json!({}));
}

#[test]
fn a_secret_outside_lbstewards_namespace_cannot_be_read() {
    let world = NodeWorld::new();
    let secret = json!({"namespace": "default", "name": "management"});
    world.declare(json!({"machines": {"kubeconfigSecret": secret}}));

    let message = world.wait_for("SourcesReachable=False/InvalidCredentials");
    assert_mentions(&message, &["default/management", "forbidden"]);
}

#[test]
fn deleting_the_crd_or_installing_it_again_removes_nothing_from_nodes() {
    let (world, machines) = cluster_api("v1beta2");
    let pool = json!({"pool": "edge"});
    machines.create(
        "a",
        with(labelled(pool.clone()), tainted("edge:NoSchedule")),
    );
    world.declare(everything());
    world.wait_for("Ready=True");
    let before = world.node("a");
    // The CRD must come back in a later second than the one in which the NodeMetadata was created.
    let declared_by = Timestamp::now().as_second();
    eventually_eq(|| Timestamp::now().as_second() > declared_by, true);
    let metric = |name| world.operator.metric(name, &[]);
    let passes = || metric("lbsteward_reconciles_total");

    let delete = ["delete", "crd", "nodemetadata.lbsteward.io"];
    world.cluster.kubectl(&delete, "").success();
    // A reconcile removes the gauge when it starts, and increments the counter when it ends.
    eventually_eq(|| metric("lbsteward_ready"), None);
    let so_far = passes();
    world.create_node("b", json!({}));
    eventually("another reconcile", passes, |it| *it > so_far);
    let without_crd = world.node("a");
    world.operator.stop();
    (world.cluster).install_crds(&lbsteward(&["crds"], "").success());
    world.operator.start();
    eventually_eq(|| world.operator.probe("/readyz"), Some(200));
    eventually("a reconcile", passes, Option::is_some);

    assert_eq!(without_crd, before);
    assert_eq!(world.node("a"), before);
    world.declare(everything());
    world.wait_for("SourcesReachable=True");
    world.undeclare();
    world.wait_for_labels("a", json!({}));
}
