//! One line of an audit. Its JSON is a public contract.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::{
    api::Scope,
    policy::{Finding, Gap, Outcome},
    string_map::StringMap,
};

/// A later variant outranks an earlier one.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Judgement {
    #[default]
    Compliant,
    Unknown,
    Violation,
}

impl Judgement {
    pub fn of<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Self {
        match findings.into_iter().map(|it| it.outcome).max() {
            None | Some(Outcome::Exempt) => Self::Compliant,
            Some(Outcome::Unknown) => Self::Unknown,
            Some(Outcome::Fail) => Self::Violation,
        }
    }
}

#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub namespace: String,
    /// `None` where there is none in front of the load balancer.
    pub service: Option<String>,
    pub ingress_controller: Option<String>,
    pub address: Option<String>,
    pub load_balancer: Option<String>,
    #[serde(rename = "type")]
    pub balancer_kind: Option<String>,
    /// The widest scope that the cloud or an IP address shows for any of the object's load balancers.
    pub scope: Option<Scope>,
    pub result: Judgement,
    /// Keys that a policy demands and that are absent.
    pub missing: BTreeSet<String>,
    /// Keys with a value that a policy does not allow.
    pub wrong: BTreeSet<String>,
    /// Other keys on which the cloud differs from what is declared.
    pub drifted: BTreeSet<String>,
    /// `None` when they were not read.
    pub tags: Option<StringMap>,
    pub notes: Vec<String>,
    pub kind: String,
    pub name: String,
    /// The scope that it is certain to ask for.
    pub declared_scope: Option<Scope>,
    /// The names of those that cover it.
    pub policies: BTreeSet<String>,
    pub findings: Vec<Finding>,
}

impl Row {
    /// Sets `findings`, and the fields that follow from them.
    pub(super) fn with_findings(mut self, findings: Vec<Finding>) -> Self {
        let keys = |gap| {
            findings
                .iter()
                .filter(move |it| it.gap == Some(gap))
                .flat_map(|it| it.key.clone())
        };
        (self.missing, self.wrong) = (keys(Gap::Missing).collect(), keys(Gap::Wrong).collect());
        self.drifted = keys(Gap::Drifted)
            .filter(|it| !self.missing.contains(it) && !self.wrong.contains(it))
            .collect();
        self.result = Judgement::of(&findings);
        // The three lists of keys say all there is to say of an ordinary gap.
        let notes = findings
            .iter()
            .filter(|it| it.outcome != Outcome::Exempt && !it.is_ordinary_gap());
        self.notes = notes.map(Finding::sentence).chain(self.notes).collect();
        let mut seen = BTreeSet::new();
        self.notes.retain(|it| seen.insert(it.clone()));
        self.findings = findings;
        self
    }
}
