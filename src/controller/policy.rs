//! Writes the status of TagPolicies and ExposurePolicies. A policy's status counts the objects that
//! comply with the policy, and is written again when those counts change.

use std::{fmt::Debug, time::Duration};

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Condition, jiff::Timestamp};
use kube::{Api, runtime::reflector::ObjectRef};
use lbsteward_core::{
    api::{ExposurePolicy, FrontendKind},
    frontend::ingress_classes,
    policy::{Policies, PolicyHeader},
    report::{StatusInput, exposure_status, policy_status},
};
use serde::{Serialize, de::DeserializeOwned};
use tracing::warn;

use super::{
    context::{Context, ReportCause},
    policy_counter::PolicyCounter,
};
use crate::{
    cache::CacheUnavailable,
    kube::{
        client::cause,
        due::DueItems,
        object_id::{HasKind, Kind, ObjectId},
        watch::decode_or_stub,
        writer::{Writer, is_race},
    },
};

/// How long to collect changes before writing. One policy edit affects many objects, and their new
/// results should share one status write.
pub const DEBOUNCE: Duration = Duration::from_millis(300);
/// Each status write lengthens the next pause by this much, so that many policies with changing
/// counts do not flood the API server.
const DEBOUNCE_PER_WRITE: Duration = Duration::from_millis(100);
/// How much longer to pause after a status write has failed.
const RETRY: Duration = Duration::from_secs(2);

/// Keeps the status of every policy up to date. Runs forever.
pub async fn publish(context: &Context) {
    let mut last = None;
    loop {
        let next = updated_counter(last.take(), context);
        let counter = last.insert(next);
        let mut pause = DEBOUNCE;
        if counter.is_complete() {
            for id in std::mem::take(&mut counter.outdated) {
                match write_status(&id, counter, context).await {
                    Some(Ok(())) => pause += DEBOUNCE_PER_WRITE,
                    Some(Err(error)) => {
                        if !is_race(&error) {
                            let cause = cause(&error);
                            warn!(object = %id, cause, "a policy's status could not be written");
                        }
                        counter.outdated.insert(id);
                    }
                    None => {}
                }
            }
        }
        if counter.is_complete() && !counter.outdated.is_empty() {
            pause += RETRY;
        } else {
            context.caches.recount.wait().await;
        }
        tokio::time::sleep(pause).await;
    }
}

/// Returns the previous counts, `last`, updated with the objects that have changed since. Also
/// queues those objects' PolicyReports. Counts from scratch if everything may have changed.
fn updated_counter(last: Option<PolicyCounter>, context: &Context) -> PolicyCounter {
    let (due, coverage) = (context.caches.recount.take(), context.caches.coverage());
    let (DueItems::Only(ids), Some(mut counter)) = (due, last.filter(|it| it.coverage == coverage))
    else {
        context.reports_due.add_everything();
        set_metrics(&coverage.policies, context);
        return PolicyCounter::of_everything(coverage, context);
    };
    if ids.iter().any(|it| it.kind == Kind::ExposurePolicy) {
        set_metrics(&coverage.policies, context);
    }
    for id in ids {
        if matches!(id.kind, Kind::TagPolicy | Kind::ExposurePolicy) {
            counter.outdated.insert(id);
        } else {
            context.reports_due.add(ReportCause::Object(id.clone()));
            counter.recount(id, context);
        }
    }
    counter
}

/// Sets the metrics about the ExposurePolicies and their exceptions.
fn set_metrics(policies: &Policies, context: &Context) {
    let caches = &context.caches;
    let in_view = (policies.exposure.iter()).filter(|it| caches.is_in_view(&it.header));
    let in_view = Vec::from_iter(in_view);
    context.metrics.exposure_policies(in_view.len());
    (context.metrics.exceptions).set(&in_view, |it| caches.lacks_namespace(it));
}

/// Writes the status of one policy. Returns `None` if no write was attempted, for example because
/// the status is unchanged or the policy was deleted.
async fn write_status(
    id: &ObjectId,
    counter: &PolicyCounter,
    context: &Context,
) -> Option<kube::Result<()>> {
    let Context { caches, writer, .. } = context;
    let (name, coverage) = (id.name.name(), &counter.coverage);
    let only = caches.only_namespace.as_deref().unwrap_or_default();
    let unwatched =
        format!("the operator watches only namespace {only}, and the policy may cover others");
    // `needs_catalog` means that the policy's counts depend on the list of Ingresses and Gateways.
    // The closure returns `None` for a policy that excludes the only watched namespace.
    let status_input = |policy: &PolicyHeader, needs_catalog: bool| {
        let is_partial = !only.is_empty() && !policy.is_confined_to(only);
        let failure = match &coverage.catalog {
            Err(CacheUnavailable::Failed(message)) if needs_catalog => Some(message.as_str()),
            _ => None,
        };
        caches.is_in_view(policy).then(|| StatusInput {
            objects: &counter.policy_counts,
            unlisted: failure.or(is_partial.then_some(&unwatched)),
            now: Timestamp::now(),
        })
    };
    if id.kind == Kind::TagPolicy {
        let policy = (coverage.policies.tags.iter()).find(|it| it.name() == name)?;
        // If any policy covers Gateways, a Service that was created for a Gateway is not evaluated
        // until the Gateways are listed. This policy may cover such a Service, so it then depends
        // on that list too.
        let needs_catalog = coverage.has(FrontendKind::Gateway)
            || policy.reach_by_kind(Some(FrontendKind::Ingress)).is_ok();
        let object = caches.tag_policies.get(&ObjectRef::new(name))?;
        let before = object.status.as_ref();
        let after = policy_status(
            &policy.header,
            status_input(&policy.header, needs_catalog)?,
            before,
        );
        return write(writer, &*object, before, &after, |it| &it.conditions).await;
    }
    let policy = (coverage.policies.exposure.iter()).find(|it| it.header.id.name == name)?;
    let object: ExposurePolicy = decode_or_stub(&*caches.exposure_policies.get(None, name)?);
    let (before, platform) = (object.status.as_ref(), context.settings.platform);
    let classes = caches.read_classes(&caches.cluster(platform), ingress_classes);
    let after = exposure_status(
        policy,
        platform.kind,
        classes.unwrap_or_default(),
        |name| caches.lacks_namespace(name) == Some(true),
        status_input(&policy.header, true)?,
        before,
    );
    write(writer, &object, before, &after, |it| &it.summary.conditions).await
}

/// Writes the status `after`. Returns `None` without writing if the status is unchanged, or if the
/// cached `object` predates lbsteward's last write to it.
async fn write<K, S>(
    writer: &Writer,
    object: &K,
    before: Option<&S>,
    after: &S,
    conditions: fn(&S) -> &[Condition],
) -> Option<kube::Result<()>>
where
    K: HasKind + Clone + DeserializeOwned + Debug,
    S: Serialize + PartialEq,
{
    if writer.is_outdated(object) || before == Some(after) {
        return None;
    }
    let api = Api::all(writer.client.clone());
    Some(writer.status(&api, object, before, after, conditions).await)
}
