//! Carries a plan out: its writes to Kubernetes, then its Services to the verifier.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use lbsteward_core::{
    plan::{Notice, Observed, Plan, Step, Write},
    status::{FailedWrite, Outcome},
    sync::Target,
};

use super::context::Context;
use crate::{
    kube::{client::cause, object_id::Subject, writer::is_race},
    sync::Job,
};

/// A write that the API server turns down is part of the outcome, so that the status shows it. It
/// is returned too, to be retried.
pub async fn apply(
    plan: &Plan,
    observed: &Observed,
    withheld: Option<&'static str>,
    subject: &Subject,
    context: &Context,
) -> kube::Result<(Outcome, Option<kube::Error>)> {
    let active = plan.active.as_ref().map(Service::name_any);
    let ours = observed.services.iter().filter(|service| {
        plan.kept.contains(&service.name_any())
            || (service.metadata.name == active && plan.obstacle.is_some())
    });
    let mut services: BTreeMap<String, Service> =
        ours.map(|s| (s.name_any(), Service::clone(s))).collect();
    let (mut failed, mut error) = (None, None);
    for write in &plan.writes {
        let result = match (withheld, write) {
            (None, _) => context.writer.apply(subject, write).await,
            // The cloud is then compared with the Service as it would be.
            (Some(_), Write::Service(Step::Update { next, .. })) => Ok(Some(Service::clone(next))),
            (Some(_), _) => Ok(None),
        };
        match result {
            Ok(stored) => services.extend(stored.map(|service| (service.name_any(), service))),
            Err(race) if is_race(&race) => return Err(race),
            Err(refusal) => {
                failed = Some(FailedWrite {
                    is_invalid: matches!(&refusal, kube::Error::Api(status) if status.is_invalid()),
                    message: format!("cannot {write}: {}", cause(&refusal)),
                });
                error = Some(refusal);
                break;
            }
        }
    }

    if withheld.is_none() && failed.is_none() {
        context
            .disputes
            .note(subject, plan, context.settings.platform);
        for notice in &plan.notices {
            let (Notice::TargetGroupsReplaced(message) | Notice::HealthNotChecked(message)) =
                notice;
            context
                .events
                .warning(subject, notice.into(), message.clone());
        }
    }
    for service in services.values_mut() {
        if let Some(disputes) = context.disputes.about(subject, service) {
            disputes.restore_ledger(service);
        }
    }
    let target = |service: &Service| Target::of(service, context.settings.platform);
    // A ledger that nothing covers may be forged, so it counts only as the plan has rewritten it.
    let may_write = withheld.is_none() && !(plan.is_uncovered && failed.is_some());
    let jobs = services.values().filter_map(target).map(|target| Job {
        target,
        may_write,
        reads_health: may_write && plan.reads_health,
        interests: plan.interests.clone(),
    });
    context.verifier.submit(subject, jobs.collect());
    let service = active.as_ref().and_then(|name| services.remove(name));
    let evidence = service
        .as_ref()
        .and_then(target)
        .map(|target| context.verifier.evidence(subject, &target));
    let evidence = evidence.unwrap_or_default();
    let outcome = Outcome {
        report: evidence.report,
        balancer: evidence.balancer,
        complaint: active.and_then(|name| observed.complaints.get(&name).cloned()),
        service,
        failed,
        withheld,
    };
    Ok((outcome, error))
}
