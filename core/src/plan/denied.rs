//! Prevents lbsteward from writing the Service annotations that a policy lists in
//! `deniedAnnotations`.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use crate::{ledger::Ledger, platform::Profile, policy::Selection};

/// Removes the denied annotations from `template`, the Service settings that lbsteward is about to
/// apply. If lbsteward has already written one to the live Service, the live value stays, because
/// removing it could drop traffic.
///
/// Returns the denied keys, each with a flag. The flag is true if more clients could connect
/// without that annotation.
pub fn withhold_denied(
    selection: &Selection,
    profile: &Profile,
    template: &mut Service,
    live: &Service,
    ledger: &Ledger,
) -> Vec<(String, bool)> {
    let with_flag = |key: &String| {
        let (intended, mut without) = (profile.exposure(template), template.clone());
        without.annotations_mut().remove(key);
        // Ignore any effect on the scope, because lbsteward writes the platform's own scope
        // annotation anyway.
        let exposure = profile
            .exposure(&without)
            .with_scope(intended.scope, intended.scope_basis);
        (key.clone(), exposure.is_wider_than(&intended))
    };
    let denied = template
        .annotations()
        .keys()
        .filter(|key| selection.denies(key));
    let denied: Vec<_> = denied.map(with_flag).collect();
    for (key, _) in &denied {
        keep_annotation(template, key, live, ledger);
    }
    denied
}

/// Edits `wanted` so that applying it leaves the annotation `key` unchanged on `live`. If lbsteward
/// did not write that annotation, `wanted` omits it, so that lbsteward does not start to manage it.
pub fn keep_annotation(wanted: &mut Service, key: &str, live: &Service, ledger: &Ledger) {
    let ours = live
        .annotations()
        .get(key)
        .filter(|_| ledger.managed.annotations.contains(key));
    let annotations = wanted.annotations_mut();
    annotations.remove(key);
    annotations.extend(ours.map(|value| (key.to_owned(), value.clone())));
}
