//! Tests an ExposurePolicy's rules for ports, sources, TLS and settings, and which listeners each
//! kind of object declares.

use serde_json::{Value, json};

use super::{
    estate::{ALB, Answer, Estate, controller, exposure_policy, ingress, object, service},
    scene::{Scene, assert_mentions, load_balancer, with},
    simulation::{AWS, LBC, all},
};
use crate::{
    access::{Access, Encryption, Listener, Origin, Protocol, Source, Sources},
    api::{Setting, TlsVersion},
    audit::{ComplianceResult, Row},
    cloud::FailureKind,
    exposure::Evidence,
    platform::Platform,
    policy::{Finding, Outcome},
};

pub const CDN: &str = "203.0.113.0/24";
const TLS_1_2: &str = "ELBSecurityPolicy-TLS13-1-2-2021-06";

/// Returns the Service `shop/web`. The keys of `settings` are AWS annotations without their prefix.
pub fn web(ports: &[i32], ranges: &[&str], settings: Value) -> Value {
    let ports = Vec::from_iter(
        ports
            .iter()
            .map(|it| json!({"name": format!("p{it}"), "port": it})),
    );
    let spec = json!({"ports": ports, "loadBalancerSourceRanges": ranges});
    with(
        service("shop/web", prefixed(AWS, settings)),
        json!({"spec": spec}),
    )
}

pub fn alb(name: &str, settings: Value) -> Value {
    ingress(
        name,
        prefixed(ALB, with(json!({"scheme": "internet-facing"}), settings)),
    )
}

pub fn prefixed(prefix: &str, settings: Value) -> Value {
    let entries = settings.as_object().unwrap().iter();
    Value::from_iter(entries.map(|(key, value)| (format!("{prefix}{key}"), value.clone())))
}

pub fn of_lbc(service: Value) -> Value {
    with(service, json!({"spec": {"loadBalancerClass": LBC}}))
}

fn gateway(listeners: Value, configuration: Value) -> Vec<Value> {
    let reference = json!({"kind": "LoadBalancerConfiguration", "name": "edge"});
    let spec = json!({"gatewayClassName": "alb", "listeners": listeners, "infrastructure": {"parametersRef": reference}});
    let configuration = with(json!({"scheme": "internet-facing"}), configuration);
    vec![
        object("Gateway", "shop/web", json!({"spec": spec})),
        object(
            "LoadBalancerConfiguration",
            "shop/edge",
            json!({"spec": configuration}),
        ),
    ]
}

pub fn open(port: i32, ranges: &[&str]) -> Listener {
    Listener::declared(
        port,
        Protocol::Tcp,
        Sources::declared(ranges.iter().copied(), []),
    )
}

pub fn having(listeners: impl IntoIterator<Item = Listener>) -> Access {
    Access {
        listeners: listeners.into_iter().collect(),
        ..Access::default()
    }
}

fn external(rules: Value) -> Value {
    exposure_policy(json!({"allowedScopes": ["Internal", "External"], "external": rules}))
}

/// Returns the findings as `REASON PORTS`. An unknown finding has `?` as its reason, and exempt
/// findings are left out.
pub fn summary(findings: &[Finding]) -> String {
    let line = |it: &Finding| {
        let ports = String::from_iter(it.ports.iter().map(|it| format!(" {it}")));
        match it.outcome {
            Outcome::Fail => Some(format!("{}{ports}", it.reason)),
            Outcome::Unknown => Some(format!("?{ports}")),
            Outcome::Exempt => None,
        }
    };
    Vec::from_iter(findings.iter().filter_map(line)).join("; ")
}

/// Returns each listener of a row as `PORT/PROTOCOL SOURCES [TLS] [redirects]`.
fn lines(row: &Row) -> String {
    let listeners = row.listeners.iter().flatten().map(|it| &it.listener);
    let lines = listeners.map(|it| {
        let mut words = vec![format!("{}/{}", it.port, it.protocol), it.sources.join(",")];
        words.extend(it.min_tls.clone());
        words.extend(it.redirects.then(|| "redirects".to_owned()));
        words.join(" ")
    });
    Vec::from_iter(lines).join("; ")
}

#[test]
fn each_kind_of_object_declares_the_listeners_that_its_controller_builds() {
    let tls = |more| with(json!({"ssl-cert": "arn", "ssl-ports": "p443"}), more);
    let dual = |it| with(it, json!({"spec": {"ipFamilyPolicy": "RequireDualStack"}}));
    let azure = |key: &str, value| {
        let annotations = json!({format!("service.beta.kubernetes.io/azure-allowed-{key}"): value});
        with(
            web(&[80], &[], json!({})),
            json!({"metadata": {"annotations": annotations}}),
        )
    };
    let both = r#"[{"HTTP": 80}, {"HTTPS": 443}]"#;
    let https = json!([{"port": 443, "protocol": "HTTPS"}]);
    let fixed = |spec| {
        let parameters =
            json!({"apiGroup": "elbv2.k8s.aws", "kind": "IngressClassParams", "name": "alb"});
        let class =
            json!({"spec": {"controller": "ingress.k8s.aws/alb", "parameters": parameters}});
        vec![
            object("IngressClass", "alb", class),
            object("IngressClassParams", "alb", json!({"spec": spec})),
            alb("shop/web", json!({"inbound-cidrs": CDN})),
        ]
    };
    use Platform::{Aws, Azure, Gcp};
    #[rustfmt::skip]
    let cases = [
        (Aws, vec![web(&[22], &[], json!({}))], "22/TCP 0.0.0.0/0"),
        (Aws, vec![web(&[443], &["203.0.113.7/25", "203.0.113.128/25"], json!({}))], "443/TCP 203.0.113.0/24"),
        (Aws, vec![web(&[80, 443], &[CDN], tls(json!({"backend-protocol": "http"})))], "80/HTTP 203.0.113.0/24; 443/HTTPS 203.0.113.0/24 1.0"),
        (Aws, vec![web(&[80, 443], &[CDN], tls(json!({"type": "nlb", "ssl-negotiation-policy": TLS_1_2})))], "80/TCP 203.0.113.0/24; 443/TLS 203.0.113.0/24 1.2"),
        (Aws, vec![web(&[443], &[CDN], tls(json!({"ssl-negotiation-policy": "mine"})))], "443/SSL 203.0.113.0/24 unknown"),
        (Aws, vec![web(&[80], &[], json!({"security-groups": "sg-1"}))], "80/TCP sg-1"),
        (Aws, vec![web(&[80], &[], json!({"extra-security-groups": "sg-1"}))], "80/TCP 0.0.0.0/0,sg-1"),
        (Aws, vec![web(&[80], &[], json!({"security-group-prefix-lists": "pl-1"}))], "80/TCP 0.0.0.0/0"),
        (Aws, vec![of_lbc(web(&[80], &[], json!({"security-group-prefix-lists": "pl-1"})))], "80/TCP pl-1"),
        (Aws, vec![of_lbc(web(&[80], &[], json!({"ip-address-type": "dualstack"})))], "80/TCP 0.0.0.0/0,::/0"),
        (Aws, vec![of_lbc(web(&[80], &[CDN], json!({"disable-nlb-sg": "true", "nlb-target-type": "ip"})))], "80/TCP 0.0.0.0/0"),
        (Aws, vec![dual(web(&[80], &[CDN], json!({"type": "nlb"})))], "80/TCP 203.0.113.0/24,::/0"),
        (Gcp, vec![dual(web(&[80], &[CDN], json!({})))], "80/TCP 203.0.113.0/24,::/0"),
        (Azure, vec![dual(web(&[80], &[CDN], json!({})))], "80/TCP 203.0.113.0/24"),
        (Azure, vec![azure("ip-ranges", CDN)], "80/TCP 203.0.113.0/24"),
        (Azure, vec![azure("service-tags", "AzureFrontDoor.Backend")], "80/TCP AzureFrontDoor.Backend"),
        (Aws, vec![alb("shop/web", json!({}))], "80/HTTP 0.0.0.0/0"),
        (Aws, vec![alb("shop/web", json!({"listen-ports": both, "ssl-redirect": "443", "ssl-policy": TLS_1_2, "inbound-cidrs": CDN}))], "80/HTTP 203.0.113.0/24 redirects; 443/HTTPS 203.0.113.0/24 1.2"),
        (Aws, vec![alb("shop/web", json!({"enable-frontend-nlb": "true", "frontend-nlb-listener-port-mapping": "22=80"}))], "80/HTTP 0.0.0.0/0; 22/TCP 0.0.0.0/0"),
        (Aws, fixed(json!({"inboundCIDRs": ["0.0.0.0/0"], "certificateArn": ["arn"], "sslPolicy": TLS_1_2})), "443/HTTPS 0.0.0.0/0 1.2"),
        (Aws, gateway(https.clone(), json!({"sourceRanges": [CDN], "listenerConfigurations": [{"protocolPort": "HTTPS:443", "sslPolicy": TLS_1_2}]})), "443/HTTPS 203.0.113.0/24 1.2"),
        (Aws, gateway(https, json!({"securityGroupPrefixes": ["pl-1"]})), "443/HTTPS 0.0.0.0/0,pl-1 1.0"),
        (Gcp, vec![with(ingress("shop/web", json!({"kubernetes.io/ingress.allow-http": "false", "appgw.ingress.kubernetes.io/override-frontend-port": "8443"})), json!({"spec": {"ingressClassName": "gce"}}))], "443/HTTPS 0.0.0.0/0 unknown"),
    ];
    for (platform, objects, expected) in cases {
        let estate = Estate::new(platform, objects);
        assert_eq!(lines(&estate.audit()[0]), expected, "{estate:?}");
    }
}

#[test]
fn an_object_of_an_unknown_controller_has_no_list_of_listeners_and_meets_no_rule() {
    let unknown = with(
        web(&[443], &[CDN], json!({})),
        json!({"spec": {"loadBalancerClass": "example.com/lb"}}),
    );
    let estate = Estate::on_aws([unknown, external(json!({"ports": [443]}))]);
    assert!(estate.audit()[0].listeners.is_none());
    assert_eq!(summary(&estate.check()[0].findings), "?");
}

#[test]
fn each_rule_checks_what_is_declared() {
    let (ports, ranges) = (
        json!({"ports": [80, 443]}),
        json!({"sourceRanges": [CDN, "198.51.100.0/24"]}),
    );
    let (tls, protected) = (
        json!({"minTLS": "1.2"}),
        json!({"require": ["DeletionProtection"]}),
    );
    let logs = json!({"require": ["AccessLogs"]});
    let policy = |name| json!({"ssl-cert": "arn", "ssl-negotiation-policy": name});
    let none = || json!({});
    #[rustfmt::skip]
    let cases = [
        (&ports, web(&[80, 443], &[], none()), ""),
        (&ports, web(&[22, 443, 5432], &[], none()), "PortNotAllowed 22 5432"),
        (&ports, web(&[22], &[], json!({"internal": "true"})), ""),
        (&ranges, web(&[443], &["203.0.113.0/25", "198.51.100.9/32"], none()), ""),
        (&ranges, web(&[443], &["203.0.112.0/23"], none()), "SourceNotAllowed 443"),
        (&ranges, web(&[443], &[], none()), "SourceNotAllowed 443"),
        (&ranges, web(&[443], &[], json!({"security-groups": "sg-1"})), "? 443"),
        (&ranges, web(&[443], &[], json!({"extra-security-groups": "sg-1"})), "SourceNotAllowed 443"),
        (&tls, web(&[443], &[], none()), ""),
        (&tls, web(&[443], &[], policy(TLS_1_2)), ""),
        (&tls, web(&[443], &[], policy("ELBSecurityPolicy-TLS13-1-0-2021-06")), "WeakTLS 443"),
        (&tls, web(&[443], &[], json!({"ssl-cert": "arn"})), "WeakTLS 443"),
        (&tls, web(&[443], &[], policy("mine")), "? 443"),
        (&tls, alb("shop/web", none()), "WeakTLS 80"),
        (&tls, alb("shop/web", json!({"scheme": "internal", "enable-frontend-nlb": "true", "frontend-nlb-scheme": "internet-facing"})), "WeakTLS 80"),
        (&tls, alb("shop/web", json!({"certificate-arn": " , ", "ssl-policy": TLS_1_2})), "WeakTLS 80"),
        (&tls, web(&[80, 443], &[], with(policy(TLS_1_2), json!({"backend-protocol": "http", "ssl-ports": "443, 80"}))), "WeakTLS 80"),
        (&logs, web(&[443], &[], none()), "SettingRequired"),
        (&logs, web(&[443], &[], json!({"access-log-enabled": "true"})), ""),
        (&logs, alb("shop/web", json!({"load-balancer-attributes": "a=b, access_logs.s3.enabled=true"})), ""),
        (&protected, web(&[443], &[], none()), ""),
        (&protected, web(&[443], &[], json!({"type": "nlb"})), "?"),
        (&protected, of_lbc(web(&[443], &[], none())), "SettingRequired"),
        (&protected, of_lbc(web(&[443], &[], json!({"attributes": "deletion_protection.enabled=true"}))), ""),
    ];
    for (rules, object, expected) in cases {
        let estate = Estate::on_aws([object, external(rules.clone())]);
        assert_eq!(summary(&estate.check()[0].findings), expected, "{estate:?}");
    }
}

#[test]
fn the_cloud_overrides_the_declaration_and_what_was_not_read_is_never_compliant() {
    let rules =
        json!({"ports": [443], "sourceRanges": [CDN], "minTLS": "1.2", "require": ["AccessLogs"]});
    let logged = |mut access: Access| {
        access.settings.insert(Setting::AccessLogs, Ok(true));
        access
    };
    let doubted = |it| Listener {
        doubt: Some("denied".into()),
        ..it
    };
    let health =
        Sources::declared([CDN], []).with(Origin::Cluster, ["10.0.0.0/16".parse().unwrap()]);
    let peer = Sources::from_iter([(Origin::Listed, Source::Group("sg-9".into()))]);
    #[rustfmt::skip]
    let cases = [
        (logged(having([open(443, &[CDN])])), ""),
        (logged(having([Listener { sources: health, ..open(443, &[]) }])), ""),
        (logged(having([Listener { sources: peer, ..open(443, &[]) }])), "? 443"),
        (logged(having([doubted(open(443, &[]))])), "? 443"),
        (logged(having([doubted(open(443, &["0.0.0.0/0"]))])), "SourceNotAllowed 443"),
        (logged(having([open(443, &[CDN]).encrypted(Encryption::Tls(TlsVersion::V1_1))])), "WeakTLS 443"),
        (Access { settings: [(Setting::AccessLogs, Ok(false))].into(), ..having([open(443, &[CDN])]) }, "SettingRequired"),
        (Access { settings: [(Setting::AccessLogs, Err("denied".into()))].into(), ..having([open(443, &[CDN])]) }, "?"),
    ];
    for (access, expected) in cases {
        let mut estate = Estate::on_aws([web(&[443], &[], json!({})), external(rules.clone())]);
        estate.listeners.insert("web".into(), access);
        let estate = estate.run();
        let (row, operator) = (
            &estate.audit()[0],
            estate.compliance(&estate.frontends()[0]),
        );
        assert_eq!(summary(&row.findings), expected, "{:?}", estate.listeners);
        assert_eq!(operator.findings, row.findings);
        assert!(
            row.findings
                .iter()
                .all(|it| !it.fails() || it.basis == Evidence::ReadBack)
        );
    }

    let declared = web(&[443], &[CDN], json!({"access-log-enabled": "true"}));
    let estate = Estate::on_aws([declared, external(rules)]).run();
    assert_eq!(estate.verdict("private").0, "True");
    let estate = estate
        .answering("web", Answer::Failed(FailureKind::Throttled))
        .run();
    assert_eq!(estate.verdict("private").0, "Unknown");
    assert_eq!(lines(&estate.audit()[0]), "443/TCP 203.0.113.0/24,unknown");
}

#[test]
fn an_exception_applies_to_its_kind_and_replaces_the_allowed_ports_and_ranges() {
    let for_web = |more| with(json!({"namespace": "shop", "name": "web"}), more);
    let rules = json!({"ports": [80, 443], "sourceRanges": [CDN]});
    let public = |ports, ranges| web(ports, ranges, json!({}));
    let everyone = json!(["0.0.0.0/0"]);
    #[rustfmt::skip]
    let cases = [
        (vec![for_web(json!({"kind": "Ingress"}))], public(&[5432], &[CDN]), "ScopeNotAllowed; PortNotAllowed 5432"),
        (vec![for_web(json!({"kind": "Ingress"}))], alb("shop/web", json!({"inbound-cidrs": CDN})), ""),
        (vec![for_web(json!({}))], public(&[5432], &[]), "PortNotAllowed 5432; SourceNotAllowed 5432"),
        (vec![for_web(json!({"ports": [5432]}))], public(&[5432], &[CDN]), ""),
        (vec![for_web(json!({"ports": [5432]}))], public(&[443, 5432], &[CDN]), "PortNotAllowed 443"),
        (vec![for_web(json!({"sourceRanges": everyone}))], public(&[443], &[]), ""),
        (vec![for_web(json!({"sourceRanges": everyone, "expires": "1969-01-01T00:00:00Z"}))], public(&[443], &[]), "ScopeNotAllowed; SourceNotAllowed 443"),
        // Each exception's ranges count on its own ports only.
        (vec![for_web(json!({"ports": [443], "sourceRanges": everyone})), for_web(json!({"ports": [22]}))], public(&[22, 443], &[]), "SourceNotAllowed 22"),
        (vec![json!({"namespace": "shop", "ports": [443]})], web(&[5432], &[], json!({"internal": "true"})), ""),
    ];
    for (exceptions, object, expected) in cases {
        let policy = exposure_policy(json!({"external": rules, "exceptions": exceptions}));
        let estate = Estate::on_aws([object, policy]);
        assert_eq!(summary(&estate.check()[0].findings), expected, "{estate:?}");
    }
}

#[test]
fn a_row_shows_each_listener_with_the_exception_that_allows_it() {
    let exception = |port, reason| json!({"namespace": "shop", "ports": [port], "reason": reason, "approvedBy": "security", "expires": "2027-06-01T00:00:00Z"});
    let policy =
        exposure_policy(json!({"exceptions": [exception(443, "SEC-1"), exception(25, "SEC-2")]}));
    let row = &Estate::on_aws([web(&[22, 25, 443], &[], json!({})), policy])
        .run()
        .audit()[0];
    let shown = row
        .listeners
        .iter()
        .flatten()
        .map(|it| (it.result, it.exception.as_ref().map(|it| it.evidence())));
    let evidence = |reason| {
        Some(format!(
            "{reason}, approved by security, expires 2027-06-01T00:00:00Z"
        ))
    };
    assert_eq!(
        Vec::from_iter(shown),
        [
            (ComplianceResult::Violation, None),
            (ComplianceResult::Compliant, evidence("SEC-2")),
            (ComplianceResult::Compliant, evidence("SEC-1"))
        ]
    );
}

#[test]
fn an_ingress_is_checked_on_its_own_ports_with_its_groups_settings_for_them() {
    let member = |name, more| alb(name, with(json!({"group.name": "all"}), more));
    let estate = Estate::on_aws([
        member("shop/web", json!({})),
        member("shop/api", json!({"inbound-cidrs": CDN})),
        member("blog/admin", json!({"listen-ports": r#"[{"HTTP": 8080}]"#})),
        external(json!({"ports": [80], "sourceRanges": [CDN]})),
    ]);
    let verdicts = estate
        .check()
        .into_iter()
        .map(|it| format!("{}: {}", it.object.name, summary(&it.findings)));
    assert_eq!(
        Vec::from_iter(verdicts),
        [
            "admin: PortNotAllowed 8080; SourceNotAllowed 8080",
            "api: ",
            "web: "
        ]
    );
}

#[test]
fn an_internal_load_balancer_that_is_opened_to_ipv6_is_public() {
    let opened = "ipv6.deny_all_igw_traffic=false";
    for (kind, expected) in [("dualstack", "ScopeNotAllowed"), ("ipv4", "")] {
        let settings =
            |key: &str| json!({"scheme": "internal", "ip-address-type": kind, key: opened});
        let attributes = json!([{"key": "ipv6.deny_all_igw_traffic", "value": "false"}]);
        for objects in [
            vec![alb("shop/web", settings("load-balancer-attributes"))],
            vec![of_lbc(web(&[80], &[], settings("attributes")))],
            gateway(
                json!([]),
                json!({"scheme": "internal", "ipAddressType": kind, "loadBalancerAttributes": attributes}),
            ),
        ] {
            let estate = Estate::on_aws(objects.into_iter().chain([exposure_policy(json!({}))]));
            let findings = &estate.check()[0].findings;
            assert_eq!(summary(findings), expected, "{estate:?}");
            assert!(
                findings
                    .iter()
                    .all(|it| it.sentence().contains("deny_all_igw_traffic")),
                "{findings:?}"
            );
        }
    }
}

#[test]
fn block_creates_nothing_that_breaks_a_rule_and_holds_back_only_an_edit_that_opens_it_further() {
    let ranges = |list: &[&str]| load_balancer(json!({"allowedSourceRanges": list}));
    let policy = json!({"allowedScopes": ["External"], "external": {"ports": [80, 443], "sourceRanges": [CDN]}, "onViolation": "Block"});
    let mut scene = Scene::unconverged(json!({}));
    scene.restrict(policy.clone());
    assert_mentions(
        &scene.converge().refusal().unwrap().message,
        &["admits traffic from 0.0.0.0/0"],
    );

    let mut scene = Scene::new(ranges(&["198.51.0.0/16"]));
    scene.restrict(policy);
    let stored = |scene: &Scene| scene.service()["spec"]["loadBalancerSourceRanges"].clone();
    assert_eq!(scene.edit(ranges(&["198.51.100.0/24"])).progress, None);
    assert_eq!(stored(&scene), json!(["198.51.100.0/24"]));
    for wider in [
        ranges(&[]),
        all([ranges(&[CDN]), json!({"ports": [{"port": 22}]})]),
    ] {
        assert_mentions(&scene.edit(wider).progress.unwrap().message, &["held back"]);
        assert_eq!(stored(&scene), json!(["198.51.100.0/24"]));
    }
    assert_eq!(scene.edit(json!({"ports": null})).progress, None);
    assert_eq!(stored(&scene), json!([CDN]));
}

#[test]
fn a_broken_range_makes_the_policy_stricter_and_is_named_in_its_status() {
    let policy = external(json!({"sourceRanges": ["203.0.113.0/33"]}));
    let estate = Estate::on_aws([controller("shop/web", json!({})), policy]).run();
    assert_mentions(
        &estate.policy_status("private").conditions[0].message,
        &["spec.external.sourceRanges", "/33"],
    );
    assert_eq!(estate.verdict("private").0, "False");
}
