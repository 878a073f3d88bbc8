//! Internal and external load balancers, and edits that would need a new one.

use serde_json::{Value, json};

use crate::harness::{Fault, Kind, Request, World, assert_mentions, aws, render, scoped, with};

fn annotated(annotations: Value) -> Value {
    json!({"service": {"annotations": annotations}})
}

#[test]
fn internal_scope_needs_an_annotation_on_a_platform_that_has_no_scope_setting() {
    for platform in ["vsphere", "none"] {
        assert_mentions(
            &render(platform, scoped("Internal")).refusal(),
            &["scope", "annotations"],
        );
    }
    let world = World::without_operator();
    world.operator.start_on("vsphere");
    let ingress = world.create(Kind::NeverBuilt.spec(scoped("Internal")));

    ingress.wait_for("Admitted=False/ScopeUnsupported");
    world.traffic.assert_none(Request::writes_service);

    ingress.edit(annotated(json!({"example.com/pool": "private"})));
    ingress.wait_for("Admitted=True");
    ingress.wait_for_annotation("example.com/pool", "private");
}

#[test]
fn a_scope_that_an_annotation_contradicts_creates_nothing() {
    let world = World::new();
    for (name, scope, key, value) in [
        ("a", "Internal", aws::SCHEME, "internet-facing"),
        ("b", "Internal", aws::INTERNAL, "false"),
        ("c", "External", aws::SCHEME, "internal"),
        ("d", "External", aws::INTERNAL, "0.0.0.0/0"),
    ] {
        let ingress = world.create_named(name, with(scoped(scope), annotated(json!({key: value}))));

        assert_mentions(
            &ingress.wait_for("Admitted=False/ContradictoryAnnotation"),
            &[key],
        );
    }
    world.traffic.assert_none(Request::writes_service);
}

#[test]
fn the_old_spelling_of_the_internal_annotation_counts_as_internal() {
    let world = World::new();
    let old_spelling = annotated(json!({aws::INTERNAL: "0.0.0.0/0"}));

    let ingress = world.create_ready(with(scoped("Internal"), old_spelling));

    assert_eq!(ingress.load_balancer().scheme, "internal");
    assert_eq!(ingress.status()["loadBalancer"]["scope"], "Internal");
}

#[test]
fn a_raw_internal_scheme_creates_the_service_as_internal_for_either_controller() {
    let world = World::new();

    let ingress = world.create_ready(annotated(
        json!({aws::TYPE: "nlb", aws::SCHEME: "internal"}),
    ));

    let created_with = &world.traffic.created_services()[0]["metadata"]["annotations"];
    assert_eq!(created_with[aws::INTERNAL], "true");
    assert_eq!(created_with[aws::SCHEME], "internal");
    let nlb = ingress.load_balancer();
    assert_eq!((nlb.kind, nlb.scheme.as_str()), (Kind::Nlb, "internal"));
}

#[test]
fn a_load_balancer_whose_real_scheme_differs_is_a_scope_mismatch() {
    let world = World::new();
    let public = Fault::Rewrite {
        from: "<Scheme>internal<",
        to: "<Scheme>internet-facing<",
    };
    world.traffic.inject(Request::is_aws, public);

    let ingress = world.create(Kind::Nlb.spec(scoped("Internal")));

    ingress.wait_for("UpToDate=False/ScopeMismatch");
    ingress.wait_for("Ready=False/ScopeMismatch");
    assert_eq!(ingress.status()["loadBalancer"]["scope"], "External");
}

#[test]
fn scope_changes_in_place_where_the_platform_can_do_that() {
    let world = World::without_operator();
    world.operator.start_on("gcp");
    let ingress = world.create(Kind::NeverBuilt.spec(scoped("External")));
    ingress.wait_for_service();

    ingress.edit(scoped("Internal"));

    ingress.wait_for_annotation("cloud.google.com/load-balancer-type", "Internal");
}
