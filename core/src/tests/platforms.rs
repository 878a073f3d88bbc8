//! Tests what each setting of `loadBalancer` does to the Service on each platform.

use serde_json::{Value, json};

use super::scene::{Scene, assert_mentions, created, load_balancer, with};
use crate::{
    naming::ROUTER_NAMESPACE,
    plan::{openshift::object::OpenShiftObject, plan},
    platform::Platform,
};

const AWS: &str = "service.beta.kubernetes.io/aws-load-balancer-";
const AZURE_INTERNAL: &str = "service.beta.kubernetes.io/azure-load-balancer-internal";
const AZURE_TAGS: &str = "service.beta.kubernetes.io/azure-pip-tags";
const GCP_TYPE: &str = "cloud.google.com/load-balancer-type";
const GCP_GLOBAL: &str = "networking.gke.io/internal-load-balancer-allow-global-access";
const OPENSTACK_INTERNAL: &str = "service.beta.kubernetes.io/openstack-internal-load-balancer";
const IBM_TYPE: &str = "service.kubernetes.io/ibm-load-balancer-cloud-provider-ip-type";
const IBM_FEATURES: &str = "service.kubernetes.io/ibm-load-balancer-cloud-provider-enable-features";
const FALLBACK: &str = "traffic-policy.network.alpha.openshift.io/local-with-fallback";

fn provider(kind: &str, settings: Value) -> Value {
    load_balancer(json!({"providerParameters": {"type": kind, kind.to_lowercase(): settings}}))
}

fn classic(settings: Value) -> Value {
    provider(
        "AWS",
        json!({"type": "Classic", "classicLoadBalancer": settings}),
    )
}

fn nlb(settings: Value) -> Value {
    provider(
        "AWS",
        json!({"type": "NLB", "networkLoadBalancer": settings}),
    )
}

fn internal(spec: Value) -> Value {
    with(spec, load_balancer(json!({"scope": "Internal"})))
}

fn annotated(spec: Value, key: &str, value: &str) -> Value {
    with(spec, json!({"service": {"annotations": {key: value}}}))
}

/// Returns the Service's annotations without lbsteward's own, and with AWS's prefix removed.
fn annotations(service: &Value) -> Value {
    let all = service["metadata"]["annotations"].as_object().unwrap();
    all.iter()
        .filter(|(key, _)| !key.starts_with("lbsteward.io/"))
        .map(|(key, value)| (key.trim_start_matches(AWS), value.clone()))
        .collect()
}

fn on_aws(extra: Value) -> Value {
    let always = json!({
        FALLBACK: "", "scheme": "internet-facing", "healthcheck-interval": "5", "healthcheck-timeout": "4",
        "healthcheck-unhealthy-threshold": "2", "healthcheck-healthy-threshold": "2",
    });
    with(always, extra)
}

fn on_nlb(extra: Value) -> Value {
    with(
        on_aws(json!({"type": "nlb", "healthcheck-interval": "10"})),
        extra,
    )
}

#[test]
fn each_platform_gets_exactly_its_annotations_and_traffic_policy() {
    let local = json!({FALLBACK: ""});
    let (public, private) = (json!({IBM_TYPE: "public"}), json!({IBM_TYPE: "private"}));
    for (platform, policy, always, if_internal) in [
        (
            "aws",
            "Local",
            &on_aws(json!({})),
            Some(json!({"internal": "true", "scheme": "internal"})),
        ),
        (
            "azure",
            "Local",
            &local,
            Some(json!({AZURE_INTERNAL: "true"})),
        ),
        ("gcp", "Local", &local, Some(json!({GCP_TYPE: "Internal"}))),
        (
            "openstack",
            "Local",
            &local,
            Some(json!({OPENSTACK_INTERNAL: "true"})),
        ),
        ("ibm", "Cluster", &public, Some(private.clone())),
        ("powervs", "Cluster", &public, Some(private.clone())),
        ("vsphere", "Local", &local, None),
        ("none", "Local", &local, None),
    ] {
        let ranges = json!(["10.0.0.0/8", "192.0.2.0/24"]);
        let settings = json!({"scope": "External", "allowedSourceRanges": ranges});
        let service = created(platform, load_balancer(settings)).unwrap();
        assert_eq!(annotations(&service), *always, "on {platform}");
        assert_eq!(
            service["spec"]["externalTrafficPolicy"], policy,
            "on {platform}"
        );
        assert_eq!(
            service["spec"]["loadBalancerSourceRanges"], ranges,
            "on {platform}"
        );

        let outcome = created(platform, internal(json!({})));
        match if_internal {
            Some(extra) => assert_eq!(annotations(&outcome.unwrap()), with(always.clone(), extra)),
            None => assert_mentions(&outcome.unwrap_err(), &["Internal", platform]),
        }
    }
}

#[test]
fn each_aws_setting_gives_exactly_its_annotations() {
    let subnets = json!({"subnets": {"ids": ["subnet-0a"], "names": ["edge"]}});
    let proxy = "preserve_client_ip.enabled=false,proxy_protocol_v2.enabled=true";
    let tcp = "preserve_client_ip.enabled=true,proxy_protocol_v2.enabled=false";
    for (spec, expected) in [
        (classic(json!({})), on_aws(json!({}))),
        (
            classic(json!({"protocol": "PROXY"})),
            on_aws(json!({"proxy-protocol": "*"})),
        ),
        (
            classic(json!({"connectionIdleTimeout": "2m"})),
            on_aws(json!({"connection-idle-timeout": "120"})),
        ),
        (
            classic(json!({"connectionIdleTimeout": "1m30s"})),
            on_aws(json!({"connection-idle-timeout": "90"})),
        ),
        (
            classic(json!({"connectionIdleTimeout": "0s"})),
            on_aws(json!({})),
        ),
        (
            classic(subnets.clone()),
            on_aws(json!({"subnets": "subnet-0a,edge"})),
        ),
        (nlb(json!({})), on_nlb(json!({}))),
        (nlb(subnets), on_nlb(json!({"subnets": "subnet-0a,edge"}))),
        (
            nlb(json!({"eipAllocations": ["eipalloc-1", "eipalloc-2"]})),
            on_nlb(json!({"eip-allocations": "eipalloc-1,eipalloc-2"})),
        ),
        (
            nlb(json!({"protocol": "PROXY"})),
            on_nlb(json!({"target-group-attributes": proxy})),
        ),
        (
            nlb(json!({"protocol": "TCP"})),
            on_nlb(json!({"target-group-attributes": tcp})),
        ),
        (
            annotated(json!({}), &format!("{AWS}healthcheck-timeout"), "3"),
            on_aws(json!({"healthcheck-timeout": "3"})),
        ),
    ] {
        assert_eq!(
            annotations(&created("aws", spec.clone()).unwrap()),
            expected,
            "from {spec}"
        );
    }
}

#[test]
fn each_setting_of_the_other_clouds_gives_exactly_its_annotations() {
    let access = |value| provider("GCP", json!({"clientAccess": value}));
    let global = |value| json!({FALLBACK: "", GCP_TYPE: "Internal", GCP_GLOBAL: value});
    let protocol = |value| provider("IBM", json!({"protocol": value}));
    let features = |value| json!({IBM_TYPE: "public", IBM_FEATURES: value});
    for (platform, spec, expected) in [
        ("gcp", internal(access("Global")), global("true")),
        ("gcp", internal(access("Local")), global("false")),
        ("gcp", access("Global"), json!({FALLBACK: ""})),
        ("ibm", protocol("PROXY"), features("proxy-protocol")),
        ("powervs", protocol("PROXY"), features("proxy-protocol")),
        ("ibm", protocol("TCP"), json!({IBM_TYPE: "public"})),
        (
            "ibm",
            annotated(protocol("PROXY"), IBM_FEATURES, "ipvs"),
            features("ipvs,proxy-protocol"),
        ),
        (
            "azure",
            json!({"tags": {"b": "2", "a": "1"}}),
            json!({FALLBACK: "", AZURE_TAGS: "a=1,b=2"}),
        ),
        ("gcp", json!({"tags": {"a": "1"}}), json!({FALLBACK: ""})),
        (
            "none",
            json!({"service": {"externalTrafficPolicy": "Cluster"}}),
            json!({}),
        ),
    ] {
        let service = created(platform, spec.clone()).unwrap();
        assert_eq!(annotations(&service), expected, "from {spec} on {platform}");
    }
}

#[test]
fn a_floating_ip_and_classics_ip_family_go_to_the_services_spec() {
    let floating = provider("OpenStack", json!({"floatingIP": "192.0.2.7"}));
    assert_eq!(
        created("openstack", floating).unwrap()["spec"]["loadBalancerIP"],
        "192.0.2.7"
    );
    assert_eq!(
        created("aws", classic(json!({}))).unwrap()["spec"]["ipFamilies"],
        json!(["IPv4"])
    );
}

#[test]
fn each_provider_type_is_accepted_on_its_platform_and_refused_on_another() {
    for (kind, platform, other) in [
        ("AWS", "aws", "none"),
        ("Azure", "azure", "aws"),
        ("BareMetal", "none", "aws"),
        ("GCP", "gcp", "azure"),
        ("IBM", "ibm", "gcp"),
        ("Nutanix", "none", "vsphere"),
        ("OpenStack", "openstack", "ibm"),
        ("VSphere", "vsphere", "openstack"),
    ] {
        let spec = load_balancer(json!({"providerParameters": {"type": kind}}));
        created(platform, spec.clone()).unwrap();
        assert_mentions(
            &created(other, spec).unwrap_err(),
            &["providerParameters", kind, other],
        );
    }
}

#[test]
fn settings_that_cannot_work_are_refused_by_name() {
    let eip = json!({"eipAllocations": ["eipalloc-1"]});
    let floating = |ip| provider("OpenStack", json!({"floatingIP": ip}));
    let range = |cidr| load_balancer(json!({"allowedSourceRanges": [cidr]}));
    let six = |prefix| Vec::from_iter((0..6).map(|n| format!("{prefix}{n}")));
    let dual_stack = json!({"service": {"ipFamilyPolicy": "RequireDualStack"}});
    for (platform, spec, field) in [
        ("aws", internal(nlb(eip.clone())), "eipAllocations"),
        (
            "aws",
            nlb(with(eip, json!({"subnets": {"names": ["a", "b"]}}))),
            "eipAllocations",
        ),
        (
            "aws",
            nlb(json!({"subnets": {"ids": six("subnet-"), "names": six("n")}})),
            "subnets",
        ),
        (
            "aws",
            classic(json!({"connectionIdleTimeout": "2h"})),
            "connectionIdleTimeout",
        ),
        (
            "aws",
            with(classic(json!({})), dual_stack),
            "ipFamilyPolicy",
        ),
        ("aws", range("10.0.0.0/33"), "allowedSourceRanges"),
        ("gcp", range("10.0.0.256/8"), "allowedSourceRanges"),
        ("none", range("10.0.0.1"), "allowedSourceRanges"),
        ("openstack", internal(floating("192.0.2.7")), "floatingIP"),
        ("openstack", floating("192.0.2"), "floatingIP"),
    ] {
        assert_mentions(&created(platform, spec).unwrap_err(), &[field]);
    }
}

#[test]
fn an_annotation_that_contradicts_a_field_is_refused() {
    let key = |suffix| format!("{AWS}{suffix}");
    let global = internal(provider("GCP", json!({"clientAccess": "Global"})));
    for (platform, spec, key, value) in [
        ("aws", classic(json!({})), key("type"), "nlb"),
        (
            "aws",
            classic(json!({"protocol": "TCP"})),
            key("proxy-protocol"),
            "*",
        ),
        (
            "aws",
            classic(json!({"connectionIdleTimeout": "2m"})),
            key("connection-idle-timeout"),
            "60",
        ),
        (
            "aws",
            nlb(json!({"subnets": {"names": ["a"]}})),
            key("subnets"),
            "b",
        ),
        (
            "aws",
            nlb(json!({"protocol": "PROXY"})),
            key("target-group-attributes"),
            "proxy_protocol_v2.enabled=false",
        ),
        ("azure", internal(json!({})), AZURE_INTERNAL.into(), "false"),
        ("gcp", global, GCP_GLOBAL.into(), "false"),
        ("ibm", internal(json!({})), IBM_TYPE.into(), "public"),
        (
            "ibm",
            provider("IBM", json!({"protocol": "TCP"})),
            IBM_FEATURES.into(),
            "proxy-protocol",
        ),
    ] {
        let refusal = created(platform, annotated(spec, &key, value)).unwrap_err();
        assert_mentions(&refusal, &[&key, "contradicts"]);
    }
}

#[test]
fn a_new_shard_gets_the_proxy_protocol_unless_it_says_tcp() {
    let proxy = "preserve_client_ip.enabled=false,proxy_protocol_v2.enabled=true";
    for (spec, expected) in [
        (json!({}), on_aws(json!({"proxy-protocol": "*"}))),
        (classic(json!({"protocol": "TCP"})), on_aws(json!({}))),
        (
            nlb(json!({})),
            on_nlb(json!({"target-group-attributes": proxy})),
        ),
    ] {
        let mut scene = Scene::unconverged(with(spec, json!({"domain": "a.example.com"})));
        scene.controller.spec.selector = None;
        scene.controller.metadata.namespace = Some(ROUTER_NAMESPACE.into());
        scene.observed.native = OpenShiftObject::Absent;
        scene.observed.record = OpenShiftObject::Absent;
        let service = json!(plan(&scene.controller, &scene.cluster, &scene.observed).service());
        assert_eq!(annotations(&service), expected);
    }
}

#[test]
fn what_no_controller_would_build_is_refused() {
    let udp = json!({"ports": [{"port": 53, "protocol": "UDP"}]});
    assert_mentions(&created("aws", udp).unwrap_err(), &["UDP", "Classic"]);
    let bare = json!({"service": {"annotations": {format!("{AWS}type"): "external"}}});
    assert_mentions(&created("aws", bare).unwrap_err(), &["nlb-target-type"]);
}

#[test]
fn the_users_annotations_are_copied_on_every_platform() {
    for platform in Platform::NAMED.iter().map(|&it| <&str>::from(it)) {
        let service = created(platform, annotated(json!({}), "example.com/pool", "dmz")).unwrap();
        assert_eq!(
            annotations(&service)["example.com/pool"],
            "dmz",
            "{platform}"
        );
    }
}

#[test]
fn a_google_cloud_label_is_refused_by_its_own_rules_and_only_once_the_cloud_is_read() {
    let refuses = Platform::Gcp
        .with_cloud_api(true)
        .profile()
        .tagging
        .as_ref()
        .unwrap()
        .rules
        .refuses;
    let long = "x".repeat(64);
    for (key, value, is_valid) in [
        ("owner", "edge-1_a", true),
        ("équipe", "部", true),
        ("owner", "", true),
        ("Owner", "a", false),
        ("a.b", "a", false),
        ("1st", "a", false),
        ("goog-k8s", "a", false),
        ("owner", "a@example.com", false),
        ("owner", &long, false),
    ] {
        assert_eq!(refuses(key, value).is_none(), is_valid, "{key}={value}");
    }
    assert!(Platform::Gcp.profile().tagging.is_none());
}
