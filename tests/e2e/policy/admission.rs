//! The shipped admission policy, on a real API server of its own.

use std::fmt::Write;

use lbsteward_core::naming;
use proptest::{
    collection::btree_map, option, prelude::*, sample::select, strategy::ValueTree,
    test_runner::TestRunner,
};
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{
    RULES, UNWRITTEN, World, assert_mentions, aws, eventually, eventually_eq, items, lb_service,
    lbsteward, text, with,
};

const PLATFORMS: [&str; 8] = [
    "aws",
    "azure",
    "gcp",
    "openstack",
    "ibm",
    "powervs",
    "vsphere",
    "none",
];
const SERVICES_A_PLATFORM: usize = 150;
const POLICY: &str = "/apis/lbsteward.io/v1/exposurepolicies/private";

/// Each platform's ways to say internal come first, with the ways that only look like it.
const KEYS: [(&str, &str, &[&str]); 10] = [
    (
        "aws",
        aws::INTERNAL,
        &["true", "True", "1", "0.0.0.0/0", "false", "False", "0", ""],
    ),
    (
        "aws",
        aws::SCHEME,
        &["internal", "internal", "internet-facing", "Internal", ""],
    ),
    ("aws", aws::TYPE, &["nlb", "external", "nlb-ip"]),
    (
        "azure",
        "service.beta.kubernetes.io/azure-load-balancer-internal",
        &["true", "true", "True", "false", "true "],
    ),
    (
        "gcp",
        "networking.gke.io/load-balancer-type",
        &["Internal", "internal", "INTERNAL", "External", ""],
    ),
    (
        "gcp",
        "cloud.google.com/load-balancer-type",
        &["Internal", "internal", "ILB"],
    ),
    (
        "openstack",
        "service.beta.kubernetes.io/openstack-internal-load-balancer",
        &["true", "true", "yes", "false"],
    ),
    (
        "openstack",
        "loadbalancer.openstack.org/load-balancer-id",
        &["4711"],
    ),
    (
        "ibm powervs",
        "service.kubernetes.io/ibm-load-balancer-cloud-provider-ip-type",
        &["private", "private", "Private", "public"],
    ),
    ("", "alb.ingress.kubernetes.io/scheme", &["internal"]),
];
const CLASSES: [&str; 6] = [
    "service.k8s.aws/nlb",
    "eks.amazonaws.com/nlb",
    "networking.gke.io/l4-regional-internal",
    "networking.gke.io/l4-regional-external",
    "networking.gke.io/l4-regional-internal-legacy",
    "example.com/other",
];

fn services(platform: &'static str) -> impl Strategy<Value = Value> {
    let annotations: Vec<_> = KEYS
        .iter()
        .map(|&(owners, key, values)| {
            let chance = if owners.contains(platform) { 0.6 } else { 0.15 };
            option::weighted(chance, select(values).prop_map(move |value| (key, value)))
        })
        .collect();
    let labels = btree_map(
        select(
            &[
                "lbsteward.io/ingresscontroller",
                "gateway.networking.k8s.io/gateway-name",
            ][..],
        ),
        select(&["web", "old"][..]),
        0..2,
    );
    let names = select(&["web", "web-lb-2", "old", "a", "b", "c", "d", "e", "f", "g"][..]);
    let namespaces = select(
        &[
            "shop", "shop", "shop", "shop", "shop", "shop", "edge", "lab", "plain",
        ][..],
    );
    (
        namespaces,
        names,
        annotations,
        labels,
        option::weighted(0.35, select(&CLASSES[..])),
    )
        .prop_map(|(namespace, name, annotations, labels, class)| {
            let more =
                json!({"metadata": {"labels": labels}, "spec": {"loadBalancerClass": class}});
            with(
                lb_service(namespace, name, annotations.into_iter().flatten().collect()),
                more,
            )
        })
}

struct Guarded<'a> {
    world: &'a World,
    /// The policies and the namespaces.
    context: Vec<Value>,
}

impl<'a> Guarded<'a> {
    fn new(world: &'a World) -> Self {
        // The operator runs only to write the rules, and is down whenever the API server is asked.
        world.operator.kill();
        let namespace = |name: &str, labels: Value| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}});
        let policy = json!({
            "apiVersion": "lbsteward.io/v1", "kind": "ExposurePolicy", "metadata": {"name": "private"},
            "spec": {
                "onViolation": "Block",
                "namespaceSelector": {"matchLabels": {"zone": "corp"}, "matchExpressions": [
                    {"key": "tier", "operator": "NotIn", "values": ["lab"]},
                    {"key": "exempt", "operator": "DoesNotExist"},
                ]},
                "exceptions": [
                    {"namespace": "edge"},
                    {"namespace": "shop", "name": "shop.example.com"},
                    {"namespace": "shop", "name": "3scale"},
                    {"namespace": "shop", "name": "long".repeat(20)},
                    {"namespace": "shop", "name": "web", "expires": "2999-01-01T00:00:00Z"},
                    {"namespace": "shop", "name": "old", "expires": "2020-01-01T00:00:00Z"},
                ],
            },
        });
        let second = json!({
            "apiVersion": "lbsteward.io/v1", "kind": "ExposurePolicy", "metadata": {"name": "lab"},
            "spec": {
                "onViolation": "Block", "allowedScopes": ["External"],
                "namespaceSelector": {"matchExpressions": [
                    {"key": "tier", "operator": "In", "values": ["lab", "test"]},
                    {"key": "zone", "operator": "Exists"},
                ]},
                "exceptions": [{"namespace": "lab", "name": "a"}],
            },
        });
        let corp = json!({"zone": "corp"});
        let context = vec![
            policy,
            second,
            namespace("shop", corp.clone()),
            namespace("edge", corp),
            namespace("lab", json!({"zone": "corp", "tier": "lab"})),
            namespace("plain", json!({})),
        ];
        world
            .cluster
            .kubectl(&["apply", "-f", "-"], &stream(&context))
            .success();
        assert_eq!(world.kubectl_on_admission("apply").warnings(), "");
        Self { world, context }
    }

    /// Has an operator write the rules afresh. It watches another namespace and only audits, and
    /// neither may keep it from that.
    fn compile_for(&self, platform: &str) {
        let (world, probe) = (self.world, lb_service("shop", "probe", json!({})));
        let wiped = json!({"metadata": {"annotations": null}});
        world.cluster.patch(RULES, &wiped);
        world.wait_until_refused(&probe, UNWRITTEN);
        (world.operator).start_with(|it| it.args(["--audit-only", "--platform", platform]));
        let has_classes = || {
            let annotations = world.cluster.get(RULES)["metadata"]["annotations"].take();
            annotations["admission.lbsteward.io/ingress-classes"].is_string()
        };
        eventually_eq(has_classes, true);
        world.wait_until_refused(&probe, "ExposurePolicy private");
        world.operator.stop();
    }
}

fn stream(objects: &[Value]) -> String {
    objects.iter().fold(String::new(), |mut text, it| {
        let _ = write!(text, "---\n{it}\n");
        text
    })
}

#[test]
fn the_api_server_refuses_what_check_does_and_lets_live_load_balancers_be() {
    World::alone(|world| {
        let guarded = Guarded::new(world);
        let mut runner = TestRunner::deterministic();
        for platform in PLATFORMS {
            guarded.compile_for(platform);
            let generate = |_| services(platform).new_tree(&mut runner).unwrap().current();
            let generated: Vec<Value> = (0..SERVICES_A_PLATFORM).map(generate).collect();
            let input = stream(&guarded.context) + &stream(&generated);
            let checked = lbsteward(
                &["check", "-f", "-", "--platform", platform, "-o", "json"],
                &input,
            )
            .exit(1);
            let checked: Value = serde_json::from_str(&checked).unwrap();
            assert_eq!(items(&checked).len(), generated.len());
            let mut admitted_by_scope = 0;
            for (service, verdict) in generated.iter().zip(items(&checked)) {
                let answer = guarded.world.try_creating(service);
                answer.iter().for_each(|()| {
                    admitted_by_scope += usize::from(
                        service["metadata"]["namespace"] == "shop"
                            && !text(&service["metadata"]["name"]).starts_with("web"),
                    )
                });
                assert!(
                    answer
                        .as_ref()
                        .err()
                        .is_none_or(|it| it.contains("ScopeNotAllowed")),
                    "{answer:?}"
                );
                assert_eq!(
                    answer.is_ok(),
                    items(&verdict["violations"])
                        .iter()
                        .all(|it| it["reason"] != "ScopeNotAllowed"),
                    "on {platform}: {service}\n{answer:?}\n{verdict}"
                );
            }
            assert_eq!(
                admitted_by_scope > 2,
                !["vsphere", "none"].contains(&platform),
                "{admitted_by_scope} on {platform}"
            );
        }
        an_exception_covers_services_whose_names_are_hashed(&guarded);
        updates_are_refused_only_where_they_widen(&guarded);
        ingresses_are_refused_as_check_says(&guarded);
    });
}

fn an_exception_covers_services_whose_names_are_hashed(guarded: &Guarded) {
    guarded.compile_for("aws");
    for (owner, ordinal, is_excepted) in [
        ("shop.example.com", 1, true),
        ("3scale", 2, true),
        (&"long".repeat(20), 1, true),
        ("shop.example.org", 1, false),
        ("4scale", 1, false),
    ] {
        let labels = json!({"lbsteward.io/ingresscontroller": naming::label_value(owner)});
        let service = with(
            lb_service("shop", &naming::service_name(owner, ordinal), json!({})),
            json!({"metadata": {"labels": labels}}),
        );
        let answer = guarded.world.try_creating(&service);
        assert_eq!(answer.is_ok(), is_excepted, "{owner}: {answer:?}");
        let input = stream(&guarded.context) + &stream(&[service]);
        lbsteward(&["check", "-f", "-", "--platform", "aws"], &input).exit((!is_excepted).into());
    }
}

fn updates_are_refused_only_where_they_widen(guarded: &Guarded) {
    let cluster = guarded.world.cluster;
    let path = |name: &str| format!("/api/v1/namespaces/plain/services/{name}");
    let lbc = json!({"spec": {"loadBalancerClass": "service.k8s.aws/nlb"}});
    for (name, annotations, more) in [
        ("inside", json!({aws::INTERNAL: "true"}), json!({})),
        ("public", json!({}), json!({})),
        ("unsure", json!({}), lbc),
        ("local", json!({}), json!({"spec": {"type": "ClusterIP"}})),
        ("excepted", json!({aws::INTERNAL: "true"}), json!({})),
    ] {
        cluster
            .apply(
                &path(name),
                &with(lb_service("plain", name, annotations), more),
            )
            .unwrap();
    }
    let exception = |name: &str, year: u32| json!({"namespace": "plain", "name": name, "expires": format!("{year}-01-01T00:00:00Z")});
    cluster.patch(
        POLICY,
        &json!({"spec": {"exceptions": [exception("excepted", 2999), exception("inside", 2020)]}}),
    );
    cluster.patch(
        "/api/v1/namespaces/plain",
        &json!({"metadata": {"labels": {"zone": "corp"}}}),
    );
    guarded.compile_for("aws");

    let annotate = |key: &str, value: Value| json!({"metadata": {"annotations": {key: value}}});
    for (name, patch, is_admitted) in [
        ("inside", annotate(aws::INTERNAL, Value::Null), false),
        ("inside", annotate(aws::INTERNAL, json!("false")), false),
        (
            "inside",
            annotate(aws::SCHEME, json!("internet-facing")),
            false,
        ),
        ("inside/status", annotate(aws::INTERNAL, Value::Null), false),
        ("inside", annotate(aws::SCHEME, json!("internal")), true),
        ("excepted", annotate(aws::INTERNAL, Value::Null), true),
        ("public", annotate("example.com/note", json!("x")), true),
        (
            "public",
            annotate(aws::SCHEME, json!("internet-facing")),
            true,
        ),
        ("public", json!({"metadata": {"finalizers": null}}), true),
        ("public", json!({"spec": {"type": "ClusterIP"}}), true),
        ("unsure", annotate("example.com/note", json!("x")), true),
        (
            "unsure",
            annotate(aws::SCHEME, json!("internet-facing")),
            false,
        ),
        ("local", annotate("example.com/note", json!("x")), true),
        ("local", json!({"spec": {"type": "LoadBalancer"}}), false),
    ] {
        let answer = cluster.try_out(Method::PATCH, &path(name), &patch);
        assert_eq!(answer.is_ok(), is_admitted, "{name} {patch}: {answer:?}");
        answer
            .err()
            .iter()
            .for_each(|it| assert_mentions(it, &["ExposurePolicy private"]));
    }
    cluster.delete(&path("public"));
}

fn ingresses_are_refused_as_check_says(guarded: &Guarded) {
    const SCHEME: &str = "alb.ingress.kubernetes.io/scheme";
    let (cluster, path) = (
        guarded.world.cluster,
        "/apis/networking.k8s.io/v1/namespaces/shop/ingresses",
    );
    let class = |name: &str, controller: &str| json!({"apiVersion": "networking.k8s.io/v1", "kind": "IngressClass", "metadata": {"name": name}, "spec": {"controller": controller}});
    let classes = [
        class("aws", "ingress.k8s.aws/alb"),
        class("auto", "eks.amazonaws.com/alb"),
        class("nginx", "k8s.io/ingress-nginx"),
    ];
    cluster
        .kubectl(&["apply", "-f", "-"], &stream(&classes))
        .success();
    guarded.compile_for("aws");
    let ingress = |name: &str, class: Option<&str>, annotations: Value| {
        with(
            json!({}),
            json!({
                "apiVersion": "networking.k8s.io/v1", "kind": "Ingress",
                "metadata": {"namespace": "shop", "name": name, "annotations": annotations},
                "spec": {"ingressClassName": class, "defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}},
            }),
        )
    };
    eventually(
        "the classes to count",
        || {
            cluster
                .try_out(
                    Method::POST,
                    path,
                    &ingress("probe", Some("aws"), json!({})),
                )
                .err()
        },
        Option::is_some,
    );

    let mut all = Vec::new();
    for class in [
        None,
        Some("alb"),
        Some("aws"),
        Some("auto"),
        Some("nginx"),
        Some("unknown"),
        Some("alb-public"),
    ] {
        for scheme in [
            None,
            Some("internal"),
            Some("Internal"),
            Some("internet-facing"),
        ] {
            all.push(ingress(
                &format!("i{}", all.len()),
                class,
                json!({SCHEME: scheme}),
            ));
            all.push(ingress(
                &format!("i{}", all.len()),
                None,
                json!({SCHEME: scheme, "kubernetes.io/ingress.class": class}),
            ));
        }
    }
    let input = [stream(&guarded.context), stream(&classes), stream(&all)].concat();
    let checked = lbsteward(
        &["check", "-f", "-", "--platform", "aws", "-o", "json"],
        &input,
    )
    .exit(1);
    let checked: Value = serde_json::from_str(&checked).unwrap();
    for ingress in &all {
        let is_violating = items(&checked)
            .iter()
            .any(|it| it["name"] == ingress["metadata"]["name"] && it["result"] != "compliant");
        let answer = cluster.try_out(Method::POST, path, ingress);
        assert_eq!(
            answer
                .as_ref()
                .is_err_and(|it| it.contains("ScopeNotAllowed")),
            is_violating,
            "{ingress}: {answer:?}"
        );
        assert_eq!(answer.is_err(), is_violating, "{ingress}: {answer:?}");
    }

    let live = format!("{path}/live");
    cluster
        .apply(
            &live,
            &ingress("live", Some("aws"), json!({SCHEME: "internal"})),
        )
        .unwrap();
    let edit = |key: &str, value: Value| {
        cluster.try_out(
            Method::PATCH,
            &live,
            &json!({"metadata": {"annotations": {key: value}}}),
        )
    };
    assert!(edit(SCHEME, Value::Null).is_err() && edit(SCHEME, json!("internet-facing")).is_err());
    assert_eq!(edit("alb.ingress.kubernetes.io/tags", json!("a=b")), Ok(()));

    cluster.patch(POLICY, &json!({"spec": {"onViolation": "Report"}}));
    guarded.world.operator.start_everywhere();
    (guarded.world).wait_until_admitted(&lb_service("shop", "probe", json!({})));
    eventually_eq(
        || items(&cluster.get(POLICY)["status"]["ingressClasses"]).len(),
        classes.len(),
    );
}
