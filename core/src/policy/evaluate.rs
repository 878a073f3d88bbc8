//! Checks the facts about a load balancer (a [`Subject`]) against the policies that cover it. This
//! is the only place where policies are evaluated. Conditions, policy status, metrics, Events and
//! all commands only present the findings that [`evaluate`] returns.

use super::{
    finding::{Finding, Outcome},
    rules,
    selection::Selection,
};
use crate::subject::Subject;

/// The checks, one for each family of rules. The order matters, because [`evaluate`] keeps the
/// earlier of two duplicate findings that have the same outcome.
const FAMILIES: [fn(&Selection, &Subject) -> Vec<Finding>; 6] = [
    rules::scope::check,
    rules::listeners::check,
    rules::faults::check,
    rules::tags::check,
    rules::annotations::check,
    rules::drift::check,
];

/// Checks a subject against the policies that cover it. An empty result means that the subject
/// complies.
///
/// Two findings are duplicates if they have the same policy and key. Findings without a key must
/// also have the same reason and ports. Of two duplicates, only the more severe one is kept.
pub fn evaluate(selection: &Selection, subject: &Subject) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    for new in FAMILIES.iter().flat_map(|check| check(selection, subject)) {
        let is_duplicate = |old: &&mut Finding| {
            (&old.policy, &old.key) == (&new.policy, &new.key)
                && (new.key.is_some() || (old.reason, &old.ports) == (new.reason, &new.ports))
        };
        match findings.iter_mut().find(is_duplicate) {
            Some(old) if old.outcome < new.outcome => *old = new,
            // The dropped duplicate may be the only finding that says how the tag is wrong.
            Some(old) => old.gap = old.gap.or(new.gap).filter(|_| old.outcome == Outcome::Fail),
            None => findings.push(new),
        }
    }
    rules::namespace::replace_with_unknown(selection, &mut findings);
    findings
}
