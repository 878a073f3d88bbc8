//! Annotations that nearly say "internal", and so leave a load balancer public against its author's will.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use strum::VariantArray;

use super::{Platform, Profile};

/// How many slips of the keyboard still count as the same word.
const SLIPS: usize = 2;
/// An Ingress's annotation, which does nothing on a Service.
const ALB_SCHEME: &str = "alb.ingress.kubernetes.io/scheme";

/// The first annotation that looks like some platform's way to say internal, and is not this one's.
pub fn near_miss(profile: &Profile, service: &Service) -> Option<String> {
    let mut annotations = service.annotations().iter();
    let (key, value) =
        annotations.find(|(key, value)| means_internal(value) && looks_like_a_marker(key))?;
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

pub fn means_internal(value: &str) -> bool {
    let value = value.trim().to_ascii_lowercase();
    ["true", "yes", "on", "1", "0.0.0.0/0"].contains(&&*value)
        || ["internal", "private"]
            .iter()
            .any(|word| is_near(&value, word))
}

fn looks_like_a_marker(key: &str) -> bool {
    let name = |key: &str| key.rsplit('/').next().unwrap_or(key).to_ascii_lowercase();
    let mut markers = Platform::VARIANTS
        .iter()
        .flat_map(|it| it.profile().scope_markers);
    key == ALB_SCHEME || markers.any(|marker| is_near(&name(key), &name(marker.key)))
}

fn is_near(text: &str, word: &str) -> bool {
    text.len().abs_diff(word.len()) <= SLIPS && strsim::osa_distance(text, word) <= SLIPS
}
