//! Defines [`Finding`], one result of checking a load balancer against the policies. The JSON form
//! of a finding is a public contract.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{
    api::Exception,
    condition::{ConditionStatus, ConditionValue, Reason},
    exposure::Evidence,
};

/// The Kubernetes kind of a policy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum PolicyKind {
    ExposurePolicy,
    TagPolicy,
    /// The kind is unknown, because the finding comes from a stored audit, which records only the
    /// policy's name.
    #[strum(to_string = "policy")]
    Unrecorded,
}

/// The kind and name of a policy. Only the name is serialized.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PolicyId {
    pub kind: PolicyKind,
    pub name: String,
}

/// A violation, a check that could not be completed, or a violation that an exception allows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// The policy that the finding belongs to. This is `None` for a finding that no policy causes.
    pub policy: Option<PolicyId>,
    pub reason: Reason,
    pub outcome: Outcome,
    /// Whether the finding is based on what the object declares, or on what was read from the
    /// cloud.
    pub basis: Evidence,
    /// The tag or annotation at fault.
    pub key: Option<String>,
    pub message: String,
    pub remedy: Option<String>,
    /// The ports of the listeners that the finding is about. This is empty for a finding about the
    /// whole object.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub ports: BTreeSet<i32>,
    /// The exception that makes the outcome `Exempt`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exception: Option<Box<Exception>>,
    /// How the tag is wrong, if the finding is about a tag's value.
    #[serde(skip)]
    pub gap: Option<TagGap>,
    /// Whether the finding prevents the creation of a Service.
    #[serde(skip)]
    pub blocks: bool,
}

/// The result of one check. The variants are ordered from least to most severe.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Outcome {
    Exempt,
    Unknown,
    Fail,
}

/// How a tag differs from what it should be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TagGap {
    /// A policy requires or enforces the tag, and the tag is absent.
    Missing,
    /// A policy does not allow the tag's value.
    Wrong,
    /// The tag in the cloud differs from the declared tag.
    Drifted,
}

impl Finding {
    /// Returns a violation that is based on what the object declares, and belongs to no policy.
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self {
            policy: None,
            reason,
            outcome: Outcome::Fail,
            basis: Evidence::Declared,
            key: None,
            message: message.into(),
            remedy: None,
            ports: BTreeSet::new(),
            exception: None,
            gap: None,
            blocks: false,
        }
    }

    /// Attributes the finding to a policy.
    pub fn of(mut self, policy: PolicyId) -> Self {
        self.policy = Some(policy);
        self
    }

    pub fn is_of(&self, policy: &PolicyId) -> bool {
        self.policy.as_ref() == Some(policy)
    }

    /// Sets the tag or annotation that the finding is about.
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

    /// Whether the finding reports only that a tag is missing, disallowed or drifted. This is false
    /// if the reason instead says why lbsteward cannot correct the tag, as `AccessDenied` does.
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
    /// Returns a violation if the condition is `False`, and otherwise an unknown finding.
    fn from(condition: &ConditionValue) -> Self {
        let finding = Self::new(condition.reason, &condition.message);
        match condition.status {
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
