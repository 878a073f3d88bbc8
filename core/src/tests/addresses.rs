//! Tests how an IP address decides the scope, where lbsteward does not read the cloud and the
//! object leaves the scope uncertain.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    classes::{CLASS, ingress},
    estate::{Answer, Estate, controller, exposure_policy, service},
    scene::{Scene, assert_mentions, load_balancer, with},
};
use crate::{
    api::APPROVAL,
    audit::ComplianceResult::{Compliant, Unknown, Violation},
    condition::{ConditionType, ConditionValue},
    platform::Platform::{self, Azure, Gcp, OpenStack, VSphere},
};

const PRIVATE: &str = "10.1.2.3";
const PUBLIC: &str = "203.0.113.7";
const POOL: &str = "metallb.io/address-pool";

fn at(addresses: &[&str]) -> Value {
    let entries = Vec::from_iter(addresses.iter().map(|it| json!({"ip": it})));
    json!({"status": {"loadBalancer": {"ingress": entries}}})
}

fn private(platform: Platform, object: Value, addresses: &[&str]) -> Estate {
    Estate::new(
        platform,
        [with(object, at(addresses)), exposure_policy(json!({}))],
    )
}

#[test]
fn a_public_address_overrides_annotations_and_a_private_one_decides_only_an_uncertain_scope() {
    let plain = || service("shop/web", json!({POOL: "private"}));
    let octavia = || {
        service(
            "shop/web",
            json!({"service.beta.kubernetes.io/openstack-internal-load-balancer": "true"}),
        )
    };
    let gke = |class| ingress(None, json!({CLASS: class}));
    for (platform, object, addresses, expected) in [
        (VSphere, plain(), &[PRIVATE][..], Compliant),
        (
            VSphere,
            plain(),
            &["100.64.0.1", "fd00::1", "::ffff:192.168.0.1"],
            Compliant,
        ),
        (VSphere, plain(), &[PUBLIC], Violation),
        (VSphere, plain(), &[PRIVATE, "2001:db8::1"], Violation),
        (VSphere, plain(), &["lb.example.com"], Unknown),
        (VSphere, plain(), &[], Unknown),
        (OpenStack, octavia(), &[PRIVATE], Compliant),
        (OpenStack, octavia(), &[PUBLIC], Violation),
        (OpenStack, plain(), &[PRIVATE], Violation),
        (Gcp, gke("gce-internal"), &[PUBLIC], Violation),
        (Gcp, gke("gce"), &[PRIVATE], Violation),
        (
            Azure,
            ingress(Some("azure-application-gateway"), json!({})),
            &[PRIVATE],
            Compliant,
        ),
        (
            VSphere,
            ingress(Some("other"), json!({})),
            &[PRIVATE],
            Unknown,
        ),
    ] {
        let estate = private(platform, object, addresses).run();
        let row = estate.audit().remove(0);
        assert_eq!(row.result, expected, "{addresses:?} {row:#?}");
        let compliant = estate.policy_status("private").compliant;
        assert_eq!(compliant == 1, expected == Compliant, "{row:#?}");
    }
}

#[test]
fn the_internal_ranges_replace_the_private_ones() {
    for (address, expected) in [(PUBLIC, Compliant), (PRIVATE, Violation)] {
        let mut estate = private(VSphere, service("shop/web", json!({})), &[address]);
        Arc::make_mut(&mut estate.base.site).internal_ranges =
            vec!["203.0.113.0/24".parse().unwrap()];
        assert_eq!(estate.audit()[0].result, expected);
    }
}

#[test]
fn a_routers_status_has_the_scope_of_its_address() {
    let (pool, labels) = (
        json!({"annotations": {POOL: "private"}}),
        json!({"labels": {"pool": "private"}}),
    );
    for (scope, settings, address, expected) in [
        (
            Some("Internal"),
            &pool,
            PRIVATE,
            "Internal Address AsDeclared Compliant",
        ),
        (
            Some("Internal"),
            &labels,
            PRIVATE,
            "Internal Address AsDeclared Compliant",
        ),
        (
            Some("Internal"),
            &pool,
            PUBLIC,
            "External Address ScopeMismatch ScopeNotAllowed",
        ),
        (
            None,
            &pool,
            PRIVATE,
            "Internal Address AsDeclared Compliant",
        ),
        (
            None,
            &pool,
            PUBLIC,
            "External Address AsDeclared ScopeNotAllowed",
        ),
        (
            Some("External"),
            &pool,
            PRIVATE,
            "External Declared AsDeclared ScopeNotAllowed",
        ),
    ] {
        let spec = with(
            load_balancer(json!({"scope": scope})),
            json!({"service": settings}),
        );
        let manifests = [controller("shop/web", spec), exposure_policy(json!({}))];
        let mut estate = Estate::new(VSphere, manifests)
            .answering("web-lb", Answer::Unbuilt)
            .run();
        let mut assigned = with(service("shop/web-lb", json!({})), at(&[address]));
        assigned["metadata"].as_object_mut().unwrap().remove("uid");
        estate.apply(assigned);
        let estate = estate.run();

        let status = estate.controller_status();
        let reason = |kind| {
            ConditionValue::recall(kind, &status.conditions)
                .unwrap()
                .reason
        };
        let (scope, source) = (
            status.load_balancer.clone().unwrap().scope.unwrap(),
            status.scope_source.unwrap(),
        );
        let [fits, complies] =
            [ConditionType::UpToDate, ConditionType::PolicyCompliant].map(reason);
        assert_eq!(format!("{scope} {source} {fits} {complies}"), expected);
        assert_eq!(
            estate.audit()[0].result == Compliant,
            expected.ends_with(" Compliant")
        );
    }
}

#[test]
fn block_lets_a_service_be_created_whose_scope_only_its_address_will_show() {
    for (scope, services) in [("Internal", 1), ("External", 0)] {
        let spec = with(
            load_balancer(json!({"scope": scope})),
            json!({"service": {"annotations": {POOL: "a"}}}),
        );
        let mut scene = Scene::unconverged(spec);
        scene.cluster.platform = VSphere.into();
        scene.restrict(json!({"onViolation": "Block"}));
        scene.converge();
        assert_eq!(scene.observed.services.len(), services);
    }
}

#[test]
fn an_internal_successor_with_a_public_address_gets_no_traffic_and_the_old_labels_stay() {
    let settings =
        |class, pool| json!({"service": {"loadBalancerClass": class, "labels": {"pool": pool}}});
    let mut scene = Scene::unconverged(with(
        load_balancer(json!({"scope": "Internal"})),
        settings("a.io/a", "private"),
    ));
    scene.cluster.platform = VSphere.into();
    scene.converge();
    scene.tamper(at(&[PRIVATE]));
    let id = scene.edit(settings("b.io/b", "typo")).pending.unwrap().id;
    scene.controller.metadata.annotations = Some([(APPROVAL.to_owned(), id)].into());
    scene.converge();
    Arc::make_mut(&mut scene.observed.services[1]).status =
        serde_json::from_value(at(&[PUBLIC])["status"].take()).unwrap();

    let plan = scene.converge();
    assert_eq!(plan.active.unwrap().name(), "public-lb");
    assert_mentions(&plan.progress.unwrap().message, &["(Scope: "]);
    assert_eq!(scene.service()["metadata"]["labels"]["pool"], "private");
}
