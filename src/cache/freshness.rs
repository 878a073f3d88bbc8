//! Checks with the API server that a plan (the writes computed for one object) was made from
//! current data: the policies, the namespaces, and the global tags in OpenShift's Infrastructure
//! object.
//!
//! A cache cannot detect that it is stale: a watch can hang silently, and kube's watcher does not
//! report reconnections. So lbsteward lists these objects before each creation. Creations that wait
//! at the same time share one set of LIST requests, which is sent after they were all planned.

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
    confirmations::{Confirmation, FreshnessError},
    infrastructure::InfrastructureState,
    stores::Caches,
};
use crate::kube::{
    client::{cause, within_deadline},
    discovery::means_unserved,
    watch::strip_metadata,
};

/// How many times to compare before reporting a stale cache. Even a healthy watch lags for a
/// moment.
const ATTEMPTS: u32 = 5;
/// The pause between two comparisons, which gives the watches time to catch up.
const CATCH_UP: Duration = Duration::from_millis(250);

impl Caches {
    /// Succeeds if `cluster` and `namespaces` reflect every change that was made on the API server
    /// before this call. Both arguments are the cached values that the plan was made from. A
    /// namespace is checked only if it is watched, and a policy reads the labels or annotations of
    /// namespaces.
    pub async fn confirm(
        &self,
        client: &Client,
        cluster: &Cluster,
        namespaces: &[&NamespaceMeta],
    ) -> Confirmation {
        let is_relevant =
            |it: &&NamespaceMeta| cluster.policies.read_namespaces() && self.watches(it.name());
        let namespaces: Vec<_> = namespaces.iter().copied().filter(is_relevant).collect();
        let mut attempts = 0;
        loop {
            let namespace_checks = namespaces.iter().map(|it| confirm_namespace(client, it));
            let confirmed = tokio::try_join!(
                self.confirmations.next_round(),
                futures::future::try_join_all(namespace_checks)
            );
            if self.supersedes(cluster, &namespaces) {
                return Err(FreshnessError::Superseded);
            }
            attempts += 1;
            match confirmed {
                Err(FreshnessError::Behind(_)) if attempts < ATTEMPTS => {
                    tokio::time::sleep(CATCH_UP).await
                }
                other => return other.map(drop),
            }
        }
    }

    /// Returns whether the caches have changed since `cluster` and `namespaces` were read from
    /// them.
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

    /// Runs the comparisons that [`Self::confirm`] waits for. This function must run in the same
    /// task as the watches, so that a comparison never sees a policy that is cached but not yet
    /// compiled.
    pub(super) async fn answer_confirmations(&self, client: &Client) {
        self.confirmations
            .answer(|| self.compare_with_server(client))
            .await;
    }

    /// Fails if the cached policies or the cached Infrastructure object differ from those on the
    /// API server.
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
            return Err(FreshnessError::Behind(infrastructure_kind.plural));
        }
        Ok(())
    }
}

/// Fails unless the live and cached policies have the same UIDs and generations. Resource versions
/// are not compared, because lbsteward's own status writes change them.
fn require_same<'a>(
    kind: &ApiResource,
    live: &[DynamicObject],
    cached: impl Iterator<Item = &'a ObjectMeta>,
) -> Confirmation {
    let uid_and_generation = |it: &ObjectMeta| (it.uid.clone(), it.generation);
    let live: BTreeSet<_> = live
        .iter()
        .map(|it| uid_and_generation(&it.metadata))
        .collect();
    if live != cached.map(uid_and_generation).collect() {
        return Err(FreshnessError::Behind(kind.plural.clone()));
    }
    Ok(())
}

/// Fails if the namespace on the API server differs from `planned_from`, the cached copy that the
/// plan used.
async fn confirm_namespace(client: &Client, planned_from: &NamespaceMeta) -> Confirmation {
    let kind = ApiResource::erase::<Namespace>(&());
    // If the namespace is gone, the API server will reject the creation anyway.
    let Some(mut live) = list(client, &kind, Some(planned_from.name())).await?.pop() else {
        return Ok(());
    };
    strip_metadata(&mut live);
    let live = Namespace {
        metadata: live.metadata,
        ..Namespace::default()
    };
    if NamespaceMeta::of(&live) != *planned_from {
        return Err(FreshnessError::Behind(kind.plural));
    }
    Ok(())
}

/// Lists a kind, or only its object `name`. The request has no resource version, which makes it a
/// consistent read. Unlike a `get`, a list needs no permission beyond those that the watch needs.
/// The result is empty if the API server does not serve the kind.
async fn list(
    client: &Client,
    kind: &ApiResource,
    name: Option<&str>,
) -> Result<Vec<DynamicObject>, FreshnessError> {
    let params = name.map_or_else(ListParams::default, |name| {
        ListParams::default().fields(&format!("metadata.name={name}"))
    });
    match within_deadline(Api::all_with(client.clone(), kind).list(&params)).await {
        Ok(list) => Ok(list.items),
        Err(error) if means_unserved(client, kind, &error).await => Ok(Vec::new()),
        Err(error) => Err(FreshnessError::Unreadable {
            plural: kind.plural.clone(),
            cause: cause(&error),
        }),
    }
}
