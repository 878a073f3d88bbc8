//! Puts the status and its conditions together.

use k8s_openapi::jiff::Timestamp;

use super::{
    load_balancer::{load_balancer, read_back},
    up_to_date::up_to_date,
};
use crate::{
    api::{IngressControllerStatus, PendingReplacement, ScopeSource, TagStatus},
    condition::{ConditionStatus, ConditionType, ConditionValue, Reason, ready},
    frontend::Frontend,
    ledger::Ledger,
    plan::{Cluster, Plan},
    platform::PlatformSetup,
    report::{Compliance, Outcome, judge},
    text::{inert, inert_json},
};

/// Also returns what the policies count. After a restart, that is `None` until the load balancer has been read.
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
    let planned = plan
        .active
        .as_ref()
        .map(|it| listed_tags(it, &plan.ledger, platform));
    let mut status = IngressControllerStatus {
        observed_generation: generation,
        // The name outlasts the Service, which is created under it again.
        service_name: service
            .map(|it| it.name().to_owned())
            .or(previous.service_name.clone()),
        tags: service
            .map(|it| listed_tags(it, &Ledger::on(it.meta()).unwrap_or_default(), platform))
            .or(planned.clone())
            .unwrap_or_default(),
        pending_replacement: plan.pending.as_ref().map(|it| PendingReplacement {
            changes: it.changes.iter().map(|change| inert(change)).collect(),
            request: it.request.as_deref().map(inert),
            note: it.note.as_deref().map(inert),
            ..it.clone()
        }),
        replacement: plan.replacement.clone(),
        warnings: plan.warnings.iter().map(|it| inert(it)).collect(),
        last_admitted: last_admitted(plan, outcome, &previous),
        ..IngressControllerStatus::default()
    };
    let read = read_back(platform, plan, outcome, &previous, &status);
    let (balancer, exists, mut tags) = (read.balancer, read.exists, read.tags);
    // Such a fault says that some tags wait to be written.
    let mut faults = plan.subject.faults.iter().map(|it| &it.verdict);
    if let Some(wait) = faults.find(|it| tags.is_true() && it.reason == Reason::Pending) {
        tags = wait.clone();
    }
    if tags.is_true() && planned.is_some_and(|planned| planned != status.tags) {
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
    if let Some((now, before)) = status
        .load_balancer
        .as_mut()
        .zip(previous.load_balancer.as_ref())
        && read.is_recalled
    {
        now.listeners.clone_from(&before.listeners);
    }
    status.scope_source = status
        .load_balancer
        .as_ref()
        .and_then(|it| it.scope.and(Some(source)));

    let admitted = match &outcome.failed {
        Some(failed) if failed.is_invalid && plan.admitted.is_true() => {
            ConditionValue::no(Reason::InvalidSpec, &failed.message)
        }
        _ => plan.admitted.clone(),
    };

    let compliance = judge(cluster, plan, outcome);
    let (mut compliant, awaits_reading) = (
        compliance.verdict(),
        read.is_recalled && plan.admitted.is_true(),
    );
    // Until that reading, only a new violation replaces the last verdict.
    if let Some(last) = ConditionValue::recall(ConditionType::PolicyCompliant, &previous.conditions)
        && awaits_reading
        && (last.status == ConditionStatus::False || compliant.status != ConditionStatus::False)
    {
        compliant = last;
    }

    let actual = status.load_balancer.as_ref();
    let mut up_to_date = up_to_date(platform, plan, outcome, actual, &exists);
    let last = ConditionValue::recall(ConditionType::UpToDate, &previous.conditions);
    let mut is_recalled = false;
    match (compliance.exposure_drift(), last) {
        // A load balancer that lets strangers in matters more than a change that waits.
        (Some(drift), _) if drift.fails() => {
            up_to_date = ConditionValue::no(drift.reason, &drift.message)
        }
        (Some(doubt), _) if up_to_date.is_true() => {
            up_to_date = ConditionValue::unknown(doubt.reason, &doubt.message)
        }
        // Only a reading can show that a drift has ended.
        (None, Some(last))
            if read.is_recalled
                && up_to_date.is_true()
                && matches!(last.reason, Reason::ExposureDrift | Reason::Pending) =>
        {
            up_to_date = last;
            is_recalled = true;
        }
        _ => {}
    }
    if let Some(error) = compliance.controller_error() {
        up_to_date = match up_to_date.status {
            // The last status has the error already.
            ConditionStatus::False if is_recalled => up_to_date,
            // The first cause keeps its reason, because it may be what holds back the edit that ends the error.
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

/// It follows the Service as it is stored, not as it would be.
fn last_admitted(
    plan: &Plan,
    outcome: &Outcome,
    previous: &IngressControllerStatus,
) -> Option<String> {
    if plan.writes.is_empty() || (outcome.withheld.is_none() && outcome.has_ledger_of(plan)) {
        plan.last_admitted.as_ref().map(|it| inert_json(&it.text()))
    } else {
        previous.last_admitted.clone()
    }
}

fn listed_tags(frontend: &Frontend, ledger: &Ledger, platform: PlatformSetup) -> Vec<TagStatus> {
    let tagging = platform.profile().tagging_of(frontend);
    let listed = ledger.tags.iter().map(|(key, tag)| TagStatus {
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
