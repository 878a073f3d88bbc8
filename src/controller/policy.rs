//! Writes the status of each policy.

use std::{fmt::Debug, sync::Arc, time::Duration};

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Condition, jiff::Timestamp};
use kube::{Api, Resource, runtime::reflector::ObjectRef};
use lbsteward_core::{
    api::{ExposurePolicy, FrontendKind},
    frontend::Catalog,
    policy::{Header, Policies},
    report::{Compliance, Tally, exposure_status, policy_status},
};
use serde::{Serialize, de::DeserializeOwned};
use tracing::warn;

use super::context::Context;
use crate::{
    cache::Unlisted,
    kube::{
        client::cause,
        object_id::ObjectId,
        watch::decode_or_mark,
        writer::{Writer, is_race},
    },
};

/// One policy edit reaches many objects; they share one status write.
const GATHER: Duration = Duration::from_millis(300);
/// A count visits every object, so the more there are, the more seldom it is made.
const GATHER_FOR_EACH: Duration = Duration::from_micros(300);
const RETRY: Duration = Duration::from_secs(2);

pub async fn publish(context: &Context) {
    loop {
        context.states.forget_unless(|id| context.caches.exists(id));
        // Whatever changes a count can also change which objects have a report.
        context.reports_due.notify_one();
        match write_statuses(context).await {
            Ok(()) => context.caches.recount.notified().await,
            Err(error) => {
                if !is_race(&error) {
                    warn!(
                        cause = cause(&error),
                        "a policy's status could not be written"
                    );
                }
                tokio::time::sleep(RETRY).await;
            }
        }
        tokio::time::sleep(gathering_time(context)).await;
    }
}

/// Returns how long to gather changes before a visit to every object.
pub fn gathering_time(context: &Context) -> Duration {
    let objects = context.states.count().try_into().unwrap_or(u32::MAX);
    GATHER + GATHER_FOR_EACH.saturating_mul(objects)
}

/// `None` until every object has been judged by these policies: a partial count would be wrong,
/// and would make every restart write.
fn judged_by(
    policies: &Arc<Policies>,
    catalog: Option<&Catalog>,
    context: &Context,
) -> Option<Vec<Compliance>> {
    let judged = |id: &ObjectId| {
        let (compliance, by) = context.states.if_known(id, |it| it.compliance.clone())?;
        Arc::ptr_eq(&by, policies).then_some(compliance)
    };
    let objects = context.caches.covered_objects(catalog);
    objects.iter().map(judged).collect()
}

async fn write_statuses(context: &Context) -> kube::Result<()> {
    let Context { caches, writer, .. } = context;
    let policies = caches.policies();
    let in_view = (policies.exposure.iter()).filter(|it| caches.is_in_view(&it.header));
    let in_view = Vec::from_iter(in_view);
    context.metrics.exposure_policies(in_view.len());
    (context.metrics.exceptions).set(&in_view, |it| caches.lacks_namespace(it));
    if policies.is_empty() {
        return Ok(());
    }
    let catalog = caches.catalog(context.settings.platform);
    let known = catalog.as_deref().ok();
    // A Gateway's Service is not judged at all without its Gateway, and any policy may cover that Service.
    let covers_gateways = policies.cover(FrontendKind::Gateway);
    let failure = match &catalog {
        Ok(_) => None,
        Err(Unlisted::Failed(message)) => Some(message.as_str()),
        Err(Unlisted::Waiting) if covers_gateways || policies.cover(FrontendKind::Ingress) => {
            return Ok(());
        }
        Err(Unlisted::Waiting) => None,
    };
    let Some(objects) = judged_by(&policies, known, context) else {
        return Ok(());
    };
    let only = caches.only_namespace.as_deref().unwrap_or_default();
    let unwatched =
        format!("the operator watches only namespace {only}, and the policy may cover others");
    let tally = |policy: &Header, needs_catalog: bool| {
        let is_partial = !only.is_empty() && !policy.is_confined_to(only);
        let failure = failure.filter(|_| needs_catalog);
        caches.is_in_view(policy).then(|| Tally {
            objects: &objects,
            unlisted: failure.or(is_partial.then_some(&unwatched)),
            now: Timestamp::now(),
        })
    };
    let mut result = Ok(());
    for policy in &policies.tags {
        let covers_ingresses = policy.reach_by_kind(Some(FrontendKind::Ingress)).is_ok();
        if let Some(tally) = tally(&policy.header, covers_gateways || covers_ingresses)
            && let Some(object) = caches.tag_policies.get(&ObjectRef::new(policy.name()))
        {
            let before = object.status.as_ref();
            let after = policy_status(&policy.header, tally, before);
            result = result.and(write(writer, &*object, before, &after, |it| &it.conditions).await);
        }
    }
    for policy in &policies.exposure {
        if let Some(tally) = tally(&policy.header, true)
            && let Some(object) = caches.exposure_policies.get(None, &policy.header.id.name)
        {
            let object: ExposurePolicy = decode_or_mark(&object);
            let (before, platform) = (object.status.as_ref(), context.settings.platform.kind);
            let classes = known.map_or_else(Vec::new, |it| it.ingress_classes.clone());
            let is_missing = |name: &str| caches.lacks_namespace(name) == Some(true);
            let after = exposure_status(policy, platform, classes, is_missing, tally, before);
            let written = write(writer, &object, before, &after, |it| &it.summary.conditions);
            result = result.and(written.await);
        }
    }
    result
}

async fn write<K, S>(
    writer: &Writer,
    object: &K,
    before: Option<&S>,
    after: &S,
    conditions: fn(&S) -> &[Condition],
) -> kube::Result<()>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug,
    S: Serialize + PartialEq,
{
    if writer.is_outdated(object) || before == Some(after) {
        return Ok(());
    }
    let api = Api::all(writer.client.clone());
    writer.status(&api, object, before, after, conditions).await
}
