//! A TagPolicy's `deniedAnnotations`.

use crate::{
    condition::Reason,
    policy::{finding::Finding, selection::Selection},
    subject::Subject,
};

pub fn check(selection: &Selection, subject: &Subject) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (key, restricts) in subject.declared.iter().flat_map(|it| &it.annotations) {
        for policy in selection.writing.iter().filter(|it| it.denies(key)) {
            let message = format!("{} denies annotation {key}", policy.header.id);
            let mut finding = policy.header.finding(Reason::DeniedAnnotation, message);
            // A denied annotation is not written, and a Service must not come up more open than was meant.
            finding.blocks |= restricts;
            findings.push(finding.about(key).remedied_by("remove it"));
        }
    }
    findings
}
