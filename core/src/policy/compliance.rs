//! How one object stands with the policies.

use crate::condition::{ConditionValue, Reason};

#[derive(Debug, Clone, PartialEq)]
pub struct Violation {
    pub policy: String,
    pub reason: Reason,
    /// The tag or annotation at fault.
    pub key: String,
    pub message: String,
    pub blocks: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Compliance {
    /// Names of the policies that cover the object.
    pub matched: Vec<String>,
    /// `None` while the object's tags are not known.
    pub violations: Option<Vec<Violation>>,
}

impl Compliance {
    /// Becomes `PolicyCompliant`.
    pub fn verdict(&self) -> ConditionValue {
        let Some(violations) = &self.violations else {
            return ConditionValue::unknown(
                Reason::Pending,
                "policies are checked once there is an admitted spec with its Service",
            );
        };
        let mut messages: Vec<&str> = violations.iter().map(|v| &*v.message).collect();
        messages.dedup();
        match violations.first() {
            Some(first) => ConditionValue::no(first.reason, messages.join(". ")),
            None => ConditionValue::yes(Reason::Compliant, "no TagPolicy is violated"),
        }
    }
}
