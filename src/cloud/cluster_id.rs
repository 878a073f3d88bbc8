//! The cluster's ID, which tells its load balancers from those of other clusters in the same account.
//!
//! A Service that is restored from another cluster's backup has that cluster's name and address. So a
//! load balancer is only ours if its name comes from the object's UID, or if it carries this ID.

use std::{collections::BTreeSet, time::Duration};

use k8s_openapi::api::core::v1::{Namespace, Node};
use kube::{Api, Client, api::ListParams};
use lbsteward_core::cloud::{Failure, FailureKind, Reading};
use tokio::{sync::Mutex, time::Instant};
use tracing::{info, warn};

use crate::kube::client::{cause, within_deadline};

/// A right or a tag that is missing stays missing for a while.
const ASK_AGAIN: Duration = Duration::from_mins(1);

/// A few of the Nodes may be virtual, or still joining.
const NODE_SAMPLE: u32 = 10;

/// The IDs, of which there is at least one, or why there is none.
pub type Ids = Result<BTreeSet<String>, Failure>;

pub struct ClusterId {
    pub kubernetes: Client,
    /// The last answer, and when it came.
    last: Mutex<Option<(Ids, Instant)>>,
}

impl ClusterId {
    /// If any IDs are `given`, no others are looked for.
    pub fn new(given: BTreeSet<String>, kubernetes: Client) -> Self {
        let known = (!given.is_empty()).then(|| (Ok(given), Instant::now()));
        Self {
            kubernetes,
            last: Mutex::new(known),
        }
    }

    /// `learn` fails with `NotFound` if it could read everything, and found no ID.
    pub async fn get_or_learn(&self, learn: impl Future<Output = Ids>) -> Ids {
        let mut last = self.last.lock().await;
        if let Some((ids, at)) = &*last
            && (ids.is_ok() || at.elapsed() < ASK_AGAIN)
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

/// The reading for a resource that only the cluster's ID could show to be ours.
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

/// The providerIDs of a few Nodes.
pub async fn provider_ids(client: &Client) -> Result<Vec<String>, Failure> {
    let nodes = Api::<Node>::all(client.clone());
    let nodes = within_deadline(nodes.list(&ListParams::default().limit(NODE_SAMPLE))).await;
    let nodes = nodes.map_err(|error| unlisted("nodes", &error))?;
    Ok(nodes
        .into_iter()
        .filter_map(|node| node.spec?.provider_id)
        .collect())
}

/// It is listed, as the operator's role may list Namespaces but not get one.
pub async fn kube_system_uid(client: &Client) -> Result<String, Failure> {
    let (api, only) = (
        Api::<Namespace>::all(client.clone()),
        ListParams::default().fields("metadata.name=kube-system"),
    );
    let found = within_deadline(api.list(&only)).await;
    let found = found.map_err(|error| unlisted("namespaces", &error))?;
    let uid = found.into_iter().find_map(|it| it.metadata.uid);
    uid.ok_or_else(|| FailureKind::NotFound.because("there is no namespace kube-system"))
}

fn unlisted(plural: &str, error: &kube::Error) -> Failure {
    match error {
        kube::Error::Api(status) if status.code == 403 => {
            FailureKind::Denied.because(format!("Kubernetes denies the right to list {plural}"))
        }
        _ => FailureKind::Unreachable.because(format!("cannot list {plural}: {}", cause(error))),
    }
}
