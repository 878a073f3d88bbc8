//! Carries out a plan, which is the list of writes that one object needs. First the writes go to
//! Kubernetes. Then the expected tags go to the cloud sync, the background loop that reads and tags
//! load balancers.

use std::collections::BTreeMap;

use kube::{ResourceExt, core::Status};
use lbsteward_core::{
    frontend::Frontend,
    plan::{Cluster, ObservedState, Plan, Role, Write, asks_for_retry},
    report::{FailedWrite, Outcome},
    sync::SyncRequest,
};

use super::context::Context;
use crate::{
    cache::FreshnessError,
    kube::{client::cause, object_id::ObjectId, writer::is_race},
};

/// Makes the plan's writes in order, and submits the resulting objects to the cloud sync.
/// `observed` holds the objects that the plan was made from. `withheld` is a reason not to write,
/// such as `--audit-only`. If it is set, nothing is written.
///
/// If the API server rejects a write, the failure is recorded in the [`Outcome`] so that the status
/// shows it. The error is also returned next to the outcome, so that the caller retries. The
/// function returns `Err` only for a lost race: another client changed the object first, or the
/// policies or other inputs changed before the plan could create anything.
pub async fn apply(
    plan: &Plan,
    cluster: &Cluster,
    observed: &ObservedState,
    withheld: Option<&'static str>,
    id: &ObjectId,
    context: &Context,
) -> kube::Result<(Outcome, Option<kube::Error>)> {
    let active = plan.active.as_ref().map(Frontend::name);
    let is_synced = |it: &Frontend| {
        plan.kept.iter().any(|name| name == it.name())
            || (Some(it.name()) == active && plan.no_service_reason.is_some())
    };
    let synced = observed.frontends().filter(is_synced);
    // The objects to submit to the cloud sync, by name. Each write below updates them.
    let mut stored: BTreeMap<String, Frontend> =
        synced.map(|it| (it.name().to_owned(), it)).collect();
    let (mut failed, mut error) = (None, None);
    let first_creation = plan.writes.iter().position(Write::creates);
    for (index, write) in plan.writes.iter().enumerate() {
        let result = match (withheld, write) {
            // Check the plan's inputs before the first creation, because a load balancer must have
            // the right tags and scope from the start.
            (None, _) if Some(index) == first_creation => {
                match confirm(cluster, observed, context).await {
                    Ok(()) => context.writer.apply(id, write).await,
                    Err(error) => Err(error),
                }
            }
            (None, _) => context.writer.apply(id, write).await,
            (Some(_), _) => Ok(None),
        };
        match result {
            Ok(Some(service)) => drop(stored.insert(service.name_any(), service.into())),
            // Apply the write to the copy in memory. If writes are withheld, the cloud is then
            // compared with the object as it would have been.
            Ok(None) => stored.values_mut().for_each(|it| write.update(it)),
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

    let is_writing = withheld.is_none() && plan.role != Role::Reader;
    if is_writing && failed.is_none() {
        let is_retry = observed.frontends().any(|it| asks_for_retry(&it, observed));
        context
            .states
            .update(id, |state| state.reverts.note(plan, is_retry));
        for message in plan.disruptions.clone() {
            context.events.warning(id, "TargetGroupsReplaced", message);
        }
    }
    for frontend in stored.values_mut() {
        if let Some(reverts) = context.owner_reverts(id, frontend) {
            reverts.restore_ledger(frontend);
        }
    }
    let expected = |it: &Frontend| plan.expected(it, cluster.platform);
    // The cloud sync takes the tags to write from the object's ledger annotation. On an object that
    // no policy covers, someone may have forged that ledger. If a write failed, the plan's own
    // ledger may not have replaced it, so nothing may be written to the cloud.
    let may_write = is_writing && !(plan.ledger.existing.uncovered && failed.is_some());
    let requests = stored
        .values()
        .filter_map(expected)
        .map(|expected| SyncRequest {
            expected,
            may_write,
            reads_health: may_write && plan.reads_health,
            reads_settings: plan.reads_settings,
            checks_tls: plan.checks_tls,
            keys_to_read: plan.keys_to_read.clone(),
        });
    let created = stored
        .values()
        .filter_map(|it| Some(it.meta().creation_timestamp.as_ref()?.0))
        .max();
    context.cloud_sync.submit(id, requests.collect(), created);
    let frontend = active.and_then(|name| stored.remove(name));
    let sync = frontend
        .as_ref()
        .map(|it| context.last_sync(id, it, expected(it)));
    let outcome = Outcome {
        sync: sync.unwrap_or_default(),
        frontend,
        failed,
        withheld,
    };
    Ok((outcome, error))
}

/// Returns whether the cloud sync has been asked to read the load balancer that serves the traffic,
/// and has not answered yet.
pub fn is_reading_due(plan: &Plan, outcome: &Outcome, cluster: &Cluster) -> bool {
    let is_asked_for = |it: &Frontend| {
        it.is_built()
            && cluster.platform.profile().reads(it)
            && plan.expected(it, cluster.platform).is_some()
    };
    outcome.sync.report.is_none() && outcome.frontend.as_ref().is_some_and(is_asked_for)
}

/// Fails unless the policies, namespaces and global tags that the plan was made from are still
/// current on the API server.
async fn confirm(
    cluster: &Cluster,
    observed: &ObservedState,
    context: &Context,
) -> kube::Result<()> {
    let mut namespaces = vec![&observed.namespace];
    namespaces.extend(&observed.service_namespace);
    let confirmed = (context.caches).confirm(&context.writer.client, cluster, &namespaces);
    confirmed.await.map_err(|unconfirmed| {
        // If the caches have changed since the plan was made, report an ordinary conflict. The
        // object is then planned again, and its status shows no failure.
        let (reason, code) = match unconfirmed {
            FreshnessError::Superseded => ("Conflict", 409),
            _ => ("ServiceUnavailable", 503),
        };
        let status = Status::failure(&unconfirmed.to_string(), reason);
        kube::Error::Api(status.with_code(code).boxed())
    })
}
