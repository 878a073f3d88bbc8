//! The one judge. Conditions, policy status, metrics, Events and every command only present what it finds.

use super::{
    finding::{Finding, Outcome},
    rules,
    selection::Selection,
};
use crate::subject::Subject;

/// Where two families find something about one policy and key, the earlier one gives the reason.
const FAMILIES: [fn(&Selection, &Subject) -> Vec<Finding>; 6] = [
    rules::scope::check,
    rules::listeners::check,
    rules::faults::check,
    rules::tags::check,
    rules::annotations::check,
    rules::drift::check,
];

/// Holds a subject against the policies that cover it. No finding means that it complies.
pub fn evaluate(selection: &Selection, subject: &Subject) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    for new in FAMILIES.iter().flat_map(|check| check(selection, subject)) {
        let is_same = |old: &&mut Finding| {
            (&old.policy, &old.key) == (&new.policy, &new.key)
                && (new.key.is_some() || (old.reason, &old.ports) == (new.reason, &new.ports))
        };
        match findings.iter_mut().find(is_same) {
            Some(old) if old.outcome < new.outcome => *old = new,
            Some(old) => old.gap = old.gap.or(new.gap).filter(|_| old.outcome == Outcome::Fail),
            None => findings.push(new),
        }
    }
    rules::namespace::withdraw_guesses(selection, &mut findings);
    findings
}
