//! Detects annotations that were meant to make a load balancer internal, but do not. Examples are a
//! misspelt key or value, and another platform's annotation. Such a mistake would leave the load
//! balancer public.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{profile::Profile, registry::Platform};

/// The largest edit distance at which a text still counts as a misspelling of a word.
const MAX_EDIT_DISTANCE: usize = 2;

/// The annotation that sets the scope of an Ingress's ALB. It has no effect on a Service.
const ALB_SCHEME: &str = "alb.ingress.kubernetes.io/scheme";

/// Looks for an annotation that seems meant to make the load balancer internal, but does not do so
/// on this platform. Returns an error message about the first such annotation.
///
/// The result is meaningful only if the Service is public by default, because nothing states its
/// scope. A correct annotation for an internal load balancer would be reported too.
pub fn near_miss(profile: &Profile, service: &Service) -> Option<String> {
    let mut annotations = service.annotations().iter();
    let (key, value) = annotations.find(|(key, value)| is_near_miss(profile, key, value))?;
    let correct = profile
        .scope_annotation(key)
        .or(profile.scope_annotations.first());
    let advice = match correct {
        Some(candidate) => format!("write {}: {:?}", candidate.key, candidate.internal),
        None => "use your load balancer's own annotation".to_owned(),
    };
    Some(format!(
        "spec.service.annotations has {key}: {value:?}, which does not make a load balancer \
         internal on this platform; {advice}, or set loadBalancer.scope explicitly"
    ))
}

fn is_near_miss(profile: &Profile, key: &str, value: &str) -> bool {
    if let Some(candidate) = profile.scope_annotation(key) {
        return means_internal(value) || (candidate.is_typo(value) && !value.is_empty());
    }
    // On a platform with no known scope annotation, a key such as `load-balancer-type` may be the
    // correct one for the cluster's load balancer add-on. So a key is reported for its
    // ending alone only on the other platforms.
    let sounds_like_scope = profile.has_scope()
        && key.contains("load-balancer")
        && ["-type", "-scheme", "-scope"]
            .iter()
            .any(|it| key.ends_with(it));
    means_internal(value) && (sounds_like_scope || resembles_scope_annotation(key))
}

/// Returns true if the value seems meant to request an internal load balancer, allowing for typos.
/// Values that start with "ex" are excluded, because "external" is only two edits away from
/// "internal".
pub fn means_internal(value: &str) -> bool {
    let value = value.trim().to_ascii_lowercase();
    let is_misspelt = |word: &&str| is_near(&value, word) && !value.starts_with("ex");
    ["true", "yes", "on", "1", "0.0.0.0/0"].contains(&&*value)
        || ["internal", "private"].iter().any(is_misspelt)
}

/// Whether `key` is the ALB's scheme annotation, or resembles a scope annotation of any platform:
/// its name is the same apart from a typo, or has the same words in any order.
fn resembles_scope_annotation(key: &str) -> bool {
    let name = |key: &str| key.rsplit('/').next().unwrap_or(key).to_ascii_lowercase();
    let mut candidates = Platform::NAMED
        .iter()
        .flat_map(|it| it.profile().scope_annotations);
    let words = |key: &str| BTreeSet::from_iter(name(key).split('-').map(str::to_owned));
    key == ALB_SCHEME
        || candidates.any(|it| is_near(&name(key), &name(it.key)) || words(key) == words(it.key))
}

fn is_near(text: &str, word: &str) -> bool {
    text.len().abs_diff(word.len()) <= MAX_EDIT_DISTANCE
        && strsim::osa_distance(text, word) <= MAX_EDIT_DISTANCE
}
