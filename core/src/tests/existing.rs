//! Tests writing to Services that someone else owns.

use serde_json::json;

use super::scene::{INTERNAL, Scene, TAGS};
use crate::{
    condition::Reason,
    ledger::LEDGER,
    plan::{OwnerReverts, Step, Write, plan_policy_only},
};

/// Applies the plan for a Service that no IngressController names, and returns its tags annotation.
fn policy_only(scene: &mut Scene) -> Option<&str> {
    for write in plan_policy_only(&scene.cluster, &scene.observed).writes {
        if let Write::Service(Step::Update { next, .. }) = write {
            scene.observed.services[0] = next.into();
        }
    }
    scene.annotation(TAGS)
}

#[test]
fn the_owners_values_are_restored_when_the_spec_stops_setting_them() {
    let owners = json!({"annotations": {TAGS: "app=shop,env=dev,same=1", "a": "theirs"}, "labels": {"l": "theirs"}});
    let mut scene = Scene::existing(
        owners.clone(),
        json!({
            "tags": {"env": "prod", "same": "1", "owner": "devops"},
            "service": {"annotations": {"a": "ours", "b": "ours"}, "labels": {"l": "ours"}},
        }),
    );
    assert_eq!(
        scene.annotation(TAGS),
        Some("app=shop,env=prod,owner=devops,same=1")
    );
    assert_eq!(scene.annotation("a"), Some("ours"));

    scene.edit(json!({"tags": null, "service": null}));
    let mut metadata = scene.service()["metadata"].take();
    metadata["annotations"]
        .as_object_mut()
        .unwrap()
        .remove(LEDGER);
    assert_eq!(
        [&metadata["annotations"], &metadata["labels"]],
        [&owners["annotations"], &owners["labels"]]
    );
    assert_eq!(scene.removing(), ["owner"]);
}

#[test]
fn the_owners_tag_overrides_a_default_but_not_an_enforced_tag() {
    let mut scene = Scene::existing(
        json!({"annotations": {TAGS: "a=theirs,b=theirs"}}),
        json!({}),
    );
    scene.set_policies(json!({"p": {"defaults": {"a": "p", "c": "p"}, "enforced": {"b": "p"}}}));
    assert_eq!(scene.annotation(TAGS), Some("a=theirs,b=p,c=p"));
}

#[test]
fn no_annotation_changes_the_scope_or_type_not_even_by_being_dropped() {
    let kind = "service.beta.kubernetes.io/aws-load-balancer-type";
    let scheme = "service.beta.kubernetes.io/aws-load-balancer-scheme";
    let owners = json!({"annotations": {INTERNAL: "true", kind: "nlb"}});
    for (key, value) in [
        (INTERNAL, "false"),
        (scheme, "internet-facing"),
        (kind, "external"),
        (kind, ""),
    ] {
        let mut scene = Scene::existing(
            owners.clone(),
            json!({"service": {"annotations": {key: value}}}),
        );
        assert_eq!(
            scene.converge().admitted.reason,
            Reason::ContradictoryAnnotation,
            "{key}"
        );
        assert_eq!(
            scene.service()["metadata"]["annotations"],
            owners["annotations"]
        );
    }
    let mut scene = Scene::existing(owners.clone(), json!({"service": owners}));
    scene.edit(json!({"service": null}));
    assert_eq!(
        [scene.annotation(INTERNAL), scene.annotation(kind)],
        [Some("true"), Some("nlb")]
    );
}

#[test]
fn an_annotation_that_the_owner_keeps_reverting_is_not_written_again() {
    let mut scene = Scene::existing(json!({}), json!({"tags": {"owner": "devops"}}));
    scene.observed.reverts.contested.insert(TAGS.into());
    scene.tamper(json!({"metadata": {"annotations": {TAGS: "app=shop"}}}));
    scene.observed.reverts = OwnerReverts::default();
    let plan = scene.edit(json!({"tags": {"owner": null, "new": "1"}}));
    assert_eq!(plan.progress.unwrap().reason, Reason::DirectTagging);
    assert_eq!(
        (scene.annotation(TAGS), scene.removing()),
        (Some("app=shop"), vec!["owner".into()])
    );
}

#[test]
fn a_contested_annotation_is_still_written_until_the_owner_reverts_it_again() {
    let mut scene = Scene::existing(json!({}), json!({"tags": {"owner": "devops"}}));
    scene.observed.reverts.contested.insert(TAGS.into());
    scene.edit(json!({"tags": null}));
    assert_eq!(
        (scene.annotation(TAGS), scene.removing()),
        (None, vec!["owner".into()])
    );
}

#[test]
fn a_policy_for_all_services_keeps_what_a_deleted_ingress_controller_left() {
    let mut scene = Scene::existing(json!({}), json!({"tags": {"owner": "devops"}}));
    scene.set_policies(json!({"managed": {"enforced": {"m": "1"}}}));
    assert!(
        plan_policy_only(&scene.cluster, &scene.observed)
            .writes
            .is_empty()
    );

    scene.replace_policies(
        json!({"all": {"services": "All", "deletionPolicy": "Delete", "enforced": {"a": "1"}}}),
    );
    assert_eq!(policy_only(&mut scene), Some("a=1,m=1,owner=devops"));
    scene.replace_policies(json!({}));
    assert_eq!(policy_only(&mut scene), Some("m=1,owner=devops"));
}
