//! Handles manifests that are checked without their Namespace. A policy that reads the labels or
//! annotations of namespaces cannot be evaluated then, so its result is unknown.

use crate::{
    condition::Reason,
    policy::{finding::Finding, header::PolicyHeader, selection::Selection},
};

/// Removes the findings that depend on the labels or annotations of a missing Namespace, and adds
/// an unknown finding for each policy that reads those labels or annotations.
pub fn replace_with_unknown(selection: &Selection, findings: &mut Vec<Finding>) {
    let Some(namespace) = selection
        .identity
        .exposure_namespaces()
        .find(|it| it.is_missing)
    else {
        return;
    };
    let tags = selection.policies.tags.iter();
    let tags: Vec<_> = tags
        .filter(|it| it.header.reads_labels || (it.copies_from_namespace() && selection.writes(it)))
        .collect();
    let exposure = selection.policies.exposure.iter().map(|it| &it.header);
    let headers = tags
        .iter()
        .map(|it| &it.header)
        .chain(exposure.filter(|it| it.reads_labels));
    let headers: Vec<&PolicyHeader> = headers.collect();
    // Drop the findings that the Namespace could change: their policy might not select it, or a
    // policy that reads it might set their tag.
    findings.retain(|finding| {
        let may_not_apply = |it: &&PolicyHeader| it.reads_labels && finding.is_of(&it.id);
        let may_be_set = |key: &String| tags.iter().any(|it| it.sets(key));
        !headers.iter().any(may_not_apply) && !finding.key.as_ref().is_some_and(may_be_set)
    });
    findings.extend(headers.iter().map(|header| {
        let message = format!(
            "{} reads the labels or annotations of namespaces, and Namespace {} is not in the input",
            header.id,
            namespace.name()
        );
        header.unknown(Reason::Pending, message).remedied_by("add it")
    }));
}
