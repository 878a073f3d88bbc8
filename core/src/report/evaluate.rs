//! Evaluates the policies for one object. Policies are checked against the facts in a [`Subject`],
//! which comes with the object's [`Plan`]. This module adds two things to the subject: the result
//! of the plan's writes, and what was read from the cloud. It then calls `policy::evaluate`.

use super::{compliance::Compliance, outcome::Outcome};
use crate::{
    condition::{ConditionStatus, ConditionValue, Reason},
    exposure::Evidence,
    frontend::Frontend,
    plan::{Cluster, Plan, Role},
    policy::{Selection, evaluate},
    subject::{Fault, FaultAudience, ScopeReading, Subject, WriteState},
    sync::Report,
};

/// Evaluates only what the object declares. This suits a manifest, which has no load balancer to
/// read.
pub fn evaluate_declared(cluster: &Cluster, plan: &Plan) -> Compliance {
    let selection = Selection::new(&cluster.policies, &plan.identity);
    compliance(plan, &selection, &plan.subject)
}

/// Evaluates an object in a cluster, using the result of its writes and the last read of its load
/// balancer.
pub fn evaluate_live(cluster: &Cluster, plan: &Plan, outcome: &Outcome) -> Compliance {
    let selection = Selection::new(&cluster.policies, &plan.identity);
    let mut subject = plan.subject.clone();
    if let Some(declared) = &mut subject.declared {
        // Only an existing object can lack its annotations. A Service that does not exist yet is
        // created with them.
        let is_unwritten =
            outcome.frontend.is_some() && (outcome.withheld.is_some() || outcome.failed.is_some());
        declared.by_policy.state = if is_unwritten {
            WriteState::NotMade
        } else {
            WriteState::Made
        };
    }
    // Withheld writes will not change any tag, so no value in the cloud may be ignored.
    if outcome.withheld.is_some() {
        subject.cloud.waiting.clear();
    }
    if let Some(failed) = outcome.failed.as_ref().filter(|_| plan.role == Role::Guest) {
        let verdict = ConditionValue::no(Reason::WriteFailed, &failed.message);
        subject.add_fault(FaultAudience::Writers, None, verdict);
    }
    if let Some(report) = &outcome.sync.report {
        // The object is being deleted and its load balancer is gone, so nothing is left to check.
        if report.exists.reason == Reason::Missing
            && report.balancer.is_none()
            && plan.active.iter().any(Frontend::is_being_deleted)
        {
            return Compliance::default();
        }
        add_report(&mut subject, report);
        // If lbsteward cannot determine which controller published the object's address, that
        // address may be out of date or belong to another account. In that case, a load balancer
        // that is not found is not reported as a problem.
        let is_in_doubt = subject.scopes.iter().any(|it| it.doubt.is_some());
        if report.exists.reason == Reason::Missing && !is_in_doubt {
            subject.add_fault(FaultAudience::NoPolicy, None, report.exists.clone());
        }
    }
    if let Some(frontend) = outcome.frontend.as_ref().filter(|it| it.is_built())
        && let Some(error) = &outcome.sync.provisioning_error
    {
        add_controller_error(&mut subject, frontend, error);
    }
    if subject.cloud.doubt.is_none() && selection.has_tag_policy() {
        let is_known = selection.checked_keys().all(|key| subject.cloud.knows(key));
        let why = why_unverified(cluster, plan, outcome, is_known);
        subject.cloud.doubt = why.map(|it| ConditionValue::unknown(Reason::Pending, it));
    }
    compliance(plan, &selection, &subject)
}

/// Records that the controller failed to update the load balancer to match the object. The load
/// balancer may not reflect the last edit, so the declared listeners cannot prove compliance.
fn add_controller_error(subject: &mut Subject, frontend: &Frontend, error: &str) {
    let object = format!("{} {}", frontend.kind(), frontend.name());
    let fact = format!("the controller has failed to apply {object} to its load balancer");
    for access in subject.scopes.iter_mut().map(|it| &mut it.access) {
        if access.read.is_none() {
            access.unread.get_or_insert_with(|| fact.as_str().into());
        }
    }
    let message = format!("{fact}, so an edit may not be in force: {error}");
    let verdict = ConditionValue::no(Reason::ProvisioningFailed, message);
    subject.add_fault(FaultAudience::NoPolicy, None, verdict);
}

/// Adds the result of the last read of the load balancer to the subject.
fn add_report(subject: &mut Subject, report: &Report) {
    let (cloud, tags) = (&mut subject.cloud, &report.tags);
    // While the controller is still applying an edit, a tag that differs is unknown, not drifted.
    let is_under_way = tags.reason == Reason::Pending && !report.differences.is_empty();
    cloud.doubt = (!report.is_whole || is_under_way).then(|| tags.clone());
    cloud.cause = (tags.status == ConditionStatus::False && tags.reason != Reason::Drifted)
        .then(|| tags.clone());
    if !is_under_way {
        cloud.differences.clone_from(&report.differences);
    }
    // If the read returned no load balancer, its message says why the scope and listeners are not
    // known.
    for scope in &mut subject.scopes {
        if let (ScopeReading::Unread(why), None) = (&mut scope.read, &report.balancer) {
            why.clone_from(&report.exists.message);
        }
        let access = &mut scope.access;
        if report.balancer.is_none() && (access.read.is_some() || access.unread.is_some()) {
            access.unread = Some(report.exists.message.as_str().into());
        }
    }
    if let Some(drift) = report.exposure.clone() {
        (subject.faults).push(Fault::of_exposure(
            drift.verdict,
            Evidence::ReadBack,
            drift.ports,
        ));
    }
}

/// Returns why the tags in the cloud are not verified yet, or `None` if there is nothing to wait
/// for. `is_known` is true if the value of every key that the policies check is known.
fn why_unverified(
    cluster: &Cluster,
    plan: &Plan,
    outcome: &Outcome,
    is_known: bool,
) -> Option<&'static str> {
    match outcome.frontend.as_ref().filter(|it| it.is_built()) {
        _ if outcome.failed.is_some() && !outcome.has_ledger_of(plan) => {
            Some("the tags have not been written")
        }
        _ if !cluster.platform.profile().has_tag_api() || plan.subject.declared.is_none() => None,
        // lbsteward creates this Service itself, so the load balancer will be created with the tags
        // that were checked.
        None if plan.role == Role::Owner => None,
        None => Some("it has no load balancer yet"),
        Some(_) if outcome.sync.report.is_none() || !is_known => {
            Some("the tags have not been read from the cloud yet")
        }
        Some(_) => None,
    }
}

/// Checks the subject against the policies, and collects the results.
fn compliance(plan: &Plan, selection: &Selection, subject: &Subject) -> Compliance {
    let mut previewed = plan.previewed.clone();
    // If the tags in the cloud are unknown, a policy in `mode: Audit` must not look compliant. Give
    // it an unknown finding, unless it already has a finding.
    for header in selection.auditing.iter().map(|it| &it.header) {
        let has_no_finding = previewed.iter().all(|it| !it.is_of(&header.id));
        let doubt = subject.cloud.doubt.iter().filter(|_| has_no_finding);
        previewed.extend(doubt.map(|it| header.unknown(it.reason, &it.message)));
    }
    // Exposure drift is normally found by comparing the listeners in the cloud with the declared
    // ones. On a cloud whose listeners lbsteward does not read, a comparison is possible only for a
    // Service that lbsteward created. That Service is compared with the IngressController's spec.
    let is_compared = subject.scopes.first().is_some_and(|it| {
        it.access.unread.is_none() && (it.access.read.is_some() || plan.role == Role::Owner)
    });
    Compliance {
        is_compared,
        matched: selection.ids(),
        findings: evaluate(selection, subject),
        previewed,
        object: plan.identity.title().clone(),
    }
}
