//! Detects which cloud platform the cluster runs on, from OpenShift's Infrastructure object or from
//! the Nodes' providerIDs.

use anyhow::{anyhow, bail};
use k8s_openapi::api::core::v1::Node;
use kube::{Api, Client, api::ListParams};
use lbsteward_core::{api::Infrastructure, platform::Platform};

use crate::kube::client::{cause, within_deadline};

/// How many Nodes to search for a providerID. Some Nodes have none, because they are virtual or
/// still joining.
const NODE_SAMPLE: u32 = 50;

/// The taint that a Node has until the cloud controller has set its providerID.
const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";

/// Detects the platform. Returns `Platform::None` if no initialised Node has a known providerID.
///
/// Fails if the Nodes cannot be listed or none is initialised yet. A guess would be unsafe, because
/// the wrong platform's annotations could result in a public load balancer.
pub async fn platform(
    client: &Client,
    infrastructure: Option<&Infrastructure>,
) -> anyhow::Result<Platform> {
    if let Some(platform) = infrastructure.and_then(Platform::of_infrastructure) {
        return Ok(platform);
    }
    let nodes = Api::<Node>::all(client.clone());
    let nodes = within_deadline(nodes.list(&ListParams::default().limit(NODE_SAMPLE))).await;
    let nodes = nodes.map_err(|error| {
        anyhow!(
            "cannot determine the platform; pass --platform ({})",
            cause(&error)
        )
    })?;
    let initialized: Vec<_> = (nodes.into_iter())
        .map(|node| node.spec.unwrap_or_default())
        .filter(|spec| {
            !spec
                .taints
                .iter()
                .flatten()
                .any(|taint| taint.key == UNINITIALIZED)
        })
        .collect();
    if initialized.is_empty() {
        bail!("cannot determine the platform, as no Node is initialised yet; pass --platform");
    }
    let mut provider_ids = initialized
        .iter()
        .filter_map(|spec| spec.provider_id.as_deref());
    Ok(provider_ids
        .find_map(Platform::of_provider_id)
        .unwrap_or(Platform::None))
}
