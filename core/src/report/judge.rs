//! Completes a plan's facts with what the cloud answered, and has them evaluated.

use super::{compliance::Compliance, outcome::Outcome};
use crate::{
    condition::{ConditionStatus, ConditionValue, Reason},
    frontend::Frontend,
    ledger::LEDGER,
    plan::{Cluster, Plan, Role},
    policy::{Policy, Selection, evaluate},
    subject::{Audience, ScopeReading, Subject},
    sync::Report,
};

/// Judges a manifest, which has no load balancer to read.
pub fn judge_declared(cluster: &Cluster, plan: &Plan) -> Compliance {
    compliance(
        plan,
        &Selection::new(&cluster.policies, &plan.identity),
        &plan.subject,
    )
}

/// Judges an object of a cluster.
pub fn judge(cluster: &Cluster, plan: &Plan, outcome: &Outcome) -> Compliance {
    let selection = Selection::new(&cluster.policies, &plan.identity);
    let mut subject = plan.subject.clone();
    if outcome.withheld.is_some() {
        subject.cloud.waiting.clear();
    }
    if let Some(failed) = outcome.failed.as_ref().filter(|_| plan.role == Role::Guest) {
        subject.add_fault(
            Audience::Writers,
            None,
            ConditionValue::no(Reason::WriteFailed, &failed.message),
        );
    }
    if let Some(report) = &outcome.report {
        add_report(&mut subject, report);
    }
    let is_covered = selection.in_force().next().is_some() || !selection.auditing.is_empty();
    if subject.cloud.doubt.is_none() && is_covered {
        let is_known = selection.judged_keys().all(|key| subject.cloud.knows(key));
        let why = why_unverified(cluster, plan, outcome, is_known);
        subject.cloud.doubt = why.map(|it| ConditionValue::unknown(Reason::Pending, it));
    }
    compliance(plan, &selection, &subject)
}

fn add_report(subject: &mut Subject, report: &Report) {
    let (cloud, tags) = (&mut subject.cloud, &report.tags);
    let is_under_way = tags.reason == Reason::Pending && !report.differences.is_empty();
    cloud.doubt = (!report.is_whole || is_under_way).then(|| tags.clone());
    cloud.cause = (tags.status == ConditionStatus::False && tags.reason != Reason::Drifted)
        .then(|| tags.clone());
    if !is_under_way {
        cloud.differences.clone_from(&report.differences);
    }
    for scope in subject
        .scopes
        .iter_mut()
        .filter(|_| report.balancer.is_none())
    {
        if let ScopeReading::Unread(why) = &mut scope.read {
            why.clone_from(&report.exists.message);
        }
    }
    if report.exists.reason == Reason::Missing {
        subject.add_fault(Audience::NoPolicy, None, report.exists.clone());
    }
}

/// `is_known` says that the value of every key that policies judge has been read.
fn why_unverified(
    cluster: &Cluster,
    plan: &Plan,
    outcome: &Outcome,
    is_known: bool,
) -> Option<&'static str> {
    let [stored, planned] = [&outcome.frontend, &plan.active]
        .map(|it| it.as_ref().map(|it| it.annotations().get(LEDGER)));
    match outcome.frontend.as_ref().and_then(Frontend::address) {
        _ if outcome.failed.is_some() && stored != planned => {
            Some("the tags have not been written")
        }
        _ if !cluster.platform.profile().has_tag_api() || plan.subject.declared.is_none() => None,
        // A load balancer of lbsteward's own is built with the tags that were judged.
        None if plan.role == Role::Owner => None,
        None => Some("it has no load balancer yet"),
        Some(_) if outcome.report.is_none() || !is_known => {
            Some("the tags have not been read back yet")
        }
        Some(_) => None,
    }
}

fn compliance(plan: &Plan, selection: &Selection, subject: &Subject) -> Compliance {
    let (gateway, mut previewed) = (plan.identity.gateway.as_ref(), plan.previewed.clone());
    // A policy that only audits knows no more of the cloud than one in force.
    previewed.extend(subject.cloud.doubt.iter().flat_map(|doubt| {
        let is_silent = |it: &&&Policy| {
            plan.previewed
                .iter()
                .all(|found| found.policy.as_ref() != Some(&it.header.id))
        };
        let silent = selection.auditing.iter().filter(is_silent);
        silent.map(|it| {
            it.header
                .finding(doubt.reason, doubt.message.clone())
                .unknown()
        })
    }));
    Compliance {
        matched: selection.ids(),
        findings: evaluate(selection, subject),
        previewed,
        gateway: gateway.map(|it| (it.namespace.name().to_owned(), it.name.clone())),
    }
}
