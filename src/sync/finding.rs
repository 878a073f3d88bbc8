//! Turns what the cloud answered into a report. Pure, like `plan`, which may not name cloud types.

use std::collections::BTreeSet;

use lbsteward_core::{
    api::{AwsType, Scope},
    cloud::{CloudResource, Failure, FailureKind, LoadBalancer, Lookup, PartKind, Reading, State},
    condition::{ConditionStatus, ConditionValue, Reason},
    string_map::{Diff, quoted},
    sync::{Balancer, ExpectedTags, Health, Inspection, Report},
    tags::MAX_TAGS,
};

use super::{attempt::SyncAttempt, delegated};

type Written = BTreeSet<(String, Option<String>)>;

pub fn lookup(expected: &ExpectedTags) -> Lookup {
    Lookup {
        namespace: expected.namespace.clone(),
        service: expected.service.clone(),
        uid: expected.uid.clone(),
        address: expected.address.clone(),
        name: expected.name.clone(),
        asks_for_network: expected.kind == AwsType::Nlb,
    }
}

pub fn balancer(found: &LoadBalancer) -> Balancer {
    Balancer {
        id: found.id.clone(),
        kind: if found.is_network {
            AwsType::Nlb
        } else {
            AwsType::Classic
        },
        scope: if found.is_internal {
            Scope::Internal
        } else {
            Scope::External
        },
    }
}

pub fn difference(balancer: &LoadBalancer, part: &CloudResource, expected: &ExpectedTags) -> Diff {
    let follows_annotation = balancer.tagged_by_controller || part.kind == PartKind::Classic;
    expected.difference(&part.id, &part.tags, follows_annotation)
}

/// Names one key on one part: writes to several parts are no sign of a rival.
pub fn spot(part: &CloudResource, key: &str) -> String {
    format!("{} {key}", part.id)
}

pub fn wrong_spots(balancer: &LoadBalancer, expected: &ExpectedTags) -> BTreeSet<String> {
    let spots = |part| {
        Vec::from_iter(
            difference(balancer, part, expected)
                .keys()
                .map(|key| spot(part, key)),
        )
    };
    balancer.parts.iter().flat_map(spots).collect()
}

/// `None` unless every part was read: one that was not may have a value to give back.
pub fn inspection(attempt: &SyncAttempt, reading: &Reading) -> Option<Inspection> {
    let parts = match reading {
        _ if attempt.request.interests.is_empty() => return None,
        Reading::Found(found) if found.unread.is_empty() => &found.parts[..],
        _ => return None,
    };
    let mut inspection = Inspection {
        interests: None,
        parts: parts
            .iter()
            .map(|part| (part.id.clone(), part.tags.clone()))
            .collect(),
    };
    inspection.narrow(&attempt.request.interests);
    Some(inspection)
}

pub fn wrong_keys(balancer: &LoadBalancer, expected: &ExpectedTags) -> BTreeSet<String> {
    let diffs: Vec<Diff> = balancer
        .parts
        .iter()
        .map(|part| difference(balancer, part, expected))
        .collect();
    diffs.iter().flat_map(Diff::keys).cloned().collect()
}

/// Takes new keys out of `diff` when the part has no room for them, since they would fail the rest.
pub fn leave_out_overflow(part: &CloudResource, diff: &mut Diff) -> Option<Failure> {
    let held = part
        .tags
        .keys()
        .filter(|key| !key.starts_with("aws:"))
        .count()
        - diff.remove.len();
    let new: Vec<String> = diff
        .set
        .keys()
        .filter(|key| !part.tags.contains_key(*key))
        .cloned()
        .collect();
    if new.is_empty() || held + new.len() <= MAX_TAGS {
        return None;
    }
    diff.set.retain(|key, _| !new.contains(key));
    Some(Failure {
        kind: FailureKind::TooManyTags,
        message: format!(
            "{part} holds {held} of {MAX_TAGS} tags, and has no room for {}; remove some",
            quoted(new)
        ),
    })
}

pub fn report(
    attempt: &SyncAttempt,
    reading: &Reading,
    failures: &[Failure],
    written: &Written,
) -> Report {
    let unfound = |exists: ConditionValue, tags: ConditionValue| Report {
        read_at: attempt.started,
        balancer: None,
        needs_controller: exists.reason == Reason::Missing,
        cleared: false,
        is_final: false,
        health: None,
        exists,
        tags,
    };
    let unknown = |tags: ConditionValue| {
        unfound(
            ConditionValue {
                status: ConditionStatus::Unknown,
                ..tags.clone()
            },
            tags,
        )
    };
    match reading {
        Reading::Found(balancer) => found(attempt, balancer, failures, written),
        Reading::Missing(message) => unfound(
            ConditionValue::no(
                Reason::Missing,
                format!("{message}; its controller has to build it again"),
            ),
            ConditionValue::unknown(
                Reason::Pending,
                "there is no load balancer to read tags from",
            ),
        ),
        Reading::NotOwned(message) => unknown(ConditionValue::no(Reason::NotOwned, message)),
        Reading::Failed(failure) => unknown(verdict_of(failure)),
    }
}

fn found(
    attempt: &SyncAttempt,
    found: &LoadBalancer,
    failures: &[Failure],
    written: &Written,
) -> Report {
    let expected = &attempt.request.expected;
    let mut wrong = wrong_keys(found, expected);
    let mut overruled = delegated::default_keys(attempt, found, &wrong);
    wrong.retain(|key| !overruled.contains(key));
    // A dropped key that the controller has a value of its own for is as gone as it gets.
    overruled.retain(|key| expected.tags.contains_key(key));
    let is_final =
        !overruled.is_empty() && wrong.is_empty() && failures.is_empty() && found.unread.is_empty();
    let cleared = found.unread.is_empty()
        && expected
            .returning
            .keys()
            .all(|key| !wrong.contains(key.as_ref()))
        && (found.is_network || attempt.is_settled);
    let failures = failures.iter().chain(&found.unread);
    // A denial comes first: it will not pass by itself.
    let failure = failures.min_by_key(|failure| failure.kind != FailureKind::Denied);
    let tags = if let Some(failure) = failure {
        verdict_of(failure)
    } else if !wrong.is_empty() {
        drift(attempt, found, &wrong, written)
    } else if !overruled.is_empty() {
        let message = format!(
            "the AWS Load Balancer Controller gives {} another value, as its --default-tags beat the Service's; \
             drop the tag, or take it out of that flag",
            quoted(&overruled)
        );
        ConditionValue::no(Reason::Contested, message)
    } else if !cleared && !expected.returning.is_empty() {
        let keys = quoted(expected.returning.keys());
        ConditionValue::unknown(
            Reason::Pending,
            format!("making sure that {keys} will stay removed or given back"),
        )
    } else {
        let (tags, parts) = (expected.tags.len(), found.parts.len());
        let mut message = format!("read {tags} tags back from each of {parts} resources");
        if !expected.direct.is_empty() {
            let keys = quoted(&expected.direct);
            message += &format!(
                "; lbsteward writes {keys} itself, as the controller's --external-managed-tags ask"
            );
        }
        ConditionValue::yes(Reason::Verified, message)
    };
    // That controller repairs its tags only when it next looks at the Service.
    let regressed = !wrong.is_empty() && attempt.history.verified == expected.tags;
    Report {
        read_at: attempt.started,
        exists: state(found),
        balancer: Some(balancer(found)),
        needs_controller: found.tagged_by_controller && regressed,
        cleared,
        is_final,
        tags,
        health: None,
    }
}

fn state(found: &LoadBalancer) -> ConditionValue {
    let id = &found.id;
    match found.state {
        State::Active => balancer(found).found(),
        State::Provisioning => ConditionValue::no(
            Reason::Pending,
            format!("AWS is still provisioning load balancer {id}"),
        ),
        State::Impaired => ConditionValue::no(
            Reason::ProvisioningFailed,
            format!(
                "load balancer {id} is active_impaired: it lacks what it needs to scale; check for free addresses in its subnets"
            ),
        ),
        State::Failed => ConditionValue::no(
            Reason::ProvisioningFailed,
            format!(
                "load balancer {id} is in state failed: AWS could not set it up; delete its Service to have it built again"
            ),
        ),
    }
}

pub fn health(answer: Result<BTreeSet<i32>, Failure>) -> Health {
    match answer {
        Ok(ports) => Health::Healthy(ports),
        Err(failure) if failure.kind == FailureKind::Denied => Health::Denied(failure.message),
        Err(failure) => Health::Unreadable(failure.message),
    }
}

fn drift(
    attempt: &SyncAttempt,
    found: &LoadBalancer,
    wrong: &BTreeSet<String>,
    written: &Written,
) -> ConditionValue {
    let expected = &attempt.request.expected;
    let contested_on = |part| {
        let diff = difference(found, part, expected);
        let mut keys = Vec::from_iter(diff.keys().cloned());
        keys.retain(|key| {
            attempt
                .history
                .backoff
                .is_contested(&spot(part, key), diff.set.get(key).map(String::as_str))
        });
        keys
    };
    let contested: BTreeSet<String> = found.parts.iter().flat_map(contested_on).collect();
    if !contested.is_empty() {
        let is_annotated_otherwise = |key| {
            expected
                .annotated
                .get(key)
                .is_some_and(|it| Some(it) != expected.tags.get(key))
        };
        let (rival, remedy) = if contested.iter().any(is_annotated_otherwise) {
            (
                "the cloud controller, from the owner's tags annotation,",
                "change that annotation through its owner",
            )
        } else if found.tagged_by_controller {
            (
                "another tool, or the AWS Load Balancer Controller by its --default-tags,",
                "stop that",
            )
        } else {
            ("something else", "stop that tool")
        };
        let message = format!(
            "{rival} keeps rewriting {}, so lbsteward backs off; {remedy}, or drop the tag",
            quoted(contested)
        );
        return ConditionValue::no(Reason::Contested, message);
    }
    let part = found
        .parts
        .iter()
        .find(|part| difference(found, part, expected) != Diff::default());
    let part = part.map(ToString::to_string).unwrap_or_default();
    let next = if !attempt.request.may_write {
        "lbsteward would correct that, but is not writing"
    } else if found.tagged_by_controller {
        "waiting for the AWS Load Balancer Controller, which tags it"
    } else if written.is_empty() {
        "lbsteward will correct that"
    } else {
        "lbsteward wrote that and will look again"
    };
    ConditionValue::no(
        Reason::Drifted,
        format!("{part} differs in {}; {next}", quoted(wrong)),
    )
}

fn verdict_of(failure: &Failure) -> ConditionValue {
    let (status, reason) = match failure.kind {
        FailureKind::Denied => (ConditionStatus::False, Reason::AccessDenied),
        FailureKind::TooManyTags => (ConditionStatus::False, Reason::TooManyTags),
        FailureKind::Refused => (ConditionStatus::False, Reason::TagRefused),
        FailureKind::NotFound => (ConditionStatus::False, Reason::Drifted),
        FailureKind::Throttled => (ConditionStatus::Unknown, Reason::Throttled),
        FailureKind::Unreachable => (ConditionStatus::Unknown, Reason::CloudUnreachable),
    };
    ConditionValue::new(status, reason, &failure.message)
}
