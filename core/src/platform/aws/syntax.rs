//! Validates the values of AWS annotations. If the AWS Load Balancer Controller cannot parse one
//! annotation of an object, it neither creates nor updates that object's load balancer.

use std::{collections::BTreeMap, num::NonZeroU16};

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

/// The format that an annotation's value must have.
#[derive(Clone, Copy)]
enum Syntax {
    /// Comma-separated `key=value` pairs.
    Pairs,
    Scheme,
    TargetType,
    Boolean,
    /// Comma-separated CIDR ranges.
    Networks,
    ListenPorts,
    /// A whole number with a minimum and a maximum, and a description of that range for messages.
    Number(i32, i32, &'static str),
    /// A port number, or the given keyword.
    Port(&'static str),
    /// `CapacityUnits=NUMBER`.
    Capacity,
    Json,
    /// One of the values in this text, which are separated by " or ".
    OneOf(&'static str),
}

/// The Service annotations to validate, without their common prefix, each with its format.
const SERVICE_FORMATS: [(&str, Syntax); 7] = [
    ("additional-resource-tags", Syntax::Pairs),
    ("attributes", Syntax::Pairs),
    ("target-group-attributes", Syntax::Pairs),
    ("scheme", Syntax::Scheme),
    ("nlb-target-type", Syntax::TargetType),
    ("cross-zone-load-balancing-enabled", Syntax::Boolean),
    ("access-log-enabled", Syntax::Boolean),
];

/// The Ingress annotations to validate, without their common prefix, each with its format.
const INGRESS_FORMATS: [(&str, Syntax); 7] = [
    ("tags", Syntax::Pairs),
    ("load-balancer-attributes", Syntax::Pairs),
    ("target-group-attributes", Syntax::Pairs),
    ("scheme", Syntax::Scheme),
    ("target-type", Syntax::TargetType),
    ("inbound-cidrs", Syntax::Networks),
    ("listen-ports", Syntax::ListenPorts),
];

/// Further formats, which are checked only for the values that a TagPolicy sets. Each entry matches
/// the end of a key, and applies to all of AWS's controllers.
#[rustfmt::skip]
const POLICY_ONLY_FORMATS: &[(&str, Syntax)] = &[
    ("-internal", Syntax::Boolean),
    ("-enabled", Syntax::Boolean),
    ("-disable-nlb-sg", Syntax::Boolean),
    ("manage-backend-security-group-rules", Syntax::Boolean),
    ("multi-cluster-target-group", Syntax::Boolean),
    ("/shield-advanced-protection", Syntax::Boolean),
    ("/enable-frontend-nlb", Syntax::Boolean),
    ("/create-acm-cert", Syntax::Boolean),
    ("/use-regex-path-match", Syntax::Boolean),
    ("-threshold", Syntax::Number(2, 10, "a whole number from 2 to 10")),
    ("-threshold-count", Syntax::Number(2, 10, "a whole number from 2 to 10")),
    ("healthcheck-timeout", Syntax::Number(2, 120, "a whole number from 2 to 120")),
    ("healthcheck-timeout-seconds", Syntax::Number(2, 120, "a whole number from 2 to 120")),
    ("healthcheck-interval", Syntax::Number(5, 300, "a whole number from 5 to 300")),
    ("healthcheck-interval-seconds", Syntax::Number(5, 300, "a whole number from 5 to 300")),
    ("-idle-timeout", Syntax::Number(1, 4000, "a whole number from 1 to 4000")),
    ("-draining-timeout", Syntax::Number(1, 3600, "a whole number from 1 to 3600")),
    ("/auth-session-timeout", Syntax::Number(1, 604800, "a whole number from 1 to 604800")),
    ("/group.order", Syntax::Number(-1000, 1000, "a whole number from -1000 to 1000")),
    ("/ssl-redirect", Syntax::Number(1, 65535, "a whole number from 1 to 65535")),
    ("-emit-interval", Syntax::OneOf("5 or 60")),
    ("balancer-healthcheck-port", Syntax::Port("traffic-port")),
    ("/healthcheck-protocol", Syntax::OneOf("HTTP or HTTPS")),
    ("/auth-type", Syntax::OneOf("none or cognito or oidc")),
    ("/auth-on-unauthenticated-request", Syntax::OneOf("authenticate or allow or deny")),
    ("-alpn-policy", Syntax::OneOf("None or HTTP1Only or HTTP2Only or HTTP2Optional or HTTP2Preferred")),
    ("/auth-idp-cognito", Syntax::Json),
    ("/auth-idp-oidc", Syntax::Json),
    ("/mutual-authentication", Syntax::Json),
    ("/jwt-validation", Syntax::Json),
    ("minimum-load-balancer-capacity", Syntax::Capacity),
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

/// Returns a description of the expected format if the annotation's value is invalid. Returns
/// `None` if the value is valid, or if the annotation is unknown.
pub fn expected_instead_of(key: &str, value: &str) -> Option<&'static str> {
    let (suffix, formats) = match (
        key.strip_prefix(annotations::PREFIX),
        key.strip_prefix(alb::PREFIX),
    ) {
        _ if key == SOURCE_RANGES => return Syntax::Networks.expected_instead_of(value),
        (Some(suffix), _) => (suffix, SERVICE_FORMATS),
        (_, suffix) => (suffix?, INGRESS_FORMATS),
    };
    let exact = formats.into_iter().find(|it| it.0 == suffix);
    let (_, syntax) = exact.or(POLICY_ONLY_FORMATS
        .iter()
        .copied()
        .find(|it| key.ends_with(it.0)))?;
    syntax.expected_instead_of(value)
}

/// Returns a message for each setting of the Service that AWS or its controller would reject. Such
/// a setting either needs something that the Service lacks, or does not suit the type of load
/// balancer.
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

/// Returns the key of a Service annotation that overrides the load balancer attribute `name` with
/// something other than `value`.
pub fn overrules_attribute(service: &Service, name: &str, value: &str) -> Option<&'static str> {
    let logs = annotation(service, annotations::ACCESS_LOG).and_then(go_boolean) == Some(true);
    let key = match name {
        "access_logs.s3.enabled" if logs => annotations::ACCESS_LOG,
        "access_logs.s3.bucket" if logs => annotation!("access-log-s3-bucket-name"),
        "access_logs.s3.prefix" if logs => annotation!("access-log-s3-bucket-prefix"),
        "load_balancing.cross_zone.enabled" => annotation!("cross-zone-load-balancing-enabled"),
        _ => return None,
    };
    let own = annotation(service, key)?;
    let is_same = own == value || go_boolean(own).is_some_and(|it| Some(it) == go_boolean(value));
    (!is_same).then_some(key)
}

/// Returns the annotations of a Service or Ingress that the AWS Load Balancer Controller cannot
/// parse, each with a description of the expected format.
pub fn unparsable(frontend: &Frontend) -> Vec<(String, &'static str)> {
    let has_alb_controller = frontend
        .direct()
        .is_some_and(|it| it.tags_place != TagsPlace::Nowhere);
    let (prefix, formats) = match frontend.service() {
        Some(it) if Controller::of(it) == Controller::Lbc => (annotations::PREFIX, SERVICE_FORMATS),
        None if frontend.kind() == FrontendKind::Ingress && has_alb_controller => {
            (alb::PREFIX, INGRESS_FORMATS)
        }
        _ => return Vec::new(),
    };
    let check = |(suffix, syntax): (&str, Syntax)| {
        let key = format!("{prefix}{suffix}");
        let expected = syntax.expected_instead_of(frontend.annotations().get(&key)?)?;
        Some((key, expected))
    };
    formats.into_iter().filter_map(check).collect()
}

impl Syntax {
    /// Returns a description of this format if `text` does not have it, and `None` if `text` is
    /// valid.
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
            Self::Number(least, most, words) => (
                text.parse().is_ok_and(|it| (least..=most).contains(&it)),
                words,
            ),
            Self::Port(word) => (
                text == word || text.parse::<u16>().is_ok(),
                "a port's number",
            ),
            Self::Capacity => (
                text.strip_prefix("CapacityUnits=")
                    .is_some_and(|it| it.parse::<u32>().is_ok()),
                "CapacityUnits=NUMBER",
            ),
            Self::Json => (
                serde_json::from_str::<serde_json::Value>(text).is_ok(),
                "JSON",
            ),
            Self::OneOf(values) => (values.split(" or ").any(|it| it == text), values),
            Self::ListenPorts => (
                serde_json::from_str::<Vec<BTreeMap<String, NonZeroU16>>>(text).is_ok_and(|all| {
                    !all.is_empty()
                        && all
                            .iter()
                            .flat_map(BTreeMap::keys)
                            .all(|it| it == "HTTP" || it == "HTTPS")
                }),
                r#"JSON such as [{"HTTPS": 443}]"#,
            ),
        };
        (!is_valid).then_some(expected)
    }
}
