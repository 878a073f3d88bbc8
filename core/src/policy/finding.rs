//! One result of holding a load balancer against the policies. Its JSON is a public contract.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{
    api::Exception,
    condition::{ConditionStatus, ConditionValue, Reason},
    exposure::Basis,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum PolicyKind {
    ExposurePolicy,
    TagPolicy,
    /// The finding was read from a stored audit, which has only the policy's name.
    #[strum(to_string = "policy")]
    Unrecorded,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PolicyId {
    pub kind: PolicyKind,
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// `None` for a finding that no policy causes.
    pub policy: Option<PolicyId>,
    pub reason: Reason,
    pub outcome: Outcome,
    pub basis: Basis,
    /// The tag or annotation at fault.
    pub key: Option<String>,
    pub message: String,
    pub remedy: Option<String>,
    /// The ports of the listeners that it is about. It is empty for a finding about the whole object.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub ports: BTreeSet<i32>,
    /// The exception that makes the outcome `Exempt`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exception: Option<Box<Exception>>,
    #[serde(skip)]
    pub gap: Option<Gap>,
    /// No Service may be created that has this finding.
    #[serde(skip)]
    pub blocks: bool,
}

/// A later variant outranks an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Outcome {
    Exempt,
    Unknown,
    Fail,
}

/// How a tag differs from what it should be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gap {
    /// A policy demands the tag, and it is absent.
    Missing,
    /// A policy does not allow its value.
    Wrong,
    /// The cloud has something else than what is declared.
    Drifted,
}

impl Finding {
    /// Returns a violation that rests on what is declared, and that no policy causes.
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self {
            policy: None,
            reason,
            outcome: Outcome::Fail,
            basis: Basis::Declared,
            key: None,
            message: message.into(),
            remedy: None,
            ports: BTreeSet::new(),
            exception: None,
            gap: None,
            blocks: false,
        }
    }

    pub fn of(mut self, policy: PolicyId) -> Self {
        self.policy = Some(policy);
        self
    }

    pub fn is_of(&self, policy: &PolicyId) -> bool {
        self.policy.as_ref() == Some(policy)
    }

    pub fn about(mut self, key: &str) -> Self {
        self.key = Some(key.to_owned());
        self
    }

    pub fn remedied_by(mut self, remedy: impl Into<String>) -> Self {
        self.remedy = Some(remedy.into());
        self
    }

    pub fn unknown(mut self) -> Self {
        self.outcome = Outcome::Unknown;
        self
    }

    pub fn fails(&self) -> bool {
        self.outcome == Outcome::Fail
    }

    /// Whether it is about a tag's value, with no cause known that would make it last.
    pub fn is_ordinary_gap(&self) -> bool {
        self.gap.is_some()
            && matches!(
                self.reason,
                Reason::MissingRequiredTag | Reason::ValueNotAllowed | Reason::Drifted
            )
    }

    /// Returns the message and the remedy as one sentence.
    pub fn sentence(&self) -> String {
        match &self.remedy {
            Some(remedy) => format!("{}; {remedy}", self.message),
            None => self.message.clone(),
        }
    }
}

impl From<&ConditionValue> for Finding {
    fn from(verdict: &ConditionValue) -> Self {
        let finding = Self::new(verdict.reason, &verdict.message);
        match verdict.status {
            ConditionStatus::False => finding,
            _ => finding.unknown(),
        }
    }
}

impl fmt::Display for PolicyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

impl Serialize for PolicyId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.name)
    }
}

impl<'de> Deserialize<'de> for PolicyId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self {
            kind: PolicyKind::Unrecorded,
            name: String::deserialize(deserializer)?,
        })
    }
}
