//! Annotations that nearly say "internal", and so leave a load balancer public against its author's will.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{profile::Profile, registry::Platform};

/// How many slips of the keyboard still count as the same word.
const SLIPS: usize = 2;

/// An Ingress's annotation, which does nothing on a Service.
const ALB_SCHEME: &str = "alb.ingress.kubernetes.io/scheme";

/// The first annotation that looks like some platform's way to say internal, and is not this one's.
pub fn near_miss(profile: &Profile, service: &Service) -> Option<String> {
    let mut annotations = service.annotations().iter();
    let (key, value) = annotations.find(|(key, value)| is_near_miss(profile, key, value))?;
    let right = profile.marker(key).or(profile.scope_markers.first());
    let advice = match right {
        Some(marker) => format!("write {}: {:?}", marker.key, marker.internal),
        None => "use your load balancer's own annotation".to_owned(),
    };
    Some(format!(
        "spec.service.annotations has {key}: {value:?}, which does not make a load balancer \
         internal on this platform; {advice}, or settle it by writing loadBalancer.scope"
    ))
}

fn is_near_miss(profile: &Profile, key: &str, value: &str) -> bool {
    if let Some(marker) = profile.marker(key) {
        return means_internal(value) || (marker.is_slip(value) && !value.is_empty());
    }
    // Without a notion of scope, such a key may be the load balancer's own way to say it.
    let sounds_like_scope = profile.has_scope()
        && key.contains("load-balancer")
        && ["-type", "-scheme", "-scope"]
            .iter()
            .any(|it| key.ends_with(it));
    means_internal(value) && (sounds_like_scope || looks_like_a_marker(key))
}

/// "External" is only two slips from "internal".
pub fn means_internal(value: &str) -> bool {
    let value = value.trim().to_ascii_lowercase();
    let is_misspelt = |word: &&str| is_near(&value, word) && !value.starts_with("ex");
    ["true", "yes", "on", "1", "0.0.0.0/0"].contains(&&*value)
        || ["internal", "private"].iter().any(is_misspelt)
}

fn looks_like_a_marker(key: &str) -> bool {
    let name = |key: &str| key.rsplit('/').next().unwrap_or(key).to_ascii_lowercase();
    let mut markers = Platform::NAMED
        .iter()
        .flat_map(|it| it.profile().scope_markers);
    let words = |key: &str| BTreeSet::from_iter(name(key).split('-').map(str::to_owned));
    key == ALB_SCHEME
        || markers.any(|it| is_near(&name(key), &name(it.key)) || words(key) == words(it.key))
}

fn is_near(text: &str, word: &str) -> bool {
    text.len().abs_diff(word.len()) <= SLIPS && strsim::osa_distance(text, word) <= SLIPS
}
