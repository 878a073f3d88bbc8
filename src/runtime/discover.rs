//! One-off questions to the API server, with errors that say what to do.

use anyhow::{Context, anyhow, bail};
use k8s_openapi::api::core::v1::Node;
use kube::{Api, Client, Config, Resource, api::ListParams, core::ApiResource};

use crate::{api::Infrastructure, platform::Platform};

/// Nodes to look at for a providerID; a few may be virtual or still joining.
const NODES_FOR_IDENTITY: u32 = 10;
const NODE_SAMPLE: u32 = 50;
/// The kubelet sets this until the cloud controller has given the Node its providerID.
const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";

pub async fn connect() -> anyhow::Result<Client> {
    let mut config = Config::infer().await.map_err(|error| {
        anyhow!("no Kubernetes configuration was found; set KUBECONFIG, or run in a pod ({error})")
    })?;
    // Retries belong to the reconciler, which plans again from fresh state.
    config.default_retry = false;
    let url = config.cluster_url.clone();
    let client = Client::try_from(config).context("the kubeconfig cannot be used")?;
    let version = within_deadline(client.apiserver_version()).await;
    version.map_err(|error| {
        anyhow!(
            "cannot reach Kubernetes at {url}; check KUBECONFIG and the network ({})",
            cause(&error)
        )
    })?;
    Ok(client)
}

/// kube's own time-out suits watches, and is minutes long.
pub async fn within_deadline<T>(request: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    let answer = tokio::time::timeout(std::time::Duration::from_secs(20), request).await;
    answer.map_err(|elapsed| kube::Error::Service(elapsed.into()))?
}

/// What went wrong, on one line and without kube's debugging detail.
pub fn cause(error: &kube::Error) -> String {
    let text = match error {
        kube::Error::Api(status) => status.message.clone(),
        other => {
            let chain =
                std::iter::successors(Some(other as &dyn std::error::Error), |&e| e.source());
            chain.last().map(ToString::to_string).unwrap_or_default()
        }
    };
    text.replace(char::is_control, " ")
}

pub async fn is_served(client: &Client, resource: &ApiResource) -> kube::Result<bool> {
    match within_deadline(client.list_api_group_resources(&resource.api_version)).await {
        Ok(list) => Ok(list
            .resources
            .iter()
            .any(|served| served.name == resource.plural)),
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(false),
        Err(error) => Err(error),
    }
}

pub async fn require_crd<K: Resource<DynamicType = ()>>(client: &Client) -> anyhow::Result<()> {
    let resource = ApiResource::erase::<K>(&());
    let name = format!("{}.{}", resource.plural, resource.group);
    match is_served(client, &resource).await {
        Ok(true) => Ok(()),
        Ok(false) => {
            bail!("the CRD {name} is not installed; run: lbsteward crds | kubectl apply -f -")
        }
        Err(error) => bail!("cannot look for the CRD {name}: {}", cause(&error)),
    }
}

/// The providerIDs of a few Nodes; none if they cannot be listed.
pub async fn provider_ids(client: &Client) -> Vec<String> {
    let nodes = Api::<Node>::all(client.clone());
    let nodes = within_deadline(nodes.list(&ListParams::default().limit(NODES_FOR_IDENTITY))).await;
    let nodes = nodes.into_iter().flatten();
    nodes.filter_map(|node| node.spec?.provider_id).collect()
}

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
