//! Tests the Services that lbsteward creates and owns.

use std::collections::BTreeMap;

use kube::ResourceExt;
use serde_json::{Value, json};

use super::{
    scene::{INTERNAL, Scene, TAGS, load_balancer},
    simulation::{AWS, LBC, annotated, scoped},
};
use crate::{
    condition::{ConditionValue, Reason},
    ledger::LEDGER,
    platform::Platform,
};

#[test]
fn a_spec_that_cannot_be_honoured_creates_nothing_and_names_the_cause() {
    let annotations = |annotations: Value| json!({"service": {"annotations": annotations}});
    let many: BTreeMap<_, _> = (0..49).map(|n| (format!("k{n}"), "")).collect();
    for (spec, reason, cause) in [
        (
            json!({"tags": {"dept": "R&D"}}),
            Reason::InvalidTag,
            "spec.tags",
        ),
        (
            annotations(json!({TAGS: "a = 1"})),
            Reason::InvalidTag,
            "trailing space",
        ),
        (json!({"tags": many}), Reason::TooManyTags, "only 48 fit"),
        (
            json!({"selector": null}),
            Reason::InvalidSpec,
            "spec.selector",
        ),
        (
            json!({"ports": [{"port": 80}, {"port": 81}]}),
            Reason::InvalidSpec,
            "spec.ports[0].name",
        ),
        (
            json!({"ports": [{"port": 80, "targetPort": "80"}]}),
            Reason::InvalidSpec,
            "targetPort",
        ),
        (
            json!({"service": {"labels": {"a": "b c"}}}),
            Reason::InvalidSpec,
            "\"b c\"",
        ),
        (
            json!({"service": {"loadBalancerIP": "10.0.0"}}),
            Reason::InvalidSpec,
            "loadBalancerIP",
        ),
        (
            annotations(json!({"a b": ""})),
            Reason::InvalidSpec,
            "\"a b\"",
        ),
        (
            annotations(json!({"a": "x".repeat(200_000)})),
            Reason::InvalidSpec,
            "limit",
        ),
        (
            annotations(json!({"lbsteward.io/ledger": "{}"})),
            Reason::InvalidSpec,
            "reserved",
        ),
        (
            load_balancer(json!({"providerParameters": {"type": "GCP"}})),
            Reason::InvalidSpec,
            "GCP",
        ),
    ] {
        let mut scene = Scene::new(spec);
        let ConditionValue {
            reason: actual,
            message,
            ..
        } = scene.converge().admitted;
        assert_eq!(
            (actual, scene.observed.services.len()),
            (reason, 0),
            "{message}"
        );
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_dropped_key_is_remembered_until_the_cloud_is_seen_without_it() {
    let mut scene = Scene::new(json!({"tags": {"a": "1", "b": "2", "red-hat-x": "3"}}));
    scene.edit(json!({"tags": {"b": null, "red-hat-x": null}}));
    assert_eq!(
        (scene.annotation(TAGS), scene.removing()),
        (Some("a=1"), vec!["b".into()])
    );

    scene.edit(json!({"tags": {"a": null, "b": "4"}}));
    assert_eq!(
        (scene.annotation(TAGS), scene.removing()),
        (Some("b=4"), vec!["a".into()])
    );
}

#[test]
fn a_dropped_key_that_someone_else_then_writes_is_not_removed() {
    let mut scene = Scene::new(json!({"tags": {"a": "1"}}));
    scene.edit(json!({"tags": null}));
    scene.tamper(json!({"metadata": {"annotations": {TAGS: "a=theirs"}}}));
    assert_eq!(
        (scene.annotation(TAGS), scene.removing()),
        (Some("a=theirs"), vec![])
    );
}

#[test]
fn node_ports_follow_a_rename_and_a_renumbering_and_foreign_ports_stay() {
    let mut scene = Scene::new(json!({}));
    let mut ports = scene.service()["spec"]["ports"].clone();
    (ports[0]["nodePort"], ports[1]["nodePort"]) = (json!(30080), json!(30443));
    let foreign = json!({"name": "ssh", "port": 22, "protocol": "TCP"});
    scene.tamper(json!({"spec": {"ports": [ports[0], ports[1], foreign]}}));

    scene.edit(json!({"ports": [{"name": "web", "port": 80}, {"name": "https", "port": 8443}]}));
    let ports = &scene.service()["spec"]["ports"];
    assert_eq!(
        (&ports[0]["nodePort"], &ports[1]["nodePort"]),
        (&json!(30080), &json!(30443))
    );
    assert_eq!(ports[2], foreign);
}

#[test]
fn a_hand_edit_of_the_scope_is_drift_and_an_injected_class_is_no_edit() {
    let mut scene = Scene::new(load_balancer(json!({"scope": "Internal"})));
    let plan = scene.tamper(json!({
        "metadata": {"annotations": {INTERNAL: null}},
        "spec": {"loadBalancerClass": "example.com/lb"},
    }));
    assert!(plan.pending.is_none());
    assert_eq!(scene.annotation(INTERNAL), Some("true"));
    assert_eq!(
        scene.service()["spec"]["loadBalancerClass"],
        "example.com/lb"
    );
}

#[test]
fn the_wrong_platform_cannot_strip_a_live_service() {
    let mut scene = Scene::new(load_balancer(json!({"scope": "Internal"})));
    let before = scene.service();
    scene.cluster.platform = Platform::Azure.into();
    assert_eq!(scene.converge().admitted.reason, Reason::Conflict);
    assert_eq!(scene.service(), before);
}

#[test]
fn retain_takes_effect_even_if_the_spec_is_invalid() {
    let mut scene = Scene::new(json!({}));
    assert_eq!(scene.observed.services[0].owner_references().len(), 1);
    scene.edit(json!({"deletionPolicy": "Retain", "tags": {"dept": "R&D"}}));
    assert_eq!(scene.observed.services[0].owner_references(), []);
}

/// Existing ledgers hold these strings. If their spelling changed, every load balancer would appear
/// to need a replacement.
#[test]
fn the_ledgers_strings_for_what_was_built_never_change() {
    let aws = |changed: Value| {
        let mut built = json!({
            "scope": "External", "type": "Classic", "subnets": "none", "eipAllocations": "none",
            "targetType": "instance", "name": "none", "privateIPv4Addresses": "none",
            "loadBalancerClass": "none",
        });
        json_patch::merge(&mut built, &changed);
        built
    };
    let with = |suffix: &str, value: &str| annotated(&format!("{AWS}{suffix}"), value);
    let lbc = json!({"type": "NLB (AWS Load Balancer Controller)", "targetType": "ip"});
    let plain = json!({"scope": "External", "loadBalancerClass": "none"});
    for (platform, spec, words) in [
        ("aws", scoped("Internal"), aws(json!({"scope": "Internal"}))),
        ("aws", with("type", "nlb"), aws(json!({"type": "NLB"}))),
        ("aws", with("type", "nlb-ip"), aws(lbc)),
        (
            "aws",
            with("subnets", "b, a"),
            aws(json!({"subnets": "a,b"})),
        ),
        (
            "aws",
            json!({"service": {"loadBalancerClass": LBC}}),
            aws(json!({"loadBalancerClass": "service.k8s.aws/nlb"})),
        ),
        (
            "openstack",
            json!({}),
            json!({"scope": "External", "loadBalancerIP": "none", "loadBalancerClass": "none"}),
        ),
        ("azure", json!({}), plain.clone()),
        ("gcp", json!({}), plain.clone()),
        ("ibm", json!({}), plain.clone()),
        ("powervs", json!({}), plain.clone()),
        ("vsphere", json!({}), plain.clone()),
        ("none", json!({}), plain),
    ] {
        let mut scene = Scene::unconverged(spec);
        scene.cluster.platform = Platform::of_name(platform).unwrap().into();
        scene.converge();
        let ledger: Value = serde_json::from_str(scene.annotation(LEDGER).unwrap()).unwrap();
        assert_eq!(
            (&ledger["platform"], &ledger["built"]),
            (&json!(platform), &words)
        );
    }
}
