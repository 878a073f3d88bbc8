//! Tests a replacement step by step. Many tests use OpenStack, where a change of scope needs a
//! replacement, and where the gates need no report from the cloud.

use std::sync::Arc;

use k8s_openapi::jiff::SignedDuration;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::scene::{Scene, load_balancer};
use crate::{
    api::{APPROVAL, IngressControllerStatus},
    condition::Reason,
    naming,
    plan::{Plan, Write, openshift::object::OpenShiftObject, plan},
    platform::Platform,
    sync::TagSnapshot,
};

const HOSTNAME: &str = "external-dns.alpha.kubernetes.io/hostname";

impl Scene {
    fn serving(platform: Platform, spec: Value) -> Self {
        let mut scene = Self::unconverged(spec);
        scene.cluster.platform = platform.into();
        scene.edit(json!({"domain": "example.com"}));
        scene.provision();
        scene
    }

    /// Gives every Service an address, and converges.
    fn provision(&mut self) -> Plan {
        for service in &mut self.observed.services {
            let status = json!({"loadBalancer": {"ingress": [{"ip": "10.0.0.1"}]}});
            Arc::make_mut(service).status = serde_json::from_value(status).unwrap();
        }
        self.converge()
    }

    fn scope(&mut self, scope: &str) -> Plan {
        self.edit(load_balancer(json!({"scope": scope})))
    }

    fn approve(&mut self) -> Plan {
        let id = self.converge().pending.unwrap().id;
        self.controller
            .annotations_mut()
            .insert(APPROVAL.into(), id);
        self.converge()
    }

    /// Writes the status, advances the clock past the drain period, and converges.
    fn drain(&mut self) -> Plan {
        self.report();
        self.observed.now += SignedDuration::from_mins(5);
        self.converge()
    }

    fn report(&mut self) {
        self.controller.status = Some(IngressControllerStatus {
            service_name: self.converge().active.map(|it| it.name().to_owned()),
            ..IngressControllerStatus::default()
        });
        self.converge();
    }

    /// Returns the names of the Services, with a star on each one that DNS points at.
    fn names(&self) -> String {
        let names = self.observed.services.iter().map(|service| {
            let star = if service.annotations().contains_key(HOSTNAME) {
                "*"
            } else {
                ""
            };
            format!("{}{star}", service.name_any())
        });
        names.collect::<Vec<_>>().join(" ")
    }
}

fn reason(plan: Plan) -> Option<Reason> {
    plan.progress.map(|verdict| verdict.reason)
}

fn approved() -> Scene {
    let mut scene = Scene::serving(Platform::OpenStack, json!({}));
    assert_eq!(
        reason(scene.scope("Internal")),
        Some(Reason::ReplacementRequired)
    );
    assert_eq!(scene.names(), "public-lb*");
    assert_eq!(reason(scene.approve()), Some(Reason::Replacing));
    scene
}

#[test]
fn blue_green_builds_moves_drains_and_only_then_deletes() {
    let mut scene = approved();
    scene.drain();
    assert_eq!(scene.names(), "public-lb* public-lb-2");
    scene.provision();
    assert_eq!(scene.names(), "public-lb public-lb-2*");
    scene.observed.now += SignedDuration::from_hours(1);
    scene.converge();
    assert_eq!(
        scene.names(),
        "public-lb public-lb-2*",
        "status still names the old one"
    );
    scene.report();
    assert_eq!(
        scene.names(),
        "public-lb public-lb-2*",
        "the drain starts only when the traffic moves"
    );
    assert_eq!(
        (reason(scene.drain()), &*scene.names()),
        (None, "public-lb-2*")
    );
}

#[test]
fn a_revert_removes_the_candidate_and_voids_the_approval() {
    let mut scene = approved();
    assert_eq!(
        (reason(scene.scope("External")), &*scene.names()),
        (None, "public-lb*")
    );
    assert_eq!(
        reason(scene.scope("Internal")),
        Some(Reason::ReplacementRequired)
    );
    assert_eq!(scene.names(), "public-lb*");
}

#[test]
fn a_revert_during_the_drain_moves_back_and_drains_the_new_one() {
    let mut scene = approved();
    scene.provision();
    scene.scope("External");
    assert_eq!(scene.names(), "public-lb* public-lb-2");
    assert_eq!(
        (reason(scene.drain()), &*scene.names()),
        (None, "public-lb*")
    );
    assert_eq!(
        reason(scene.scope("Internal")),
        Some(Reason::ReplacementRequired)
    );
}

#[test]
fn losing_the_new_service_during_the_drain_reinstates_the_old() {
    let mut scene = approved();
    scene.provision();
    scene.observed.services.pop();
    scene.drain();
    assert_eq!(scene.names(), "public-lb* public-lb-2");
}

#[test]
fn a_withdrawn_approval_stops_the_move() {
    let mut scene = approved();
    scene.controller.annotations_mut().clear();
    assert_eq!(reason(scene.provision()), Some(Reason::ReplacementRequired));
    assert_eq!(scene.names(), "public-lb* public-lb-2");
}

#[test]
fn a_load_balancer_that_cannot_be_verified_never_takes_over() {
    let mut scene = Scene::serving(
        Platform::Aws,
        json!({"replacement": {"approval": "Automatic"}}),
    );
    // The new Service is not created until the old load balancer's tags have been read.
    assert_eq!(reason(scene.scope("Internal")), Some(Reason::Replacing));
    assert_eq!(scene.names(), "public-lb*");

    let old = scene.observed.syncs.entry("public-lb".into()).or_default();
    old.tag_snapshot = Some(TagSnapshot::default());
    scene.converge();
    scene.provision();
    scene.drain();
    assert_eq!(scene.names(), "public-lb* public-lb-2");
}

#[test]
fn recreate_waits_while_a_policy_would_block_the_new_service() {
    let settings = json!({"replacement": {"approval": "Automatic", "strategy": "Recreate"}});
    let mut scene = Scene::serving(Platform::OpenStack, settings);
    scene.set_policies(json!({"p": {"required": [{"key": "owner"}], "onViolation": "Block"}}));
    assert_eq!(
        reason(scene.scope("Internal")),
        Some(Reason::ReplacementRequired)
    );
    assert_eq!(
        (reason(scene.set_policies(json!({}))), &*scene.names()),
        (None, "public-lb*")
    );
}

#[test]
fn blue_green_waits_for_what_only_one_load_balancer_can_hold() {
    let eip = "service.beta.kubernetes.io/aws-load-balancer-eip-allocations";
    let nlb = "service.beta.kubernetes.io/aws-load-balancer-type";
    for (spec, held) in [
        (
            json!({"service": {"annotations": {nlb: "nlb", eip: "eipalloc-1"}}}),
            "eipalloc-1",
        ),
        (
            json!({"service": {"loadBalancerIP": "192.0.2.9"}}),
            "192.0.2.9",
        ),
        (json!({"ports": [{"port": 80, "nodePort": 30080}]}), "30080"),
    ] {
        let mut scene = Scene::serving(Platform::Aws, spec);
        scene.edit(json!({"service": {"loadBalancerClass": "example.com/other"}}));
        let message = scene.approve().progress.unwrap().message;
        assert!(
            message.contains("BlueGreen cannot work") && message.contains(held),
            "{message}"
        );
        assert_eq!(scene.names(), "public-lb*");
    }
}

#[test]
fn a_public_load_balancer_keeps_its_source_ranges_until_it_is_replaced() {
    let mut scene = Scene::serving(
        Platform::Aws,
        load_balancer(json!({"allowedSourceRanges": ["192.0.2.0/24"]})),
    );
    scene.edit(load_balancer(
        json!({"scope": "Internal", "allowedSourceRanges": null}),
    ));
    assert_eq!(
        scene.service()["spec"]["loadBalancerSourceRanges"],
        json!(["192.0.2.0/24"])
    );
}

#[test]
fn a_public_load_balancer_keeps_its_restricting_annotations_until_it_is_replaced() {
    for key in [
        "load-balancer-source-ranges",
        "aws-load-balancer-security-groups",
    ] {
        let key = format!("service.beta.kubernetes.io/{key}");
        let mut scene = Scene::serving(
            Platform::Aws,
            json!({"service": {"annotations": {&key: "x"}}}),
        );
        scene.patch_spec(&json!({"service": null}));
        scene.scope("Internal");
        assert_eq!(scene.annotation(&key), Some("x"));
    }
}

#[test]
fn a_change_of_controller_leaves_the_live_load_balancers_settings_alone() {
    let proxied =
        json!({"providerParameters": {"aws": {"classicLoadBalancer": {"protocol": "PROXY"}}}});
    let mut scene = Scene::serving(Platform::Aws, load_balancer(proxied));
    let before = scene.service();
    scene.edit(json!({"service": {"loadBalancerClass": "service.k8s.aws/nlb"}}));
    assert_eq!(scene.service(), before);
}

fn on_openshift() -> Scene {
    let mut scene = Scene::unconverged(json!({"domain": "example.com"}));
    scene.controller.metadata.namespace = Some(naming::ROUTER_NAMESPACE.into());
    scene.observed.native = OpenShiftObject::Absent;
    scene.converge();
    scene.provision();
    scene
}

#[test]
fn dropping_the_selector_does_not_turn_a_live_router_into_a_shard() {
    let mut scene = on_openshift();
    assert_eq!(
        scene.edit(json!({"selector": null})).admitted.reason,
        Reason::InvalidSpec
    );
    assert_eq!(
        scene.service()["spec"]["selector"],
        json!({"app": "router"})
    );
}

#[test]
fn retain_keeps_the_dns_record_even_if_the_spec_is_invalid() {
    let mut scene = on_openshift();
    scene.observed.record = OpenShiftObject::Absent;
    let record = |scene: &Scene| {
        let writes = plan(&scene.controller, &scene.cluster, &scene.observed).writes;
        let mut records = writes.into_iter().filter_map(|write| match write {
            Write::OpenShiftObject(_, step) => Some(step.object().clone()),
            _ => None,
        });
        records.next().unwrap()
    };
    let owned = record(&scene);
    assert_eq!(owned.owner_references().len(), 1);
    scene.observed.record = OpenShiftObject::Present(Arc::new(owned));
    scene.patch_spec(&json!({"deletionPolicy": "Retain", "tags": {"dept": "R&D"}}));
    assert_eq!(record(&scene).owner_references(), []);
}
