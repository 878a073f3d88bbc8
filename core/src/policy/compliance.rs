//! How one object stands with the policies.

use std::fmt;

use crate::condition::{ConditionValue, Reason};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum PolicyKind {
    ExposurePolicy,
    TagPolicy,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PolicyId {
    pub kind: PolicyKind,
    pub name: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Violation {
    pub policy: PolicyId,
    /// `Pending` where the policy could not be judged.
    pub reason: Reason,
    /// The tag or annotation at fault.
    pub key: String,
    pub message: String,
    pub blocks: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Compliance {
    /// The policies that cover the object.
    pub matched: Vec<PolicyId>,
    /// Of the TagPolicies in force; `None` while the object's tags are not known.
    pub violations: Option<Vec<Violation>>,
    /// Of ExposurePolicies.
    pub exposure: Vec<Violation>,
    /// What TagPolicies in `mode: Audit` find. Only their own status shows it.
    pub previewed: Vec<Violation>,
    /// Why the load balancer is not known to have the tags that were judged. Only TagPolicies' status shows it.
    pub unverified: Option<ConditionValue>,
    /// The namespace and name of the Gateway that a Service serves.
    pub gateway: Option<(String, String)>,
}

impl Compliance {
    /// What counts against the object itself.
    pub fn in_force(&self) -> impl Iterator<Item = &Violation> {
        self.exposure.iter().chain(self.violations.iter().flatten())
    }

    pub fn is_exposure_allowed(&self) -> bool {
        self.exposure.iter().all(|it| it.reason == Reason::Pending)
    }

    /// Becomes `PolicyCompliant`.
    pub fn verdict(&self) -> ConditionValue {
        let (unjudged, found): (Vec<_>, Vec<_>) =
            self.in_force().partition(|it| it.reason == Reason::Pending);
        let mut messages: Vec<&str> = found.iter().map(|it| &*it.message).collect();
        messages.dedup();
        match (found.first(), unjudged.first()) {
            (Some(first), _) => ConditionValue::no(first.reason, messages.join(". ")),
            (None, Some(first)) => ConditionValue::unknown(Reason::Pending, &first.message),
            (None, None) if self.violations.is_none() => {
                ConditionValue::unknown(Reason::Pending, NOT_JUDGED)
            }
            (None, None)
                if self
                    .matched
                    .iter()
                    .all(|it| it.kind == PolicyKind::TagPolicy) =>
            {
                ConditionValue::yes(Reason::Compliant, "no TagPolicy is violated")
            }
            (None, None) => ConditionValue::yes(Reason::Compliant, "no policy is violated"),
        }
    }
}

pub const NOT_JUDGED: &str = "policies are checked once there is an admitted spec with its Service";

impl fmt::Display for PolicyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}
