//! Turns what the cloud answered into a report. Pure, like `plan`, which may not name cloud types.

use std::collections::BTreeSet;

use lbsteward_core::{
    api::{AwsType, Scope},
    cloud::{Failure, FailureKind, LoadBalancer, Lookup, Part, PartKind, Reading, State},
    condition::{Reason, Truth, Verdict},
    string_map::{Diff, quoted},
    sync::{Balancer, Health, Inspection, Report, Target},
    tags::MAX_TAGS,
};

use super::{attempt::Check, delegated};

type Written = BTreeSet<(String, Option<String>)>;

pub fn lookup(target: &Target) -> Lookup {
    Lookup {
        namespace: target.namespace.clone(),
        service: target.service.clone(),
        uid: target.uid.clone(),
        address: target.address.clone(),
        name: target.name.clone(),
        asks_for_network: target.kind == AwsType::Nlb,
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

pub fn difference(balancer: &LoadBalancer, part: &Part, target: &Target) -> Diff {
    let follows_annotation = balancer.tagged_by_controller || part.kind == PartKind::Classic;
    target.difference(&part.id, &part.tags, follows_annotation)
}

/// Names one key on one part: writes to several parts are no sign of a rival.
pub fn spot(part: &Part, key: &str) -> String {
    format!("{} {key}", part.id)
}

pub fn wrong_spots(balancer: &LoadBalancer, target: &Target) -> BTreeSet<String> {
    let spots = |part| {
        Vec::from_iter(
            difference(balancer, part, target)
                .keys()
                .map(|key| spot(part, key)),
        )
    };
    balancer.parts.iter().flat_map(spots).collect()
}

/// `None` unless every part was read: one that was not may have a value to give back.
pub fn inspection(check: &Check, reading: &Reading) -> Option<Inspection> {
    let parts = match reading {
        _ if check.job.interests.is_empty() => return None,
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
    inspection.narrow(&check.job.interests);
    Some(inspection)
}

pub fn wrong_keys(balancer: &LoadBalancer, target: &Target) -> BTreeSet<String> {
    let diffs: Vec<Diff> = balancer
        .parts
        .iter()
        .map(|part| difference(balancer, part, target))
        .collect();
    diffs.iter().flat_map(Diff::keys).cloned().collect()
}

/// Takes new keys out of `diff` when the part has no room for them, since they would fail the rest.
pub fn leave_out_overflow(part: &Part, diff: &mut Diff) -> Option<Failure> {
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

pub fn report(check: &Check, reading: &Reading, failures: &[Failure], written: &Written) -> Report {
    let unfound = |exists: Verdict, tags: Verdict| Report {
        read_at: check.started,
        balancer: None,
        needs_controller: exists.reason == Reason::Missing,
        cleared: false,
        is_final: false,
        health: None,
        exists,
        tags,
    };
    let unknown = |tags: Verdict| {
        unfound(
            Verdict {
                truth: Truth::Unknown,
                ..tags.clone()
            },
            tags,
        )
    };
    match reading {
        Reading::Found(balancer) => found(check, balancer, failures, written),
        Reading::Missing(message) => unfound(
            Verdict::no(
                Reason::Missing,
                format!("{message}; its controller has to build it again"),
            ),
            Verdict::unknown(
                Reason::Pending,
                "there is no load balancer to read tags from",
            ),
        ),
        Reading::NotOwned(message) => unknown(Verdict::no(Reason::NotOwned, message)),
        Reading::Failed(failure) => unknown(verdict_of(failure)),
    }
}

fn found(check: &Check, found: &LoadBalancer, failures: &[Failure], written: &Written) -> Report {
    let target = &check.job.target;
    let mut wrong = wrong_keys(found, target);
    let mut overruled = delegated::default_keys(check, found, &wrong);
    wrong.retain(|key| !overruled.contains(key));
    // A dropped key that the controller has a value of its own for is as gone as it gets.
    overruled.retain(|key| target.tags.contains_key(key));
    let is_final =
        !overruled.is_empty() && wrong.is_empty() && failures.is_empty() && found.unread.is_empty();
    let cleared = found.unread.is_empty()
        && target
            .returning
            .keys()
            .all(|key| !wrong.contains(key.as_ref()))
        && (found.is_network || check.is_settled);
    let failures = failures.iter().chain(&found.unread);
    // A denial comes first: it will not pass by itself.
    let failure = failures.min_by_key(|failure| failure.kind != FailureKind::Denied);
    let tags = if let Some(failure) = failure {
        verdict_of(failure)
    } else if !wrong.is_empty() {
        drift(check, found, &wrong, written)
    } else if !overruled.is_empty() {
        let message = format!(
            "the AWS Load Balancer Controller gives {} another value, as its --default-tags beat the Service's; \
             drop the tag, or take it out of that flag",
            quoted(&overruled)
        );
        Verdict::no(Reason::Contested, message)
    } else if !cleared && !target.returning.is_empty() {
        let keys = quoted(target.returning.keys());
        Verdict::unknown(
            Reason::Pending,
            format!("making sure that {keys} will stay removed or given back"),
        )
    } else {
        let (tags, parts) = (target.tags.len(), found.parts.len());
        let mut message = format!("read {tags} tags back from each of {parts} resources");
        if !target.direct.is_empty() {
            let keys = quoted(&target.direct);
            message += &format!(
                "; lbsteward writes {keys} itself, as the controller's --external-managed-tags ask"
            );
        }
        Verdict::yes(Reason::Verified, message)
    };
    // That controller repairs its tags only when it next looks at the Service.
    let regressed = !wrong.is_empty() && check.history.verified == target.tags;
    Report {
        read_at: check.started,
        exists: state(found),
        balancer: Some(balancer(found)),
        needs_controller: found.tagged_by_controller && regressed,
        cleared,
        is_final,
        tags,
        health: None,
    }
}

fn state(found: &LoadBalancer) -> Verdict {
    let id = &found.id;
    match found.state {
        State::Active => balancer(found).found(),
        State::Provisioning => Verdict::no(
            Reason::Pending,
            format!("AWS is still provisioning load balancer {id}"),
        ),
        State::Impaired => Verdict::no(
            Reason::ProvisioningFailed,
            format!(
                "load balancer {id} is active_impaired: it lacks what it needs to scale; check for free addresses in its subnets"
            ),
        ),
        State::Failed => Verdict::no(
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
    check: &Check,
    found: &LoadBalancer,
    wrong: &BTreeSet<String>,
    written: &Written,
) -> Verdict {
    let target = &check.job.target;
    let contested_on = |part| {
        let diff = difference(found, part, target);
        let mut keys = Vec::from_iter(diff.keys().cloned());
        keys.retain(|key| {
            check
                .history
                .contest
                .is_contested(&spot(part, key), diff.set.get(key).map(String::as_str))
        });
        keys
    };
    let contested: BTreeSet<String> = found.parts.iter().flat_map(contested_on).collect();
    if !contested.is_empty() {
        let is_annotated_otherwise = |key| {
            target
                .annotated
                .get(key)
                .is_some_and(|it| Some(it) != target.tags.get(key))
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
        return Verdict::no(Reason::Contested, message);
    }
    let part = found
        .parts
        .iter()
        .find(|part| difference(found, part, target) != Diff::default());
    let part = part.map(ToString::to_string).unwrap_or_default();
    let next = if !check.job.may_write {
        "lbsteward would correct that, but is not writing"
    } else if found.tagged_by_controller {
        "waiting for the AWS Load Balancer Controller, which tags it"
    } else if written.is_empty() {
        "lbsteward will correct that"
    } else {
        "lbsteward wrote that and will look again"
    };
    Verdict::no(
        Reason::Drifted,
        format!("{part} differs in {}; {next}", quoted(wrong)),
    )
}

fn verdict_of(failure: &Failure) -> Verdict {
    let (truth, reason) = match failure.kind {
        FailureKind::Denied => (Truth::False, Reason::AccessDenied),
        FailureKind::TooManyTags => (Truth::False, Reason::TooManyTags),
        FailureKind::Refused => (Truth::False, Reason::TagRefused),
        FailureKind::NotFound => (Truth::False, Reason::Drifted),
        FailureKind::Throttled => (Truth::Unknown, Reason::Throttled),
        FailureKind::Unreachable => (Truth::Unknown, Reason::CloudUnreachable),
    };
    Verdict::new(truth, reason, &failure.message)
}
