//! Condition types and reasons, and how a verdict becomes a `metav1.Condition`.

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};
use strum::{Display, EnumString, VariantNames};

use crate::text::inert;

/// An Event holds 1,024 bytes, and every transition is one.
const MAX_MESSAGE_BYTES: usize = 1000;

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

/// `docs/reference/conditions.md` explains each; a test keeps the two in step.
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString)]
pub enum ConditionStatus {
    True,
    False,
    Unknown,
}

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

    pub fn yes(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(ConditionStatus::True, reason, message)
    }

    pub fn no(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(ConditionStatus::False, reason, message)
    }

    pub fn unknown(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(ConditionStatus::Unknown, reason, message)
    }

    pub fn is_true(&self) -> bool {
        self.status == ConditionStatus::True
    }

    pub fn recall(kind: ConditionType, conditions: &[Condition]) -> Option<Self> {
        let condition = find(kind, conditions)?;
        Some(Self {
            status: condition.status.parse().ok()?,
            reason: condition.reason.parse().ok()?,
            message: condition.message.clone(),
        })
    }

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

/// Makes a message fit for a status or an Event: it spells out invisible characters, and cuts it short.
pub fn clip(message: String) -> String {
    shorten(inert(&message))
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

/// Conditions whose status or reason changed. A first status counts only for what is not well.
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

pub fn is_trouble(condition: &Condition) -> bool {
    let expected = matches!(
        condition.reason.parse(),
        Ok(Reason::Pending | Reason::NotVerifiable | Reason::Replacing)
    );
    condition.status.parse() != Ok(ConditionStatus::True) && !expected
}

pub fn ready(verdicts: &[(ConditionType, ConditionValue)], all_is_well: &str) -> ConditionValue {
    let unmet = || {
        let all = verdicts.iter();
        all.filter(|(_, it)| !it.is_true() && it.reason != Reason::NotVerifiable)
    };
    // A policy that cannot be judged yet only repeats another condition, which names the cause.
    let Some((_, first)) = unmet().min_by_key(|(kind, it)| {
        *kind == ConditionType::PolicyCompliant && it.status == ConditionStatus::Unknown
    }) else {
        return ConditionValue::yes(Reason::Ready, all_is_well);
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

/// Keeps the object small however many break the rule.
pub const MAX_LISTED: usize = 20;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_explains_every_reason() {
        let manual = include_str!("../../docs/reference/conditions.md");
        for reason in Reason::VARIANTS {
            assert!(manual.contains(&format!("`{reason}`")), "{reason}");
        }
    }

    #[test]
    fn an_escaped_message_still_fits_an_event_and_is_recalled_unchanged() {
        let (kind, now) = (ConditionType::Admitted, Timestamp::UNIX_EPOCH);
        let verdict = ConditionValue::no(Reason::InvalidSpec, "\x1b".repeat(900));
        let stored = [verdict.into_condition(kind, None, &[], now)];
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
