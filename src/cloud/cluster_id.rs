//! Determines the cluster's ID, which distinguishes its load balancers from those of other clusters
//! in the same cloud account.
//!
//! A Service that is restored from another cluster's backup has the same name and address as the
//! original, so neither proves which cluster a load balancer belongs to. lbsteward treats a load
//! balancer as this cluster's only if its name is derived from the Service's UID, or if it carries
//! the cluster's ID.

use std::{collections::BTreeSet, time::Duration};

use k8s_openapi::api::core::v1::{Namespace, Node};
use kube::{Api, Client, api::ListParams};
use lbsteward_core::cloud::{Failure, FailureKind, Reading};
use tokio::{sync::Mutex, time::Instant};
use tracing::{info, warn};

use crate::kube::client::{cause, within_deadline};

/// How long to wait before looking for the ID again, after a permission or a cluster tag was
/// missing. Such problems are seldom fixed quickly.
const RETRY_DELAY: Duration = Duration::from_mins(1);

/// How many Nodes to list. One is not enough, because some Nodes may be virtual or still joining.
const NODE_SAMPLE: u32 = 10;

/// The cluster's IDs (at least one), or the reason why none is known.
pub type ClusterIds = Result<BTreeSet<String>, Failure>;

/// A cache of the cluster's IDs, which are either configured or discovered on first use.
pub struct ClusterId {
    pub kubernetes: Client,
    /// The latest result, and when it was obtained.
    last: Mutex<Option<(ClusterIds, Instant)>>,
}

impl ClusterId {
    /// Creates the cache. If any IDs are `given`, they are used and no discovery takes place.
    pub fn new(given: BTreeSet<String>, kubernetes: Client) -> Self {
        let known = (!given.is_empty()).then(|| (Ok(given), Instant::now()));
        Self {
            kubernetes,
            last: Mutex::new(known),
        }
    }

    /// Returns the cached IDs, or runs `learn` to discover them.
    ///
    /// `learn` must fail with `NotFound` if all its reads succeeded but showed no ID. That failure
    /// and `Denied` are cached for `RETRY_DELAY`, and other failures are not cached. Discovered IDs
    /// never expire.
    pub async fn get_or_learn(&self, learn: impl Future<Output = ClusterIds>) -> ClusterIds {
        let mut last = self.last.lock().await;
        if let Some((ids, at)) = &*last
            && (ids.is_ok() || at.elapsed() < RETRY_DELAY)
        {
            return ids.clone();
        }
        let ids = learn.await.map_err(|failure| Failure {
            message: format!(
                "the cluster's ID is unknown ({}); pass --cluster-id",
                failure.message
            ),
            ..failure
        });
        match &ids {
            Ok(ids) => info!(?ids, "learnt the cluster's ID"),
            Err(failure)
                if !matches!(failure.kind, FailureKind::Denied | FailureKind::NotFound) =>
            {
                return ids;
            }
            Err(failure) if last.is_none() => warn!("{}", failure.message),
            Err(_) => {}
        }
        *last = Some((ids.clone(), Instant::now()));
        ids
    }
}

/// Returns the result for a resource whose ownership cannot be proven, because the cluster's ID is
/// unknown. The result is `NotOwned` if `failure` says that no ID was found, and `Failed` if the
/// search for the ID failed.
pub fn unproven(resource: &str, failure: &Failure) -> Reading {
    let message = format!(
        "{resource} may be another cluster's, so lbsteward leaves it alone: {}",
        failure.message
    );
    match failure.kind {
        FailureKind::NotFound => Reading::NotOwned(message),
        kind => Reading::Failed(Failure { kind, message }),
    }
}

/// Returns the `spec.providerID` of up to `NODE_SAMPLE` Nodes.
pub async fn provider_ids(client: &Client) -> Result<Vec<String>, Failure> {
    let nodes = Api::<Node>::all(client.clone());
    let nodes = within_deadline(nodes.list(&ListParams::default().limit(NODE_SAMPLE))).await;
    let nodes = nodes.map_err(|error| list_failure("nodes", &error))?;
    Ok(nodes
        .into_iter()
        .filter_map(|node| node.spec?.provider_id)
        .collect())
}

/// Returns the UID of the namespace `kube-system`. This uses a list call, because the operator's
/// role allows `list` on Namespaces but not `get`.
pub async fn kube_system_uid(client: &Client) -> Result<String, Failure> {
    let (api, only) = (
        Api::<Namespace>::all(client.clone()),
        ListParams::default().fields("metadata.name=kube-system"),
    );
    let found = within_deadline(api.list(&only)).await;
    let found = found.map_err(|error| list_failure("namespaces", &error))?;
    let uid = found.into_iter().find_map(|it| it.metadata.uid);
    uid.ok_or_else(|| FailureKind::NotFound.because("there is no namespace kube-system"))
}

/// Converts the error of a Kubernetes list call into a `Failure`.
fn list_failure(plural: &str, error: &kube::Error) -> Failure {
    match error {
        kube::Error::Api(status) if status.code == 403 => {
            FailureKind::Denied.because(format!("Kubernetes denies permission to list {plural}"))
        }
        _ => FailureKind::Unreachable.because(format!("cannot list {plural}: {}", cause(error))),
    }
}
