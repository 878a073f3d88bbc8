//! Tests how the admission policy treats ports, source ranges, exceptions for them, and edits that
//! allow more clients.

use serde_json::{Value, json};

use super::admission::{Guarded, POLICY};
use super::admission_classes::{
    Expected::{self, Admitted, Refused, Warned},
    PUBLIC,
};
use super::admission_shapes::{
    IPV6_OPEN, NLB, NLB_SCHEME, annotated, configuration, gateway, ingress, listening, placed,
};
use crate::harness::{World, alb, aws, lb_service, path_of, with};

const CDN: &str = "203.0.113.0/24";
const CIDRS: &str = "alb.ingress.kubernetes.io/inbound-cidrs";
const PORTS: &str = "alb.ingress.kubernetes.io/listen-ports";
const PORT: Expected = Refused("PortNotAllowed: ExposurePolicy private does not allow port");
const SOURCE: Expected = Refused("SourceNotAllowed: ExposurePolicy private does not allow clients");
const WIDER: Expected = Refused("this edit lets more clients in");

/// Runs the cases on a new API server, after merging `policy` into the spec of the ExposurePolicy
/// `private`.
fn under(policy: Value, cases: impl FnOnce(&Guarded)) {
    World::alone_with(&["--cloud", "none"], |world| {
        let guarded = &Guarded::new(world);
        guarded.set_policy(policy, "aws");
        cases(guarded);
    });
}

impl Guarded<'_> {
    fn set_policy(&self, spec: Value, platform: &str) {
        let cleared = json!({"external": null, "internal": null, "exceptions": null});
        self.world.cluster.patch(POLICY, &json!({"spec": cleared}));
        self.world.cluster.patch(POLICY, &json!({"spec": spec}));
        self.compile_for(platform);
    }
}

fn open_on(ports: &[u16], ranges: &[&str]) -> Value {
    let port = |it| json!({"name": format!("p{it}"), "port": it});
    let ports = Vec::from_iter(ports.iter().map(port));
    json!({"spec": {"ports": ports, "loadBalancerSourceRanges": ranges}})
}

fn service(name: &str, ports: &[u16], ranges: &[&str]) -> Value {
    with(lb_service("shop", name, json!({})), open_on(ports, ranges))
}

fn public_alb(annotations: Value) -> Value {
    let scheme = json!({alb::SCHEME: "internet-facing"});
    ingress(Some("aws"), with(scheme, annotations))
}

fn aws_annotation(suffix: &str, value: Option<&str>) -> Value {
    annotated(json!({format!("{}{suffix}", aws::PREFIX): value}))
}

#[test]
fn an_exception_for_an_ingress_admits_no_service_of_that_name_and_no_other_port() {
    let exceptions = json!([
        {"namespace": "shop", "kind": "Ingress", "name": "web", "ports": [443]},
        {"namespace": "shop", "kind": "Service", "name": "db", "ports": [5432], "sourceRanges": [CDN]},
        {"namespace": "shop", "name": "db", "ports": [80]},
        {"namespace": "shop", "kind": "Gateway", "name": "site", "sourceRanges": [CDN]},
    ]);
    under(json!({"exceptions": exceptions}), |guarded| {
        let web = |ports| placed(public_alb(json!({PORTS: ports})), Some("shop"), "web");
        let config =
            |range| configuration(json!({"scheme": "internet-facing", "sourceRanges": [range]}));
        for (object, expected) in [
            (service("web", &[5432], &[]), PUBLIC),
            (service("web", &[443], &[]), PUBLIC),
            (web(r#"[{"HTTPS": 443}]"#), Admitted),
            (web(r#"[{"HTTPS": 443}, {"HTTP":5432}]"#), PORT),
            (service("db", &[5432, 80], &["203.0.113.8/29"]), Admitted),
            (service("db", &[80], &[]), Admitted),
            // The exception for port 80 allows any source, but only on that port.
            (service("db", &[5432, 80], &[]), SOURCE),
            (service("db", &[22], &[CDN]), PORT),
            (config(CDN), Admitted),
            (config("203.0.112.0/23"), SOURCE),
            (public_alb(json!({CIDRS: CDN})), PUBLIC),
        ] {
            guarded.creating(object, expected);
        }
        a_gateway_is_checked_with_the_sources_of_its_configurations(guarded);
        ipv6_through_the_internet_gateway_is_not_internal(guarded);
        the_largest_lists_stay_within_the_cost_limit(guarded);
    });
}

#[test]
fn an_edit_that_widens_a_load_balancer_in_violation_is_refused_and_one_that_narrows_is_not() {
    under(json!({}), |guarded| {
        let annotate = |key: &str, value: Option<&str>| annotated(json!({key: value}));
        let groups = "alb.ingress.kubernetes.io/security-groups";
        let edits = [
            (annotate(CIDRS, Some("0.0.0.0/0")), WIDER),
            (annotate(CIDRS, None), WIDER),
            (annotate(CIDRS, Some("203.0.113.0/24, 00.0.0.0/0")), WIDER),
            (
                annotate(PORTS, Some(r#"[{"HTTP": 80}, {"HTTP": 22}]"#)),
                WIDER,
            ),
            (annotate(groups, Some("sg-1")), WIDER),
            (annotate(CIDRS, Some("203.0.113.0/25")), Admitted),
            (annotate(PORTS, Some(r#"[{"HTTP": 80}]"#)), Admitted),
            (annotate(alb::SCHEME, Some("internal")), Admitted),
        ];
        guarded.editing(public_alb(json!({CIDRS: CDN})), &edits);
        let edits = [
            (annotate(groups, Some("sg-1")), Admitted),
            (annotate(groups, Some("sg-3")), WIDER),
            (annotate(groups, None), WIDER),
        ];
        guarded.editing(public_alb(json!({groups: "sg-1,sg-2"})), &edits);
        // The controller ignores these ranges, because the Ingress also specifies security groups.
        let void = json!({groups: "sg-1,sg-2", CIDRS: "0.0.0.0/0"});
        guarded.editing(public_alb(void), &edits);

        let udp = json!({"spec": {"ports": [{"port": 80, "protocol": "UDP"}]}});
        let edits = [
            (open_on(&[80, 443, 22], &[CDN]), WIDER),
            (open_on(&[80], &[]), WIDER),
            (udp, WIDER),
            (aws_annotation("security-groups", Some("sg-1")), WIDER),
            (aws_annotation("extra-security-groups", Some("sg-1")), WIDER),
            (
                aws_annotation("inbound-sg-rules-on-private-link-traffic", Some("off")),
                WIDER,
            ),
            (
                aws_annotation("inbound-sg-rules-on-private-link-traffic", Some("on")),
                Admitted,
            ),
            (open_on(&[443], &["203.0.113.7/32"]), Admitted),
        ];
        guarded.editing(service("site", &[80, 443], &[CDN]), &edits);
        let edits = [
            (open_on(&[80], &[CDN]), Admitted),
            (aws_annotation("security-groups", Some("sg-1")), Admitted),
        ];
        guarded.editing(service("site", &[80], &[]), &edits);
        let edits = [(listening(&[80, 22]), WIDER), (listening(&[]), Admitted)];
        guarded.editing(with(gateway("gke-l7-gxlb", None), listening(&[80])), &edits);

        a_widening_is_refused_while_any_listener_is_in_violation(guarded);
        the_annotations_of_other_clouds_widen_too(guarded);
    });
}

fn a_widening_is_refused_while_any_listener_is_in_violation(guarded: &Guarded) {
    let rules = json!({"ports": [80, 443], "sourceRanges": ["10.0.0.0/8"]});
    guarded.set_policy(json!({"internal": rules}), "aws");
    let internal = aws_annotation("internal", Some("true"));
    let inside = |ports, range| with(service("site", ports, &[range]), internal.clone());
    let edits = [
        (open_on(&[80, 443], &["10.0.0.0/8"]), Admitted),
        (open_on(&[80, 22], &["10.1.0.0/16"]), PORT),
        (open_on(&[80], &[]), SOURCE),
        (
            aws_annotation("security-groups", Some("sg-1")),
            Warned("sg-1 allows are not known"),
        ),
    ];
    guarded.editing(inside(&[80], "10.1.0.0/16"), &edits);
    let edits = [
        (open_on(&[22, 23], &["10.0.0.0/8"]), WIDER),
        (open_on(&[22, 23, 80], &["10.1.0.0/16"]), WIDER),
        (open_on(&[22], &["10.1.1.0/24"]), Admitted),
        (annotated(json!({aws::TAGS: "a=b"})), Admitted),
    ];
    guarded.editing(inside(&[22, 23], "10.1.0.0/16"), &edits);
    guarded.editing(service("site", &[22], &[]), &[(internal, Admitted)]);
}

fn the_annotations_of_other_clouds_widen_too(guarded: &Guarded) {
    guarded.set_policy(json!({"internal": {"ports": [443]}}), "azure");
    let azure = |suffix: &str, value: Option<&str>| {
        annotated(json!({format!("service.beta.kubernetes.io/azure-{suffix}"): value}))
    };
    let deny = "deny-all-except-load-balancer-source-ranges";
    let open = with(service("site", &[80], &[]), azure(deny, Some("true")));
    let edits = [
        (azure("allowed-ip-ranges", Some(CDN)), Admitted),
        (azure("allowed-service-tags", Some("AzureCloud")), Admitted),
        (azure("pls-create", Some("true")), WIDER),
        (azure(deny, None), WIDER),
    ];
    guarded.editing(open, &edits);

    guarded.compile_for("gcp");
    let internal = annotated(json!({"networking.gke.io/load-balancer-type": "Internal"}));
    let global = "networking.gke.io/internal-load-balancer-allow-global-access";
    let edits = [
        (annotated(json!({global: "true"})), WIDER),
        (annotated(json!({global: "false"})), Admitted),
    ];
    guarded.editing(with(service("site", &[80], &[]), internal), &edits);
}

fn a_gateway_is_checked_with_the_sources_of_its_configurations(guarded: &Guarded) {
    let listens = |class, own| with(gateway(class, own), listening(&[443]));
    let ranges = |range: Option<&str>| json!({"spec": {"sourceRanges": range.map(|it| [it])}});
    guarded.creating(listens("aws", Some("public")), SOURCE);
    guarded.creating(listens("aws", Some("narrow")), Admitted);
    guarded.creating(listens("aws-narrow", Some("public")), Admitted);

    // This configuration sets no scheme. Its load balancer is public because of the Gateway's
    // class.
    let own = placed(
        with(configuration(json!({})), ranges(Some(CDN))),
        Some("shop"),
        "own",
    );
    let user = placed(listens("aws-public", Some("own")), Some("shop"), "user");
    let paths = [own, user].map(|it| guarded.create_unguarded(it));
    guarded.set_policy(json!({"internal": {"sourceRanges": ["10.0.0.0/8"]}}), "aws");
    for (range, expected) in [
        (None, WIDER),
        (Some("203.0.0.0/16"), WIDER),
        (Some("203.0.113.0/25"), Admitted),
    ] {
        guarded.patching(&paths[0], &ranges(range), expected);
    }
    for path in paths {
        guarded.world.cluster.delete(&path);
    }
    guarded.creating(listens("aws", Some("inside")), SOURCE);
    let unknown = Warned("LoadBalancerConfiguration/new allows are not known");
    guarded.creating(listens("aws", Some("new")), unknown);
    guarded.creating(configuration(json!({"scheme": "internal"})), Admitted);
    guarded.creating(
        configuration(json!({"sourceRanges": ["10.0.0.0/9"]})),
        Admitted,
    );
}

fn ipv6_through_the_internet_gateway_is_not_internal(guarded: &Guarded) {
    guarded.set_policy(json!({}), "aws");
    let key = |suffix: &str| format!("alb.ingress.kubernetes.io/{suffix}");
    let on_service = |suffix: &str| format!("{}{suffix}", aws::PREFIX);
    let refused = Refused("as it lets the internet in over IPv6");
    for (address_type, attribute, expected) in [
        ("dualstack", IPV6_OPEN, refused),
        ("dualstack", "ipv6.deny_all_igw_traffic=true", Admitted),
        ("ipv4", IPV6_OPEN, Admitted),
    ] {
        let of_service = json!({
            aws::TYPE: "external", aws::SCHEME: "internal",
            on_service("ip-address-type"): address_type, on_service("attributes"): attribute,
        });
        guarded.creating(lb_service("shop", "site", of_service), expected);
        for attributes in ["load-balancer-attributes", "frontend-nlb-attributes"] {
            let inside =
                json!({NLB: "true", NLB_SCHEME: "internal", key("ip-address-type"): address_type});
            let edit = annotated(json!({key(attributes): attribute}));
            guarded.editing(ingress(Some("aws-inside"), inside), &[(edit, expected)]);
        }
        let (key, value) = attribute.split_once('=').unwrap();
        let spec = json!({
            "scheme": "internal", "ipAddressType": address_type,
            "loadBalancerAttributes": [{"key": key, "value": value}],
        });
        guarded.creating(configuration(spec), expected);
    }
}

fn the_largest_lists_stay_within_the_cost_limit(guarded: &Guarded) {
    let world = guarded.world;
    let ranges = |ending: &str| Vec::from_iter((0..256).map(|n| format!("10.{n}.0.{ending}")));
    let exception = |n| json!({"namespace": "shop", "ports": [1000 + n]});
    let exceptions = Vec::from_iter((0..500).map(exception));
    let external = json!({"sourceRanges": ranges("0/24")});
    guarded.set_policy(
        json!({"external": external, "exceptions": exceptions}),
        "aws",
    );
    let large = |ranges: Vec<String>| {
        let ports = Vec::from_iter(1450..1500);
        service(
            "site",
            &ports,
            &Vec::from_iter(ranges.iter().map(|it| &**it)),
        )
    };
    guarded.creating(large(ranges("0/25")), Admitted);
    guarded.creating(large(ranges("0/23")), SOURCE);

    // Above the cost limit, the API server refuses only the requests that need the source ranges to
    // be compared.
    let many = |bits| Vec::from_iter((0..4).flat_map(|n| ranges(&format!("{}/{bits}", n * 64))));
    guarded.creating(large(many(26)), Refused("cost limit exceeded"));
    guarded.creating(placed(large(many(26)), Some("plain"), "site"), Admitted);
    let edits = [
        (annotated(json!({aws::TAGS: "a=b"})), Admitted),
        (json!({"spec": {"ports": [{"port": 1450}]}}), Admitted),
    ];
    guarded.editing(large(many(26)), &edits);

    // If a namespace has too many configurations for the rules to list, each of them counts as open
    // to everyone.
    for n in 0..30 {
        let object = configuration(json!({"sourceRanges": ranges("0/24")}));
        let object = placed(object, Some("shop"), &format!("large-{n}"));
        world.cluster.apply(&path_of(&object), &object).unwrap();
    }
    guarded.compile_for("aws");
    let listens = with(gateway("aws-public", Some("large-0")), listening(&[1000]));
    world.wait_until_refused(&listens, "clients from 0.0.0.0/0");
}
