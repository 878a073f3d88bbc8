//! Tests the scope rule of an ExposurePolicy, its exceptions, and `onViolation: Block`.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    scene::{INTERNAL, Scene, assert_mentions, built},
    simulation::{AWS, LBC, POOL, Simulation, all, annotated, automatic, on_aws, scoped},
};
use crate::{
    api::{AwsType, Scope},
    ledger::LEDGER,
    plan::{Role, plan_policy_only},
    platform::Platform,
    report::{StatusInput, evaluate_declared, policy_status},
};

fn block() -> Value {
    json!({"onViolation": "Block"})
}

#[test]
fn a_service_is_certainly_internal_only_where_every_controller_that_might_take_it_agrees() {
    let (scheme, kind) = (&*format!("{AWS}scheme"), &*format!("{AWS}type"));
    let (gke, gcp) = (
        "networking.gke.io/load-balancer-type",
        "cloud.google.com/load-balancer-type",
    );
    let azure = "service.beta.kubernetes.io/azure-load-balancer-internal";
    let openstack = "service.beta.kubernetes.io/openstack-internal-load-balancer";
    let (internal, external) = (Some(Scope::Internal), Some(Scope::External));
    for (platform, class, annotations, expected) in [
        ("aws", None, json!({INTERNAL: "true"}), internal),
        ("aws", None, json!({INTERNAL: "0.0.0.0/0"}), internal),
        ("aws", None, json!({scheme: "internal"}), external),
        ("aws", None, json!({INTERNAL: "False"}), None),
        (
            "aws",
            None,
            json!({INTERNAL: "true", scheme: "internet-facing"}),
            None,
        ),
        (
            "aws",
            None,
            json!({kind: "external", scheme: "internal"}),
            internal,
        ),
        ("aws", Some(LBC), json!({}), None),
        (
            "aws",
            Some(LBC),
            json!({INTERNAL: "true", scheme: "internet-facing"}),
            external,
        ),
        (
            "aws",
            Some("eks.amazonaws.com/nlb"),
            json!({INTERNAL: "true"}),
            None,
        ),
        (
            "aws",
            Some("example.com/other"),
            json!({scheme: "internal"}),
            None,
        ),
        ("azure", None, json!({azure: "true"}), internal),
        ("azure", None, json!({azure: "True"}), external),
        ("azure", None, json!({INTERNAL: "true"}), external),
        ("gcp", None, json!({gke: "Internal"}), internal),
        ("gcp", None, json!({gke: "External", gcp: "Internal"}), None),
        (
            "gcp",
            Some("networking.gke.io/l4-regional-external"),
            json!({gcp: "Internal"}),
            external,
        ),
        (
            "openstack",
            None,
            json!({openstack: "true", "loadbalancer.openstack.org/load-balancer-id": "x"}),
            None,
        ),
        ("none", None, json!({POOL: "private"}), None),
    ] {
        let service =
            json!({"metadata": {"annotations": annotations}, "spec": {"loadBalancerClass": class}});
        let profile = Platform::of_name(platform).unwrap().profile();
        let scope =
            (profile.certain_scope)(profile, &serde_json::from_value(service.clone()).unwrap());
        assert_eq!(scope, expected, "{service} on {platform}");
    }
}

#[test]
fn block_creates_no_public_load_balancer_and_report_does() {
    for (policy, names) in [(block(), ""), (json!({}), "public-lb")] {
        let mut simulation = Simulation::new(Platform::Aws, json!({}));
        simulation.scene.restrict(policy);
        simulation.settle();
        simulation.expect(
            "PolicyCompliant=False/ScopeNotAllowed",
            "ExposurePolicy private",
        );
        assert_eq!(simulation.names(), names);
    }
}

#[test]
fn a_live_public_load_balancer_stays_and_is_edited_but_is_neither_replaced_nor_created_again() {
    let mut simulation = Simulation::serving(Platform::Aws, automatic());
    simulation.scene.restrict(block());
    simulation.edit(annotated("example.com/note", "x"));
    assert_eq!(
        simulation
            .annotation("public-lb", "example.com/note")
            .unwrap(),
        "x"
    );
    simulation.edit(on_aws(json!({"type": "NLB"})));
    simulation.expect(
        "UpToDate=False/ReplacementRequired",
        "ExposurePolicy private",
    );
    assert_eq!(simulation.names(), "public-lb*");
    simulation.delete("public-lb");
    simulation.edit(json!({"tags": {"dept": "R&D"}}));
    assert_eq!(simulation.names(), "");
}

#[test]
fn block_holds_back_an_edit_that_would_make_it_public_on_every_platform() {
    for platform in [
        Platform::Aws,
        Platform::Azure,
        Platform::Gcp,
        Platform::OpenStack,
        Platform::Ibm,
    ] {
        let mut simulation = Simulation::serving(platform, all([automatic(), scoped("Internal")]));
        simulation.scene.restrict(block());
        simulation.edit(scoped("External"));
        simulation.expect("PolicyCompliant=False/ScopeNotAllowed", "asks for a public");
        assert_eq!(
            (&*simulation.names(), simulation.is_public("public-lb")),
            ("public-lb*", false)
        );
    }
}

#[test]
fn the_old_public_load_balancer_counts_until_it_is_gone() {
    let mut simulation = Simulation::serving(Platform::Aws, automatic());
    simulation.scene.restrict(block());
    simulation.edit(scoped("Internal"));
    assert_eq!(simulation.names(), "public-lb public-lb-2*");
    simulation.expect(
        "PolicyCompliant=False/ScopeNotAllowed",
        "Service public-lb has a public",
    );
    simulation.drain();
    simulation.expect("PolicyCompliant=True", "");
}

#[test]
fn an_exception_applies_only_to_the_named_object_and_until_it_expires() {
    let (past, future) = ("1970-01-01T01:00:00Z", "1970-01-01T01:00:01Z");
    for (exception, verdict, words) in [
        (json!({"namespace": "ingress"}), "True", ""),
        (
            json!({"namespace": "ingress", "name": "public"}),
            "True",
            "",
        ),
        (
            json!({"namespace": "ingress", "name": "public-lb", "expires": future}),
            "True",
            "",
        ),
        (
            json!({"namespace": "ingress", "name": "pub"}),
            "False",
            "give it an exception",
        ),
        (
            json!({"namespace": "edge"}),
            "False",
            "give it an exception",
        ),
        (
            json!({"namespace": "ingress", "expires": past}),
            "False",
            past,
        ),
    ] {
        let mut simulation = Simulation::serving(Platform::Aws, json!({}));
        simulation
            .scene
            .restrict(json!({"exceptions": [exception], "onViolation": "Block"}));
        simulation.settle();
        simulation.expect(&format!("PolicyCompliant={verdict}"), words);
        assert_eq!(simulation.names(), "public-lb*");
    }
}

#[test]
fn someone_elses_service_is_checked_as_read_back_whatever_its_ledger_says_and_is_never_written() {
    for ledger in ["{", r#"{"v":1,"platform":"azure"}"#] {
        let mut scene = Scene::unconverged(json!({}));
        scene.restrict(block());
        let service = json!({"metadata": {"name": "web", "annotations": {INTERNAL: "true", LEDGER: ledger}}, "spec": {"type": "LoadBalancer"}});
        scene.observed.services = vec![Arc::new(serde_json::from_value(service).unwrap())];
        scene
            .observed
            .syncs
            .entry("web".into())
            .or_default()
            .balancer = Some(built("lb", AwsType::Classic, Scope::External, &[]).summary);
        let plan = plan_policy_only(&scene.cluster, &scene.observed);
        assert!(plan.role == Role::Reader && plan.writes.is_empty());
        assert_mentions(
            &evaluate_declared(&scene.cluster, &plan).verdict().message,
            &["annotated internal, but"],
        );
    }
}

#[test]
fn an_ingress_controller_with_no_service_is_not_counted_as_compliant() {
    let mut scene = Scene::unconverged(json!({"tags": {"dept": "R&D"}}));
    scene.restrict(json!({}));
    let object = scene.compliance();
    let status = policy_status(
        &scene.cluster.policies.exposure[0].header,
        StatusInput {
            objects: &[object].into_iter().collect(),
            unlisted: None,
            now: scene.observed.now,
        },
        None,
    );
    assert_eq!((status.matched, status.compliant), (1, 0));
}
