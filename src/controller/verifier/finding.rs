//! Turns what the cloud answered into a report. Pure, like `plan`, which may not name cloud types.

use std::collections::BTreeSet;

use super::check::Check;
use crate::{
    api::{AwsType, Scope},
    cloud::{Failure, FailureKind, LoadBalancer, Lookup, Part, Reading, State},
    plan::{Balancer, Health, Reason, Report, Target, Truth, Verdict},
    tags::{Diff, MAX_TAGS, quoted},
};

type Written = BTreeSet<(String, Option<String>)>;

pub fn lookup(target: &Target) -> Lookup {
    Lookup {
        namespace: target.namespace.clone(),
        service: target.service.clone(),
        uid: target.uid.clone(),
        address: target.address.clone(),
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

pub fn difference(part: &Part, target: &Target) -> Diff {
    Diff::between(&part.tags, &target.tags, &target.removing)
}

pub fn wrong_keys(balancer: &LoadBalancer, target: &Target) -> BTreeSet<String> {
    let diffs: Vec<Diff> = balancer
        .parts
        .iter()
        .map(|part| difference(part, target))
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
    let wrong = wrong_keys(found, target);
    let cleared = found.unread.is_empty()
        && target
            .removing
            .iter()
            .all(|key| !wrong.contains(key.as_ref()))
        && (found.is_network || check.is_settled);
    let failures = failures.iter().chain(&found.unread);
    // A denial comes first: it will not pass by itself.
    let failure = failures.min_by_key(|failure| failure.kind != FailureKind::Denied);
    let tags = if let Some(failure) = failure {
        verdict_of(failure)
    } else if !wrong.is_empty() {
        drift(check, found, &wrong, written)
    } else if !cleared && !target.removing.is_empty() {
        let keys = quoted(&target.removing);
        Verdict::unknown(
            Reason::Pending,
            format!("making sure that {keys} will stay removed"),
        )
    } else {
        let (tags, parts) = (target.tags.len(), found.parts.len());
        Verdict::yes(
            Reason::Verified,
            format!("read {tags} tags back from each of {parts} resources"),
        )
    };
    // That controller repairs its tags only when it next looks at the Service.
    let regressed = !wrong.is_empty() && check.history.verified == target.tags;
    Report {
        read_at: check.started,
        exists: state(found),
        balancer: Some(balancer(found)),
        needs_controller: found.tagged_by_controller && regressed,
        cleared,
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
    let contested: Vec<&String> = (wrong.iter())
        .filter(|&key| {
            check
                .history
                .contest
                .is_contested(key, target.tags.get(key).map(String::as_str))
        })
        .collect();
    if !contested.is_empty() {
        let keys = quoted(contested);
        return Verdict::no(
            Reason::Contested,
            format!(
                "something else keeps rewriting {keys}, so lbsteward backs off; stop that tool, or drop the tag"
            ),
        );
    }
    let part = found
        .parts
        .iter()
        .find(|part| difference(part, target) != Diff::default());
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
        FailureKind::NotFound => (Truth::False, Reason::Drifted),
        FailureKind::Throttled => (Truth::Unknown, Reason::Throttled),
        FailureKind::Unreachable => (Truth::Unknown, Reason::CloudUnreachable),
    };
    Verdict::new(truth, reason, &failure.message)
}
