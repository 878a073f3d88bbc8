//! Writes the status of each policy.

use std::{fmt::Debug, sync::Arc, time::Duration};

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Condition, jiff::Timestamp};
use kube::{Api, Resource, runtime::reflector::ObjectRef};
use lbsteward_core::{
    api::{ExposurePolicy, FrontendKind},
    frontend::Catalog,
    policy::{Header, Policies},
    report::{ObjectCompliance, Tally, exposure_status, policy_status},
};
use serde::{Serialize, de::DeserializeOwned};
use tracing::warn;

use super::context::Context;
use crate::{
    cache::Unlisted,
    kube::{
        client::cause,
        object_id::{ObjectId, kind_of},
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
        tokio::time::sleep(
            GATHER
                + GATHER_FOR_EACH
                    .saturating_mul(context.states.count().try_into().unwrap_or(u32::MAX)),
        )
        .await;
    }
}

/// `None` until every object has been judged by these policies: a partial count would be wrong,
/// and would make every restart write.
fn judged_by(
    policies: &Arc<Policies>,
    catalog: Option<&Catalog>,
    context: &Context,
) -> Option<Vec<ObjectCompliance>> {
    let judged = |id: &ObjectId| {
        let (compliance, by) = context
            .states
            .if_known(id, |state| state.compliance.clone())?;
        Arc::ptr_eq(&by, policies).then(|| ObjectCompliance {
            kind: kind_of(id).to_owned(),
            namespace: id.namespace.clone().unwrap_or_default(),
            name: id.name.clone(),
            compliance,
        })
    };
    context
        .caches
        .covered_objects(catalog)
        .iter()
        .map(judged)
        .collect()
}

async fn write_statuses(context: &Context) -> kube::Result<()> {
    let Context { caches, writer, .. } = context;
    let policies = caches.policies();
    let in_view = (policies.exposure.iter()).filter(|it| caches.is_in_view(&it.header));
    context.metrics.exposure_policies(in_view.count());
    if policies.is_empty() {
        return Ok(());
    }
    let catalog = caches.frontends.catalog(context.settings.platform);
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
    let watched = caches.only_namespace.as_ref().map(|it| {
        (
            it,
            format!("the operator watches only namespace {it}, and the policy may cover others"),
        )
    });
    let unwatched = |policy: &Header| {
        watched
            .as_ref()
            .filter(|(it, _)| !policy.is_confined_to(it))
            .map(|(_, why)| why.as_str())
    };
    let mut result = Ok(());
    let tally = Tally {
        objects: &objects,
        unlisted: None,
        now: Timestamp::now(),
    };
    for policy in policies
        .tags
        .iter()
        .filter(|it| caches.is_in_view(&it.header))
    {
        if let Some(object) = caches.tag_policies.get(&ObjectRef::new(policy.name())) {
            let before = object.status.as_ref();
            let needs_catalog =
                covers_gateways || policy.reach_by_kind(Some(FrontendKind::Ingress)).is_ok();
            let unlisted = failure
                .filter(|_| needs_catalog)
                .or(unwatched(&policy.header));
            let after = policy_status(&policy.header, Tally { unlisted, ..tally }, before);
            result = result.and(write(writer, &*object, before, &after, |it| &it.conditions).await);
        }
    }
    let cached = &caches.exposure_policies;
    for policy in policies
        .exposure
        .iter()
        .filter(|it| caches.is_in_view(&it.header))
    {
        if let Some(object) = cached.store.get(&ObjectRef::new_with(
            &policy.header.id.name,
            cached.resource.clone(),
        )) {
            let object: ExposurePolicy = decode_or_mark(&object);
            let before = object.status.as_ref();
            let classes = known.map_or_else(Vec::new, |it| it.ingress_classes.clone());
            let unlisted = failure.or(unwatched(&policy.header));
            let after = exposure_status(
                policy,
                context.settings.platform.kind,
                classes,
                Tally { unlisted, ..tally },
                before,
            );
            result = result
                .and(write(writer, &object, before, &after, |it| &it.summary.conditions).await);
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
    writer
        .status(
            &Api::all(writer.client.clone()),
            object,
            before,
            after,
            conditions,
        )
        .await
}
