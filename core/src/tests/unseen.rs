//! Checks that every public load balancer in a cluster is reported, and that a healthy cluster has
//! no unknown results.

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{
    classes::{CLASS, alb, gateway, gateway_class, ingress, ingress_class},
    estate::{Answer, Estate, exposure_policy, object, service, tag_policy},
    scene::{INTERNAL, assert_mentions, with},
    simulation::AWS,
};
use crate::{
    api::Scope,
    audit::ComplianceResult::{Compliant, Unknown, Violation},
    cloud::FailureKind,
    plan::GlobalTags,
    platform::Platform::{self, Aws, Azure, Gcp, VSphere},
};

const ELB: &str = "k8s-web.elb.amazonaws.com";
const PUBLIC_IP: &str = "203.0.113.7";

fn at(object: Value, addresses: &[&str]) -> Value {
    let entries = |field: &str| Vec::from_iter(addresses.iter().map(|it| json!({field: it})));
    let status = match object["kind"].as_str() {
        Some("Gateway") => json!({"addresses": entries("value")}),
        _ => json!({"loadBalancer": {"ingress": entries("hostname")}}),
    };
    with(object, json!({"status": status}))
}

fn held_by(object: Value, finalizer: &str) -> Value {
    with(object, json!({"metadata": {"finalizers": [finalizer]}}))
}

fn deleted(object: Value) -> Value {
    with(
        object,
        json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}),
    )
}

fn named(object: Value, name: &str) -> Value {
    let uid = format!("{}-{name}", object["kind"].as_str().unwrap());
    with(object, json!({"metadata": {"name": name, "uid": uid}}))
}

fn classes() -> Vec<Value> {
    vec![
        ingress_class("alb", "ingress.k8s.aws/alb"),
        ingress_class("auto", "eks.amazonaws.com/alb"),
        ingress_class("nginx", "k8s.io/ingress-nginx"),
        ingress_class("haproxy", "haproxy.org/ingress-controller"),
        ingress_class("appgw", "azure/application-gateway"),
        gateway_class("istio", "istio.io/gateway-controller"),
        gateway_class("traefik", "traefik.io/gateway-controller"),
        gateway_class("nlb", "gateway.k8s.aws/nlb"),
        gateway_class("gke-l7-rilb", "networking.gke.io/gateway"),
        gateway_class("newer", "example.com/newer"),
        exposure_policy(json!({})),
    ]
}

fn cluster(platform: Platform, objects: impl IntoIterator<Item = Value>) -> Estate {
    Estate::new(platform, classes().into_iter().chain(objects))
}

/// Returns objects that have a public load balancer in the cloud. Each has the address and the
/// finalizers that its own controller would leave on it. An `@` in an address is a placeholder for
/// the object's name.
fn public_shapes() -> Vec<(Platform, Value, Answer)> {
    let (elb, internal) = (&["k8s-@.elb.amazonaws.com"], alb(&[("scheme", "internal")]));
    let of = |class| ingress(Some(class), json!({}));
    let cluster_ip = |annotations| {
        with(
            service("shop/web", annotations),
            json!({"spec": {"type": "ClusterIP"}, "status": {}}),
        )
    };
    let on_aws = [
        at(service("shop/web", json!({INTERNAL: "true"})), elb),
        at(
            with(
                service("shop/web", json!({})),
                json!({"spec": {"loadBalancerClass": "example.com/lb"}}),
            ),
            elb,
        ),
        held_by(
            cluster_ip(json!({format!("{AWS}type"): "nlb-ip", INTERNAL: "true"})),
            "service.k8s.aws/resources",
        ),
        held_by(cluster_ip(json!({})), "service.k8s.aws/resources"),
        at(ingress(Some("alb"), internal.clone()), elb),
        at(ingress(Some("auto"), json!({CLASS: "nginx"})), elb),
        at(of("nginx"), elb),
        at(of("haproxy"), elb),
        at(of("gone"), &["shop-@-1.eu-west-1.elb.amazonaws.com"]),
        at(ingress(None, json!({})), elb),
        held_by(at(of("nginx"), &[]), "ingress.k8s.aws/resources"),
        held_by(at(of("nginx"), elb), "group.ingress.k8s.aws/g"),
        at(of("haproxy"), &["@.tunnel.example.com"]),
        at(gateway("nlb", json!({})), elb),
        at(gateway("istio", json!({})), elb),
        at(gateway("traefik", json!({})), elb),
        at(gateway("newer", json!({})), &["@.example.com"]),
        object("GlobalAccelerator", "shop/web", json!({})),
    ];
    let second =
        [Answer::SecondPublic].map(|it| (Aws, at(ingress(Some("alb"), internal.clone()), elb), it));
    let others = [
        (Gcp, at(ingress(None, json!({})), &[PUBLIC_IP])),
        (
            Gcp,
            at(ingress(None, json!({CLASS: "gce-internal"})), &[PUBLIC_IP]),
        ),
        (
            Gcp,
            held_by(
                at(of("nginx"), &[PUBLIC_IP]),
                "networking.gke.io/ingress-finalizer-V2",
            ),
        ),
        (Gcp, at(gateway("gke-l7-rilb", json!({})), &[PUBLIC_IP])),
        (Gcp, at(gateway("gke-l7-gxlb", json!({})), &[PUBLIC_IP])),
        (Gcp, at(gateway("newer", json!({})), &[PUBLIC_IP])),
        (
            Gcp,
            object(
                "MultiClusterIngress",
                "shop/web",
                json!({"status": {"VIP": PUBLIC_IP}}),
            ),
        ),
        (
            Azure,
            at(
                ingress(
                    Some("appgw"),
                    json!({"appgw.ingress.kubernetes.io/use-private-ip": "true"}),
                ),
                &[PUBLIC_IP],
            ),
        ),
        (
            Azure,
            at(of("azure-alb-external"), &["@.fz1.alb.azure.com"]),
        ),
        (Azure, at(of("nginx"), &["@.fz1.alb.azure.com"])),
        (
            VSphere,
            at(
                service("shop/web", json!({"metallb.io/address-pool": "private"})),
                &["198.51.100.1"],
            ),
        ),
        (
            VSphere,
            at(service("shop/web", json!({})), &["@.example.com"]),
        ),
        (VSphere, at(of("alb"), elb)),
    ];
    let all = on_aws.into_iter().map(|it| (Aws, it)).chain(others);
    all.map(|(platform, it)| (platform, it, Answer::Public))
        .chain(second)
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 150, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn audit_and_the_policy_have_a_violation_or_an_unknown_for_every_public_load_balancer(
        platform in select(&[Aws, Aws, Aws, Gcp, Azure, VSphere]),
        picks in vec((any::<prop::sample::Index>(), any::<bool>(), select(&[None, None, Some(Answer::NotOwned), Some(Answer::Failed(FailureKind::Denied))])), 1..6),
    ) {
        let shapes = Vec::from_iter(public_shapes().into_iter().filter(|it| it.0 == platform));
        let mut estate = cluster(platform, [at(service("blog/router", json!({})), &["10.0.0.1"])]);
        for (index, (pick, is_deleted, failure)) in picks.iter().enumerate() {
            let (name, (_, shape, answer)) = (format!("o{index}"), pick.get(&shapes));
            let shape = named(serde_json::from_str(&shape.to_string().replace('@', &name).replace(PUBLIC_IP, &format!("203.0.113.{index}"))).unwrap(), &name);
            estate.apply(if *is_deleted { deleted(shape) } else { shape });
            estate.answers.insert(name, failure.unwrap_or(*answer));
        }
        let estate = estate.run();
        let (rows, (_, listed)) = (estate.audit(), estate.verdict("private"));
        for name in estate.answers.keys() {
            let row = rows.iter().find(|it| it.name == *name);
            prop_assert!(row.is_some_and(|it| it.result != Compliant), "{}: {:#?}", name, row);
            prop_assert!(listed.lines().any(|it| it.starts_with(name)), "{}: {}", name, listed);
        }
    }
}

#[test]
fn healthy_clusters_have_no_unknowns_and_count_each_load_balancer_once() {
    let router = |annotations, address| at(service("blog/router", annotations), &[address]);
    let behind = |class, name, address| named(at(ingress(class, json!({})), &[address]), name);
    let elb = "internal-router-1.eu-west-1.elb.amazonaws.com";
    let eks = vec![
        router(json!({INTERNAL: "true"}), elb),
        behind(Some("nginx"), "a", elb),
        behind(Some("haproxy"), "b", elb),
        behind(Some("nginx"), "behind-the-alb", ELB),
        behind(Some("nginx"), "on-a-node", PUBLIC_IP),
        named(at(ingress(Some("nginx"), json!({})), &[]), "new"),
        at(gateway("traefik", json!({})), &[elb]),
        at(ingress(Some("alb"), alb(&[("scheme", "internal")])), &[ELB]),
    ];
    let openshift = vec![
        router(json!({INTERNAL: "true"}), elb),
        ingress_class("openshift-default", "openshift.io/ingress-to-route"),
        behind(None, "a", "router-default.apps.example.com"),
        behind(
            Some("openshift-default"),
            "b",
            "router-default.apps.example.com",
        ),
    ];
    let gke = vec![
        router(
            json!({"networking.gke.io/load-balancer-type": "Internal"}),
            "10.0.0.1",
        ),
        behind(Some("nginx"), "a", "10.0.0.1"),
        at(ingress(None, json!({CLASS: "gce-internal"})), &["10.0.0.2"]),
    ];
    for (platform, objects, is_openshift, count) in [
        (Aws, eks, false, 2),
        (Aws, openshift, true, 1),
        (Gcp, gke, false, 2),
    ] {
        let mut estate = cluster(platform, objects);
        if is_openshift {
            estate.base.global_tags = GlobalTags::Read(Default::default());
        }
        let estate = estate.run();
        let rows = estate.audit();
        assert!(
            rows.len() == count && rows.iter().all(|it| it.result == Compliant),
            "{rows:#?}"
        );
        assert_eq!(estate.verdict("private").0, "True");
        assert_eq!(estate.policy_status("private").matched, count as i64);
    }
}

#[test]
fn a_second_load_balancer_is_checked_for_its_scope_and_its_tags() {
    let internal = at(
        ingress(
            Some("alb"),
            alb(&[("scheme", "internal"), ("tags", "owner=a")]),
        ),
        &[ELB],
    );
    let owners = tag_policy("owners", json!({"required": [{"key": "owner"}]}));
    let estate = cluster(Aws, [internal, owners])
        .answering("web", Answer::SecondPublic)
        .run();

    let row = estate.audit().remove(0);
    assert_eq!((row.result, row.scope), (Violation, Some(Scope::External)));
    assert_mentions(
        &estate.verdict("private").1,
        &["ScopeNotAllowed", "at web/2"],
    );
    assert_mentions(
        &estate.verdict("owners").1,
        &["MissingRequiredTag", "on web/2"],
    );
}

#[test]
fn an_object_that_is_being_deleted_is_checked_until_its_load_balancer_is_gone_and_gets_no_write() {
    let writing = tag_policy(
        "p",
        json!({"services": "All", "kinds": ["Service", "Ingress"], "enforced": {"env": "prod"}}),
    );
    for object in [
        service("shop/web", json!({})),
        ingress(Some("alb"), json!({})),
    ] {
        for (answer, verdict) in [(Answer::Public, "False"), (Answer::Missing, "True")] {
            let objects = [deleted(at(object.clone(), &[ELB])), writing.clone()];
            let estate = cluster(Aws, objects).answering("web", answer).run();
            assert_eq!(estate.verdict("private").0, verdict);
            assert_eq!(estate.audit()[0].result == Violation, verdict == "False");
            assert_eq!(estate.frontends()[0].annotations().len(), 0);
        }
    }
}

#[test]
fn an_ingress_that_is_being_deleted_does_not_affect_its_groups_scheme() {
    let member = |scheme| {
        at(
            ingress(Some("alb"), alb(&[("group.name", "g"), ("scheme", scheme)])),
            &[],
        )
    };
    let leaving = held_by(
        deleted(named(member("internet-facing"), "old")),
        "group.ingress.k8s.aws/g",
    );
    let rows = cluster(Aws, [member("internal"), leaving]).audit();
    let results = Vec::from_iter(rows.iter().map(|it| (&*it.name, it.result)));
    assert_eq!(results, [("old", Violation), ("web", Compliant)]);
}

#[test]
fn the_tags_of_gkes_and_azures_ingresses_are_unknown_whether_or_not_the_cloud_is_read() {
    let gke = at(ingress(None, json!({CLASS: "gce-internal"})), &["10.0.0.2"]);
    let policy = tag_policy(
        "p",
        json!({"kinds": ["Ingress"], "enforced": {"env": "prod"}}),
    );
    for uses_api in [false, true] {
        let estate = Estate::new(Gcp.with_cloud_api(uses_api), [gke.clone(), policy.clone()]).run();
        let (verdict, listed) = estate.verdict("p");
        assert_eq!(verdict, "Unknown");
        assert_mentions(&listed, &["neither reads nor writes the tags"]);
        assert_eq!(
            [estate.audit()[0].result, estate.check()[0].result],
            [Unknown; 2]
        );
        assert_eq!(estate.frontends()[0].annotations().len(), 1);
    }
}

#[test]
fn what_may_be_left_from_a_change_of_class_is_unknown() {
    let configuration = object(
        "LoadBalancerConfiguration",
        "shop/own",
        json!({"spec": {"scheme": "internal"}}),
    );
    let moved = json!({
        "metadata": {"finalizers": ["gateway.k8s.aws/alb", "gateway.k8s.aws/nlb"]},
        "spec": {"infrastructure": {"parametersRef": {"name": "own"}}},
    });
    for (object, answer, word) in [
        (
            gateway("nlb", moved),
            Answer::AsAsked,
            "an earlier load balancer",
        ),
        (
            ingress(Some("nginx"), json!({})),
            Answer::Missing,
            "belongs to no Service",
        ),
    ] {
        let objects = [at(object, &[ELB]), configuration.clone()];
        let estate = cluster(Aws, objects).answering("web", answer).run();
        assert_eq!(estate.audit()[0].result, Unknown);
        assert_mentions(&estate.verdict("private").1, &[word]);
    }
}
