//! Tests what is deleted with an IngressController, and what stops the garbage collector from
//! deleting its Service.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::scene::Scene;
use crate::plan::{
    Step, Write,
    deletion::{self, DeletionPropagation, FINALIZER, KeepReason},
    openshift::native,
};

fn scene(spec: Value) -> Scene {
    let mut scene = Scene::unconverged(spec);
    scene.observed.namespace.uid = Some("namespace-uid".into());
    scene.converge();
    scene
}

fn owners(metadata: &ObjectMeta) -> Vec<&str> {
    let references = metadata.owner_references.iter().flatten();
    references.map(|it| it.uid.as_str()).collect()
}

fn drop_owner(scene: &mut Scene, kind: &str) {
    let service = Arc::make_mut(&mut scene.observed.services[0]);
    service.owner_references_mut().retain(|it| it.kind != kind);
}

fn at(second: u8) -> Option<Time> {
    Some(Time(
        format!("2026-01-01T00:00:{second:02}Z").parse().unwrap(),
    ))
}

#[test]
fn a_service_has_its_namespace_as_a_second_owner_until_it_is_retained() {
    let mut scene = scene(json!({}));
    assert_eq!(
        owners(&scene.observed.services[0].metadata),
        ["1", "namespace-uid"]
    );
    assert_eq!(deletion::protect(&scene.controller, &scene.observed), []);

    scene.edit(json!({"deletionPolicy": "Retain"}));

    assert_eq!(scene.observed.services[0].metadata.owner_references, None);
}

#[test]
fn a_missing_or_restored_reference_to_the_namespace_is_the_first_thing_repaired() {
    for is_restored in [false, true] {
        let mut scene = scene(json!({}));
        if is_restored {
            scene.observed.namespace.uid = Some("another".into());
        } else {
            drop_owner(&mut scene, "Namespace");
        }

        let writes = deletion::protect(&scene.controller, &scene.observed);

        let [Write::Service(Step::Update { next, .. })] = &writes[..] else {
            panic!("{writes:?}");
        };
        let namespace = scene.observed.namespace.uid.as_deref().unwrap();
        assert_eq!(owners(&next.metadata), ["1", namespace]);
    }
}

#[test]
fn only_a_deletion_that_cannot_be_an_orphaning_deletes_the_service() {
    use DeletionPropagation::{Foreground, Orphan};
    // Each case has the deletion policy, an additional finalizer, the propagation that the watch
    // saw, whether the Service still has its owner reference, and the reason to keep the Service.
    for (policy, finalizer, seen, is_referenced, expected) in [
        ("Delete", None, None, true, None),
        ("Delete", Some("foregroundDeletion"), None, false, None),
        ("Delete", None, Some(Foreground), false, None),
        (
            "Delete",
            Some("orphan"),
            None,
            true,
            Some(KeepReason::Orphaned),
        ),
        (
            "Delete",
            Some("orphan"),
            Some(Foreground),
            true,
            Some(KeepReason::Orphaned),
        ),
        (
            "Delete",
            None,
            Some(Orphan),
            true,
            Some(KeepReason::Orphaned),
        ),
        ("Delete", None, None, false, Some(KeepReason::MaybeOrphaned)),
        (
            "Retain",
            None,
            Some(Foreground),
            true,
            Some(KeepReason::Retained),
        ),
    ] {
        let mut scene = scene(json!({}));
        scene.patch_spec(&json!({"deletionPolicy": policy}));
        scene.controller.metadata.deletion_timestamp = at(0);
        scene
            .controller
            .finalizers_mut()
            .extend(finalizer.map(String::from));
        if !is_referenced {
            drop_owner(&mut scene, "IngressController");
        }

        let kept = deletion::why_kept(&scene.controller, &scene.observed, seen);

        assert_eq!(kept, expected, "{policy} {finalizer:?} {seen:?}");
    }
}

#[test]
fn a_deletion_is_an_uninstall_if_the_crd_is_terminating_missing_or_created_since() {
    let mut controller = scene(json!({})).controller;
    controller.metadata.deletion_timestamp = at(10);
    let crd = |created, deletion_timestamp| ObjectMeta {
        creation_timestamp: at(created),
        deletion_timestamp,
        ..ObjectMeta::default()
    };
    for (crd, expected) in [
        (Some(crd(0, None)), false),
        (Some(crd(0, at(9))), true),
        (Some(crd(0, at(20))), true),
        (Some(crd(10, None)), true),
        (Some(crd(20, None)), true),
        (None, true),
    ] {
        assert_eq!(
            deletion::is_uninstall(&controller, crd.as_ref()),
            expected,
            "{crd:?}"
        );
    }
}

#[test]
fn the_finalizer_is_there_exactly_while_a_deletion_has_something_to_delete() {
    const OTHER: &str = "example.com/other";
    // Each case has the deletion policy, the current finalizers, whether the Service has an owner
    // reference to the IngressController, whether the plan will own a Service, and the new
    // finalizers if they change.
    let cases: [(_, &[&str], _, _, Option<&[&str]>); 7] = [
        ("Delete", &[OTHER], false, true, Some(&[OTHER, FINALIZER])),
        ("Delete", &[], true, false, Some(&[FINALIZER])),
        ("Delete", &[FINALIZER, OTHER], true, true, None),
        ("Delete", &[native::FINALIZER], true, true, None),
        ("Delete", &[], false, false, None),
        ("Delete", &[FINALIZER], false, false, Some(&[])),
        ("Retain", &[FINALIZER, OTHER], true, true, Some(&[OTHER])),
    ];
    for case @ (policy, finalizers, is_referenced, will_own, expected) in cases {
        let mut scene = scene(json!({}));
        scene.patch_spec(&json!({"deletionPolicy": policy}));
        scene.controller.metadata.finalizers =
            Some(finalizers.iter().map(|&it| it.into()).collect());
        if !is_referenced {
            drop_owner(&mut scene, "IngressController");
        }

        let next = deletion::with_updated_finalizer(&scene.controller, &scene.observed, will_own);

        assert_eq!(
            json!(next.map(|it| it.metadata.finalizers)),
            json!(expected),
            "{case:?}"
        );
    }
}
