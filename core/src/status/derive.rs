//! Assembles an IngressController's status and its conditions. The inputs are the plan (the writes
//! that lbsteward decided on, and the facts behind them) and the outcome of those writes. After the
//! operator restarts, values that depend on the cloud are kept from the previous status until the
//! load balancer has been read again.

use k8s_openapi::jiff::Timestamp;

use super::{
    load_balancer::{cloud_read_state, load_balancer},
    up_to_date::up_to_date,
};
use crate::{
    api::{IngressControllerStatus, PendingReplacement, ScopeSource, TagStatus},
    condition::{ConditionStatus, ConditionType, ConditionValue, Reason, ready},
    frontend::Frontend,
    ledger::Ledger,
    plan::{Cluster, Plan},
    platform::PlatformSetup,
    report::{Compliance, Outcome, evaluate_live},
    text::{escape_invisible, escape_invisible_json},
};

/// Returns the new status, and the compliance result that is counted in the policies' status. After
/// a restart, the compliance result is `None` until the load balancer has been read.
pub fn status(
    generation: Option<i64>,
    previous: Option<&IngressControllerStatus>,
    cluster: &Cluster,
    plan: &Plan,
    outcome: &Outcome,
    now: Timestamp,
) -> (IngressControllerStatus, Option<Compliance>) {
    let platform = cluster.platform;
    let previous = previous.cloned().unwrap_or_default();
    let service = outcome.frontend.as_ref();
    let planned_tags = plan
        .active
        .as_ref()
        .map(|it| listed_tags(it, &plan.ledger, platform));
    let mut status = IngressControllerStatus {
        observed_generation: generation,
        // Keep the name while the Service is gone, because it is created again under that name.
        service_name: service
            .map(|it| it.name().to_owned())
            .or(previous.service_name.clone()),
        tags: service
            .map(|it| listed_tags(it, &Ledger::on(it.meta()).unwrap_or_default(), platform))
            .or(planned_tags.clone())
            .unwrap_or_default(),
        pending_replacement: plan.pending.as_ref().map(|it| PendingReplacement {
            changes: it
                .changes
                .iter()
                .map(|change| escape_invisible(change))
                .collect(),
            request: it.request.as_deref().map(escape_invisible),
            note: it.note.as_deref().map(escape_invisible),
            ..it.clone()
        }),
        replacement: plan.replacement.clone(),
        warnings: plan
            .warnings
            .iter()
            .map(|it| escape_invisible(it))
            .collect(),
        last_admitted: last_admitted(plan, outcome, &previous),
        ..IngressControllerStatus::default()
    };
    let read = cloud_read_state(platform, plan, outcome, &previous, &status);
    let (balancer, exists, mut tags) = (read.balancer, read.exists, read.tags);
    // A fault with the reason `Pending` means that some tags have not been written yet.
    let mut faults = plan.subject.faults.iter().map(|it| &it.verdict);
    if let Some(wait) = faults.find(|it| tags.is_true() && it.reason == Reason::Pending) {
        tags = wait.clone();
    }
    if tags.is_true() && planned_tags.is_some_and(|planned| planned != status.tags) {
        tags = ConditionValue::unknown(
            Reason::Pending,
            "the new tags have not reached the Service yet",
        );
    }
    let source = match balancer {
        Some(_) => ScopeSource::Verified,
        None if service.and_then(|it| plan.scope_by_address(it)).is_some() => ScopeSource::Address,
        None => ScopeSource::Declared,
    };
    status.load_balancer = service.and_then(|s| load_balancer(s, platform, plan, balancer));
    // After a restart, keep the previous listeners until the load balancer has been read.
    if let Some((next, before)) = status
        .load_balancer
        .as_mut()
        .zip(previous.load_balancer.as_ref())
        && read.is_recalled
    {
        next.listeners.clone_from(&before.listeners);
    }
    status.scope_source = status
        .load_balancer
        .as_ref()
        .and_then(|it| it.scope.and(Some(source)));

    // A spec that passed lbsteward's own checks is still refused if the API server rejects the
    // resulting write as invalid.
    let admitted = match &outcome.failed {
        Some(failed) if failed.is_invalid && plan.admitted.is_true() => {
            ConditionValue::no(Reason::InvalidSpec, &failed.message)
        }
        _ => plan.admitted.clone(),
    };

    let compliance = evaluate_live(cluster, plan, outcome);
    let (mut compliant, awaits_reading) = (
        compliance.verdict(),
        read.is_recalled && plan.admitted.is_true(),
    );
    // Until the first read after a restart, keep the previous `PolicyCompliant` condition, unless
    // there is a new violation.
    if let Some(last) = ConditionValue::recall(ConditionType::PolicyCompliant, &previous.conditions)
        && awaits_reading
        && (last.status == ConditionStatus::False || compliant.status != ConditionStatus::False)
    {
        compliant = last;
    }

    let actual = status.load_balancer.as_ref();
    let mut up_to_date = up_to_date(platform, plan, outcome, actual, &exists);
    let last = ConditionValue::recall(ConditionType::UpToDate, &previous.conditions);
    let mut keeps_previous = false;
    match (compliance.exposure_drift(), last) {
        // If the load balancer admits undeclared clients, report that instead of any pending
        // change.
        (Some(drift), _) if drift.fails() => {
            up_to_date = ConditionValue::no(drift.reason, &drift.message)
        }
        // It is unknown whether there is exposure drift.
        (Some(doubt), _) if up_to_date.is_true() => {
            up_to_date = ConditionValue::unknown(doubt.reason, &doubt.message)
        }
        // Keep the previous condition after a restart, because only a read of the load balancer can
        // show that a drift has ended.
        (None, Some(last))
            if read.is_recalled
                && up_to_date.is_true()
                && matches!(last.reason, Reason::ExposureDrift | Reason::Pending) =>
        {
            up_to_date = last;
            keeps_previous = true;
        }
        _ => {}
    }
    if let Some(error) = compliance.controller_error() {
        up_to_date = match up_to_date.status {
            // The condition that was kept from the previous status already includes the error.
            ConditionStatus::False if keeps_previous => up_to_date,
            // Append the error, but keep the existing reason. The fix for the error may be an edit
            // that is held back, and the existing reason says why.
            ConditionStatus::False => ConditionValue::no(
                up_to_date.reason,
                format!("{}. Also, {}", up_to_date.message, error.message),
            ),
            _ => ConditionValue::no(error.reason, &error.message),
        };
    }
    let mut verdicts = vec![
        (ConditionType::Admitted, admitted),
        (ConditionType::PolicyCompliant, compliant),
        (ConditionType::LoadBalancerReady, exists),
        (ConditionType::TagsSynced, tags),
        (ConditionType::UpToDate, up_to_date),
    ];
    verdicts.extend(plan.from_openshift.clone());
    let ready = ready(&verdicts, "the load balancer is as declared");
    for (kind, verdict) in verdicts.into_iter().chain([(ConditionType::Ready, ready)]) {
        let condition = verdict.into_condition(kind, generation, &previous.conditions, now);
        status.conditions.push(condition);
    }
    (status, (!awaits_reading).then_some(compliance))
}

/// Returns `status.lastAdmitted`, which must describe the Service as it is stored. The previous
/// value is kept if the planned write failed or was not attempted.
fn last_admitted(
    plan: &Plan,
    outcome: &Outcome,
    previous: &IngressControllerStatus,
) -> Option<String> {
    if plan.writes.is_empty() || (outcome.withheld.is_none() && outcome.has_ledger_of(plan)) {
        plan.last_admitted
            .as_ref()
            .map(|it| escape_invisible_json(&it.text()))
    } else {
        previous.last_admitted.clone()
    }
}

/// Returns `status.tags`, from the ledger (the annotation that records what lbsteward wrote).
fn listed_tags(frontend: &Frontend, ledger: &Ledger, platform: PlatformSetup) -> Vec<TagStatus> {
    let tagging = platform.profile().tagging_of(frontend);
    let listed = ledger.tags.iter().map(|(key, tag)| TagStatus {
        // The tag cannot go through the annotation if the Service's owner keeps reverting the
        // annotation, if the controller rejects the key there, or if the annotation cannot carry
        // the tag unchanged.
        after_creation: tagging.is_some_and(|it| {
            ledger.existing.yielded.contains(it.annotation)
                || ledger.direct.contains(key.as_ref())
                || !it.carries(key.as_ref(), tag.value.as_ref())
        }),
        key: key.to_string(),
        value: tag.value.to_string(),
        source: tag.origin(),
    });
    listed.collect()
}
