//! Keeps the rules of the ValidatingAdmissionPolicy in sync with the ExposurePolicies,
//! IngressClasses and GatewayClasses.
//!
//! The rules are stored in the annotations of a ClusterRole that is installed together with the
//! admission policy. The operator patches that ClusterRole but never creates it. So on a cluster
//! without the admission policy, this module writes nothing. The rules cover the whole cluster,
//! whatever `--watch-namespace` is. Because the rules only restate the policies, they are written
//! even under `--audit-only`.

use std::{collections::BTreeSet, time::Duration};

use futures::StreamExt;
use k8s_openapi::{api::rbac::v1::ClusterRole, jiff::Timestamp};
use kube::{
    Api, ResourceExt,
    runtime::watcher::{Config, Event},
};
use lbsteward_core::{
    admission::{self, RULES},
    api::{ExposurePolicy, OnViolation},
    condition::Reason,
    frontend::{Classes, ClasslessHandler},
    plan::{Cluster, GlobalTags},
};
use tokio::sync::watch;
use tracing::{info, warn};

use super::context::Context;
use crate::{
    cache::FreshnessError,
    kube::{
        client::cause,
        object_id::object_id,
        watch::{decode_or_stub, describe, events},
        writer::is_race,
    },
};

/// How often the rules are compiled again. This picks up a changed class or
/// LoadBalancerConfiguration, and retries a failed write.
const RECHECK_INTERVAL: Duration = Duration::from_secs(2);
/// Limits the rate of writes while something else keeps reverting them.
const PAUSE_AFTER_WRITE: Duration = Duration::from_millis(500);

/// The name of a policy, and the reason why the API server does not enforce it as written.
type Problem = (String, String);

/// Watches the ClusterRole and keeps the rules in it up to date. Runs forever.
pub async fn publish(context: &Context) {
    let api = Api::<ClusterRole>::all(context.writer.client.clone());
    let (sender, receiver) = watch::channel(None);
    tokio::join!(
        watch_role(&api, sender),
        keep_up_to_date(&api, receiver, context)
    );
}

/// Watches the ClusterRole that holds the rules, and sends each version of it to `sender`. Sends
/// `None` if the ClusterRole is deleted, and whenever the watch starts with a new list.
async fn watch_role(api: &Api<ClusterRole>, sender: watch::Sender<Option<ClusterRole>>) {
    let config = Config::default().fields(&format!("metadata.name={RULES}"));
    let mut events = std::pin::pin!(events(api.clone(), config));
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Apply(role) | Event::InitApply(role)) => _ = sender.send_replace(Some(role)),
            Ok(Event::Init) => _ = sender.send_replace(None),
            Ok(Event::InitDone) => {}
            Ok(Event::Delete(_)) => {
                warn!("the ClusterRole {RULES} was deleted, so the admission policy is off");
                sender.send_replace(None);
            }
            Err(error) => warn!(
                cause = describe(&error),
                "the watch on the ClusterRole {RULES} failed and will be restarted"
            ),
        }
    }
}

/// Reconciles the ClusterRole whenever it or a policy changes, and at a fixed interval.
async fn keep_up_to_date(
    api: &Api<ClusterRole>,
    mut receiver: watch::Receiver<Option<ClusterRole>>,
    context: &Context,
) {
    let mut policies = context.caches.policies.subscribe();
    let mut reported = BTreeSet::new();
    loop {
        let live = receiver.borrow_and_update().clone();
        if let Some(live) = &live {
            reconcile(api, live, &mut reported, context).await;
        }
        tokio::select! {
            _ = receiver.changed() => {}
            _ = policies.changed() => {}
            () = tokio::time::sleep(RECHECK_INTERVAL), if live.is_some() => {}
        }
    }
}

/// Compiles the rules, and writes them if they differ from those in `live`. `reported` holds the
/// problems of the previous call, so that each problem produces only one Event.
async fn reconcile(
    api: &Api<ClusterRole>,
    live: &ClusterRole,
    reported: &mut BTreeSet<Problem>,
    context: &Context,
) {
    let Context { caches, writer, .. } = context;
    if writer.is_outdated(live) {
        return;
    }
    let cached = caches.exposure_policies.store.state();
    let policies: Vec<ExposurePolicy> = cached.iter().map(|it| decode_or_stub(it)).collect();
    let platform = context.settings.platform;
    let cluster = caches.cluster(platform);
    // On Google Cloud, an Ingress with no class goes to GKE's controller, or to the router on
    // OpenShift. Only OpenShift's Infrastructure object shows which of the two applies. If that
    // object is unreadable, pass no classes, so that the existing rules for classes are kept.
    let may_be_openshift = matches!(cluster.global_tags, GlobalTags::Unreadable(_));
    let compile = |classes: Option<Classes>| {
        let classes =
            classes.filter(|it| !(may_be_openshift && it.classless == ClasslessHandler::Gke));
        admission::compile(live, &policies, platform.kind, classes, Timestamp::now())
    };
    let compiled = caches.read_classes(&cluster, |it| compile(Some(it)));
    let compiled = compiled.unwrap_or_else(|_| compile(None));

    let too_large = format!(
        "the exceptions of all Block policies do not fit into the ClusterRole {RULES}, so the API \
         server enforces this policy without its exceptions; remove some exceptions, or use exceptions for whole namespaces"
    );
    let truncated = compiled.truncated.iter();
    let mut problems: BTreeSet<Problem> = truncated
        .map(|policy| (policy.name_any(), too_large.clone()))
        .collect();
    // `compiled.holder` is the ClusterRole with the new rules in it.
    if compiled.holder != *live {
        if let Err(cause) = write(api, live, &compiled.holder, &cluster, context).await {
            let message = format!(
                "the admission policy's rules in the ClusterRole {RULES} are out of date: {cause}"
            );
            warn!("{message}");
            let blocks = |it: &&ExposurePolicy| it.spec.on_violation == OnViolation::Block;
            let blocking = policies.iter().filter(blocks);
            problems.extend(blocking.map(|policy| (policy.name_any(), message.clone())));
        }
        tokio::time::sleep(PAUSE_AFTER_WRITE).await;
    }
    for (name, message) in problems.difference(reported) {
        for policy in policies.iter().filter(|it| it.name_any() == *name) {
            let reason = Reason::WriteFailed.to_string();
            (context.events).warning(&object_id(policy), &reason, message.clone());
        }
    }
    *reported = problems;
}

/// Updates the ClusterRole from `live` to `next`. `cluster` holds the policies that `next` was
/// compiled from. Losing a race is not an error, because the other change triggers a new reconcile.
async fn write(
    api: &Api<ClusterRole>,
    live: &ClusterRole,
    next: &ClusterRole,
    cluster: &Cluster,
    context: &Context,
) -> Result<(), String> {
    let Context { caches, writer, .. } = context;
    // Check that the cache is current. If a stale cache lacked a policy, this write would remove
    // that policy's rules.
    match caches.confirm(&writer.client, cluster, &[]).await {
        Ok(()) => {}
        Err(FreshnessError::Superseded) => return Ok(()),
        Err(unconfirmed) => return Err(unconfirmed.to_string()),
    }
    match writer.update(api, live, next).await {
        Ok(_) => info!("wrote the rules of the admission policy"),
        Err(error) if is_race(&error) => {}
        Err(error) => return Err(cause(&error)),
    }
    Ok(())
}
