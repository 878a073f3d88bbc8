//! Watches the TagPolicies. When a policy disappears, this module also finds out whether the policy
//! was deleted individually or together with the CRD. The difference matters because uninstalling
//! lbsteward must not remove any tags.

use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    jiff::Timestamp,
};
use kube::{
    Api, Client, CustomResourceExt,
    runtime::{
        reflector::store::Writer,
        watcher::{Config, Event},
    },
};
use lbsteward_core::{api::TagPolicy, policy::Deletions};
use tracing::error;

use crate::kube::{
    client::{cause, within_deadline},
    watch::{OnUnreadable, decoded_events},
};

/// How soon to retry a failed read of the CRD.
const CRD_RETRY: Duration = Duration::from_secs(10);

/// Keeps `cache` up to date, and calls `changed` after the first complete list and after each later
/// change. The first argument of `changed` is what is known about deleted policies. The second is
/// the policy that was created or edited, or `None` if anything else may have changed.
pub async fn follow(
    client: &Client,
    mut cache: Writer<TagPolicy>,
    changed: impl Fn(&Deletions, Option<&TagPolicy>),
) {
    let api = Api::all(client.clone());
    let mut events = std::pin::pin!(decoded_events(
        api,
        Config::default(),
        OnUnreadable::Keep,
        |_| true
    ));
    let (mut deletions, mut must_reread_crd) = (Deletions::default(), false);
    loop {
        // `None` means that no event arrived, and that it is time to read the CRD again.
        let event = tokio::select! {
            Some(event) = events.next() => Some(event),
            () = tokio::time::sleep(CRD_RETRY), if must_reread_crd => None,
            else => return,
        };
        if let Some(event @ (Event::Init | Event::InitApply(_))) = &event {
            cache.apply_watcher_event(event);
            continue;
        }
        if let Some(Event::Delete(policy)) = &event {
            deletions.record(policy);
        }
        let applied = match &event {
            Some(Event::Apply(policy)) if !must_reread_crd => Some(policy),
            _ => None,
        };
        // A policy may have disappeared, or the last read of the CRD failed. Read the CRD before
        // updating the cache, so that no reconcile sees that a policy is gone without knowing why.
        if applied.is_none() {
            let created = crd_created(client).await.inspect_err(|error| {
                error!(
                    "cannot get customresourcedefinition {}, so the tags of deleted policies are kept regardless of their deletionPolicy: {}",
                    TagPolicy::crd_name(),
                    cause(error)
                );
            });
            must_reread_crd = created.is_err();
            deletions.crd_created = created.unwrap_or_default();
        }
        event.iter().for_each(|it| cache.apply_watcher_event(it));
        changed(&deletions, applied);
    }
}

/// Returns when the TagPolicy CRD was created, or `None` if it is gone or is being deleted.
async fn crd_created(client: &Client) -> kube::Result<Option<Timestamp>> {
    let api = Api::<CustomResourceDefinition>::all(client.clone());
    let crd = within_deadline(api.get_metadata_opt(TagPolicy::crd_name())).await?;
    let staying = crd.filter(|it| it.metadata.deletion_timestamp.is_none());
    Ok(staying.and_then(|it| Some(it.metadata.creation_timestamp?.0)))
}
