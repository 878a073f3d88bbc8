//! Carries a plan out: its writes to Kubernetes, then its Services to the cloud sync.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Service;
use kube::{ResourceExt, core::Status};
use lbsteward_core::{
    plan::{Cluster, Notice, Observed, Plan, Step, Write},
    status::{FailedWrite, Outcome},
    sync::{ExpectedTags, SyncRequest},
};

use super::context::Context;
use crate::{
    cache::Unconfirmed,
    kube::{client::cause, object_id::ObjectId, writer::is_race},
};

/// A write that the API server turns down is part of the outcome, so that the status shows it. It
/// is returned too, to be retried.
pub async fn apply(
    plan: &Plan,
    cluster: &Cluster,
    observed: &Observed,
    withheld: Option<&'static str>,
    id: &ObjectId,
    context: &Context,
) -> kube::Result<(Outcome, Option<kube::Error>)> {
    let active = plan.active.as_ref().map(Service::name_any);
    let ours = observed.services.iter().filter(|service| {
        plan.kept.contains(&service.name_any())
            || (service.metadata.name == active && plan.no_service_reason.is_some())
    });
    let mut services: BTreeMap<String, Service> =
        ours.map(|s| (s.name_any(), Service::clone(s))).collect();
    let (mut failed, mut error) = (None, None);
    let first_creation = plan.writes.iter().position(Write::creates);
    for (index, write) in plan.writes.iter().enumerate() {
        let result = match (withheld, write) {
            (None, _) if Some(index) == first_creation => {
                match confirm(cluster, observed, context).await {
                    Ok(()) => context.writer.apply(id, write).await,
                    Err(error) => Err(error),
                }
            }
            (None, _) => context.writer.apply(id, write).await,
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

    if withheld.is_none() && failed.is_none() && !plan.is_read_only {
        context.states.update(id, |state| {
            state.reverts.note(plan, context.settings.platform)
        });
        for notice in &plan.notices {
            let Notice::TargetGroupsReplaced(message) = notice;
            context.events.warning(id, notice.into(), message.clone());
        }
    }
    for service in services.values_mut() {
        if let Some(reverts) = context.owner_reverts(id, service) {
            reverts.restore_ledger(service);
        }
    }
    let expect = if plan.is_read_only {
        ExpectedTags::none
    } else {
        ExpectedTags::of
    };
    let expected = |service: &Service| expect(service, context.settings.platform);
    // A ledger that nothing covers may be forged, so it counts only as the plan has rewritten it.
    let may_write =
        withheld.is_none() && !plan.is_read_only && !(plan.is_uncovered && failed.is_some());
    let requests = services
        .values()
        .filter_map(expected)
        .map(|expected| SyncRequest {
            expected,
            may_write,
            reads_health: may_write && plan.reads_health,
            interests: plan.interests.clone(),
        });
    let created = services
        .values()
        .filter_map(|it| Some(it.creation_timestamp()?.0))
        .max();
    context.cloud_sync.submit(id, requests.collect(), created);
    let service = active.as_ref().and_then(|name| services.remove(name));
    let last_sync = service
        .as_ref()
        .and_then(expected)
        .map(|expected| context.cloud_sync.last_sync(id, &expected));
    let last_sync = last_sync.unwrap_or_default();
    let outcome = Outcome {
        report: last_sync.report,
        balancer: last_sync.balancer,
        provisioning_error: active
            .and_then(|name| observed.provisioning_errors.get(&name).cloned()),
        service,
        failed,
        withheld,
    };
    Ok((outcome, error))
}

/// Fails unless the plan was made from the policies, namespaces and global tags that the API server has.
async fn confirm(cluster: &Cluster, observed: &Observed, context: &Context) -> kube::Result<()> {
    let mut namespaces = vec![&observed.namespace];
    namespaces.extend(&observed.service_namespace);
    let confirmed = (context.caches).confirm(&context.writer.client, cluster, &namespaces);
    confirmed.await.map_err(|unconfirmed| {
        // A plan that newer caches have overtaken is an ordinary race, and is made again at once.
        let (reason, code) = match unconfirmed {
            Unconfirmed::Superseded => ("Conflict", 409),
            _ => ("ServiceUnavailable", 503),
        };
        let status = Status::failure(&unconfirmed.to_string(), reason);
        kube::Error::Api(status.with_code(code).boxed())
    })
}
