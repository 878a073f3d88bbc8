//! Puts the status and its conditions together.

use k8s_openapi::{api::core::v1::Service, jiff::Timestamp};
use kube::ResourceExt;

use super::{
    compliance::policy_compliant,
    load_balancer::{ReadBack, load_balancer, read_back},
    outcome::Outcome,
    up_to_date::up_to_date,
};
use crate::{
    api::{IngressControllerStatus, PendingReplacement, ScopeSource, TagStatus},
    condition::{ConditionType, ConditionValue, Reason, ready},
    ledger::{LEDGER, Ledger},
    plan::Plan,
    platform::Platform,
    text::{inert, inert_json},
};

pub fn status(
    generation: Option<i64>,
    previous: Option<&IngressControllerStatus>,
    platform: Platform,
    plan: &Plan,
    outcome: &Outcome,
    now: Timestamp,
) -> IngressControllerStatus {
    let previous = previous.cloned().unwrap_or_default();
    let service = outcome.service.as_ref();
    let mut status = IngressControllerStatus {
        observed_generation: generation,
        // The name outlasts the Service, which is created under it again.
        service_name: service
            .map(Service::name_any)
            .or(previous.service_name.clone()),
        tags: service
            .or(plan.active.as_ref())
            .map(|s| listed_tags(s, platform))
            .unwrap_or_default(),
        pending_replacement: plan.pending.as_ref().map(|it| PendingReplacement {
            id: it.id.clone(),
            changes: it.changes.iter().map(|change| inert(change)).collect(),
        }),
        replacement: plan.replacement.clone(),
        warnings: plan.warnings.iter().map(|it| inert(it)).collect(),
        last_admitted: last_admitted(plan, outcome, &previous),
        ..IngressControllerStatus::default()
    };
    let ReadBack {
        balancer,
        exists,
        mut tags,
    } = read_back(platform, plan, outcome, &previous, &status);
    let planned = plan.active.as_ref().map(|s| listed_tags(s, platform));
    if tags.is_true() && planned.is_some_and(|planned| planned != status.tags) {
        tags = ConditionValue::unknown(
            Reason::Pending,
            "the new tags have not reached the Service yet",
        );
    }
    let source = match balancer {
        Some(_) => ScopeSource::Verified,
        None => ScopeSource::Declared,
    };
    status.load_balancer = service.and_then(|s| load_balancer(s, platform, plan, balancer));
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

    let mut verdicts = vec![
        (ConditionType::Admitted, admitted),
        (
            ConditionType::PolicyCompliant,
            policy_compliant(platform, plan, outcome, &tags, &previous),
        ),
        (ConditionType::LoadBalancerReady, exists.clone()),
        (ConditionType::TagsSynced, tags),
        (
            ConditionType::UpToDate,
            up_to_date(
                platform,
                plan,
                outcome,
                status.load_balancer.as_ref(),
                &exists,
            ),
        ),
    ];
    verdicts.extend(plan.from_openshift.clone());
    verdicts.push((
        ConditionType::Ready,
        ready(&verdicts, "the load balancer is as declared"),
    ));
    status.conditions = verdicts
        .into_iter()
        .map(|(kind, verdict)| {
            verdict.into_condition(kind, status.observed_generation, &previous.conditions, now)
        })
        .collect();
    status
}

/// It follows the Service as it is stored, not as it would be.
fn last_admitted(
    plan: &Plan,
    outcome: &Outcome,
    previous: &IngressControllerStatus,
) -> Option<String> {
    let [stored, planned] =
        [&outcome.service, &plan.active].map(|it| it.as_ref()?.annotations().get(LEDGER));
    if plan.writes.is_empty() || (outcome.withheld.is_none() && stored == planned) {
        plan.last_admitted.as_ref().map(|it| inert_json(&it.text()))
    } else {
        previous.last_admitted.clone()
    }
}

fn listed_tags(service: &Service, platform: Platform) -> Vec<TagStatus> {
    let tagging = platform.profile().tagging.as_ref();
    let Ledger {
        tags,
        existing,
        direct,
        ..
    } = Ledger::of(service).unwrap_or_default();
    let tags = tags.into_iter();
    tags.map(|(key, tag)| TagStatus {
        after_creation: tagging.is_some_and(|t| {
            existing.yielded.contains(t.annotation)
                || direct.contains(key.as_ref())
                || !(t.carries)(service, key.as_ref(), tag.value.as_ref())
        }),
        key: key.to_string(),
        value: tag.value.to_string(),
        source: tag.origin(),
    })
    .collect()
}
