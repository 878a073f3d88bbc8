//! One line of an audit. Its JSON is a public contract.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::{
    api::Scope,
    condition::{ConditionValue, Reason},
    policy::Violation,
    string_map::StringMap,
};

/// Ordered so that the worst of several decides an audit.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Judgement {
    #[default]
    Compliant,
    Violation,
    Unknown,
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
    /// Only ever as read from the cloud.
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
    /// Each violation in a sentence, for `check`.
    #[serde(skip)]
    pub problems: Vec<Problem>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Problem {
    pub policy: Option<String>,
    pub reason: String,
    pub message: String,
}

impl From<&Violation> for Problem {
    fn from(violation: &Violation) -> Self {
        Self {
            policy: Some(violation.policy.name.clone()),
            reason: violation.reason.to_string(),
            message: violation.message.clone(),
        }
    }
}

impl From<&ConditionValue> for Problem {
    fn from(refusal: &ConditionValue) -> Self {
        Self {
            policy: None,
            reason: refusal.reason.to_string(),
            message: refusal.message.clone(),
        }
    }
}

impl Row {
    pub fn note(&mut self, result: Judgement, note: String) {
        self.result = self.result.max(result);
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub(super) fn violated(&mut self, violation: &Violation) {
        let result = match violation.reason {
            Reason::Pending => Judgement::Unknown,
            _ => Judgement::Violation,
        };
        self.note(result, violation.message.clone());
        self.record(violation.into());
    }

    pub(super) fn record(&mut self, problem: Problem) {
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }
}
