//! Keeps three running counts for each policy: the objects that the policy covers, those that
//! comply, and those that violate it. The operator adds or removes one object's result at a time,
//! so an update never visits the other objects.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::compliance::Compliance;
use crate::{
    api::PolicyViolation,
    condition::{Reason, clip},
    policy::{Finding, Outcome, PolicyId},
};

/// The running counts and the non-compliant objects of every policy.
#[derive(Debug, Default)]
pub struct PolicyCounts(BTreeMap<PolicyId, Counts>);

/// The running counts of one policy. An object whose result is unknown counts only in `matched`.
#[derive(Debug, Default)]
pub(super) struct Counts {
    pub matched: i64,
    pub compliant: i64,
    pub failing: i64,
    /// The objects that violate the policy or have an unknown result, sorted by [`ViolationOrder`],
    /// namespace, name and kind. One key can have several objects, because all Services of a
    /// Gateway are reported under the Gateway's name.
    listed: BTreeMap<(ViolationOrder, [String; 3]), Vec<Arc<Compliance>>>,
}

/// The rank of an entry in `status.violations`, which is sorted in this order. Definite violations
/// come first, so that they remain if a long list is truncated.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ViolationOrder {
    Violation,
    Unknown,
    /// A policy in `mode: Audit` would change the object.
    WouldChange,
}

impl PolicyCounts {
    pub fn add(&mut self, object: &Arc<Compliance>) {
        self.count(object, 1, |listed| listed.push(object.clone()));
    }

    /// Subtracts an object's result, which must have been added earlier.
    pub fn remove(&mut self, object: &Arc<Compliance>) {
        self.count(object, -1, |listed| {
            if let Some(at) = listed.iter().position(|it| it == object) {
                listed.remove(at);
            }
        });
    }

    /// Adds `step`, which is 1 or -1, to the counts of each policy that covers the object. Also
    /// calls `edit` on each list in [`Counts::listed`] that the object belongs in.
    fn count(&mut self, object: &Compliance, step: i64, edit: impl Fn(&mut Vec<Arc<Compliance>>)) {
        let title = &object.object;
        for policy in &object.matched {
            let (counts, worst) = (
                self.0.entry(policy.clone()).or_default(),
                worst_findings(object, policy),
            );
            counts.matched += step;
            counts.compliant += step * i64::from(worst.is_empty());
            counts.failing += step * i64::from(worst.iter().any(|it| it.fails()));
            for rank in BTreeSet::from_iter(worst.into_iter().map(rank)) {
                let key = (
                    rank,
                    [&title.namespace, &title.name, &title.kind].map(String::clone),
                );
                let mut listed = counts.listed.remove(&key).unwrap_or_default();
                edit(&mut listed);
                if !listed.is_empty() {
                    counts.listed.insert(key, listed);
                }
            }
        }
    }

    pub(super) fn of(&self, policy: &PolicyId) -> &Counts {
        static NOTHING: Counts = Counts {
            matched: 0,
            compliant: 0,
            failing: 0,
            listed: BTreeMap::new(),
        };
        self.0.get(policy).unwrap_or(&NOTHING)
    }
}

impl FromIterator<Compliance> for PolicyCounts {
    fn from_iter<I: IntoIterator<Item = Compliance>>(objects: I) -> Self {
        let mut totals = Self::default();
        for object in objects {
            totals.add(&Arc::new(object));
        }
        totals
    }
}

impl Counts {
    /// Returns the sorted entries for `status.violations` that have the rank `wanted`.
    pub fn violations(
        &self,
        policy: &PolicyId,
        wanted: ViolationOrder,
    ) -> impl Iterator<Item = (PolicyViolation, Reason)> {
        let from_there = self.listed.range((wanted, Default::default())..);
        let of_rank = from_there.take_while(move |((rank, _), _)| *rank == wanted);
        of_rank.flat_map(move |((_, [namespace, name, kind]), objects)| {
            let findings = objects.iter().flat_map(|it| worst_findings(it, policy));
            let entry = |finding: &Finding| {
                let violation = PolicyViolation {
                    namespace: namespace.clone(),
                    name: name.clone(),
                    kind: kind.clone(),
                    reason: finding.reason.to_string(),
                    message: clip(finding.sentence()),
                };
                (violation, finding.reason)
            };
            let mut entries = Vec::from_iter(findings.filter(|it| rank(it) == wanted).map(entry));
            entries.sort();
            entries
        })
    }
}

/// Returns the object's violations of the policy. If there are none, returns the findings whose
/// outcome is unknown.
fn worst_findings<'a>(object: &'a Compliance, policy: &PolicyId) -> Vec<&'a Finding> {
    let findings = object.findings.iter().chain(&object.previewed);
    let mut own =
        Vec::from_iter(findings.filter(|it| it.is_of(policy) && it.outcome != Outcome::Exempt));
    if own.iter().any(|it| it.fails()) {
        own.retain(|it| it.fails());
    }
    own
}

fn rank(finding: &Finding) -> ViolationOrder {
    match finding.reason {
        Reason::WouldChange => ViolationOrder::WouldChange,
        _ if finding.fails() => ViolationOrder::Violation,
        _ => ViolationOrder::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{policy::PolicyKind, subject::ObjectTitle};

    fn policy() -> PolicyId {
        PolicyId {
            kind: PolicyKind::TagPolicy,
            name: "p".to_owned(),
        }
    }

    /// Returns an object with one finding for each letter: `f` for a violation, `u` for an unknown
    /// result, and `w` for `WouldChange`.
    fn object(name: &str, findings: &str) -> Compliance {
        let finding = |letter| match letter {
            'f' => Finding::new(Reason::MissingRequiredTag, "f"),
            'u' => Finding::new(Reason::Pending, "u").unknown(),
            _ => Finding::new(Reason::WouldChange, "w"),
        };
        Compliance {
            matched: vec![policy()],
            findings: findings
                .chars()
                .map(|it| finding(it).of(policy()))
                .collect(),
            object: ObjectTitle {
                name: name.to_owned(),
                ..ObjectTitle::default()
            },
            ..Compliance::default()
        }
    }

    #[test]
    fn removing_an_object_gives_the_same_counts_as_never_adding_it() {
        let all = [
            ("a", ""),
            ("b", "fu"),
            ("b", "ffw"),
            ("b", "fu"),
            ("c", "u"),
            ("d", "w"),
        ];
        let all = all.map(|(name, findings)| object(name, findings));
        for gone in 0..all.len() {
            let (mut totals, mut others) = (PolicyCounts::from_iter(all.clone()), all.to_vec());
            totals.remove(&Arc::new(others.remove(gone)));

            let shown = |it: &PolicyCounts| {
                let (policy, ranks) = (
                    policy(),
                    [
                        ViolationOrder::Violation,
                        ViolationOrder::Unknown,
                        ViolationOrder::WouldChange,
                    ],
                );
                let counts = it.of(&policy);
                let listed = ranks.map(|it| Vec::from_iter(counts.violations(&policy, it)));
                (counts.matched, counts.compliant, counts.failing, listed)
            };
            assert_eq!(shown(&totals), shown(&PolicyCounts::from_iter(others)));
        }
        let totals = PolicyCounts::from_iter(all);
        let counts = totals.of(&policy());
        assert_eq!(
            (counts.matched, counts.compliant, counts.failing),
            (6, 1, 4)
        );
    }
}
