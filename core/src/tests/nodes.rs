//! Tests how a NodeMetadata labels Nodes, and how it reports its status.

use std::sync::Arc;

use k8s_openapi::{
    api::core::v1::Node,
    apimachinery::pkg::apis::meta::v1::Time,
    jiff::{SignedDuration, Timestamp},
};
use kube::ResourceExt;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::{
    api::{NodeMetadata, validate::is_label_value},
    condition::{ConditionValue, Reason},
    nodes::{
        self, CheckedNodeMetadata, Identity, Inventory, NODE_LEDGER, NodePlan, SourceKind,
        SourceStates, Vm, Vms, label_value, node_status,
    },
};

const UUID: &str = "42031234-abcd-ef01-2345-6789abcdef01";

const INSTALLED: Timestamp = Timestamp::UNIX_EPOCH;

fn declare(spec: Value) -> Vec<CheckedNodeMetadata> {
    let mut object = NodeMetadata::new("zones", serde_json::from_value(spec).unwrap());
    object.metadata.creation_timestamp = Some(Time(INSTALLED));
    vec![CheckedNodeMetadata::of(&object)]
}

/// Plans a Node in a cluster whose NodeMetadata CRD has never been reinstalled.
fn plan_node(node: &Node, declared: &[CheckedNodeMetadata], states: &SourceStates) -> NodePlan {
    nodes::plan_node(node, declared, states, Some(INSTALLED))
}

fn vsphere_spec(labels: Value) -> Value {
    let secret = json!({"namespace": "a", "name": "b"});
    json!({"vsphere": {"server": "https://vcenter.example", "credentialsSecret": secret, "labels": labels}})
}

fn vsphere(labels: Value) -> Vec<CheckedNodeMetadata> {
    declare(vsphere_spec(labels))
}

fn showing(attributes: Value) -> SourceStates {
    let mut vms = Vms::default();
    vms.add(Vm {
        id: UUID.into(),
        attributes: serde_json::from_value(attributes).unwrap(),
        ..Vm::default()
    });
    SourceStates::from([(
        ("zones".into(), SourceKind::VSphere),
        Ok(Arc::new(Inventory::Vms(vms))),
    )])
}

fn node(uuid: &str, labels: Value) -> Node {
    let node = json!({"metadata": {"name": "n", "labels": labels}, "spec": {"providerID": format!("vsphere://{uuid}")}});
    serde_json::from_value(node).unwrap()
}

#[test]
fn a_byte_swapped_uuid_finds_the_vm() {
    let node = node("34120342-CDAB-01EF-2345-6789ABCDEF01", json!({}));
    let next = plan_node(
        &node,
        &vsphere(json!({"host": "Host"})),
        &showing(json!({"Host": "esx1"})),
    )
    .next;
    assert_eq!(json!(next.labels()), json!({"host": "esx1"}));
}

#[test]
fn only_a_source_that_answered_or_a_valid_spec_removes_a_label() {
    let both = json!({"host": "Host", "rack": "Tag:rack"});
    let theirs = node(UUID, json!({"host": "theirs", "other": "theirs"}));
    let labelled = plan_node(
        &theirs,
        &vsphere(both.clone()),
        &showing(json!({"Host": "esx1", "Tag:rack": "r1"})),
    )
    .next;
    let mut nothing_found = showing(json!({}));
    nothing_found
        .values_mut()
        .for_each(|it| *it = Ok(Arc::new(Inventory::Vms(Vms::default()))));
    for (labels, states, host, rack) in [
        (&both, SourceStates::new(), "esx1", Some("r1")),
        (&both, nothing_found, "esx1", Some("r1")),
        (
            &json!({"host": "Hots"}),
            showing(json!({})),
            "esx1",
            Some("r1"),
        ),
        (&both, showing(json!({})), "esx1", None),
        (&json!({"host": "Host"}), SourceStates::new(), "esx1", None),
        (&json!({}), SourceStates::new(), "theirs", None),
    ] {
        let next = plan_node(&labelled, &vsphere(labels.clone()), &states).next;
        let label = |key| next.labels().get(key).map(String::as_str);
        assert_eq!(
            [label("host"), label("rack"), label("other")],
            [Some(host), rack, Some("theirs")],
            "{labels}"
        );
    }
    assert_eq!(plan_node(&labelled, &[], &SourceStates::new()).next, theirs);
}

/// Users' Nodes hold ledgers in this format, so every later release must read all of it.
#[test]
fn ledger_format_1_is_read_completely() {
    let mut node = node(UUID, json!({"host": "esx1", "rack": "r1"}));
    let ledger = r#"{"v":1,"owners":{"label host":"zones/vsphere","label rack":"zones/vsphere"},"originals":{"label host":"theirs"}}"#;
    node.annotations_mut()
        .insert(NODE_LEDGER.into(), ledger.into());
    let labels = |declared| {
        json!(
            plan_node(&node, declared, &SourceStates::new())
                .next
                .labels()
        )
    };
    let without_labels = vsphere(json!({}));
    assert_eq!(labels(&without_labels), json!({"host": "theirs"}));
    // This ledger does not show whether its NodeMetadata was deleted together with an earlier CRD,
    // so the labels stay.
    assert_eq!(labels(&[]), json!({"host": "esx1", "rack": "r1"}));
}

#[test]
fn entries_stay_when_the_crd_is_deleted_and_when_it_is_installed_again() {
    let (declared, states) = (
        vsphere(json!({"host": "Host"})),
        showing(json!({"Host": "esx1"})),
    );
    let theirs = node(UUID, json!({"host": "theirs"}));
    let labelled = plan_node(&theirs, &declared, &states).next;
    let reinstalled = INSTALLED + SignedDuration::from_secs(1);
    let without_it = |node, crd| nodes::plan_node(node, &[], &SourceStates::new(), crd).next;

    assert_eq!(without_it(&labelled, None), labelled);
    assert_eq!(without_it(&labelled, Some(reinstalled)), labelled);

    let mut declared_again = declared;
    declared_again[0].created = Some(reinstalled);
    let picked_up = nodes::plan_node(&labelled, &declared_again, &states, Some(reinstalled)).next;
    assert_eq!(without_it(&picked_up, Some(reinstalled)), theirs);
}

#[test]
fn an_invalid_spec_does_not_claim_that_its_sources_answered() {
    let declared = vsphere(json!({"not a key": "host"}));
    let status = node_status(&declared[0], &showing(json!({})), &[], None, INSTALLED).unwrap();
    let statuses = Vec::from_iter(status.conditions.iter().map(|it| (&*it.type_, &*it.status)));
    assert_eq!(
        statuses,
        [
            ("Admitted", "False"),
            ("SourcesReachable", "Unknown"),
            ("NodesSynced", "Unknown"),
            ("Ready", "False")
        ]
    );
}

#[test]
fn the_status_escapes_control_characters() {
    let problem = ConditionValue::no(Reason::InvalidSpec, "taint \x1b\x07\r");
    let nodes = [("n".to_owned(), vec![problem])];
    let declared = vsphere(json!({}));
    let status = node_status(&declared[0], &showing(json!({})), &nodes, None, INSTALLED).unwrap();
    let ready = status.conditions.last().unwrap();
    for message in [&status.problems[0].message, &ready.message] {
        assert!(message.ends_with(r"taint \u{1b}\u{7}\r"), "{message:?}");
    }
}

#[test]
fn values_are_mapped_the_same_in_every_release() {
    let hash = "a".repeat(56);
    assert_eq!(label_value(&hash), hash);
    assert_eq!(
        label_value("Rack 4 / Row B"),
        "Rack-4-Row-B--1a265afcdb433fe8"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_maps_to_a_legal_value_of_its_own(a in "[a-b /_.é-]{0,70}", b in "[a-b /_.é-]{0,70}") {
        let mapped = label_value(&a);
        prop_assert!(is_label_value(&mapped), "{mapped}");
        prop_assert_eq!(mapped == label_value(&b), a == b);
        prop_assert_eq!(mapped == label_value(&mapped), mapped == a);
    }
}

#[test]
fn a_label_that_lbsteward_sets_does_not_change_what_is_selected() {
    let mut spec = vsphere_spec(json!({"pool": "Host"}));
    spec["nodeSelector"] = json!({"matchLabels": {"pool": "a"}});
    let (declared, states) = (declare(spec), showing(json!({"Host": "b"})));
    let once = plan_node(&node(UUID, json!({"pool": "a"})), &declared, &states).next;
    assert_eq!(once.labels()["pool"], "b");
    assert_eq!(plan_node(&once, &declared, &states).next, once);
}

#[test]
fn a_value_that_someone_set_over_ours_stays_when_the_key_is_dropped() {
    let declared = vsphere(json!({"host": "Host"}));
    let mut node = plan_node(
        &node(UUID, json!({})),
        &declared,
        &showing(json!({"Host": "esx1"})),
    )
    .next;
    node.labels_mut().insert("host".into(), "theirs".into());
    assert_eq!(
        plan_node(&node, &[], &SourceStates::new()).next.labels()["host"],
        "theirs"
    );
}

#[test]
fn a_new_node_never_gets_the_provider_id_of_a_same_named_vm_in_an_older_listing() {
    let secret = json!({"namespace": "a", "name": "b"});
    let declared =
        declare(json!({"openstack": {"credentialsSecret": secret, "providerID": "Legacy"}}));
    let node: Node = serde_json::from_value(json!({"metadata": {"name": "worker"}})).unwrap();
    let mut vms = Vms::default();
    vms.add(Vm {
        id: UUID.into(),
        name: "worker".into(),
        ..Vm::default()
    });
    let provider_id = |vms: &Vms| {
        let states = SourceStates::from([(
            ("zones".into(), SourceKind::OpenStack),
            Ok(Arc::new(Inventory::Vms(vms.clone()))),
        )]);
        plan_node(&node, &declared, &states).next.spec?.provider_id
    };
    assert_eq!(provider_id(&vms), None);
    vms.read_for.insert(Identity::of(
        &node,
        &declared[0].sources[&SourceKind::OpenStack],
    ));
    assert_eq!(provider_id(&vms), Some(format!("openstack:///{UUID}")));
}
