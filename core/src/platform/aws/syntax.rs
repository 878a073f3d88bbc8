//! The annotations that the AWS Load Balancer Controller has to parse. If it cannot, it builds and updates nothing.

use k8s_openapi::api::core::v1::Service;

use super::{
    annotations,
    controller::{Controller, requested_type},
};
use crate::{
    api::{AwsType, FrontendKind},
    frontend::{
        Frontend, TagsPlace, alb, alb_access,
        service::{SOURCE_RANGES, annotation, go_boolean, items, ports},
    },
};

#[derive(Clone, Copy)]
enum Syntax {
    Pairs,
    Scheme,
    TargetType,
    Boolean,
    Networks,
    ListenPorts,
    Number,
    Json,
    OneOf(&'static str),
}

/// The ends of the keys, each with the form of its value.
const OF_SERVICES: [(&str, Syntax); 7] = [
    ("additional-resource-tags", Syntax::Pairs),
    ("attributes", Syntax::Pairs),
    ("target-group-attributes", Syntax::Pairs),
    ("scheme", Syntax::Scheme),
    ("nlb-target-type", Syntax::TargetType),
    ("cross-zone-load-balancing-enabled", Syntax::Boolean),
    ("access-log-enabled", Syntax::Boolean),
];
const OF_INGRESSES: [(&str, Syntax); 7] = [
    ("tags", Syntax::Pairs),
    ("load-balancer-attributes", Syntax::Pairs),
    ("target-group-attributes", Syntax::Pairs),
    ("scheme", Syntax::Scheme),
    ("target-type", Syntax::TargetType),
    ("inbound-cidrs", Syntax::Networks),
    ("listen-ports", Syntax::ListenPorts),
];

/// A policy's values are held against these too. They are the ends of keys, and hold for all of AWS's controllers.
const OF_POLICIES: [(&str, Syntax); 26] = [
    ("-internal", Syntax::Boolean),
    ("-enabled", Syntax::Boolean),
    ("-disable-nlb-sg", Syntax::Boolean),
    ("manage-backend-security-group-rules", Syntax::Boolean),
    ("multi-cluster-target-group", Syntax::Boolean),
    ("/shield-advanced-protection", Syntax::Boolean),
    ("/enable-frontend-nlb", Syntax::Boolean),
    ("/create-acm-cert", Syntax::Boolean),
    ("/use-regex-path-match", Syntax::Boolean),
    ("-threshold", Syntax::Number),
    ("-threshold-count", Syntax::Number),
    ("-timeout", Syntax::Number),
    ("-interval", Syntax::Number),
    ("-seconds", Syntax::Number),
    ("/group.order", Syntax::Number),
    ("/ssl-redirect", Syntax::Number),
    ("/auth-idp-cognito", Syntax::Json),
    ("/auth-idp-oidc", Syntax::Json),
    ("/mutual-authentication", Syntax::Json),
    ("/jwt-validation", Syntax::Json),
    ("minimum-load-balancer-capacity", Syntax::Pairs),
    ("/frontend-nlb-scheme", Syntax::Scheme),
    ("-proxy-protocol", Syntax::OneOf("*")),
    (
        "-backend-protocol",
        Syntax::OneOf("http or https or ssl or tcp"),
    ),
    ("/backend-protocol", Syntax::OneOf("HTTP or HTTPS")),
    (
        "ip-address-type",
        Syntax::OneOf("ipv4 or dualstack or dualstack-without-public-ipv4"),
    ),
];

/// Returns the form that an annotation's value should have, if it has another.
pub fn expected_instead_of(key: &str, value: &str) -> Option<&'static str> {
    let (end, known) = match (
        key.strip_prefix(annotations::PREFIX),
        key.strip_prefix(alb::PREFIX),
    ) {
        _ if key == SOURCE_RANGES => return Syntax::Networks.expected_instead_of(value),
        (Some(end), _) => (end, OF_SERVICES),
        (_, end) => (end?, OF_INGRESSES),
    };
    let exact = known.into_iter().find(|it| it.0 == end);
    let (_, syntax) = exact.or(OF_POLICIES.into_iter().find(|it| key.ends_with(it.0)))?;
    syntax.expected_instead_of(value)
}

/// Returns the settings of a Service on which AWS fails, because they lack another or do not suit its type.
pub fn incomplete(service: &Service) -> Vec<String> {
    let listed = alb_access::attributes(annotation(service, annotations::ATTRIBUTES));
    let logs = annotation(service, annotations::ACCESS_LOG).and_then(go_boolean) == Some(true);
    let bucket = annotation!("access-log-s3-bucket-name");
    let mut problems = Vec::from_iter(alb_access::lacks_bucket(&listed));
    if logs && annotation(service, bucket).is_none_or(str::is_empty) {
        problems.push(format!("access logs need annotation {bucket} too"));
    }
    let is_unused = |it: &&str| {
        ports(service).all(|port| it.parse() != Ok(port.port) && port.name.as_deref() != Some(it))
    };
    let unused = items(service, annotations::TLS_PORTS)
        .into_iter()
        .find(is_unused);
    if let Some(port) = unused.filter(|_| Controller::of(service) == Controller::Lbc) {
        problems.push(format!(
            "its controller refuses the TLS port {port}, which the Service does not have"
        ));
    }
    let policy = annotation(service, annotations::TLS_POLICY).unwrap_or_default();
    if requested_type(service) == AwsType::Classic
        && (policy.contains("-TLS13-") || policy.contains("-FS-"))
    {
        problems.push(format!(
            "a Classic load balancer has no TLS policy {policy}"
        ));
    }
    problems
}

pub fn unparsable(frontend: &Frontend) -> Vec<(String, &'static str)> {
    let is_followed = frontend
        .direct()
        .is_some_and(|it| it.tags_place != TagsPlace::Nowhere);
    let (prefix, known) = match frontend.service() {
        Some(it) if Controller::of(it) == Controller::Lbc => (annotations::PREFIX, OF_SERVICES),
        None if frontend.kind() == FrontendKind::Ingress && is_followed => {
            (alb::PREFIX, OF_INGRESSES)
        }
        _ => return Vec::new(),
    };
    let check = |(end, syntax): (&str, Syntax)| {
        let key = format!("{prefix}{end}");
        let expected = syntax.expected_instead_of(frontend.annotations().get(&key)?)?;
        Some((key, expected))
    };
    known.into_iter().filter_map(check).collect()
}

impl Syntax {
    fn expected_instead_of(self, text: &str) -> Option<&'static str> {
        let mut items = text.split(',').map(str::trim).filter(|it| !it.is_empty());
        let is_pair = |item: &str| item.split_once('=').is_some_and(|(key, _)| !key.is_empty());
        let (is_valid, expected) = match self {
            Self::Pairs => (items.all(is_pair), "key=value pairs, separated by commas"),
            Self::Scheme => (
                matches!(text, "internal" | "internet-facing"),
                "internal or internet-facing",
            ),
            Self::TargetType => (matches!(text, "instance" | "ip"), "instance or ip"),
            Self::Boolean => (go_boolean(text).is_some(), "true or false"),
            Self::Networks => (
                items.all(|it| it.parse::<ipnet::IpNet>().is_ok()),
                "CIDRs, separated by commas",
            ),
            Self::Number => (text.parse::<i32>().is_ok(), "a whole number"),
            Self::Json => (
                serde_json::from_str::<serde_json::Value>(text).is_ok(),
                "JSON",
            ),
            Self::OneOf(values) => (values.split(" or ").any(|it| it == text), values),
            Self::ListenPorts => (
                serde_json::from_str::<Vec<std::collections::BTreeMap<String, u16>>>(text).is_ok(),
                r#"JSON such as [{"HTTPS": 443}]"#,
            ),
        };
        (!is_valid).then_some(expected)
    }
}
