//! Builds the report of one sync, which reads a load balancer's tags from the cloud, corrects them
//! and reads them back. The report has the `LoadBalancerReady` and `TagsSynced` conditions, and
//! lists the tags that differ from the expected ones.

use std::collections::BTreeSet;

use super::{
    attempt::{SyncAttempt, Writes, resource_tag_id},
    exposure,
    frontend_nlb::NlbTags,
    report::{Report, provisioned},
    tag_controller::ControllerDefaults,
};
use crate::{
    cloud::{
        Failure, FailureKind, LoadBalancer, Reading, ResourceSharing, State, TagDelivery,
        TagDifference,
    },
    condition::{ConditionStatus, ConditionValue, Reason},
    frontend::alb,
    platform::PlatformSetup,
    string_map::{Diff, quoted},
};

/// Returns the report for `reading`, which is the load balancer as it was read after `writes`.
pub fn report(attempt: &SyncAttempt, reading: &Reading, writes: &Writes) -> Report {
    // `exists` becomes `Unknown`, with the reason and the message of the `tags` condition.
    let unknown = |it: ConditionValue| (ConditionValue::unknown(it.reason, &it.message), it);
    let (exists, tags) = match reading {
        Reading::Found(balancer) => return report_found(attempt, balancer, writes),
        Reading::Missing(why) => (
            missing(why),
            ConditionValue::unknown(
                Reason::Pending,
                "there is no load balancer to read tags from",
            ),
        ),
        Reading::NotOwned(why) => unknown(ConditionValue::no(Reason::NotOwned, why)),
        Reading::Failed(failure) => unknown(condition_of(failure)),
    };
    Report {
        read_at: attempt.started,
        needs_controller: exists.reason == Reason::Missing,
        exists,
        tags,
        ..Report::default()
    }
}

/// Returns the report for a load balancer that exists and belongs to the object.
fn report_found(attempt: &SyncAttempt, found: &LoadBalancer, writes: &Writes) -> Report {
    let expected = &attempt.request.expected;
    let failures = &writes.failures;
    let defaults = ControllerDefaults::of(attempt, found);
    // The keys in `overruled` differ because the controller's own default tags override them. The
    // keys in `wrong` differ for any other reason.
    let (wrong, overruled) = (defaults.wrong_keys(), defaults.overruled());
    let unlisted_on = defaults.only_unlisted();
    let is_final = (found.why_unwritten().is_some()
        || unlisted_on.is_some()
        || (!overruled.is_empty() && wrong.is_empty()))
        && failures.is_empty()
        && found.unread.is_empty();
    // `returning` holds the keys that lbsteward has stopped managing and must remove or restore.
    // A controller that applies the annotation on every reconcile can still bring back such a tag,
    // until it has had time to see the edit.
    let mut returning = expected.returning.keys();
    let cleared = found.unread.is_empty()
        && returning.all(|key| !wrong.contains(key.as_ref()))
        && (attempt.is_settled || !matches!(found.delivery, TagDelivery::Repeated));
    let failures = failures.iter().chain(&found.unread);
    // Prefer to report a denied call, because that failure will not go away by itself.
    let failure = failures.min_by_key(|failure| failure.kind != FailureKind::Denied);
    let tags = if let Some(failure) = failure {
        condition_of(failure)
    } else if let TagDelivery::Untaggable(why) = &found.delivery {
        ConditionValue::unknown(Reason::NotVerifiable, why)
    } else if let TagDelivery::Overruled(why) = &found.delivery
        && !wrong.is_empty()
    {
        ConditionValue::no(
            Reason::Conflict,
            format!("{} differs: {why}", quoted(&wrong)),
        )
    } else if let Some(resource) = unlisted_on {
        let (keys, why) = (quoted(&wrong), NlbTags::WHY_UNLISTED);
        ConditionValue::no(
            Reason::Contested,
            format!("{resource} differs in {keys}: {why}"),
        )
    } else if !wrong.is_empty() {
        drift(attempt, found, &wrong, writes)
    } else if let Some(tag_controller) = found.tag_controller().filter(|_| !overruled.is_empty()) {
        let (name, defaults_setting) = (tag_controller.name, tag_controller.defaults_setting);
        let keys = quoted(&overruled);
        let stack = expected.lookup.stack.as_ref();
        let message = if stack
            .is_some_and(|it| overruled.iter().all(|key| it.fixed_tags.contains_key(*key)))
        {
            format!(
                "{} give {keys} another value, which wins; drop the tag in one of the two places",
                alb::class_parameters_name(expected.lookup.frontend.kind)
            )
        } else if defaults.has_presumed_default() {
            format!(
                "{name} keeps another value for {keys}, most likely because its {defaults_setting} override the \
                 annotation; drop the tag, or take it out of that flag. If it is not there, check that the controller runs"
            )
        } else {
            format!(
                "{name} gives {keys} another value, because its {defaults_setting} override the annotation; \
                 drop the tag, or take it out of that flag"
            )
        };
        ConditionValue::no(Reason::Contested, message)
    } else if !cleared && !expected.returning.is_empty() {
        let keys = quoted(expected.returning.keys());
        ConditionValue::unknown(
            Reason::Pending,
            format!("making sure that {keys} will stay removed or restored"),
        )
    } else {
        let (tags, resources) = (expected.tags.len(), found.resources.len());
        let mut message = format!("verified {tags} tags on each of {resources} resources");
        if let Some(tag_controller) = found
            .tag_controller()
            .filter(|_| !expected.direct.is_empty())
        {
            let (keys, setting) = (quoted(&expected.direct), tag_controller.exemptions_setting);
            message += &format!(
                "; lbsteward writes {keys} itself, as required by the controller's {setting}"
            );
        }
        ConditionValue::yes(Reason::Verified, message)
    };
    // A controller that manages all tags itself repairs drift only when it next reconciles the
    // object, so lbsteward has to trigger that reconcile. `regressed` means that all expected tags
    // were correct at an earlier sync, and some are wrong now.
    let regressed =
        !wrong.is_empty() && unlisted_on.is_none() && attempt.history.verified == expected.tags;
    Report {
        read_at: attempt.started,
        exists: state(expected.platform, found),
        balancer: Some(found.summary.clone()),
        needs_controller: (found.tag_controller().is_some() && regressed)
            || defaults.has_presumed_default()
            || matches!(found.state, State::Missing(_)),
        differences: differences(attempt, found, |key| {
            wrong.contains(key) || overruled.contains(key)
        }),
        is_whole: found.unread.is_empty(),
        cleared,
        is_final,
        tags,
        exposure: exposure::drift(attempt, &found.summary).map(Box::new),
        health: None,
    }
}

/// Lists the differing tags of each resource, for the keys that `counts` accepts.
fn differences(
    attempt: &SyncAttempt,
    found: &LoadBalancer,
    counts: impl Fn(&String) -> bool,
) -> Vec<TagDifference> {
    let mut differences = Vec::new();
    for (index, resource) in found.resources.iter().enumerate() {
        let diff = attempt.request.expected.difference(found, resource);
        differences.extend(
            diff.keys()
                .filter(|key| counts(key))
                .map(|key| TagDifference {
                    key: key.clone(),
                    actual: resource.tags.get(key).cloned(),
                    wanted: diff.set.get(key).cloned(),
                    is_shared: resource.sharing == ResourceSharing::Shared,
                    part: (index > 0).then(|| resource.to_string()),
                }),
        );
    }
    differences
}

/// Returns the `LoadBalancerReady` condition for a load balancer that was found.
fn state(platform: PlatformSetup, found: &LoadBalancer) -> ConditionValue {
    match &found.state {
        State::Active => provisioned(platform, &found.summary),
        State::Provisioning(message) => ConditionValue::no(Reason::Pending, message),
        State::Failed(message) => ConditionValue::no(Reason::ProvisioningFailed, message),
        State::Missing(why) => missing(why),
    }
}

fn missing(why: &str) -> ConditionValue {
    let message = format!("{why}; its controller has to build it again");
    ConditionValue::no(Reason::Missing, message)
}

/// Returns the `TagsSynced` condition for a load balancer on which the keys in `wrong` differ.
fn drift(
    attempt: &SyncAttempt,
    found: &LoadBalancer,
    wrong: &BTreeSet<String>,
    writes: &Writes,
) -> ConditionValue {
    let expected = &attempt.request.expected;
    let contested_on = |resource| {
        let diff = expected.difference(found, resource);
        let mut keys = Vec::from_iter(diff.keys().cloned());
        let (backoff, value) = (&attempt.history.backoff, |key: &String| diff.set.get(key));
        keys.retain(|key| {
            backoff.is_contested(&resource_tag_id(resource, key), value(key).map(|it| &**it))
        });
        keys
    };
    let contested: BTreeSet<String> = found.resources.iter().flat_map(contested_on).collect();
    if !contested.is_empty() {
        let is_annotated_otherwise = |key| {
            let annotated = expected.annotated.get(key);
            annotated.is_some() && annotated != expected.tags.get(key)
        };
        let (rival, remedy) = match found.tag_controller() {
            _ if contested.iter().any(is_annotated_otherwise) => (
                "the cloud controller, from the owner's tags annotation,".to_owned(),
                "change that annotation through its owner",
            ),
            Some(it) => (
                format!(
                    "another tool, or {} by its {},",
                    it.name, it.defaults_setting
                ),
                "stop the rewrites",
            ),
            None => ("something else".to_owned(), "stop that tool"),
        };
        let keys = quoted(contested);
        let message = format!(
            "{rival} keeps rewriting {keys}, so lbsteward backs off; {remedy}, or drop the tag"
        );
        return ConditionValue::no(Reason::Contested, message);
    }
    let resource = found
        .resources
        .iter()
        .find(|resource| expected.difference(found, resource) != Diff::default());
    let is_shared = resource.is_some_and(|it| it.sharing == ResourceSharing::Shared);
    let tag_controller = resource.and_then(|it| found.tag_controller_of(it));
    let resource = resource.map(ToString::to_string).unwrap_or_default();
    let next = match tag_controller {
        _ if !attempt.request.may_write => {
            "lbsteward would correct that, but is not writing".to_owned()
        }
        Some(tag_controller) => format!("waiting for {}, which tags it", tag_controller.name),
        None if is_shared => "the resource is shared, so lbsteward leaves it alone".to_owned(),
        None if writes.made.is_empty() => "lbsteward will correct that".to_owned(),
        None => "lbsteward has written the correction and will check again".to_owned(),
    };
    let message = format!("{resource} differs in {}; {next}", quoted(wrong));
    // An edit that the controller has not had time to apply does not count as drift. A tag that
    // already had its expected value at an earlier sync does.
    let has_regressed = |key: &String| {
        expected.tags.contains_key(key)
            && attempt.history.verified.get(key) == expected.tags.get(key)
    };
    let is_under_way = found.tag_controller().is_some()
        && attempt.request.may_write
        && !attempt.is_settled
        && !wrong.iter().any(has_regressed);
    if is_under_way {
        ConditionValue::unknown(Reason::Pending, message)
    } else {
        ConditionValue::no(Reason::Drifted, message)
    }
}

/// Returns the `TagsSynced` condition for a failed call or a skipped write.
fn condition_of(failure: &Failure) -> ConditionValue {
    let (status, reason) = match failure.kind {
        FailureKind::Denied => (ConditionStatus::False, Reason::AccessDenied),
        FailureKind::TooManyTags => (ConditionStatus::False, Reason::TooManyTags),
        FailureKind::Refused => (ConditionStatus::False, Reason::TagRefused),
        FailureKind::NotFound | FailureKind::Conflict => (ConditionStatus::False, Reason::Drifted),
        FailureKind::Throttled => (ConditionStatus::Unknown, Reason::Throttled),
        FailureKind::Unreachable => (ConditionStatus::Unknown, Reason::CloudUnreachable),
    };
    ConditionValue::new(status, reason, &failure.message)
}
