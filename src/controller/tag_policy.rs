//! Writes the status of each TagPolicy.

use std::{sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;
use kube::{Api, runtime::reflector::ObjectRef};
use lbsteward_core::policy::{ObjectCompliance, Policy, policy_status};
use tracing::warn;

use super::context::Context;
use crate::kube::{
    client::cause,
    object_id::{ObjectId, kind_of},
    writer::is_race,
};

/// One policy edit reaches many objects; they share one status write.
const GATHER: Duration = Duration::from_millis(300);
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
                        "a TagPolicy's status could not be written"
                    );
                }
                tokio::time::sleep(RETRY).await;
            }
        }
        tokio::time::sleep(GATHER).await;
    }
}

/// `None` until every object has been judged by these policies: a partial count would be wrong,
/// and would make every restart write.
fn judged_by(policies: &Arc<[Policy]>, context: &Context) -> Option<Vec<ObjectCompliance>> {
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
        .covered_objects()
        .iter()
        .map(judged)
        .collect()
}

async fn write_statuses(context: &Context) -> kube::Result<()> {
    let Context { caches, writer, .. } = context;
    let policies = caches.policies();
    if policies.is_empty() {
        return Ok(());
    }
    let Some(objects) = judged_by(&policies, context) else {
        return Ok(());
    };
    let mut result = Ok(());
    for policy in policies.iter().filter(|policy| caches.is_in_view(policy)) {
        let object = caches.policy_objects.get(&ObjectRef::new(&policy.name));
        let Some(object) = object.filter(|object| !writer.is_outdated(&**object)) else {
            continue;
        };
        let before = object.status.as_ref();
        let after = policy_status(policy, &objects, before, Timestamp::now());
        if before != Some(&after) {
            let api = Api::all(writer.client.clone());
            let written = writer
                .status(&api, &*object, before, &after, |it| &it.conditions)
                .await;
            result = result.and(written);
        }
    }
    result
}
