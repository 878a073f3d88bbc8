//! Tests how `check` evaluates each class and controller from manifests alone.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    estate::{ALB, Estate, exposure_policy, object, service, tag_policy},
    scene::{INTERNAL, assert_mentions, with},
    simulation::AWS,
};
use crate::{
    audit::ComplianceResult::{self, Compliant, Unknown, Violation},
    plan::GlobalTags,
    platform::Platform::{self, Aws, Azure, Gcp},
};

pub const CLASS: &str = "kubernetes.io/ingress.class";
const GKE_INTERNAL: &str = "networking.gke.io/load-balancer-type";

pub fn ingress(class: Option<&str>, annotations: Value) -> Value {
    let rest =
        json!({"metadata": {"annotations": annotations}, "spec": {"ingressClassName": class}});
    object("Ingress", "shop/web", rest)
}

pub fn gateway(class: &str, rest: Value) -> Value {
    with(
        object(
            "Gateway",
            "shop/web",
            json!({"spec": {"gatewayClassName": class}}),
        ),
        rest,
    )
}

pub fn ingress_class(name: &str, controller: &str) -> Value {
    object(
        "IngressClass",
        name,
        json!({"spec": {"controller": controller}}),
    )
}

pub fn gateway_class(name: &str, controller: &str) -> Value {
    object(
        "GatewayClass",
        name,
        json!({"spec": {"controllerName": controller}}),
    )
}

fn as_default(class: Value) -> Value {
    let key = "ingressclass.kubernetes.io/is-default-class";
    with(class, json!({"metadata": {"annotations": {key: "true"}}}))
}

pub fn alb(annotations: &[(&str, &str)]) -> Value {
    let pairs = annotations.iter();
    pairs
        .map(|(key, value)| (format!("{ALB}{key}"), json!(value)))
        .collect()
}

fn estate(platform: Platform, manifests: &[Value]) -> Estate {
    Estate::new(
        platform,
        manifests
            .iter()
            .cloned()
            .chain([exposure_policy(json!({}))]),
    )
}

/// Asserts the worst result of each case. `None` means that the manifests declare no load balancer.
#[track_caller]
fn assert_checked(platform: Platform, cases: Vec<(Vec<Value>, Option<ComplianceResult>)>) {
    for (manifests, expected) in cases {
        let checked = estate(platform, &manifests).check();
        let results = checked.iter().map(|it| it.result);
        assert_eq!(
            results.max(),
            expected,
            "{}\n{checked:#?}",
            json!(manifests)
        );
    }
}

#[test]
fn gkes_ingresses_and_gateways_are_checked_by_their_class() {
    let annotated = |class| vec![ingress(None, json!({CLASS: class}))];
    let of_class = |class| {
        vec![gateway(
            class,
            json!({"metadata": {"annotations": {GKE_INTERNAL: "Internal"}}}),
        )]
    };
    let live_class = |name| {
        vec![
            gateway(name, json!({})),
            gateway_class(name, "networking.gke.io/gateway"),
        ]
    };
    let nginx = as_default(ingress_class("edge", "k8s.io/ingress-nginx"));
    assert_checked(
        Gcp,
        vec![
            (vec![ingress(None, json!({}))], Some(Violation)),
            (vec![ingress(None, json!({})), nginx], None),
            (annotated(""), Some(Violation)),
            (annotated("gce"), Some(Violation)),
            (annotated("gce-regional-external"), Some(Violation)),
            (annotated("gce-internal"), Some(Compliant)),
            (of_class("gke-l7-global-external-managed"), Some(Violation)),
            (
                of_class("gke-l7-regional-external-managed-mc"),
                Some(Violation),
            ),
            (of_class("gke-l7-gxlb"), Some(Violation)),
            (of_class("gke-l7-rilb"), Some(Compliant)),
            (live_class("gke-l7-gxlb-mc"), Some(Violation)),
            (
                live_class("gke-l7-cross-regional-internal-managed-mc"),
                Some(Compliant),
            ),
            (live_class("gke-l9-newer"), Some(Unknown)),
            (
                vec![object("MultiClusterIngress", "shop/web", json!({}))],
                Some(Violation),
            ),
        ],
    );
}

#[test]
fn azures_application_gateways_are_public_unless_an_annotation_says_otherwise() {
    let private = |value| json!({"appgw.ingress.kubernetes.io/use-private-ip": value});
    let class = Some("azure-application-gateway");
    assert_checked(
        Azure,
        vec![
            (vec![ingress(class, json!({}))], Some(Violation)),
            (
                vec![ingress(None, json!({CLASS: "azure/application-gateway"}))],
                Some(Violation),
            ),
            (vec![ingress(class, private("True"))], Some(Compliant)),
            (vec![ingress(class, private("yes"))], Some(Violation)),
            (
                vec![
                    ingress(Some("mine"), json!({})),
                    ingress_class("mine", "azure/application-gateway"),
                ],
                Some(Violation),
            ),
            (
                vec![ingress(
                    Some("azure-alb-external"),
                    alb(&[("scheme", "internal")]),
                )],
                Some(Violation),
            ),
            (
                vec![gateway("azure-alb-external", json!({}))],
                Some(Violation),
            ),
        ],
    );
}

#[test]
fn a_class_missing_from_the_input_is_inferred_from_its_name_or_annotations_or_is_unknown() {
    let nginx = json!({"nginx.ingress.kubernetes.io/ssl-redirect": "true"});
    assert_checked(
        Aws,
        vec![
            (
                vec![ingress(
                    Some("nginx"),
                    alb(&[("scheme", "internet-facing")]),
                )],
                None,
            ),
            (vec![ingress(Some("public"), nginx.clone())], None),
            (
                vec![ingress(
                    Some("public"),
                    alb(&[("scheme", "internet-facing")]),
                )],
                Some(Violation),
            ),
            (vec![ingress(Some("public"), json!({}))], Some(Unknown)),
            (vec![ingress(None, json!({}))], Some(Unknown)),
            (vec![ingress(None, nginx)], Some(Unknown)),
            (
                vec![
                    ingress(Some("nginx"), json!({})),
                    ingress_class("nginx", "example.com/other"),
                ],
                Some(Unknown),
            ),
            (
                vec![
                    ingress(None, json!({})),
                    as_default(ingress_class("any", "ingress.k8s.aws/alb")),
                ],
                Some(Violation),
            ),
            (
                vec![ingress(
                    Some("nginx-public"),
                    alb(&[("scheme", "internet-facing")]),
                )],
                Some(Violation),
            ),
            (
                vec![ingress(Some("nginx-public"), json!({}))],
                Some(Unknown),
            ),
            (
                vec![
                    ingress(Some("inner"), json!({})),
                    ingress_class("inner", "k8s.io/internal-ingress-nginx"),
                ],
                None,
            ),
            (
                vec![
                    ingress(None, json!({})),
                    as_default(ingress_class("a", "k8s.io/ingress-nginx")),
                    as_default(ingress_class("b", "ingress.k8s.aws/alb")),
                    as_default(ingress_class("c", "k8s.io/ingress-nginx")),
                ],
                Some(Violation),
            ),
            (vec![gateway("kong", json!({}))], Some(Unknown)),
            (vec![gateway("traefik", json!({}))], None),
            (
                vec![
                    gateway("mine", json!({})),
                    gateway_class("mine", "konghq.com/kic-gateway-controller"),
                ],
                None,
            ),
            (
                vec![gateway("amazon-vpc-lattice", json!({}))],
                Some(Unknown),
            ),
        ],
    );
}

#[test]
fn on_openshift_an_ingress_with_no_class_belongs_to_the_router_even_on_google_cloud() {
    let mut estate = estate(Gcp, &[ingress(None, json!({}))]);
    estate.base.global_tags = GlobalTags::Read(Default::default());
    assert_eq!(estate.check().len(), 0);
}

#[test]
fn a_passive_class_is_skipped_unless_it_is_known_to_build_a_load_balancer() {
    for (class, entries) in [("haproxy", 0), ("alb", 1)] {
        let mut estate = estate(Aws, &[ingress(Some(class), json!({}))]);
        Arc::make_mut(&mut estate.base.site).passive_classes = vec![class.to_owned()];
        assert_eq!(estate.check().len(), entries);
    }
}

#[test]
fn a_frontend_nlb_has_a_scope_of_its_own_for_the_whole_group() {
    let fronted = |more: &[_]| {
        let base = [
            ("scheme", "internal"),
            ("group.name", "g"),
            ("enable-frontend-nlb", "T"),
        ];
        ingress(Some("alb"), alb(&[&base, more].concat()))
    };
    assert_checked(
        Aws,
        vec![
            (vec![fronted(&[])], Some(Violation)),
            (
                vec![fronted(&[("frontend-nlb-scheme", "internet-facing")])],
                Some(Violation),
            ),
            (
                vec![fronted(&[("frontend-nlb-scheme", "internal")])],
                Some(Compliant),
            ),
            (
                vec![fronted(&[("enable-frontend-nlb", "false")])],
                Some(Compliant),
            ),
        ],
    );
    let other = with(
        ingress(Some("alb"), alb(&[("group.name", "g")])),
        json!({"metadata": {"name": "other"}}),
    );
    for entry in estate(Aws, &[fronted(&[]), other]).check() {
        assert_mentions(
            &entry.violations[0].message,
            &["frontend NLB", "frontend-nlb-scheme"],
        );
    }
}

#[test]
fn nothing_is_certainly_internal_without_the_object_that_could_override_it() {
    let internal = ingress(Some("alb"), alb(&[("scheme", "internal")]));
    let parameters =
        json!({"apiGroup": "elbv2.k8s.aws", "kind": "IngressClassParams", "name": "p"});
    let class = with(
        ingress_class("alb", "ingress.k8s.aws/alb"),
        json!({"spec": {"parameters": parameters}}),
    );
    let configuration =
        |name, spec| object("LoadBalancerConfiguration", name, json!({"spec": spec}));
    let own = gateway(
        "alb",
        json!({"spec": {"infrastructure": {"parametersRef": {"group": "", "kind": "Other", "name": "own"}}}}),
    );
    let of_class = with(
        gateway_class("alb", "gateway.k8s.aws/alb"),
        json!({"spec": {"parametersRef": {"namespace": "blog", "name": "shared"}}}),
    );
    let yielding = configuration(
        "blog/shared",
        json!({"scheme": "internal", "mergingMode": "prefer-gateway"}),
    );
    let scheme = |it| configuration("shop/own", json!({"scheme": it}));
    assert_checked(
        Aws,
        vec![
            (vec![internal.clone(), class.clone()], Some(Unknown)),
            (
                vec![
                    internal,
                    class,
                    object("IngressClassParams", "p", json!({})),
                ],
                Some(Compliant),
            ),
            (
                vec![own.clone(), of_class.clone(), scheme("internal")],
                Some(Unknown),
            ),
            (
                vec![own.clone(), of_class.clone(), yielding.clone()],
                Some(Unknown),
            ),
            (
                vec![own, of_class, yielding, scheme("internet-facing")],
                Some(Violation),
            ),
        ],
    );
}

#[test]
fn the_class_annotation_does_not_override_an_auto_mode_class() {
    let hidden = ingress(
        Some("auto"),
        with(
            alb(&[("scheme", "internet-facing")]),
            json!({CLASS: "nginx"}),
        ),
    );
    assert_checked(
        Aws,
        vec![
            (
                vec![
                    hidden.clone(),
                    ingress_class("auto", "eks.amazonaws.com/alb"),
                ],
                Some(Violation),
            ),
            (
                vec![hidden, ingress_class("auto", "ingress.k8s.aws/alb")],
                None,
            ),
        ],
    );
}

#[test]
fn a_service_of_any_type_gets_an_nlb_by_its_annotations_on_aws_only() {
    let cluster_ip = |kind, target_type: Option<&str>| {
        let annotations = json!({format!("{AWS}type"): kind, format!("{AWS}nlb-target-type"): target_type, format!("{AWS}scheme"): "internet-facing"});
        vec![with(
            service("shop/web", annotations),
            json!({"spec": {"type": "ClusterIP"}}),
        )]
    };
    assert_checked(
        Aws,
        vec![
            (cluster_ip("external", Some("ip")), Some(Violation)),
            (cluster_ip("nlb-ip", None), Some(Violation)),
            (cluster_ip("external", None), None),
            (cluster_ip("nlb", None), None),
        ],
    );
    assert_checked(Gcp, vec![(cluster_ip("nlb-ip", None), None)]);
}

#[test]
fn a_gateways_service_gets_the_annotations_that_its_own_controller_copies() {
    let own = json!({"metadata": {"annotations": {INTERNAL: "true"}}});
    let infrastructure = |it| json!({"spec": {"infrastructure": it}});
    let copied = infrastructure(json!({"annotations": {INTERNAL: "true"}}));
    let reference = json!({"group": "gateway.envoyproxy.io", "kind": "EnvoyProxy", "name": "p"});
    let configured = with(
        gateway("eg", copied.clone()),
        infrastructure(json!({"parametersRef": reference})),
    );
    let proxy = |it| {
        object(
            "EnvoyProxy",
            "shop/p",
            json!({"spec": {"provider": {"kubernetes": {"envoyService": it}}}}),
        )
    };
    let public = json!({"annotations": {INTERNAL: "false"}});
    let cilium = |annotations| vec![ingress(Some("cilium"), annotations)];
    assert_checked(
        Aws,
        vec![
            (vec![gateway("istio", own.clone())], Some(Compliant)),
            (
                vec![with(
                    gateway("istio", own.clone()),
                    infrastructure(json!({"labels": {"a": "b"}})),
                )],
                Some(Compliant),
            ),
            (
                vec![with(
                    gateway("istio", own.clone()),
                    infrastructure(json!({"annotations": {"a": "b"}})),
                )],
                Some(Violation),
            ),
            (
                vec![with(
                    gateway("istio", own.clone()),
                    infrastructure(json!({"parametersRef": {"kind": "ConfigMap", "name": "c"}})),
                )],
                Some(Unknown),
            ),
            (
                vec![gateway(
                    "istio",
                    json!({"metadata": {"annotations": {"networking.istio.io/service-type": "ClusterIP"}}}),
                )],
                None,
            ),
            (vec![gateway("istio-waypoint", json!({}))], None),
            (
                vec![gateway(
                    "istio-waypoint",
                    json!({"metadata": {"annotations": {"networking.istio.io/service-type": "LoadBalancer"}}}),
                )],
                Some(Violation),
            ),
            (
                vec![gateway(
                    "istio",
                    json!({"spec": {"addresses": [{"type": "Hostname", "value": "a.svc"}]}}),
                )],
                None,
            ),
            (
                vec![
                    configured.clone(),
                    with(proxy(json!({})), json!({"spec": {"mergeGateways": true}})),
                ],
                Some(Violation),
            ),
            (vec![gateway("eg", own.clone())], Some(Violation)),
            (vec![gateway("cilium", own)], Some(Violation)),
            (vec![gateway("eg", copied)], Some(Compliant)),
            (vec![configured.clone()], Some(Unknown)),
            (vec![configured.clone(), proxy(json!({}))], Some(Compliant)),
            (
                vec![configured.clone(), proxy(public.clone())],
                Some(Violation),
            ),
            (
                vec![
                    configured.clone(),
                    proxy(json!({"patch": {"value": {"metadata": public}}})),
                ],
                Some(Violation),
            ),
            (vec![configured, proxy(json!({"type": "NodePort"}))], None),
            (cilium(json!({})), Some(Violation)),
            (cilium(json!({INTERNAL: "true"})), Some(Compliant)),
            (
                cilium(json!({"ingress.cilium.io/loadbalancer-mode": "shared"})),
                None,
            ),
        ],
    );
}

#[test]
fn a_global_accelerator_is_public_and_names_what_it_opens() {
    let endpoints = json!([{"type": "Service", "name": "web"}]);
    let spec = json!({"spec": {"listeners": [{"endpointGroups": [{"endpoints": endpoints}]}]}});
    let manifests = [
        object("GlobalAccelerator", "shop/fast", spec),
        tag_policy(
            "p",
            json!({"kinds": ["Ingress"], "required": [{"key": "owner"}]}),
        ),
        service("shop/web", json!({INTERNAL: "true"})),
    ];
    let estate = estate(Aws, &manifests).run();

    let (verdict, violations) = estate.verdict("private");
    assert_eq!((&*verdict, violations.lines().count()), ("False", 1));
    assert_mentions(&violations, &["GlobalAccelerator fast", "(Service web)"]);
    assert_eq!(estate.policy_status("p").matched, 0);
    assert_eq!(estate.audit()[1].kind, "GlobalAccelerator");
}

#[test]
fn a_service_in_another_namespace_does_not_exempt_a_gateway_from_its_namespaces_policy() {
    let labels = json!({
        "gateway.envoyproxy.io/owning-gateway-name": "web",
        "gateway.envoyproxy.io/owning-gateway-namespace": "shop",
    });
    let manifests = [
        gateway("eg", json!({})),
        with(
            service("blog/envoy", json!({})),
            json!({"metadata": {"labels": labels}}),
        ),
        exposure_policy(json!({"namespaceSelector": {"matchLabels": {"team": "web"}}})),
    ];
    let checked = Estate::new(Aws, manifests).check();
    assert_eq!(checked.iter().map(|it| it.result).max(), Some(Violation));
}
