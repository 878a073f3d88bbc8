//! Extracts the settings that affect who can connect, such as source ranges and security groups,
//! from the AWS Load Balancer Controller's IngressClassParams and LoadBalancerConfigurations. The
//! admission policy cannot read those objects itself, so the settings are passed to it as
//! `KEY=VALUE` words. `mod.rs` describes the format.

use std::collections::{BTreeMap, BTreeSet};

use kube::{ResourceExt, core::DynamicObject};
use serde_json::Value;

use super::format::{configuration_list, word};
use crate::{
    api::FrontendKind,
    frontend::{
        Classes, ObjectKind,
        alb_access::opens_ipv6,
        alb_parts::{CERTIFICATE_FIELDS, PREFIX_LIST_FIELDS},
        table::{ControllerOutput, ScopeRule},
    },
};

/// The size limit for the list of LoadBalancerConfigurations. Any tenant can create them, so they
/// must not use up the annotation space that the policies' exceptions need.
const MAX_BYTES: usize = 48 * 1024;

/// The sources that are assumed for every configuration of a namespace that does not fit in the
/// list.
const UNLISTED: &str = "ranges=0.0.0.0/0,::/0";

/// The key of each `KEY=VALUE` word, with the IngressClassParams fields that can supply its value.
/// The first field that is set is used.
const OF_CLASS_PARAMETERS: [(&str, &[&str]); 3] = [
    ("ranges", &["inboundCIDRs"]),
    ("prefixLists", PREFIX_LIST_FIELDS),
    ("addressType", &["ipAddressType"]),
];
/// The key of each `KEY=VALUE` word, with the LoadBalancerConfiguration field that supplies its
/// value.
const OF_CONFIGURATIONS: [(&str, &str); 6] = [
    ("ranges", "sourceRanges"),
    ("prefixLists", "securityGroupPrefixes"),
    ("groups", "securityGroups"),
    ("addressType", "ipAddressType"),
    ("withoutGroup", "disableSecurityGroup"),
    ("merging", "mergingMode"),
];

/// Returns the `KEY=VALUE` words for an IngressClassParams object. An empty field gets no word,
/// because it does not override the Ingress's annotation.
pub fn of_class_parameters(parameters: &DynamicObject) -> Vec<String> {
    let spec = &parameters.data["spec"];
    let filled = |value: &Value| text(value).filter(|it| !it.is_empty());
    let first = |fields: &[&str]| fields.iter().find_map(|it| filled(&spec[it]));
    let copied = OF_CLASS_PARAMETERS.map(|(key, fields)| (key, first(fields)));
    let certificate = first(CERTIFICATE_FIELDS).map(|_| "true".to_owned());
    let others = [
        ("certificate", certificate),
        ("group", filled(&spec["group"]["name"])),
        ("ipv6", ipv6(spec)),
    ];
    words(copied.into_iter().chain(others))
}

/// Returns the `KEY=VALUE` words for a LoadBalancerConfiguration. An empty field still gets a word,
/// because it overrides the same field in a configuration of lower precedence.
pub fn of_configuration(configuration: &DynamicObject) -> Vec<String> {
    let spec = &configuration.data["spec"];
    let copied = OF_CONFIGURATIONS.map(|(key, field)| (key, text(&spec[field])));
    words(copied.into_iter().chain([("ipv6", ipv6(spec))]))
}

/// Returns a line for every LoadBalancerConfiguration, even if it sets no sources. The admission
/// policy can then assume that a configuration with no line is new.
pub fn configuration_lines(classes: Classes) -> String {
    let users = classes_by_configuration(classes);
    let line = |configuration: &DynamicObject| {
        let path = (
            configuration.namespace().unwrap_or_default(),
            configuration.name_any(),
        );
        let mut words = of_configuration(configuration);
        // Add the class only if all users of the configuration are Gateways of that one class.
        if let [Some(class)] = Vec::from_iter(users.get(&path).into_iter().flatten())[..] {
            words.push(format!("class={}", word(class)));
        }
        Some(words.join(" "))
    };
    configuration_list(classes.objects, line, MAX_BYTES, UNLISTED)
}

/// Maps the namespace and name of each LoadBalancerConfiguration to the classes of the Gateways
/// that refer to it. A `None` in the set means that a GatewayClass refers to the configuration.
fn classes_by_configuration(
    classes: Classes<'_>,
) -> BTreeMap<(String, String), BTreeSet<Option<&str>>> {
    let of_classes = classes.objects.of_kind(ObjectKind::GatewayClass);
    let of_classes = of_classes.map(|it| (it, &it.data["spec"]["parametersRef"], None));
    let gateways = classes.objects.of_kind(ObjectKind::Gateway);
    let of_gateways = gateways.filter_map(|it| {
        let class = classes.of(FrontendKind::Gateway, it);
        let reference = &it.data["spec"]["infrastructure"]["parametersRef"];
        let is_on_aws = class.builds == ControllerOutput::LoadBalancer(ScopeRule::AwsGateway);
        is_on_aws.then_some((it, reference, class.name))
    });
    let mut users = BTreeMap::<_, BTreeSet<_>>::new();
    for (user, reference, class) in of_classes.chain(of_gateways) {
        let namespace = reference["namespace"].as_str().map(str::to_owned);
        let namespace = namespace.or_else(|| user.namespace()).unwrap_or_default();
        if let Some(name) = reference["name"].as_str() {
            let path = (namespace, name.to_owned());
            users.entry(path).or_default().insert(class);
        }
    }
    users
}

fn words<'a>(pairs: impl Iterator<Item = (&'a str, Option<String>)>) -> Vec<String> {
    let pair = |(key, value): (_, Option<_>)| Some(format!("{key}={}", value?));
    pairs.filter_map(pair).collect()
}

/// Formats a field as one word, with commas between the items of a list. Returns `None` if the
/// field is not set.
fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(word(text.trim())),
        Value::Array(items) => Some(Vec::from_iter(items.iter().filter_map(text)).join(",")),
        other => Some(word(&other.to_string())),
    }
}

/// Returns `open` if the attribute `ipv6.deny_all_igw_traffic` allows traffic from the internet,
/// and `closed` if it does not. Returns `None` if the attribute is not set.
fn ipv6(spec: &Value) -> Option<String> {
    let attributes = spec["loadBalancerAttributes"].as_array()?.iter();
    let opens_with = |attribute: &Value, value: &str| {
        let key = attribute["key"].as_str().unwrap_or_default();
        opens_ipv6(&[(key.to_owned(), value.to_owned())].into())
    };
    // Find the last attribute with that key. It is the only key that opens IPv6 when set to false.
    let attribute = attributes.rev().find(|it| opens_with(it, "false"))?;
    let is_open = opens_with(attribute, attribute["value"].as_str()?);
    Some(if is_open { "open" } else { "closed" }.to_owned())
}
