//! The types and reasons of lbsteward's status conditions. This module also converts a
//! [`ConditionValue`] to a Kubernetes `metav1.Condition`, and derives `Ready` from the other
//! conditions.

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};
use strum::{Display, EnumString, VariantNames};

use crate::text::escape_invisible;

/// The limit for a condition's message. When the status or reason changes, the message is also
/// recorded in an Event, and an Event's message holds at most 1,024 bytes.
const MAX_MESSAGE_BYTES: usize = 1000;

/// The `type` of a condition.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display)]
pub enum ConditionType {
    Admitted,
    PolicyCompliant,
    LoadBalancerReady,
    TagsSynced,
    UpToDate,
    RouterReady,
    DnsPublished,
    SourcesReachable,
    NodesSynced,
    Ready,
}

/// The `reason` of a condition. `docs/reference/conditions.md` explains each reason, and a test
/// checks that none is missing there.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    VariantNames,
    serde::Serialize,
    serde::Deserialize,
)]
pub enum Reason {
    Accepted,
    InvalidTag,
    TooManyTags,
    InvalidSpec,
    ContradictoryAnnotation,
    ScopeUnsupported,
    Conflict,

    Compliant,
    MissingRequiredTag,
    MissingRequiredAnnotation,
    AnnotationHeldBack,
    ValueNotAllowed,
    DeniedAnnotation,
    PolicyConflict,
    ScopeNotAllowed,
    PortNotAllowed,
    SourceNotAllowed,
    WeakTLS,
    SettingRequired,
    WouldChange,

    Provisioned,
    Pending,
    ProvisioningFailed,
    ServiceNotFound,
    Missing,

    Verified,
    Drifted,
    AccessDenied,
    Contested,
    NotOwned,
    TagRefused,
    Throttled,
    CloudUnreachable,
    NotVerifiable,

    AsDeclared,
    DirectTagging,
    ReplacementRequired,
    Replacing,
    ScopeMismatch,
    ExposureDrift,
    WriteFailed,
    WritesWithheld,

    RouterRefused,
    ProtocolMismatch,
    Published,
    NotPublished,

    InvalidCredentials,
    InstanceNotFound,

    Ready,
}

/// The `status` of a condition.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString)]
pub enum ConditionStatus {
    True,
    False,
    Unknown,
}

/// The status, reason and message of a condition, without its type and timestamps.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConditionValue {
    pub status: ConditionStatus,
    pub reason: Reason,
    pub message: String,
}

impl Default for ConditionValue {
    fn default() -> Self {
        Self::unknown(Reason::Pending, "")
    }
}

impl ConditionValue {
    pub fn new(status: ConditionStatus, reason: Reason, message: impl Into<String>) -> Self {
        let message = shorten(message.into());
        Self {
            status,
            reason,
            message,
        }
    }

    /// Returns a value with the status `True`.
    pub fn yes(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(ConditionStatus::True, reason, message)
    }

    /// Returns a value with the status `False`.
    pub fn no(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(ConditionStatus::False, reason, message)
    }

    pub fn unknown(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(ConditionStatus::Unknown, reason, message)
    }

    pub fn is_true(&self) -> bool {
        self.status == ConditionStatus::True
    }

    /// Reads the condition of type `kind` from a stored status. Returns `None` if the condition is
    /// absent, or has a status or reason that lbsteward does not know.
    pub fn recall(kind: ConditionType, conditions: &[Condition]) -> Option<Self> {
        let condition = find(kind, conditions)?;
        Some(Self {
            status: condition.status.parse().ok()?,
            reason: condition.reason.parse().ok()?,
            message: condition.message.clone(),
        })
    }

    /// Builds the Kubernetes condition. It keeps the `lastTransitionTime` from `previous` if the
    /// status has not changed.
    pub fn into_condition(
        self,
        kind: ConditionType,
        generation: Option<i64>,
        previous: &[Condition],
        now: Timestamp,
    ) -> Condition {
        let status = self.status.to_string();
        let last_transition_time = find(kind, previous)
            .filter(|previous| previous.status == status)
            .map_or(Time(now), |previous| previous.last_transition_time.clone());
        Condition {
            type_: kind.to_string(),
            status,
            reason: self.reason.to_string(),
            message: clip(self.message),
            observed_generation: generation,
            last_transition_time,
        }
    }
}

/// Prepares a message for a status or an Event: escapes its invisible characters, and truncates it.
pub fn clip(message: String) -> String {
    shorten(escape_invisible(&message))
}

fn shorten(mut message: String) -> String {
    if message.len() > MAX_MESSAGE_BYTES {
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        message.push('…');
    }
    message
}

fn find(kind: ConditionType, conditions: &[Condition]) -> Option<&Condition> {
    let kind = kind.to_string();
    conditions.iter().find(|condition| condition.type_ == kind)
}

/// Returns the conditions in `after` whose status or reason has changed. A condition that is not in
/// `before` is included only if it reports a problem.
pub fn transitions<'a>(
    before: &'a [Condition],
    after: &'a [Condition],
) -> impl Iterator<Item = &'a Condition> {
    after.iter().filter(
        |new| match before.iter().find(|old| old.type_ == new.type_) {
            Some(old) => (&old.status, &old.reason) != (&new.status, &new.reason),
            None => is_trouble(new),
        },
    )
}

/// Returns true if the condition reports a problem. A condition that is not `True` is no problem if
/// its reason is part of normal operation, such as `Pending`.
pub fn is_trouble(condition: &Condition) -> bool {
    let expected = matches!(
        condition.reason.parse(),
        Ok(Reason::Pending | Reason::NotVerifiable | Reason::Replacing)
    );
    condition.status.parse() != Ok(ConditionStatus::True) && !expected
}

/// Derives the `Ready` condition from the other conditions.
///
/// A condition is met if it is `True` or has the reason `NotVerifiable`. If all conditions are met,
/// the result is `True` with `ready_message`. Otherwise the result is `False` if any unmet
/// condition is `False`, and `Unknown` if none is. It then takes its reason and message from the
/// first unmet condition.
pub fn ready(
    conditions: &[(ConditionType, ConditionValue)],
    ready_message: &str,
) -> ConditionValue {
    let unmet = || {
        let all = conditions.iter();
        all.filter(|(_, it)| !it.is_true() && it.reason != Reason::NotVerifiable)
    };
    // If `PolicyCompliant` is `Unknown`, prefer any other unmet condition. The other condition
    // reports the real cause, which `PolicyCompliant` only repeats.
    let Some((_, first)) = unmet().min_by_key(|(kind, it)| {
        *kind == ConditionType::PolicyCompliant && it.status == ConditionStatus::Unknown
    }) else {
        return ConditionValue::yes(Reason::Ready, ready_message);
    };
    let failed = unmet().any(|(_, it)| it.status == ConditionStatus::False);
    ConditionValue {
        status: if failed {
            ConditionStatus::False
        } else {
            ConditionStatus::Unknown
        },
        ..first.clone()
    }
}

/// The maximum number of violations or problems that a status lists. The limit keeps the object
/// small.
pub const MAX_LISTED: usize = 20;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_explains_every_reason() {
        let manual = include_str!("../../docs/reference/conditions.md");
        for reason in Reason::VARIANTS {
            assert!(
                manual.contains(&format!("`{reason}`")),
                "conditions.md does not explain {reason}"
            );
        }
    }

    #[test]
    fn an_escaped_message_still_fits_an_event_and_is_recalled_unchanged() {
        let (kind, now) = (ConditionType::Admitted, Timestamp::UNIX_EPOCH);
        let value = ConditionValue::no(Reason::InvalidSpec, "\x1b".repeat(900));
        let stored = [value.into_condition(kind, None, &[], now)];
        let message = &stored[0].message;
        assert!(message.len() <= 1024 && message.starts_with(r"\u{1b}"));
        let recalled = ConditionValue::recall(kind, &stored).unwrap();
        assert_eq!(recalled.into_condition(kind, None, &stored, now), stored[0]);
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        let message = ConditionValue::no(Reason::InvalidTag, "部".repeat(2000)).message;
        assert!(message.len() <= 1024 && message.ends_with("部…"));
    }
}
