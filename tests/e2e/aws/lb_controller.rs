//! Services that the AWS Load Balancer Controller serves. The tests use a stand-in for the
//! controller, or the real binary that `LBSTEWARD_TEST_LBC` names.

use serde_json::{Value, json};

use crate::harness::{
    Kind, LEDGER, NEW, OLD, Request, World, assert_mentions, aws, eventually, eventually_eq,
    in_repo, scoped, with,
};
use crate::replacement::strategies::automatic;

const CLASS: &str = "service.k8s.aws/nlb";

fn with_class(spec: Value) -> Value {
    with(json!({"service": {"loadBalancerClass": CLASS}}), spec)
}

fn annotated(suffix: &str, value: impl Into<Value>) -> Value {
    json!({"service": {"annotations": {format!("{}{suffix}", aws::PREFIX): value.into()}}})
}

/// Returns `ours` plus the tag that the controller's `--default-tags` adds.
fn tags(ours: Value) -> Value {
    with(json!({"managed-by": "lbc"}), ours)
}

#[test]
fn the_readmes_first_example_is_ready_public_and_tagged_under_either_controller() {
    let readme = std::fs::read_to_string(in_repo("README.md")).unwrap();
    let example = readme
        .split("```yaml\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let declared = json!({"environment": "prod", "owner": "devops"});
    let under_lbc = World::with_lb_controller();
    under_lbc.turn_class_injection_on();
    under_lbc.operator.start();
    for (world, kind, tags) in [
        (World::new(), Kind::Classic, declared.clone()),
        (under_lbc, Kind::Nlb, tags(declared)),
    ] {
        world.kubectl("apply -f -", example).success();

        let ingress = world.applied("classic");
        ingress.wait_until_ready();
        let built = ingress.load_balancer();
        assert_eq!((built.kind, &*built.scheme), (kind, "internet-facing"));
        built.assert_tags(tags);
        world.assert_quiet();
    }
}

#[test]
fn tags_reach_aws_through_the_annotation_even_with_an_equals_sign() {
    let world = World::with_lb_controller();
    world.operator.start();
    let ingress = world.create_ready(with_class(
        json!({"tags": {"checksum": "YQ==", "old": "x"}}),
    ));
    let created = &world.traffic.created_services()[0];
    assert_eq!(
        created["metadata"]["annotations"][aws::TAGS],
        "checksum=YQ==,old=x"
    );

    ingress.edit(json!({"tags": {"checksum": "Yg==", "old": null}}));

    ingress.wait_until_ready();
    ingress
        .load_balancer()
        .assert_tags(tags(json!({"checksum": "Yg=="})));
}

#[test]
fn drift_that_the_controllers_cache_hides_is_repaired_and_the_controller_keeps_the_repair() {
    let world = World::with_lb_controller();
    world.operator.start();
    let ingress = world.create_ready(with_class(json!({"tags": {"owner": "devops"}})));
    let nlb = ingress.load_balancer();
    for restarts in [false, true] {
        ingress.make_lb_controller_look();
        if restarts {
            world.operator.stop();
        }
        nlb.untag(&nlb.id, "owner");
        if restarts {
            world.operator.start();
        }
        nlb.wait_for_tags(tags(json!({"owner": "devops"})));
    }
    ingress.make_lb_controller_look();
    nlb.assert_tags(tags(json!({"owner": "devops"})));
}

#[test]
fn a_key_in_the_controllers_default_tags_is_not_overwritten_and_stalls_no_replacement() {
    let world = World::with_lb_controller();
    world.operator.start();
    let ingress = world.create(with_class(with(
        automatic("1s"),
        json!({"tags": {"managed-by": "us"}}),
    )));
    assert_mentions(
        &ingress.wait_for("TagsSynced=False/Contested"),
        &["managed-by", "--default-tags"],
    );

    ingress.edit(scoped("Internal"));
    eventually_eq(|| world.service_names(), [NEW]);
    ingress.edit(json!({"tags": {"managed-by": null}}));

    ingress.wait_until_ready();
    world
        .load_balancer_of(NEW)
        .assert_tags(tags(json!({"owner": "devops"})));
    world.traffic.assert_none(Request::is_aws_write);
}

#[test]
fn a_key_in_the_controllers_external_managed_tags_is_written_directly() {
    let world = World::with_lb_controller();
    world.operator.start();

    let ingress = world.create_ready(with_class(
        json!({"tags": {"external": "1", "owner": "devops"}}),
    ));

    assert_mentions(
        &ingress.wait_for("TagsSynced=True"),
        &["--external-managed-tags"],
    );
    assert_eq!(ingress.annotation(aws::TAGS), "owner=devops");
    let nlb = ingress.load_balancer();
    nlb.assert_tags(tags(json!({"external": "1", "owner": "devops"})));
    ingress.edit(json!({"tags": {"external": null}}));
    nlb.wait_for_tags(tags(json!({"owner": "devops"})));
}

#[test]
fn eks_auto_mode_builds_what_is_declared_and_its_nlb_is_verified() {
    let world = World::with_lb_controller();
    world.operator.start();
    let auto_mode = json!({"service": {"loadBalancerClass": "eks.amazonaws.com/nlb"}, "tags": {"owner": "devops"}});
    for (name, scope, scheme) in [
        ("public", "External", "internet-facing"),
        ("private", "Internal", "internal"),
    ] {
        let ingress = world.create_named(name, with(scoped(scope), auto_mode.clone()));
        ingress.wait_until_ready();
        let nlb = ingress.load_balancer();
        assert_eq!(
            (&*nlb.scheme, &*nlb.all_tags(&nlb.id)["owner"]),
            (scheme, "devops")
        );

        ingress.edit(with(
            Kind::Nlb.spec(json!({})),
            annotated("nlb-target-type", "ip"),
        ));
        ingress.wait_until_ready();
    }
}

#[test]
fn a_name_with_capitals_is_found_although_the_address_is_lowercase() {
    // Releases of the controller differ in the case of the address, so the test sets it itself.
    let world = World::new();
    let name = format!("Edge-{}", world.namespace);
    let ingress = world.create(with_class(annotated("name", &*name)));
    let service = ingress.wait_for_service();
    let nlb = world.build_as_lb_controller(&service, &name);

    world.set_address(&service, &nlb.address.to_lowercase());

    ingress.wait_until_ready();
}

#[test]
fn declaring_the_class_of_an_nlb_that_is_internal_by_accident_waits_for_approval() {
    let world = World::with_lb_controller();
    world.turn_class_injection_on();
    // This is the Service that the first release created for a spec with only a selector.
    let released = std::fs::read_to_string(in_repo("tests/fixtures/first-release-service.yaml"));
    world.kubectl("create -f -", &released.unwrap()).success();
    let internal = world.load_balancer_of(OLD);
    assert_eq!(internal.scheme, "internal");
    let ingress = world.create(json!({"replacement": {"approval": "Automatic", "drain": "1s"}}));
    world.operator.start();
    ingress.wait_for("UpToDate=False/ScopeMismatch");
    world.assert_quiet();

    ingress.edit(with_class(json!({})));

    assert_mentions(
        &ingress.wait_for("UpToDate=False/ReplacementRequired"),
        &["scope: Internal to External"],
    );
    world.wait_for_sweeps(2);
    world.traffic.assert_none(Request::writes_service);
    assert_eq!(world.load_balancer_of(OLD).id, internal.id);
    assert!(ingress.annotation(LEDGER).is_string());

    ingress.approve();
    ingress.wait_until_settled_on(NEW);
    assert_eq!(world.load_balancer_of(NEW).scheme, "internet-facing");
}

#[test]
fn an_edit_that_would_delete_or_rebuild_the_nlb_or_not_apply_to_it_is_held_back() {
    let world = World::with_lb_controller();
    world.operator.start();
    let spec = with(
        annotated("type", "external"),
        annotated("nlb-target-type", "instance"),
    );
    let ingress = world.create_ready(spec.clone());
    let nlb = ingress.load_balancer();
    world.assert_quiet();

    for (suffix, value, reason) in [
        ("nlb-target-type", Value::Null, "InvalidSpec"),
        ("nlb-target-type", json!("ip"), "ReplacementRequired"),
        ("name", json!("edge"), "ReplacementRequired"),
        (
            "private-ipv4-addresses",
            json!("10.0.1.9"),
            "ReplacementRequired",
        ),
    ] {
        ingress.edit(annotated(suffix, value));
        ingress.wait_for(&format!("UpToDate=False/{reason}"));
        ingress.edit(with(annotated(suffix, Value::Null), spec.clone()));
        ingress.wait_until_ready();
    }

    world.traffic.assert_none(Request::writes_service);
    assert_eq!(ingress.load_balancer().parts, nlb.parts);
}

#[test]
fn adding_the_type_to_the_class_replaces_nothing_and_a_scope_change_builds_a_second_nlb() {
    let world = World::with_lb_controller();
    world.operator.start();
    let ingress = world.create_ready(with_class(automatic("1h")));
    let nlb = ingress.load_balancer();

    ingress.edit(Kind::Nlb.spec(json!({})));
    ingress.wait_until_settled_on(OLD);
    ingress.edit(scoped("Internal"));

    ingress.wait_until_served_by(NEW);
    assert_eq!(world.load_balancer_of(NEW).scheme, "internal");
    assert_eq!(ingress.load_balancer().id, nlb.id);
}

/// Tests the controller's own behaviour, which lbsteward has to allow for. When run with the real
/// binary, this test shows that the stand-in behaves like it.
#[test]
fn the_controller_rebuilds_the_nlb_for_a_new_scheme_and_deletes_it_without_a_target_type() {
    let world = World::with_lb_controller();
    let target_type = format!("{}nlb-target-type", aws::PREFIX);
    let selecting = json!({"annotations": {aws::TYPE: "external", &target_type: "instance"}});
    let service = world.foreign_service("theirs", selecting);
    let first = service.load_balancer();
    assert_eq!(first.scheme, "internal");

    service.edit_metadata(json!({"annotations": {aws::SCHEME: "internet-facing"}}));
    let address = || service.object()["status"]["loadBalancer"]["ingress"][0]["hostname"].take();
    eventually("a new address", address, |it| *it != *first.address);
    assert_eq!(service.load_balancer().scheme, "internet-facing");
    assert!(!first.exists());

    let second = service.load_balancer();
    service.edit_metadata(json!({"annotations": {target_type: null}}));
    eventually_eq(|| second.exists(), false);
}
