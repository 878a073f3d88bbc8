//! Tests that the shipped admission policy agrees with `lbsteward check`. Each test runs its own
//! API server.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
    fs,
};

use lbsteward_core::naming;
use proptest::{
    collection::btree_map, option, prelude::*, sample::select, strategy::ValueTree,
    test_runner::TestRunner,
};
use reqwest::Method;
use serde_json::{Value, json};

use super::admission_shapes::{self as shapes, NAMESPACES, PASSIVE, annotated, placed};
use crate::harness::{
    Answer, RULES, UNWRITTEN, World, assert_mentions, aws, eventually, eventually_eq, in_repo,
    items, lb_service, lbsteward, text, with,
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
const SERVICES_PER_PLATFORM: usize = 120;
/// The number of Ingresses, and also of Gateways, to generate for each platform. Fewer are needed
/// than Services, because their rules hardly differ between platforms.
const OTHERS_PER_PLATFORM: usize = 50;
pub(super) const POLICY: &str = "/apis/lbsteward.io/v1/exposurepolicies/private";

/// The annotations that may affect the scope, as (platforms, key, values). The values include ones
/// that make a load balancer internal, and ones that only seem to.
const KEYS: [(&str, &str, &[&str]); 11] = [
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
        "aws",
        "service.beta.kubernetes.io/aws-load-balancer-nlb-target-type",
        &["ip", "instance", "IP"],
    ),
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
    let kinds = prop_oneof![
     6 => option::weighted(0.35, select(&CLASSES[..])).prop_map(|it| json!({"loadBalancerClass": it})),
     1 => Just(json!({"type": "ClusterIP"})),
     1 => Just(json!({"type": "NodePort"})),
    ];
    (annotations, labels, kinds).prop_map(|(annotations, labels, spec)| {
        let service = lb_service("shop", "web", annotations.into_iter().flatten().collect());
        with(
            service,
            json!({"metadata": {"labels": labels}, "spec": spec}),
        )
    })
}

/// Generates Services that are mostly internal, with settings for their ports and sources.
fn listening_services(platform: &'static str) -> impl Strategy<Value = Value> {
    let on = |owner, chance| if platform == owner { chance } else { 0.05 };
    let keys = [
        (0.3, "load-balancer-source-ranges", shapes::RANGES),
        (0.7, "aws-load-balancer-internal", "true"),
        (0.7, "aws-load-balancer-scheme", "internal"),
        (0.6, "aws-load-balancer-type", "nlb|external|nlb-ip"),
        (0.3, "aws-load-balancer-nlb-target-type", "ip|instance"),
        (0.3, "aws-load-balancer-ip-address-type", "dualstack|ipv4"),
        (0.3, "aws-load-balancer-attributes", shapes::ATTRIBUTES),
        (
            0.15,
            "aws-load-balancer-security-groups",
            "sg-1|sg-1,sg-2|,",
        ),
        (0.1, "aws-load-balancer-extra-security-groups", "sg-3"),
        (
            0.15,
            "aws-load-balancer-security-group-prefix-lists",
            "pl-1",
        ),
        (0.25, "aws-load-balancer-disable-nlb-sg", "true|false"),
        (
            0.3,
            "aws-load-balancer-target-group-attributes",
            "preserve_client_ip.enabled=false|a=false,preserve_client_ip.enabled=true",
        ),
        (0.7, "azure-load-balancer-internal", "true"),
        (on("azure", 0.3), "azure-allowed-ip-ranges", shapes::RANGES),
        (on("azure", 0.2), "azure-allowed-service-tags", "AzureCloud"),
    ];
    let gcp = [(0.7, "networking.gke.io/load-balancer-type", "Internal")];
    let annotations = (
        shapes::some_annotations("service.beta.kubernetes.io/", &keys),
        shapes::some_annotations("", &gcp),
    );
    let class = option::weighted(
        on("aws", 0.3),
        select(vec![CLASSES[0], CLASSES[1], CLASSES[5]]),
    );
    let ranges = option::weighted(0.6, select(Vec::from_iter(shapes::RANGES.split('|'))));
    let families = option::weighted(0.25, Just("PreferDualStack"));
    let protocol = select(&["TCP", "TCP", "UDP"][..]);
    let owner = option::weighted(0.3, select(&["web", "old"][..]));
    let parts = (
        annotations,
        class,
        ranges,
        families,
        shapes::ports(),
        protocol,
        owner,
    );
    parts.prop_map(
        |((a, b), class, ranges, families, ports, protocol, owner)| {
            let port = |it| json!({"name": format!("p{it}"), "port": it, "protocol": protocol});
            let spec = json!({
                "loadBalancerClass": class, "ipFamilyPolicy": families,
                "loadBalancerSourceRanges": ranges.map(|it| Vec::from_iter(it.split(','))),
                "ports": Vec::from_iter(ports.iter().map(port)),
            });
            let labels = json!({"lbsteward.io/ingresscontroller": owner});
            with(
                lb_service("shop", "web", with(a, b)),
                json!({"metadata": {"labels": labels}, "spec": spec}),
            )
        },
    )
}

/// Generates objects with different names, mostly in the namespace `shop`. The first is `web`,
/// which has an exception. The second is `old`, whose exception has expired.
fn generate(
    runner: &mut TestRunner,
    count: usize,
    shapes: impl Strategy<Value = Value>,
) -> Vec<Value> {
    let namespaces = prop_oneof![2 => Just("shop"), 1 => select(&NAMESPACES[..])];
    let strategy = (
        shapes,
        namespaces,
        select(&["web-lb", "old-lb", "n", "n"][..]),
    );
    let one = |n| {
        let (object, namespace, stem) = strategy.new_tree(runner).unwrap().current();
        match ["web", "old"].into_iter().nth(n) {
            Some(name) => placed(object, Some("shop"), name),
            None => placed(object, Some(namespace), &format!("{stem}-{n}")),
        }
    };
    (0..count).map(one).collect()
}

/// An API server with the admission policy, two `Block` policies and the classes of every
/// controller. The operator runs only to write the rules, and is stopped before the test sends its
/// requests.
pub(super) struct Guarded<'a> {
    pub world: &'a World,
    /// The policies and the namespaces.
    context: Vec<Value>,
}

impl<'a> Guarded<'a> {
    pub fn new(world: &'a World) -> Self {
        let crds = [
            "sandbox/lb_controller/crds.yaml",
            "e2e/policy/admission_crds.yaml",
        ];
        let crds = crds.map(|it| fs::read_to_string(in_repo("tests").join(it)).unwrap());
        world.cluster.install_crds(&crds.join("---\n"));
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
            .kubectl(
                &["create", "-f", "-"],
                &(stream(&context) + &stream(&shapes::classes())),
            )
            .success();
        assert_eq!(world.kubectl_on_admission("apply").warnings(), "");
        Self { world, context }
    }

    pub fn compile_for(&self, platform: &str) {
        self.compile_with(&["--platform", platform, "--passive-class", PASSIVE]);
    }

    /// Deletes the rules, and runs the operator until it has written them again. The operator
    /// watches another namespace and runs with `--audit-only`, and must write the rules despite
    /// both.
    pub fn compile_with(&self, args: &[&str]) {
        let world = self.world;
        world.cluster.patch(RULES, &annotated(Value::Null));
        world.wait_until_refused(&lb_service("shop", "probe", json!({})), UNWRITTEN);
        let flags = ["--audit-only", "--watch-namespace", &world.namespace];
        (world.operator).start_with(|it| it.args(flags).args(args));
        world.wait_until_refused(&shapes::probe(), "ExposurePolicy private");
        world.operator.stop();
        // The API server may load the policies that warn later than the policies that refuse.
        let unknown = || world.answer_to_creating(&shapes::gateway("other", None));
        eventually("a warning", unknown, |it| matches!(it, Answer::Warned(_)));
    }

    pub fn set_default_class(&self, name: &str, is_default: bool) {
        let path = format!("/apis/networking.k8s.io/v1/ingressclasses/{name}");
        let key = "ingressclass.kubernetes.io/is-default-class";
        let patch = annotated(json!({key: is_default.to_string()}));
        self.world.cluster.patch(&path, &patch);
    }

    /// Returns the results of `check` by kind and name. An object without a load balancer has no
    /// entry.
    fn check(&self, platform: &str, objects: &[Value]) -> BTreeMap<[String; 2], Value> {
        let live = self
            .world
            .cluster
            .get("/apis/networking.k8s.io/v1/ingressclasses");
        let kind = json!({"apiVersion": "networking.k8s.io/v1", "kind": "IngressClass"});
        let mut classes = shapes::classes();
        classes.retain(|it| it["kind"] != kind["kind"]);
        classes.extend(
            items(&live["items"])
                .iter()
                .map(|it| with(it.clone(), kind.clone())),
        );
        let input = [&self.context[..], &classes, objects].map(stream).concat();
        let args = format!("check -f - -o json --platform {platform} --passive-class {PASSIVE}");
        let (code, checked, complaint) =
            lbsteward(&Vec::from_iter(args.split(' ')), &input).into_parts();
        assert!(matches!(code, Some(1 | 2)), "{complaint}");
        let checked: Value = serde_json::from_str(&checked).expect(&complaint);
        let entry = |it: &Value| ([text(&it["kind"]), text(&it["name"])], it.clone());
        items(&checked).iter().map(entry).collect()
    }
}

fn stream(objects: &[Value]) -> String {
    objects.iter().fold(String::new(), |mut text, it| {
        let _ = write!(text, "---\n{it}\n");
        text
    })
}

#[test]
fn the_api_server_agrees_with_check_on_scope_and_allows_updates_that_do_not_widen() {
    World::alone_with(&["--cloud", "none"], |world| {
        let guarded = Guarded::new(world);
        let mut runner = TestRunner::deterministic();
        let mut all_seen = BTreeSet::new();
        for platform in PLATFORMS {
            guarded.set_default_class("aws-public", ["aws", "ibm"].contains(&platform));
            guarded.set_default_class("auto-inside", platform == "powervs");
            guarded.compile_for(platform);
            let objects = [
                generate(&mut runner, SERVICES_PER_PLATFORM, services(platform)),
                generate(&mut runner, OTHERS_PER_PLATFORM, shapes::ingresses()),
                generate(&mut runner, OTHERS_PER_PLATFORM, shapes::gateways()),
                shapes::always_public().to_vec(),
            ];
            let seen = assert_agreement(&guarded, platform, &objects.concat());
            let has_scopes = !["vsphere", "none"].contains(&platform);
            for verdict in ["Service Pass", "Service Fail"] {
                assert_eq!(
                    seen.contains(verdict),
                    has_scopes,
                    "{verdict} on {platform}"
                );
            }
            all_seen.extend(seen);
        }
        for kind in ["Service", "Ingress", "Gateway"] {
            for verdict in ["Pass", "Fail", "Unknown", "Exempt"] {
                let verdict = format!("{kind} {verdict}");
                assert!(
                    all_seen.contains(&verdict),
                    "{verdict} is not in {all_seen:?}"
                );
            }
        }
        an_exception_covers_services_whose_names_are_hashed(&guarded);
        updates_are_refused_only_where_they_widen(&guarded);
        a_policy_that_only_reports_refuses_nothing(world);
    });
}

#[test]
fn the_api_server_agrees_with_check_on_ports_and_sources() {
    World::alone_with(&["--cloud", "none"], |world| {
        let mut guarded = Guarded::new(world);
        let mut runner = TestRunner::deterministic();
        let mut seen = BTreeSet::new();
        let (both, internal) = (json!(["Internal", "External"]), json!(["Internal"]));
        for (platform, scopes) in [
            ("aws", &both),
            ("aws", &internal),
            ("azure", &both),
            ("gcp", &internal),
            ("none", &both),
        ] {
            let rules = json!({"spec": {
                "allowedScopes": scopes,
                "external": {"ports": [443], "sourceRanges": ["203.0.113.0/24", "2001:db8::/32"]},
                "internal": {"ports": [80, 443], "sourceRanges": ["10.0.0.0/9", "10.128.0.0/9", "fd00::/8"]},
                "exceptions": [
                    {"namespace": "edge", "kind": "Service", "ports": [22, 80]},
                    {"namespace": "edge", "kind": "Ingress", "sourceRanges": ["0.0.0.0/0"]},
                    {"namespace": "edge", "ports": [443, 5432], "sourceRanges": ["10.0.0.0/8"]},
                    {"namespace": "shop", "kind": "IngressController", "name": "web", "sourceRanges": ["0.0.0.0/0", "::/0"]},
                    {"namespace": "shop", "kind": "Gateway", "name": "old"},
                ],
            }});
            world.cluster.patch(POLICY, &rules);
            guarded.context[0] = with(guarded.context[0].clone(), rules);
            guarded.compile_for(platform);
            let others = if platform == "aws" { 120 } else { 10 };
            let objects = [
                generate(
                    &mut runner,
                    SERVICES_PER_PLATFORM,
                    listening_services(platform),
                ),
                generate(&mut runner, others, shapes::listening_ingresses()),
                generate(&mut runner, others, shapes::listening_gateways()),
                shapes::always_public().to_vec(),
            ];
            seen.extend(assert_agreement(&guarded, platform, &objects.concat()));
        }
        for kind in ["Service", "Ingress", "Gateway"] {
            for verdict in ["Pass", "Unknown", "PortNotAllowed", "SourceNotAllowed"] {
                let verdict = format!("{kind} {verdict}");
                assert!(seen.contains(&verdict), "{verdict} is not in {seen:?}");
            }
        }
    });
}

/// Asserts that the API server refuses each object that `check` reports as a violation, warns about
/// each that it reports as unknown, and admits the rest. Returns the outcomes and the refusal
/// reasons that occurred in `shop`, each prefixed with the object's kind.
fn assert_agreement(guarded: &Guarded, platform: &str, objects: &[Value]) -> BTreeSet<String> {
    // Check the Services separately. Otherwise a Service whose label refers to a Gateway would be
    // reported under that Gateway's name.
    let (services, others): (Vec<_>, Vec<_>) =
        (objects.iter().cloned()).partition(|it| it["kind"] == "Service");
    let mut checked = guarded.check(platform, &services);
    checked.extend(guarded.check(platform, &others));
    let mut seen = BTreeSet::new();
    for object in objects {
        let (kind, name) = (text(&object["kind"]), text(&object["metadata"]["name"]));
        let entry = checked.get(&[kind.clone(), name]).unwrap_or(&Value::Null);
        let has = |outcome: &str| {
            let mut findings = items(&entry["findings"]).iter();
            findings.any(|it| it["outcome"] == outcome && !it["policy"].is_null())
        };
        let verdict = ["Fail", "Unknown", "Exempt"].into_iter().find(|it| has(it));
        let answer = guarded.world.answer_to_creating(object);
        let failures = items(&entry["findings"]).iter();
        let failures = failures.filter(|it| it["outcome"] == "Fail" && !it["policy"].is_null());
        let is_given =
            |reason: &String| matches!(&answer, Answer::Refused(why) if why.contains(reason));
        let reason = failures.map(|it| text(&it["reason"])).find(is_given);
        let agrees = match &answer {
            Answer::Refused(_) => reason.is_some(),
            Answer::Warned(_) => verdict == Some("Unknown"),
            Answer::Admitted => matches!(verdict, None | Some("Exempt")),
        };
        assert!(agrees, "on {platform}: {object}\n{answer:?}\n{entry}");
        if !entry.is_null() && object["metadata"]["namespace"] == "shop" {
            seen.insert(format!("{kind} {}", verdict.unwrap_or("Pass")));
            seen.extend(reason.map(|it| format!("{kind} {it}")));
        }
    }
    seen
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

    let annotate = |key: &str, value: Value| annotated(json!({key: value}));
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

fn a_policy_that_only_reports_refuses_nothing(world: &World) {
    (world.cluster).patch(POLICY, &json!({"spec": {"onViolation": "Report"}}));
    world.operator.start();
    world.wait_until_admitted(&lb_service("shop", "probe", json!({})));
    let unknown = shapes::gateway("other", None);
    assert_eq!(world.answer_to_creating(&unknown), Answer::Admitted);
    let mut classes = shapes::classes();
    classes.retain(|it| it["kind"] == "IngressClass");
    eventually_eq(
        || items(&world.cluster.get(POLICY)["status"]["ingressClasses"]).len(),
        classes.len(),
    );
}
