//! Checks that a load balancer admits more clients only after an edit of the field that controls
//! that, or after an approval.

use std::collections::BTreeMap;

use kube::ResourceExt;
use serde_json::{Value, json};

use super::{
    scene::{INTERNAL, TAGS, assert_mentions, load_balancer},
    simulation::{AWS, LBC, POOL, Simulation, all, annotated, automatic, on_aws, scoped},
};
use crate::{
    api::{Scope, ScopeSource},
    ledger::{LEDGER, Ledger},
    platform::Platform,
    sync::Health,
};

const OLD: &str = "public-lb";
const NEW: &str = "public-lb-2";
const RANGES: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";
const AZURE_INTERNAL: &str = "service.beta.kubernetes.io/azure-load-balancer-internal";
const SHARED: &str = "loadbalancer.openstack.org/load-balancer-id";

fn ranges(list: Value) -> Value {
    load_balancer(json!({"allowedSourceRanges": list}))
}

fn class(name: impl Into<Value>) -> Value {
    json!({"service": {"loadBalancerClass": name.into()}})
}

fn ranges_of(simulation: &Simulation, name: &str) -> Value {
    json!(simulation.service(name))["spec"]["loadBalancerSourceRanges"].take()
}

fn groups() -> String {
    format!("{AWS}security-groups")
}

/// Returns a load balancer that is internal although the spec does not ask for that. The first
/// release wrote no scheme annotation, so this happened when the AWS Load Balancer Controller's
/// webhook claimed the Service.
fn internal_by_accident(spec: Value) -> Simulation {
    let mut simulation = Simulation::new(Platform::Aws, spec);
    simulation.injects_class = true;
    simulation.reconcile();
    simulation.as_first_released();
    simulation.settle();
    assert!(!simulation.is_public(OLD));
    simulation
}

#[test]
fn a_new_service_gets_the_declared_scope_whichever_controller_takes_it() {
    for (spec, is_public) in [(json!({}), true), (scoped("Internal"), false)] {
        for injects_class in [false, true] {
            let mut simulation = Simulation::new(Platform::Aws, spec.clone());
            simulation.injects_class = injects_class;
            simulation.settle();
            simulation.expect("Ready=True", "");
            assert_eq!(simulation.is_public(OLD), is_public);
        }
    }
}

#[test]
fn a_load_balancer_that_is_internal_by_accident_becomes_public_only_by_a_given_approval() {
    let mut simulation = internal_by_accident(automatic());
    simulation.expect("UpToDate=False/ScopeMismatch", "approve");
    let before = simulation.service(OLD);
    for is_read in [false, true] {
        simulation.scene.patch_spec(&class(LBC));
        if !is_read {
            simulation.restart();
            simulation.scene.controller.status = None;
        }
        simulation.reconcile();
        simulation.expect("UpToDate=False/ReplacementRequired", "to External");
        assert_eq!(
            (simulation.names(), simulation.service(OLD)),
            (OLD.into(), before.clone())
        );
        simulation.settle();
    }

    simulation.approve();
    assert!(simulation.is_public(NEW) && !simulation.is_public(OLD));
}

#[test]
fn declaring_the_current_scope_replaces_nothing() {
    let mut simulation = internal_by_accident(automatic());
    simulation.edit(scoped("Internal"));
    simulation.expect("Ready=True", "");
    assert_eq!(simulation.names(), OLD);
}

#[test]
fn a_service_is_neither_created_nor_recreated_without_a_denied_restriction() {
    let policy = json!({"p": {"deniedAnnotations": [format!("{AWS}*security-groups")]}});
    let spec = annotated(&groups(), "sg-1");
    let mut fresh = Simulation::new(Platform::Aws, spec.clone());
    fresh.scene.replace_policies(policy.clone());
    fresh.settle();
    assert_eq!(fresh.names(), "");

    let recreate = json!({"replacement": {"approval": "Automatic", "strategy": "Recreate"}});
    for further in [json!({}), json!({"tags": {"dept": "R&D"}})] {
        let mut live = Simulation::serving(Platform::Aws, all([spec.clone(), recreate.clone()]));
        live.scene.replace_policies(policy.clone());
        live.edit(all([on_aws(json!({"type": "NLB"})), further]));
        assert_eq!(live.annotation(OLD, &groups()).unwrap(), "sg-1");
        live.delete(OLD);
        live.settle();
        assert_eq!(live.names(), "");
    }
}

#[test]
fn a_denied_scope_annotation_is_still_put_back() {
    let mut simulation = Simulation::serving(Platform::Azure, annotated(AZURE_INTERNAL, "true"));
    simulation
        .scene
        .replace_policies(json!({"p": {"deniedAnnotations": ["*"]}}));
    simulation.tamper(
        OLD,
        json!({"metadata": {"annotations": {AZURE_INTERNAL: "false"}}}),
    );
    simulation.settle();
    assert!(!simulation.is_public(OLD));
}

#[test]
fn the_old_service_keeps_its_restrictions_until_it_is_deleted() {
    let office = json!(["192.0.2.0/24"]);
    let nlb = on_aws(json!({"type": "NLB"}));
    for (restricted, edit) in [
        (
            ranges(office.clone()),
            all([nlb.clone(), ranges(Value::Null)]),
        ),
        (
            annotated(&groups(), "sg-1"),
            all([nlb.clone(), annotated(&groups(), Value::Null)]),
        ),
        (
            annotated(RANGES, "192.0.2.0/24"),
            all([nlb, annotated(RANGES, Value::Null)]),
        ),
        (
            ranges(office.clone()),
            all([scoped("Internal"), ranges(json!(["10.0.0.0/8"]))]),
        ),
        (
            ranges(office),
            all([class(LBC), ranges(json!(["0.0.0.0/0"]))]),
        ),
    ] {
        let mut simulation = Simulation::serving(Platform::Aws, restricted);
        let restrictions = |it: &Simulation| {
            (
                ranges_of(it, OLD),
                it.annotation(OLD, &groups()),
                it.annotation(OLD, RANGES),
            )
        };
        let before = restrictions(&simulation);
        simulation.edit(edit);
        let lifted = json!({"metadata": {"annotations": {groups(): null, RANGES: null}}, "spec": {"loadBalancerSourceRanges": null}});
        simulation.tamper(OLD, lifted);
        simulation.settle();
        assert_eq!(restrictions(&simulation), before);
        simulation.approve();
        assert_eq!(simulation.names(), "public-lb public-lb-2*");
        assert_eq!(restrictions(&simulation), before);
    }
}

#[test]
fn an_edit_of_the_ranges_alone_is_made_in_place() {
    let mut simulation = Simulation::serving(Platform::Aws, ranges(json!(["192.0.2.0/24"])));
    simulation.edit(ranges(Value::Null));
    assert_eq!(ranges_of(&simulation, OLD), Value::Null);
}

#[test]
fn a_dropped_scope_waits_for_approval_on_every_platform_even_after_a_deletion() {
    for &platform in Platform::NAMED {
        let internal = all([scoped("Internal"), annotated(POOL, "private"), automatic()]);
        let mut simulation = Simulation::serving(platform, internal);
        simulation.edit(all([scoped(Value::Null), annotated(POOL, Value::Null)]));
        for _ in 0..2 {
            simulation.expect(
                "UpToDate=False/ReplacementRequired",
                "scope: Internal to External",
            );
            assert_eq!(simulation.names(), "public-lb*", "{platform}");
            assert!(!simulation.is_public(OLD), "{platform}");
            simulation.delete(OLD);
            simulation.settle();
        }
        simulation.approve();
        simulation.drain();
        simulation.expect("Ready=True", "");
        assert!(
            simulation.is_public(&simulation.status().service_name.unwrap()),
            "{platform}"
        );
    }
}

#[test]
fn an_explicit_scope_is_applied_in_place_and_an_approval_is_valid_only_once() {
    for platform in [Platform::Azure, Platform::Gcp] {
        let mut simulation = Simulation::serving(platform, scoped("Internal"));
        simulation.edit(scoped("External"));
        assert!(simulation.is_public(OLD));
        for _ in 0..2 {
            simulation.edit(scoped("Internal"));
            simulation.edit(scoped(Value::Null));
            assert!(!simulation.is_public(OLD));
            simulation.approve();
            assert!(simulation.is_public(OLD));
        }
    }
}

#[test]
fn an_approved_default_scope_is_still_applied_after_recreate_deletes_the_service() {
    let spec = all([
        scoped("Internal"),
        json!({"replacement": {"strategy": "Recreate"}}),
    ]);
    let mut simulation = Simulation::serving(Platform::Aws, spec);
    simulation.edit(scoped(Value::Null));
    simulation.approve();
    simulation.expect("Ready=True", "");
    assert!(simulation.is_public(OLD));
}

#[test]
fn status_distinguishes_a_declared_scope_from_a_verified_one() {
    for (platform, source) in [
        (Platform::None, ScopeSource::Declared),
        (Platform::Azure, ScopeSource::Declared),
        (Platform::Aws, ScopeSource::Verified),
    ] {
        let simulation =
            Simulation::serving(platform, all([scoped("Internal"), annotated("a", "b")]));
        let status = simulation.status();
        assert_eq!(
            (status.load_balancer.unwrap().scope, status.scope_source),
            (Some(Scope::Internal), Some(source))
        );
    }
}

#[test]
fn the_last_admitted_state_is_kept_whole_while_the_spec_is_refused() {
    let tags: BTreeMap<_, _> = (0..48).map(|n| (format!("k{n}"), "")).collect();
    let spec = all([
        scoped("Internal"),
        ranges(json!(["10.0.0.0/8"])),
        json!({"tags": tags}),
    ]);
    let mut simulation = Simulation::serving(Platform::Aws, spec);
    let essence = |it: &Simulation| {
        let mut service = it.service(OLD);
        service.annotations_mut().remove(LEDGER);
        (
            service.metadata.annotations,
            service.metadata.labels,
            service.metadata.owner_references,
            service.spec,
        )
    };
    let before = essence(&simulation);
    simulation
        .scene
        .replace_policies(json!({"p": {"enforced": {"one": "more"}}}));
    simulation.edit(all([scoped("External"), ranges(Value::Null)]));
    simulation.expect("Admitted=False/TooManyTags", "");

    simulation.tamper(
        OLD,
        json!({
            "metadata": {"annotations": {INTERNAL: null, TAGS: null}},
            "spec": {"loadBalancerSourceRanges": null, "selector": {"app": "other"}},
        }),
    );
    simulation.settle();
    assert_eq!(essence(&simulation), before);
    simulation.delete(OLD);
    simulation.settle();
    assert_eq!(essence(&simulation), before);
}

#[test]
fn someone_elses_scope_annotation_cannot_override_the_declared_scope() {
    let newer = "networking.gke.io/load-balancer-type";
    let mut simulation = Simulation::serving(Platform::Gcp, scoped("Internal"));
    simulation.tamper(
        OLD,
        json!({"metadata": {"annotations": {newer: "External"}}}),
    );
    simulation.settle();
    simulation.expect("Ready=True", "");
    assert!(!simulation.is_public(OLD));
}

#[test]
fn a_near_miss_of_the_internal_annotation_is_refused_until_the_scope_is_explicit() {
    let scheme = format!("{AWS}scheme");
    for (platform, key, value, right) in [
        (Platform::Aws, &*format!("{AWS}interal"), "true", INTERNAL),
        (
            Platform::Aws,
            "aws-load-balancer-internal",
            "true",
            INTERNAL,
        ),
        (Platform::Aws, AZURE_INTERNAL, "true", INTERNAL),
        (
            Platform::Aws,
            "alb.ingress.kubernetes.io/scheme",
            "internal",
            INTERNAL,
        ),
        (Platform::Aws, &scheme, "Internal", "scheme: \"internal\""),
        (
            Platform::Azure,
            AZURE_INTERNAL,
            "True",
            "internal: \"true\"",
        ),
        (
            Platform::Gcp,
            INTERNAL,
            "true",
            "load-balancer-type: \"Internal\"",
        ),
        (Platform::None, INTERNAL, "true", "your load balancer's own"),
    ] {
        let mut simulation = Simulation::serving(platform, annotated(key, value));
        simulation.expect("Admitted=False/InvalidSpec", right);
        assert_eq!(simulation.names(), "");
        simulation.edit(scoped("Internal"));
        simulation.expect("Ready=True", "");
        assert!(platform == Platform::None || !simulation.is_public(OLD));
    }
    for (key, value) in [
        (AZURE_INTERNAL, "false"),
        (&*format!("{AWS}subnets"), "private"),
    ] {
        Simulation::serving(Platform::Aws, annotated(key, value)).expect("Ready=True", "");
    }
}

#[test]
fn what_would_defeat_the_scope_or_the_ranges_is_refused_saying_why() {
    let restricted = ranges(json!(["10.0.0.0/8"]));
    let proxied = on_aws(json!({"type": "NLB", "networkLoadBalancer": {"protocol": "PROXY"}}));
    let external = class("networking.gke.io/l4-regional-external");
    for (platform, spec, reason, words) in [
        (
            Platform::Gcp,
            all([scoped("Internal"), external]),
            "ContradictoryAnnotation",
            "l4-regional-external",
        ),
        (
            Platform::OpenStack,
            all([scoped("Internal"), annotated(SHARED, "a")]),
            "InvalidSpec",
            "may be public",
        ),
        (
            Platform::Aws,
            all([restricted.clone(), annotated(&groups(), "sg-1")]),
            "InvalidSpec",
            "no effect",
        ),
        (
            Platform::Aws,
            all([restricted.clone(), proxied.clone()]),
            "InvalidSpec",
            "PROXY",
        ),
    ] {
        let simulation = Simulation::serving(platform, spec);
        simulation.expect(&format!("Admitted=False/{reason}"), words);
        assert_eq!(simulation.names(), "");
    }
    Simulation::serving(Platform::Aws, all([restricted, proxied, class(LBC)]))
        .expect("Ready=True", "");
}

#[test]
fn gkes_internal_class_is_a_declared_scope() {
    let simulation = Simulation::serving(
        Platform::Gcp,
        class("networking.gke.io/l4-regional-internal"),
    );
    simulation.expect("Ready=True", "");
    assert_eq!(
        simulation.status().load_balancer.unwrap().scope,
        Some(Scope::Internal)
    );
}

#[test]
fn a_replacement_waits_for_a_restriction_that_only_the_service_has() {
    let key = format!("{AWS}security-groups");
    for strategy in ["BlueGreen", "Recreate"] {
        let spec = json!({"replacement": {"approval": "Automatic", "strategy": strategy}});
        let mut simulation = Simulation::serving(Platform::Aws, spec);
        simulation.tamper(OLD, json!({"metadata": {"annotations": {&key: "sg-1"}}}));
        simulation.settle();
        let warnings = simulation.status().warnings.concat();
        assert_mentions(&warnings, &[&key, "lost if the Service is deleted"]);
        let uid = simulation.service(OLD).uid();

        simulation.edit(scoped("Internal"));
        simulation.drain();
        simulation.expect("UpToDate=False/ReplacementRequired", &key);
        assert_eq!(simulation.names(), "public-lb*");
        assert_eq!(simulation.service(OLD).uid(), uid);

        simulation.edit(annotated(&key, "sg-1"));
        simulation.drain();
        let name = simulation.status().service_name.unwrap();
        assert!(!simulation.is_public(&name));
        assert_eq!(simulation.annotation(&name, &key).as_deref(), Some("sg-1"));
    }
}

#[test]
fn a_successor_never_inherits_a_shared_load_balancer() {
    let mut simulation = Simulation::serving(
        Platform::OpenStack,
        all([automatic(), annotated(SHARED, "a")]),
    );
    simulation.edit(class("example.com/other"));
    simulation.expect("UpToDate=False/ReplacementRequired", SHARED);
    assert_eq!(simulation.names(), "public-lb*");

    // OpenStack's cloud controller writes this annotation on every Service.
    let mut simulation = Simulation::serving(Platform::OpenStack, automatic());
    simulation.tamper(OLD, json!({"metadata": {"annotations": {SHARED: "a"}}}));
    simulation.edit(scoped("Internal"));
    assert_eq!(simulation.annotation(NEW, SHARED), None);
}

#[test]
fn an_edit_that_would_disable_the_ranges_is_held_back_while_tags_are_applied() {
    let mut simulation = Simulation::serving(Platform::Aws, ranges(json!(["10.0.0.0/8"])));
    simulation.edit(all([
        annotated(&groups(), "sg-1"),
        json!({"tags": {"a": "1"}}),
    ]));
    simulation.expect("UpToDate=False/InvalidSpec", "no effect");
    assert_eq!(simulation.annotation(OLD, &groups()), None);
    assert_eq!(simulation.annotation(OLD, TAGS).unwrap(), "a=1");
}

#[test]
fn a_live_load_balancer_that_a_new_check_would_refuse_gets_a_warning_and_its_repairs() {
    let mut simulation = Simulation::serving(Platform::Aws, annotated(&groups(), "sg-1"));
    simulation.as_first_released();
    let mut ledger = Ledger::of(&simulation.service(OLD)).unwrap();
    ledger
        .managed
        .fields
        .insert("loadBalancerSourceRanges".into());
    ledger.store(simulation.service_mut(OLD).annotations_mut());
    simulation.tamper(
        OLD,
        json!({"spec": {"loadBalancerSourceRanges": ["10.0.0.0/8"]}}),
    );

    simulation.edit(all([ranges(json!(["10.0.0.0/8"])), annotated("a", "b")]));

    for _ in 0..2 {
        simulation.expect("Ready=True", "");
        simulation.expect("Admitted=True", "no effect");
        assert_eq!(simulation.status().warnings.len(), 1);
        assert_eq!(simulation.annotation(OLD, "a").unwrap(), "b");
        simulation.delete(OLD);
        simulation.settle();
    }
}

#[test]
fn a_scope_annotation_with_an_unrecognised_value_counts_as_a_dropped_scope() {
    for (platform, key, value) in [
        (Platform::Azure, AZURE_INTERNAL, "ture"),
        (Platform::Azure, AZURE_INTERNAL, ""),
        (Platform::Aws, INTERNAL, ""),
    ] {
        let mut simulation =
            Simulation::serving(platform, all([annotated(key, "true"), automatic()]));
        simulation.edit(annotated(key, value));
        simulation.expect("UpToDate=False", "");
        assert_eq!(
            (&*simulation.names(), simulation.is_public(OLD)),
            ("public-lb*", false)
        );
    }
}

#[test]
fn an_invented_scope_value_or_a_reordered_key_is_refused_for_a_new_load_balancer() {
    for (platform, key, value) in [
        (Platform::Aws, &*format!("{AWS}scheme"), "internal-facing"),
        (Platform::Aws, &format!("{AWS}type"), "internal"),
        (Platform::Gcp, "cloud.google.com/load-balancer-type", "ILB"),
        (
            Platform::OpenStack,
            "service.beta.kubernetes.io/openstack-load-balancer-internal",
            "true",
        ),
    ] {
        Simulation::serving(platform, annotated(key, value)).expect("Admitted=False", value);
    }
}

#[test]
fn no_public_service_takes_over_unasked_when_the_internal_one_is_deleted() {
    let held_back = all([
        scoped("Internal"),
        ranges(json!(["10.0.0.0/8"])),
        annotated(&groups(), "sg-1"),
    ]);
    for second_thoughts in [scoped(Value::Null), held_back] {
        let mut simulation =
            Simulation::serving(Platform::Aws, all([scoped("Internal"), automatic()]));
        simulation
            .health
            .insert(NEW.into(), Health::Healthy([].into()));
        simulation.edit(scoped("External"));
        simulation.edit(second_thoughts);
        assert!(json!(simulation.status()).to_string().contains(NEW));
        simulation.delete(OLD);
        simulation.settle();
        assert_eq!(
            (&*simulation.names(), simulation.is_public(OLD)),
            ("public-lb* public-lb-2", false)
        );
    }

    let mut simulation = Simulation::serving(Platform::Aws, all([scoped("External"), automatic()]));
    simulation.edit(scoped("Internal"));
    simulation.edit(scoped(Value::Null));
    simulation.delete(NEW);
    simulation.settle();
    assert_eq!(
        (&*simulation.names(), simulation.is_public(NEW)),
        ("public-lb public-lb-2*", false)
    );
}

#[test]
fn a_service_that_is_wider_than_the_spec_gets_no_new_ports_or_pods() {
    let mut simulation = Simulation::serving(Platform::Aws, scoped("External"));
    let before = simulation.service(OLD).spec;
    simulation.edit(all([
        scoped("Internal"),
        json!({"selector": {"app": "admin"}, "ports": [{"port": 9000}]}),
    ]));
    simulation.approve();
    assert_eq!(simulation.service(OLD).spec, before);
    assert_eq!(
        json!(simulation.service(NEW).spec)["ports"][0]["port"],
        9000
    );
}

#[test]
fn a_load_balancer_that_is_public_by_accident_keeps_its_ranges() {
    let private = json!(["10.0.0.0/8"]);
    let mut simulation = Simulation::serving(
        Platform::Aws,
        all([scoped("Internal"), ranges(private.clone())]),
    );
    simulation
        .balancers
        .values_mut()
        .for_each(|it| it.is_public = true);
    simulation.settle();
    simulation.edit(ranges(Value::Null));
    simulation.expect("UpToDate=False/ScopeMismatch", "");
    assert_eq!(ranges_of(&simulation, OLD), private);
}

#[test]
fn the_approval_of_an_explicit_scope_does_not_cover_a_dropped_one() {
    let mut simulation = Simulation::serving(Platform::Aws, scoped("Internal"));
    simulation.edit(scoped("External"));
    simulation.give_approval();
    simulation.edit(scoped(Value::Null));
    assert_eq!(simulation.names(), "public-lb*");
}

#[test]
fn switching_to_an_existing_service_and_back_keeps_the_load_balancer_internal() {
    let mut simulation = Simulation::new(Platform::Aws, scoped("Internal"));
    simulation.settle();
    simulation.edit(json!({"selector": null, "endpointPublishingStrategy": null, "existingService": {"name": "nosuch"}}));
    simulation.delete(OLD);
    simulation.settle();
    simulation.edit(json!({"selector": {"app": "router"}, "existingService": null}));
    assert!(!simulation.is_public(OLD));
}

#[test]
fn ranges_that_a_hand_added_annotation_or_the_controller_disables_are_reported() {
    let private = ranges(json!(["10.0.0.0/8"]));
    let mut simulation = Simulation::serving(Platform::Aws, private.clone());
    simulation.tamper(
        OLD,
        json!({"metadata": {"annotations": {groups(): "sg-1"}}}),
    );
    simulation.settle();
    assert!(simulation.status().warnings[0].contains("security-groups"));

    let proxy = on_aws(json!({"networkLoadBalancer": {"protocol": "PROXY"}}));
    for spec in [
        all([
            class("eks.amazonaws.com/nlb"),
            annotated(RANGES, "10.0.0.0/8"),
        ]),
        all([
            class(LBC),
            annotated(&format!("{AWS}disable-nlb-sg"), "true"),
            proxy,
            private,
        ]),
    ] {
        Simulation::serving(Platform::Aws, spec).expect("Admitted=False", "no effect");
    }
}
