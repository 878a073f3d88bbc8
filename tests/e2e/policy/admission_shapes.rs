//! Test data for the admission policy: classes for every controller that lbsteward knows, and
//! generators of objects that use them.

use proptest::{option, prelude::*, sample::select};
use serde_json::{Value, json};

use crate::harness::{alb, with};

pub const CLASS: &str = "kubernetes.io/ingress.class";
pub const NLB: &str = "alb.ingress.kubernetes.io/enable-frontend-nlb";
pub const NLB_SCHEME: &str = "alb.ingress.kubernetes.io/frontend-nlb-scheme";
pub const PRIVATE_IP: &str = "appgw.ingress.kubernetes.io/use-private-ip";
pub const IPV6_OPEN: &str = "ipv6.deny_all_igw_traffic=false";
pub const NAMESPACES: [&str; 4] = ["shop", "edge", "lab", "plain"];
/// The value of `--passive-class`, which tells the operator and `check` that these classes build no
/// load balancer. Only the first class exists.
pub const PASSIVE: &str = "quiet,quiet-gone";

const GATEWAY_API: &str = "gateway.networking.k8s.io/v1";

/// An object in the namespace `shop`.
pub fn object(api_version: &str, kind: &str, spec: Value) -> Value {
    let metadata = json!({"namespace": "shop", "name": "site"});
    let object =
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec});
    with(json!({}), object)
}

pub fn placed(object: Value, namespace: Option<&str>, name: &str) -> Value {
    with(
        object,
        json!({"metadata": {"namespace": namespace, "name": name}}),
    )
}

pub fn annotated(annotations: Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}

pub fn ingress(class: Option<&str>, annotations: Value) -> Value {
    let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
    let spec = json!({"ingressClassName": class, "defaultBackend": backend});
    with(
        object("networking.k8s.io/v1", "Ingress", spec),
        annotated(annotations),
    )
}

pub fn gateway(class: &str, configuration: Option<&str>) -> Value {
    let reference = configuration.map(|it| json!({"parametersRef": reference_to(it)}));
    let spec = json!({"gatewayClassName": class, "infrastructure": reference});
    object(GATEWAY_API, "Gateway", spec)
}

/// A patch that gives a Gateway these listeners.
pub fn listening(ports: &[u16]) -> Value {
    let listener = |it| json!({"name": format!("p{it}"), "port": it, "protocol": "TCP"});
    json!({"spec": {"listeners": Vec::from_iter(ports.iter().map(listener))}})
}

/// A public load balancer that every test's policy refuses.
pub fn probe() -> Value {
    placed(
        with(gateway("agc", None), listening(&[1])),
        Some("shop"),
        "probe",
    )
}

fn reference_to(configuration: &str) -> Value {
    json!({"group": "gateway.k8s.aws", "kind": "LoadBalancerConfiguration", "name": configuration})
}

pub fn configuration(spec: Value) -> Value {
    object("gateway.k8s.aws/v1beta1", "LoadBalancerConfiguration", spec)
}

pub fn always_public() -> [Value; 2] {
    [
        object("networking.gke.io/v1", "MultiClusterIngress", json!({})),
        object("aga.k8s.aws/v1beta1", "GlobalAccelerator", json!({})),
    ]
}

/// Returns the classes with their parameters. A class whose name ends in `-broken` refers to
/// parameters that do not exist.
pub fn classes() -> Vec<Value> {
    let mut all = Vec::new();
    let mut add = |api_version: &str, kind, name: &str, spec| {
        all.push(placed(object(api_version, kind, spec), None, name));
    };
    for (name, controller) in [
        ("aws", "ingress.k8s.aws/alb"),
        ("auto", "eks.amazonaws.com/alb"),
        ("agic", "azure/application-gateway"),
        ("agc", "alb.networking.azure.io/alb-controller"),
        ("behind-alb", "k8s.io/ingress-nginx"),
        ("other", "example.com/other"),
        ("quiet", "example.com/other"),
    ] {
        let spec = json!({"controller": controller});
        add("networking.k8s.io/v1", "IngressClass", name, spec);
    }
    for (prefix, controller, group, version) in [
        ("aws", "ingress.k8s.aws/alb", "elbv2.k8s.aws", "v1beta1"),
        ("auto", "eks.amazonaws.com/alb", "eks.amazonaws.com", "v1"),
    ] {
        for (suffix, scheme) in [
            ("public", Some("internet-facing")),
            ("inside", Some("internal")),
            ("narrow", Some("internal")),
            ("broken", None),
        ] {
            let (name, kind) = (format!("{prefix}-{suffix}"), "IngressClassParams");
            let parameters = json!({"apiGroup": group, "kind": kind, "name": name});
            let spec = json!({"controller": controller, "parameters": parameters});
            add("networking.k8s.io/v1", "IngressClass", &name, spec);
            if scheme.is_some() {
                let mut spec = json!({"scheme": scheme});
                if suffix == "narrow" {
                    let more = json!({"inboundCIDRs": ["10.1.0.0/16"], "certificateArn": ["arn"], "ipAddressType": "dualstack"});
                    spec = with(spec, more);
                }
                add(&format!("{group}/{version}"), kind, &name, spec);
            }
        }
    }
    for (name, controller) in [
        ("aws", "gateway.k8s.aws/nlb"),
        ("agc", "alb.networking.azure.io/alb-controller"),
        ("gke-l7-gxlb", "networking.gke.io/gateway"),
        ("gke-l7-rilb", "networking.gke.io/gateway"),
        ("gke-future", "networking.gke.io/gateway"),
        ("mesh", "istio.io/gateway-controller"),
        ("behind-nlb", "traefik.io/gateway-controller"),
        ("other", "example.com/other"),
        ("quiet", "example.com/other"),
    ] {
        let spec = json!({"controllerName": controller});
        add(GATEWAY_API, "GatewayClass", name, spec);
    }
    let configurations = [
        ("public", json!({"scheme": "internet-facing"})),
        ("inside", json!({"scheme": "internal"})),
        (
            "narrow",
            json!({"scheme": "internet-facing", "sourceRanges": ["203.0.113.0/25"]}),
        ),
        (
            "narrow-default",
            json!({"sourceRanges": ["10.1.0.0/16"], "ipAddressType": "dualstack", "mergingMode": "prefer-gateway"}),
        ),
        (
            "groups",
            json!({"scheme": "internal", "securityGroups": ["sg-1"]}),
        ),
        (
            "lists",
            json!({"scheme": "internal", "securityGroupPrefixes": ["pl-1"]}),
        ),
        (
            "void",
            json!({"scheme": "internal", "sourceRanges": ["10.1.0.0/16"], "disableSecurityGroup": true}),
        ),
        (
            "ipv6",
            json!({"scheme": "internal", "loadBalancerAttributes": [{"key": "ipv6.deny_all_igw_traffic", "value": "false"}]}),
        ),
        ("tags", json!({"tags": {"team": "web"}})),
        (
            "public-default",
            json!({"scheme": "internet-facing", "mergingMode": "prefer-gateway"}),
        ),
        (
            "inside-default",
            json!({"scheme": "internal", "mergingMode": "prefer-gateway"}),
        ),
    ];
    for name in configurations.iter().map(|it| it.0).chain(["broken"]) {
        let reference = with(reference_to(name), json!({"namespace": "edge"}));
        let spec = json!({"controllerName": "gateway.k8s.aws/alb", "parametersRef": reference});
        add(GATEWAY_API, "GatewayClass", &format!("aws-{name}"), spec);
    }
    for namespace in NAMESPACES {
        let place = |(name, spec)| placed(configuration(spec), Some(namespace), name);
        all.extend(configurations.clone().map(place));
    }
    all
}

/// The names from [`classes`] come first. The other classes do not exist in the cluster, so
/// lbsteward recognises them only by the words in their names, or not at all.
const INGRESS_CLASSES: &str = "aws aws aws-public aws-inside auto auto-public auto-inside agic agc behind-alb quiet other other other other \
    alb my-alb-2 gce gce-internal gce-regional-external azure-application-gateway azure-alb-external \
    nginx openshift-default traefik kong istio quiet-gone gone gone";
const GATEWAY_CLASSES: &str = "aws aws aws-public aws-inside aws-tags aws-public-default aws-inside-default agc \
    gke-l7-gxlb gke-l7-rilb gke-future behind-nlb other quiet \
    my-nlb azure-alb-external gke-l7-global-external-managed-mc gke-l7-regional-external-managed \
    gke-l7-cross-regional-internal-managed-mc istio-remote kong quiet-gone gone gone";

fn one_of(words: &'static str) -> impl Strategy<Value = &'static str> {
    select(Vec::from_iter(words.split_whitespace()))
}

/// Chooses at most one value for each key. The values are separated by "|".
pub fn some_annotations(
    prefix: &'static str,
    keys: &[(f64, &'static str, &'static str)],
) -> impl Strategy<Value = Value> + use<> {
    let pair = |&(chance, key, values): &(f64, &'static str, &'static str)| {
        let values = select(Vec::from_iter(values.split('|')));
        option::weighted(
            chance,
            values.prop_map(move |it| (format!("{prefix}{key}"), it)),
        )
    };
    let pairs = Vec::from_iter(keys.iter().map(pair));
    pairs.prop_map(|pairs| pairs.into_iter().flatten().collect())
}

pub const RANGES: &str = "10.1.0.0/16|10.1.0.0/16|10.1.2.3/24, 10.200.0.0/16|203.0.113.0/25|203.0.113.7/32|\
    10.1.0.0/16,fd00:1::/32|203.0.113.0/24,2001:db8::/48|10.0.0.0/7|0.0.0.0/0";
pub const ATTRIBUTES: &str =
    "a=b, ipv6.deny_all_igw_traffic = False|ipv6.deny_all_igw_traffic=true,b=false";

pub fn ports() -> impl Strategy<Value = &'static [u16]> {
    select(vec![
        &[443][..],
        &[443],
        &[80, 443],
        &[80],
        &[22],
        &[443, 5432],
    ])
}

/// Generates Ingresses with annotations for their ports and sources. Most have a class that builds
/// a load balancer.
pub fn listening_ingresses() -> impl Strategy<Value = Value> {
    let classes = "aws aws aws aws-inside aws-inside aws-public aws-narrow auto auto-narrow alb gce gce-internal agic other nginx";
    let of_alb = [
        (0.8, "scheme", "internal|internal|internet-facing"),
        (
            0.6,
            "listen-ports",
            r#"[{"HTTPS": 443}]|[{"HTTP":80},{"HTTPS":443}]|[{"HTTPS": 443, "HTTP": 22}]"#,
        ),
        (0.3, "certificate-arn", "arn|arn|"),
        (0.7, "inbound-cidrs", RANGES),
        (0.15, "security-groups", "sg-1|sg-1, sg-2| "),
        (0.15, "security-group-prefix-lists", "pl-1"),
        (
            0.3,
            "ip-address-type",
            "dualstack|dualstack-without-public-ipv4|ipv4",
        ),
        (0.2, "load-balancer-attributes", ATTRIBUTES),
        (0.3, "enable-frontend-nlb", "true"),
        (
            0.9,
            "frontend-nlb-scheme",
            "internal|internal|internet-facing",
        ),
        (0.3, "frontend-nlb-attributes", ATTRIBUTES),
        (0.2, "frontend-nlb-security-groups", "sg-3"),
        (
            0.3,
            "frontend-nlb-listener-port-mapping",
            "22=443, 23 = 80|443=80,80=443",
        ),
    ];
    let others = [
        (0.5, "kubernetes.io/ingress.allow-http", "false|true"),
        (
            0.2,
            "appgw.ingress.kubernetes.io/override-frontend-port",
            "443|22",
        ),
        (0.5, PRIVATE_IP, "true"),
    ];
    let annotations = (
        some_annotations("alb.ingress.kubernetes.io/", &of_alb),
        some_annotations("", &others),
    );
    (one_of(classes), annotations).prop_map(|(class, (a, b))| ingress(Some(class), with(a, b)))
}

pub fn listening_gateways() -> impl Strategy<Value = Value> {
    let classes = "aws aws aws-inside aws-narrow aws-narrow-default aws-narrow-default aws-groups aws-ipv6 gke-l7-gxlb gke-l7-rilb other";
    let own = option::weighted(
        0.8,
        one_of("inside inside narrow narrow-default groups lists void ipv6"),
    );
    let sets = option::weighted(0.15, one_of("None All"));
    (one_of(classes), own, ports(), sets).prop_map(|(class, own, ports, sets)| {
        let sets = json!({"spec": {"allowedListeners": {"namespaces": {"from": sets}}}});
        with(with(gateway(class, own), listening(ports)), sets)
    })
}

fn annotations() -> impl Strategy<Value = Value> {
    let schemes = "internal internal internal internet-facing Internal";
    let keys = [
        (0.6, alb::SCHEME, schemes),
        (0.2, NLB, "true True false yes"),
        (0.3, NLB_SCHEME, schemes),
        (0.2, PRIVATE_IP, "true true 1 false yes"),
        (0.05, "alb.networking.azure.io/alb-name", "edge"),
        (0.2, "nginx.ingress.kubernetes.io/ssl-redirect", "true"),
    ];
    let pairs = keys.map(|(chance, key, values)| {
        option::weighted(chance, one_of(values).prop_map(move |it| (key, it)))
    });
    pairs.prop_map(|pairs| pairs.into_iter().flatten().collect())
}

pub fn ingresses() -> impl Strategy<Value = Value> {
    let class = option::weighted(0.85, one_of(INGRESS_CLASSES));
    (class, prop::bool::weighted(0.3), annotations()).prop_map(|(class, by_annotation, more)| {
        match by_annotation {
            true => ingress(None, with(more, json!({CLASS: class}))),
            false => ingress(class, more),
        }
    })
}

pub fn gateways() -> impl Strategy<Value = Value> {
    let own = option::weighted(0.6, one_of("public inside inside tags"));
    (one_of(GATEWAY_CLASSES), own, annotations())
        .prop_map(|(class, own, more)| with(gateway(class, own), annotated(more)))
}
