//! What the Nodes and Infrastructure tell of the cloud that the cluster runs in.

use anyhow::{anyhow, bail};
use k8s_openapi::api::core::v1::Node;
use kube::{Api, Client, api::ListParams};
use lbsteward_core::{api::Infrastructure, platform::Platform};

use crate::kube::client::{cause, within_deadline};

/// Nodes to look at for a providerID; a few may be virtual or still joining.
const NODE_SAMPLE: u32 = 50;

/// The kubelet sets this until the cloud controller has given the Node its providerID.
const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";

/// A wrong guess could build a public load balancer, so with no evidence there is no guess.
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
            "cannot tell the platform; pass --platform ({})",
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
        bail!("cannot tell the platform, as no Node is initialised yet; pass --platform");
    }
    let mut provider_ids = initialized
        .iter()
        .filter_map(|spec| spec.provider_id.as_deref());
    Ok(provider_ids
        .find_map(Platform::of_provider_id)
        .unwrap_or(Platform::None))
}
