//! Validates the specs of lbsteward's resources against Kubernetes' rules for names, labels, ports
//! and selectors.
//!
//! The API server would reject a Service that breaks these rules anyway. Checking first lets the
//! error point at the field of the IngressController, and lets `lbsteward render` give the same
//! answer offline as a cluster would.

use std::{collections::BTreeSet, net::IpAddr, sync::LazyLock, time::Duration};

use k8s_openapi::apimachinery::pkg::{
    apis::meta::v1::{LabelSelector, ObjectMeta},
    util::intstr::IntOrString,
};
use kube::core::Selector;
use regex::Regex;

use super::{
    ingress_controller::{IngressControllerSpec, Port, ServiceSettings},
    schema,
};
use crate::string_map::StringMap;

/// The size limit for `spec.service.annotations`. Kubernetes allows 256 KiB of annotations on an
/// object. The other half is left for the tags, lbsteward's ledger annotation and other writers.
const MAX_ANNOTATION_BYTES: usize = 128 * 1024;
const OWN_PREFIX: &str = "lbsteward.io/";

static DNS_LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(schema::DNS_LABEL));

static LABEL_VALUE: LazyLock<Regex> = LazyLock::new(|| pattern(schema::LABEL_VALUE));

static DURATION: LazyLock<Regex> = LazyLock::new(|| pattern(schema::DURATION));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// The result of a check. The error is a message that gives the invalid field and its problem.
pub type ValidationResult = Result<(), String>;

/// Fails with the message from `problem` unless `holds` is true.
pub fn require(holds: bool, problem: impl FnOnce() -> String) -> ValidationResult {
    if holds { Ok(()) } else { Err(problem()) }
}

/// When an object cannot be decoded, lbsteward works with a placeholder instead. The placeholder
/// has this annotation, whose value is the decoding error.
pub const UNREADABLE: &str = "lbsteward.io/unreadable";

/// Fails if `metadata` belongs to the placeholder for an object that could not be decoded.
pub fn readable(metadata: &ObjectMeta) -> ValidationResult {
    match metadata
        .annotations
        .as_ref()
        .and_then(|it| it.get(UNREADABLE))
    {
        Some(cause) => Err(format!(
            "this release of lbsteward cannot read it ({cause}); upgrade lbsteward, or correct it"
        )),
        None => Ok(()),
    }
}

pub fn at_most(field: &str, count: usize, limit: usize) -> ValidationResult {
    require(count <= limit, || {
        format!("{field} has {count} entries, and the limit is {limit}")
    })
}

/// Validates an IngressController's name and spec.
pub fn spec(name: &str, spec: &IngressControllerSpec) -> ValidationResult {
    require(is_dns_name(name), || {
        format!("metadata.name {name:?} must be lower-case letters, digits, \"-\" and \".\"")
    })?;
    if let Some(selector) = &spec.selector {
        require(!selector.is_empty(), || {
            "spec.selector is empty; name the labels of the router's pods".into()
        })?;
        labels("spec.selector", selector)?;
    }
    if let Some(name) = spec.adopt_service_name() {
        require(
            spec.selector.is_some() && spec.existing_service.is_none(),
            || {
                "spec.adoptService needs spec.selector, and cannot be combined with spec.existingService"
                    .into()
            },
        )?;
        require(is_dns_label(name), || {
            format!("spec.adoptService.name: {name:?} is not a valid Service name")
        })?;
    }
    if let Some(domain) = &spec.domain {
        require(is_dns_name(domain), || {
            format!("spec.domain: {domain:?} must be a lower-case DNS name, without \"*.\"")
        })?;
    }
    if let Some(settings) = spec.load_balancer() {
        let field = "spec.endpointPublishingStrategy.loadBalancer.allowedSourceRanges";
        source_ranges(field, &settings.allowed_source_ranges)?;
    }
    spec.ports.as_deref().map_or(Ok(()), ports)?;
    spec.service.as_ref().map_or(Ok(()), settings)
}

pub fn duration(field: &str, text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text)
        .ok()
        .filter(|_| DURATION.is_match(text));
    duration.ok_or_else(|| format!("{field}: {text:?} is not a duration such as 90s, 5m or 1h30m"))
}

pub fn source_ranges(field: &str, ranges: &[String]) -> ValidationResult {
    at_most(field, ranges.len(), schema::MAX_SOURCE_RANGES)?;
    ranges.iter().try_for_each(|range| {
        require(range.parse::<ipnet::IpNet>().is_ok(), || {
            format!("{field}: {range:?} is not a range such as 10.0.0.0/8")
        })
    })
}

fn settings(settings: &ServiceSettings) -> ValidationResult {
    labels("spec.service.labels", &settings.labels)?;
    let (field, annotations) = ("spec.service.annotations", &settings.annotations);
    at_most(field, annotations.len(), schema::MAX_ANNOTATIONS)?;
    let bytes: usize = annotations.iter().map(|(k, v)| k.len() + v.len()).sum();
    require(bytes <= MAX_ANNOTATION_BYTES, || {
        format!("{field} has {bytes} bytes, and the limit is {MAX_ANNOTATION_BYTES}")
    })?;
    for key in annotations.keys() {
        // The prefix of an annotation key may contain capital letters, unlike that of a label key.
        qualified_name(field, &key.to_ascii_lowercase())?;
    }
    for (field, pairs) in [
        (field, annotations),
        ("spec.service.labels", &settings.labels),
    ] {
        if let Some(key) = pairs.keys().find(|key| key.starts_with(OWN_PREFIX)) {
            return Err(format!("{field}: {key:?} is reserved for lbsteward"));
        }
    }
    if let Some(class) = &settings.load_balancer_class {
        qualified_name("spec.service.loadBalancerClass", class)?;
    }
    let address = settings.load_balancer_ip.as_deref();
    address.map_or(Ok(()), |ip| ip_address("spec.service.loadBalancerIP", ip))
}

fn ip_address(field: &str, text: &str) -> ValidationResult {
    require(text.parse::<IpAddr>().is_ok(), || {
        format!("{field}: {text:?} is not an IP address")
    })
}

fn ports(ports: &[Port]) -> ValidationResult {
    require(!ports.is_empty(), || {
        "spec.ports is empty; drop it to get 80 and 443".into()
    })?;
    at_most("spec.ports", ports.len(), schema::MAX_PORTS)?;
    let (mut names, mut numbers) = (BTreeSet::new(), BTreeSet::new());
    for (index, port) in ports.iter().enumerate() {
        let check = |holds: bool, problem: &str| {
            require(holds, || format!("spec.ports[{index}].{problem}"))
        };
        let in_range = |number: i32| (1..=65535).contains(&number);
        check(in_range(port.port), "port must be from 1 to 65535")?;
        check(
            port.node_port.is_none_or(in_range),
            "nodePort must be from 1 to 65535",
        )?;
        check(
            numbers.insert((port.port, port.protocol.to_string())),
            "port appears twice",
        )?;
        match &port.name {
            None => check(
                ports.len() == 1,
                "name is needed when there are several ports",
            )?,
            Some(name) => {
                check(is_dns_label(name), "name must be a lower-case DNS label")?;
                check(names.insert(name), "name appears twice")?;
            }
        }
        let target_is_valid = match &port.target_port {
            None => true,
            Some(IntOrString::Int(number)) => in_range(*number),
            Some(IntOrString::String(name)) => is_port_name(name),
        };
        check(
            target_is_valid,
            "targetPort must be an unquoted number from 1 to 65535, or the name of a pod's port",
        )?;
    }
    Ok(())
}

/// Validates and converts a label selector. An absent selector selects everything.
pub fn selector(field: &str, selector: &Option<LabelSelector>) -> Result<Selector, String> {
    let selector = selector.clone().unwrap_or_default();
    label_selector(field, &selector)?;
    Selector::try_from(selector).map_err(|error| format!("{field}: {error}"))
}

fn label_selector(field: &str, selector: &LabelSelector) -> ValidationResult {
    labels(field, &selector.match_labels.clone().unwrap_or_default())?;
    selector.match_expressions.iter().flatten().try_for_each(|expression| {
        qualified_name(field, &expression.key)?;
        let has_values = expression.values.as_ref().is_some_and(|values| !values.is_empty());
        let is_sound = match &*expression.operator {
            "In" | "NotIn" => has_values,
            "Exists" | "DoesNotExist" => !has_values,
            _ => false,
        };
        require(is_sound, || {
            format!(
                "{field}: operator {:?} must be In or NotIn with values, or Exists or DoesNotExist without",
                expression.operator
            )
        })
    })
}

fn labels(field: &str, labels: &StringMap) -> ValidationResult {
    at_most(field, labels.len(), schema::MAX_LABELS)?;
    labels.iter().try_for_each(|(key, value)| {
        qualified_name(field, key)?;
        require(is_label_value(value), || {
            format!("{field}: {value:?}, under {key:?}, is not a label value")
        })
    })
}

/// Checks that `key` has the form of a label key: an optional DNS prefix and `/`, then a name.
pub fn qualified_name(field: &str, key: &str) -> ValidationResult {
    // A key without a prefix gets the dummy prefix "a", which is always valid.
    let (prefix, name) = key.split_once('/').unwrap_or(("a", key));
    require(
        is_dns_name(prefix) && !name.is_empty() && is_label_value(name),
        || {
            format!(
                "{field}: {key:?} must be up to 63 letters, digits and - _ . \
                 after an optional prefix such as example.com/"
            )
        },
    )
}

pub fn is_label_value(text: &str) -> bool {
    text.len() <= 63 && LABEL_VALUE.is_match(text)
}

fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && DNS_LABEL.is_match(text)
}

pub fn is_dns_name(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(|label| DNS_LABEL.is_match(label))
}

fn is_port_name(text: &str) -> bool {
    text.len() <= 15
        && is_dns_label(text)
        && !text.contains("--")
        && text.contains(|c: char| c.is_ascii_lowercase())
}
