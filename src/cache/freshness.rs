//! Confirms with the API server that a plan was made from current policies, namespaces and global tags.
//!
//! A cache cannot tell that it is behind: a watch can hang in silence, and kube's watcher reports no
//! reconnection. So the API server is asked before each creation. Creations that wait at the same time
//! share one round of lists, which begins after all of them were planned.

use std::{collections::BTreeSet, time::Duration};

use k8s_openapi::{api::core::v1::Namespace, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, ListParams},
};
use lbsteward_core::{
    api::{Infrastructure, TagPolicy},
    plan::{Cluster, GlobalTags},
    subject::NamespaceMeta,
};

use super::{
    confirmations::{Confirmation, Unconfirmed},
    infrastructure::InfrastructureState,
    stores::Caches,
};
use crate::kube::{
    client::{cause, within_deadline},
    discovery::means_unserved,
    watch::strip_metadata,
};

/// A healthy watch is a moment behind too, so a cache gets this many chances to catch up.
const ATTEMPTS: u32 = 5;
const CATCH_UP: Duration = Duration::from_millis(250);

impl Caches {
    /// Succeeds if `cluster` and `namespaces` hold every change that was made before this call.
    pub async fn confirm(
        &self,
        client: &Client,
        cluster: &Cluster,
        namespaces: &[&NamespaceMeta],
    ) -> Confirmation {
        let read =
            |it: &&NamespaceMeta| cluster.policies.read_namespaces() && self.watches(it.name());
        let namespaces: Vec<_> = namespaces.iter().copied().filter(read).collect();
        let mut attempts = 0;
        loop {
            let own = namespaces.iter().map(|it| confirm_namespace(client, it));
            let confirmed = tokio::try_join!(
                self.confirmations.next_round(),
                futures::future::try_join_all(own)
            );
            if self.supersedes(cluster, &namespaces) {
                return Err(Unconfirmed::Superseded);
            }
            attempts += 1;
            match confirmed {
                Err(Unconfirmed::Behind(_)) if attempts < ATTEMPTS => {
                    tokio::time::sleep(CATCH_UP).await
                }
                other => return other.map(drop),
            }
        }
    }

    /// Whether the caches have moved on from what a plan was made from.
    fn supersedes(&self, cluster: &Cluster, namespaces: &[&NamespaceMeta]) -> bool {
        let now = self.cluster(cluster.platform);
        let has_changed = |it: &&NamespaceMeta| {
            self.cached_namespace(it.name())
                .is_some_and(|now| now != **it)
        };
        now.policies != cluster.policies
            || now.global_tags != cluster.global_tags
            || now.network != cluster.network
            || namespaces.iter().any(has_changed)
    }

    /// This must run in the same task as the watches. It then never sees a policy that is cached but
    /// not yet compiled.
    pub(super) async fn answer_confirmations(&self, client: &Client) {
        self.confirmations
            .answer(|| self.compare_with_server(client))
            .await;
    }

    async fn compare_with_server(&self, client: &Client) -> Confirmation {
        let tag_kind = ApiResource::erase::<TagPolicy>(&());
        let exposure_kind = &self.exposure_policies.resource;
        let infrastructure_kind = Infrastructure::resource();
        let (tags, exposure, mut infrastructure) = tokio::try_join!(
            list(client, &tag_kind, None),
            list(client, exposure_kind, None),
            list(client, &infrastructure_kind, Some(Infrastructure::NAME)),
        )?;
        let cached = self.tag_policies.state();
        require_same(&tag_kind, &tags, cached.iter().map(|it| &it.metadata))?;
        let cached = self.exposure_policies.store.state();
        require_same(
            exposure_kind,
            &exposure,
            cached.iter().map(|it| &it.metadata),
        )?;
        let live = infrastructure.pop().map_or(
            InfrastructureState::without_object(GlobalTags::Absent),
            InfrastructureState::of,
        );
        if self.infrastructure.borrow().as_ref() != Some(&live) {
            return Err(Unconfirmed::Behind(infrastructure_kind.plural));
        }
        Ok(())
    }
}

/// Policies are compared by generation, because lbsteward's own status writes change their versions.
fn require_same<'a>(
    kind: &ApiResource,
    live: &[DynamicObject],
    cached: impl Iterator<Item = &'a ObjectMeta>,
) -> Confirmation {
    let edition = |it: &ObjectMeta| (it.uid.clone(), it.generation);
    let live: BTreeSet<_> = live.iter().map(|it| edition(&it.metadata)).collect();
    if live != cached.map(edition).collect() {
        return Err(Unconfirmed::Behind(kind.plural.clone()));
    }
    Ok(())
}

async fn confirm_namespace(client: &Client, planned_from: &NamespaceMeta) -> Confirmation {
    let kind = ApiResource::erase::<Namespace>(&());
    // The API server creates nothing in a namespace that is gone.
    let Some(mut live) = list(client, &kind, Some(planned_from.name())).await?.pop() else {
        return Ok(());
    };
    strip_metadata(&mut live);
    let live = Namespace {
        metadata: live.metadata,
        ..Namespace::default()
    };
    if NamespaceMeta::of(&live) != *planned_from {
        return Err(Unconfirmed::Behind(kind.plural));
    }
    Ok(())
}

/// A list with no resource version is a consistent read, and needs no right beyond those of the watch.
async fn list(
    client: &Client,
    kind: &ApiResource,
    name: Option<&str>,
) -> Result<Vec<DynamicObject>, Unconfirmed> {
    let params = name.map_or_else(ListParams::default, |name| {
        ListParams::default().fields(&format!("metadata.name={name}"))
    });
    match within_deadline(Api::all_with(client.clone(), kind).list(&params)).await {
        Ok(list) => Ok(list.items),
        Err(error) if means_unserved(client, kind, &error).await => Ok(Vec::new()),
        Err(error) => Err(Unconfirmed::Unreadable {
            plural: kind.plural.clone(),
            cause: cause(&error),
        }),
    }
}
