//! Annotations that a policy denies.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use crate::{ledger::Ledger, platform::Profile, policy::Selection};

/// A denied annotation is not written. One that is live stays, because taking it off could drop traffic.
/// Returns the denied keys, each with whether more clients could connect without it.
pub fn withhold_denied(
    selection: &Selection,
    profile: &Profile,
    template: &mut Service,
    live: &Service,
    ledger: &Ledger,
) -> Vec<(String, bool)> {
    let restricts = |key: &String| {
        let (meant, mut without) = (profile.exposure(template), template.clone());
        without.annotations_mut().remove(key);
        // The scope gets the platform's own annotation anyway.
        let exposure = profile
            .exposure(&without)
            .with_scope(meant.scope, meant.scope_basis);
        (key.clone(), exposure.is_wider_than(&meant))
    };
    let denied = template
        .annotations()
        .keys()
        .filter(|key| selection.denies(key));
    let denied: Vec<_> = denied.map(restricts).collect();
    for (key, _) in &denied {
        keep_annotation(template, key, live, ledger);
    }
    denied
}

/// Makes `wanted` leave an annotation as it is on `live`. One that is not ours stays its owner's.
pub fn keep_annotation(wanted: &mut Service, key: &str, live: &Service, ledger: &Ledger) {
    let ours = live
        .annotations()
        .get(key)
        .filter(|_| ledger.managed.annotations.contains(key));
    let annotations = wanted.annotations_mut();
    annotations.remove(key);
    annotations.extend(ours.map(|value| (key.to_owned(), value.clone())));
}
