//! Annotations that a policy denies.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use crate::{
    ledger::Ledger,
    platform::Profile,
    policy::{Rules, Violation},
};

/// A denied annotation is not written. One that is live stays: taking it off could drop traffic.
pub fn withhold_denied(
    rules: &Rules,
    profile: &Profile,
    template: &mut Service,
    live: &Service,
    ledger: &Ledger,
) -> Vec<Violation> {
    let mut denied = rules.denied(template.annotations().keys());
    if denied.is_empty() {
        return denied;
    }
    let (declared, meant) = (template.clone(), profile.exposure(template));
    for denial in &mut denied {
        keep_annotation(template, &denial.key, live, ledger);
        let mut without = declared.clone();
        without.annotations_mut().remove(&denial.key);
        // The scope gets the platform's own annotation anyway.
        let exposure = profile
            .exposure(&without)
            .with_scope(meant.scope, meant.scope_basis);
        denial.blocks |= exposure.is_wider_than(&meant);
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
