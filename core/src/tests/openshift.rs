//! Checks that a router shard gets the load balancer that OpenShift would build, and that lbsteward
//! writes nothing that disrupts OpenShift's own routers.

use std::sync::Arc;

use kube::{ResourceExt, core::DynamicObject};
use serde_json::{Value, json};

use super::{
    scene::{Scene, TAGS, load_balancer},
    simulation::{AWS, HOSTNAME, Simulation, all, annotated, automatic, on_aws, scoped},
};
use crate::{
    condition::Reason,
    frontend::service::SOURCE_RANGES,
    ledger::Ledger,
    naming,
    plan::{
        Step, Write, deletion,
        openshift::{native, object::OpenShiftObject},
    },
    platform::Platform,
    tags::{self, annotation},
};

const PROXY: &str = "preserve_client_ip.enabled=false,proxy_protocol_v2.enabled=true";
const ROUTER_LABEL: &str = "ingresscontroller.operator.openshift.io/owning-ingresscontroller";

fn shard(platform: Platform, spec: Value) -> Simulation {
    let mut simulation = Simulation::new(
        platform,
        all([json!({"selector": null, "domain": "a.example.com"}), spec]),
    );
    simulation.scene.controller.metadata.namespace = Some(naming::ROUTER_NAMESPACE.into());
    simulation.scene.observed.native = OpenShiftObject::Absent;
    simulation.scene.observed.record = OpenShiftObject::Absent;
    simulation
}

/// Returns the object of this kind that a plan writes once the Service has its address.
fn written(simulation: &mut Simulation, kind: &str) -> DynamicObject {
    simulation.reconcile();
    simulation.run_cloud();
    let writes = simulation.plan().writes.into_iter();
    let mut objects = writes.filter_map(|write| match write {
        Write::OpenShiftObject(resource, step) if resource.kind == kind => {
            Some(step.object().clone())
        }
        _ => None,
    });
    objects.next().unwrap()
}

/// Returns the Service's load balancer type, target group attributes and IP family policy, followed
/// by the routers' protocol and tunnel timeout.
fn built(simulation: &mut Simulation) -> Value {
    let native = written(simulation, "IngressController").data["spec"].take();
    let [kind, attributes] = ["type", "target-group-attributes"]
        .map(|it| simulation.annotation("public-lb", &format!("{AWS}{it}")));
    json!([
        kind,
        attributes,
        simulation
            .service("public-lb")
            .spec
            .unwrap()
            .ip_family_policy,
        native["endpointPublishingStrategy"]["private"]["protocol"],
        native["tuningOptions"]["tunnelTimeout"],
    ])
}

#[test]
fn a_new_shard_gets_the_load_balancer_that_openshift_would_build() {
    let nlb = on_aws(json!({"type": "NLB"}));
    let classic = json!([null, null, "SingleStack", "PROXY", null]);
    let ranges = load_balancer(json!({"allowedSourceRanges": ["10.0.0.0/8"]}));
    for (prefers_nlb, is_dual_stack, spec, expected) in [
        (false, false, json!({}), classic.clone()),
        (true, true, on_aws(json!({"type": "Classic"})), classic),
        (
            true,
            false,
            json!({}),
            json!(["nlb", PROXY, null, "PROXY", "349s"]),
        ),
        (
            false,
            true,
            nlb.clone(),
            json!(["nlb", PROXY, "RequireDualStack", "PROXY", "349s"]),
        ),
        (
            true,
            false,
            json!({"tuningOptions": {"tunnelTimeout": "1h"}}),
            json!(["nlb", PROXY, null, "PROXY", "1h"]),
        ),
        (
            false,
            false,
            all([nlb, ranges]),
            json!(["nlb", null, null, "TCP", "349s"]),
        ),
    ] {
        let mut simulation = shard(Platform::Aws, spec);
        simulation.scene.observed.openshift.prefers_nlb = prefers_nlb;
        simulation.scene.cluster.network.is_dual_stack = is_dual_stack;
        assert_eq!(built(&mut simulation), expected);

        simulation.scene.observed.openshift.prefers_nlb ^= true;
        simulation.delete("public-lb");
        simulation.run_cloud();
        assert_eq!(
            built(&mut simulation),
            expected,
            "created again under another default"
        );
    }
}

#[test]
fn a_live_shard_of_an_older_release_gets_none_of_the_defaults() {
    let mut simulation = shard(Platform::Aws, annotated(&format!("{AWS}type"), "nlb"));
    let before = built(&mut simulation);
    simulation.as_first_released();
    simulation.scene.observed.openshift.prefers_nlb = true;
    simulation.scene.patch_spec(&all([
        json!({"service": null}),
        on_aws(json!({"type": "NLB"})),
    ]));
    assert_eq!(
        (built(&mut simulation), before[3].as_str()),
        (before.clone(), Some("TCP"))
    );
}

#[test]
fn the_router_follows_octavias_proxy_protocol() {
    for (value, protocol) in [("true", "PROXY"), ("v2", "PROXY"), ("false", "TCP")] {
        let mut simulation = shard(
            Platform::OpenStack,
            annotated("loadbalancer.openstack.org/proxy-protocol", value),
        );
        assert_eq!(built(&mut simulation)[3], protocol);
    }
}

#[test]
fn a_record_that_openshift_could_never_publish_is_unmanaged() {
    for (platform, base, hosts_own_dns, policy) in [
        (Platform::Aws, "example.com", false, "Managed"),
        (Platform::Aws, "example.org.", false, "Unmanaged"),
        (Platform::Gcp, "ample.com", false, "Unmanaged"),
        (Platform::Azure, "example.org", false, "Managed"),
        (Platform::Azure, "example.com", true, "Unmanaged"),
        (Platform::OpenStack, "example.com", false, "Unmanaged"),
    ] {
        let mut simulation = shard(platform, json!({}));
        simulation.scene.observed.openshift.base_domain = Some(base.into());
        simulation.scene.cluster.network.hosts_own_dns = hosts_own_dns;
        assert_eq!(
            written(&mut simulation, "DNSRecord").data["spec"]["dnsManagementPolicy"],
            policy,
            "{platform} {base}"
        );
    }
}

#[test]
fn a_record_of_an_older_release_gets_the_finalizer_before_it_is_deleted() {
    let mut simulation = shard(Platform::Aws, json!({}));
    let mut record = written(&mut simulation, "DNSRecord");
    record.metadata.finalizers = None;
    simulation.scene.observed.record = OpenShiftObject::Present(Arc::new(record));
    let controller = &mut simulation.scene.controller;
    controller.metadata.finalizers = Some(vec![native::FINALIZER.into()]);
    let writes = deletion::teardown(controller, &simulation.scene.observed);
    let [Write::OpenShiftObject(_, Step::Update { next, .. })] = &writes[..] else {
        panic!("{writes:?}");
    };
    assert_eq!(next.finalizers(), ["operator.openshift.io/ingress-dns"]);
}

#[test]
fn both_external_dns_hostname_annotations_are_only_on_the_serving_service() {
    let newer = "external-dns.kubernetes.io/hostname";
    let mut simulation = Simulation::serving(
        Platform::Aws,
        all([automatic(), annotated(newer, "www.example.com")]),
    );
    simulation.edit(scoped("Internal"));
    let names = |service| [HOSTNAME, newer].map(|key| simulation.annotation(service, key));
    assert_eq!(
        json!([names("public-lb"), names("public-lb-2")]),
        json!([
            [null, null],
            ["*.example.com", "www.example.com,*.example.com"]
        ])
    );
}

#[test]
fn what_would_disrupt_openshifts_own_router_is_refused_or_reported_as_impossible() {
    let router = json!({"labels": {ROUTER_LABEL: "default"}, "annotations": {TAGS: "owner=infra"}});
    for spec in [
        annotated(SOURCE_RANGES, "10.0.0.0/8"),
        json!({"service": {"labels": {ROUTER_LABEL: "x"}}}),
    ] {
        let mut scene = Scene::existing(router.clone(), spec);
        assert_eq!(
            scene.converge().admitted.reason,
            Reason::ContradictoryAnnotation
        );
        assert_eq!(scene.service()["metadata"]["labels"], router["labels"]);
    }
    let mut scene = Scene::existing(router, json!({"tags": {"owner": "devops", "team": "edge"}}));
    let progress = scene.converge().progress.unwrap();
    assert!(
        !progress.is_true()
            && progress.message.contains("\"owner\"")
            && progress.message.contains("Infrastructure"),
        "{progress:?}"
    );
    let ledger = Ledger::of(&scene.observed.services[0]).unwrap();
    assert_eq!(annotation::format(&tags::values(&ledger.tags)), "team=edge");
}
