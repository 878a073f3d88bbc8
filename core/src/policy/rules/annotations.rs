//! Checks an object's annotations against the `annotations` and `deniedAnnotations` of the
//! TagPolicies that cover it.

use super::tags::ties;
use crate::{
    annotations::applies_to,
    condition::Reason,
    policy::{compile::Policy, finding::Finding, requirement::Requirement, selection::Selection},
    subject::{AnnotationChange, AnnotationFacts, Subject, WriteState},
    tags::Source,
};

/// Returns a finding for each annotation that is denied, that is held back or not written yet, or
/// that fails a `required` entry. Also reports policies of equal priority that disagree on a value.
pub fn check(selection: &Selection, subject: &Subject) -> Vec<Finding> {
    let Some(declared) = &subject.declared else {
        return Vec::new();
    };
    let (facts, mut findings) = (&declared.by_policy, Vec::new());
    for (key, restricts) in &declared.annotations {
        for policy in selection.writing.iter().filter(|it| it.denies(key)) {
            let message = format!("{} denies annotation {key}", policy.header.id);
            let mut finding = policy.header.finding(Reason::DeniedAnnotation, message);
            // lbsteward does not write a denied annotation. If the annotation restricts who can
            // connect, the Service would be more open than intended, so block its creation.
            finding.blocks |= restricts;
            findings.push(finding.about(key).remedied_by("remove it"));
        }
    }
    let attribute_to = |source: &Source, finding: Finding| Finding {
        policy: (selection.writing.iter())
            .find(|it| Some(it.name()) == source.policy_name())
            .map(|it| it.header.id.clone()),
        ..finding
    };
    for held in &facts.held {
        findings.push(attribute_to(
            &held.source,
            Finding::from(&held.verdict).about(held.slot.as_ref()),
        ));
    }
    for change in &facts.changes {
        let finding = change.source.as_ref().zip(unwritten(change, facts.state));
        findings.extend(finding.map(|(source, it)| attribute_to(source, it)));
    }
    for policy in selection.in_force() {
        let rules = policy.annotations.required.iter();
        let rules =
            rules.filter(|it| applies_to(&it.rule.key, selection.identity.annotated_kind()));
        findings.extend(rules.filter_map(|it| check_required(policy, it, facts)));
    }
    findings.extend(ties(selection, &facts.sources));
    findings
}

/// Returns a finding if a policy's value has not been written to the object. The finding is a
/// violation if the write failed or was withheld, and is unknown if the write is only postponed.
/// The removal of an annotation never gives a finding.
fn unwritten(change: &AnnotationChange, state: WriteState) -> Option<Finding> {
    let AnnotationChange { slot, from, to, .. } = change;
    let current = from
        .as_ref()
        .map_or("is missing".to_owned(), |it| format!("is {it:?}"));
    let message = format!("{slot} {current}, and should be {:?}", to.as_ref()?);
    let finding = match state {
        WriteState::NotMade => Finding::new(Reason::Drifted, message)
            .remedied_by("a running operator writes this annotation, unless it is paused; if this lasts, see the object's Events"),
        WriteState::Made if change.waits => Finding::new(Reason::Pending, message)
            .remedied_by("it waits for the other Ingresses of its group, or for an edit that is held back")
            .unknown(),
        WriteState::Made | WriteState::Assumed => return None,
    };
    Some(finding.about(slot.as_ref()))
}

/// Checks one entry of `annotations.required`.
fn check_required(
    policy: &Policy,
    requirement: &Requirement,
    facts: &AnnotationFacts,
) -> Option<Finding> {
    let (header, rule) = (&policy.header, &requirement.rule);
    let (id, key) = (&header.id, &rule.key);
    let finding = match facts.checked.get(key) {
        None if rule.optional => return None,
        Some(value) if requirement.allows(value) => return None,
        Some(_) if requirement.is_broken() => {
            let message =
                format!("annotation {key} cannot be checked until the pattern of {id} is fixed");
            header.unknown(Reason::Pending, message)
        }
        Some(value) if !value.is_empty() || rule.optional => {
            let message = format!(
                "annotation {key} is {value:?}, and {id} allows only {}",
                requirement.allowed()
            );
            header.finding(Reason::ValueNotAllowed, message)
        }
        _ => header
            .finding(
                Reason::MissingRequiredAnnotation,
                format!("{id} requires annotation {key}"),
            )
            .remedied_by("give it a value"),
    };
    Some(finding.about(key))
}
