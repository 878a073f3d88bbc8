//! Defines the command-line flags for the clouds, and creates the client for the cluster's cloud.

use std::{collections::BTreeSet, num::NonZeroU32, sync::Arc};

use anyhow::{Context, anyhow};
use clap::Args;
use kube::Client;
use lbsteward_core::{
    api::Infrastructure,
    platform::{Platform, PlatformSetup},
};
use reqwest::Url;

use super::{
    aws::Aws,
    azure::Azure,
    cluster_id::{ClusterId, provider_ids},
    gcp::Gcp,
    interface::{Cloud, Observer},
};

// The flags for the clouds' APIs. Do not make this a doc comment: clap would show it as help text.
#[derive(Args)]
pub struct CloudFlags {
    /// Maximum number of AWS API calls per second
    #[arg(
        long,
        env = "LBSTEWARD_AWS_RATE",
        default_value = "10",
        value_name = "CALLS"
    )]
    aws_rate: NonZeroU32,

    /// The cluster's ID in AWS tags, or in the names of GKE's forwarding rules; several may be
    /// given [default: found from the cluster]
    #[arg(
        long,
        env = "LBSTEWARD_CLUSTER_ID",
        value_name = "ID",
        value_delimiter = ','
    )]
    cluster_id: Vec<String>,
    /// Read and tag load balancers on GCP or Azure, in the location that OpenShift's Infrastructure
    /// object specifies
    #[arg(long, env = "LBSTEWARD_CLOUD_API")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    cloud_api: bool,
    /// Maximum number of GCP or Azure API calls per second
    #[arg(
        long,
        env = "LBSTEWARD_CLOUD_RATE",
        default_value = "10",
        value_name = "CALLS"
    )]
    cloud_rate: NonZeroU32,
    /// Read and label the forwarding rules of this GCP project
    #[arg(long, env = "LBSTEWARD_GCP_PROJECT", value_name = "ID")]
    gcp_project: Option<String>,
    /// The GCP region of the forwarding rules
    #[arg(long, env = "LBSTEWARD_GCP_REGION", value_name = "REGION")]
    gcp_region: Option<String>,
    /// The origin of the Compute API [default: https://compute.googleapis.com]
    #[arg(long, env = "LBSTEWARD_GCP_ENDPOINT", value_name = "URL", value_parser = origin)]
    gcp_endpoint: Option<Url>,
    /// Read load balancers and tag public IPs in this Azure subscription
    #[arg(long, env = "LBSTEWARD_AZURE_SUBSCRIPTION", value_name = "ID")]
    azure_subscription: Option<String>,
    /// The resource group of the cluster's load balancers; on AKS, the node resource group
    #[arg(long, env = "LBSTEWARD_AZURE_RESOURCE_GROUP", value_name = "NAME")]
    azure_resource_group: Option<String>,
    /// The origin of Azure Resource Manager [default: https://management.azure.com]
    #[arg(long, env = "LBSTEWARD_AZURE_ENDPOINT", value_name = "URL", value_parser = origin)]
    azure_endpoint: Option<Url>,
}

/// Parses an HTTP or HTTPS URL that has no path.
fn origin(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text)
        .ok()
        .filter(|it| ["http", "https"].contains(&it.scheme()) && it.path() == "/");
    url.ok_or("write an origin with no path, such as https://api.example.com")
}

/// Returns the flag's value. An empty value, as from an empty environment variable, counts as
/// unset.
fn given(flag: &Option<String>) -> Option<String> {
    flag.clone().filter(|it| !it.is_empty())
}

impl CloudFlags {
    /// Returns the platform, and whether these flags enable its cloud API. A flag that selects a
    /// Google Cloud or Azure location is an error on any other platform, because it would otherwise
    /// be ignored silently.
    pub fn configured(&self, platform: Platform) -> anyhow::Result<PlatformSetup> {
        let clouds = [
            (Platform::Gcp, [&self.gcp_project, &self.gcp_region]),
            (
                Platform::Azure,
                [&self.azure_subscription, &self.azure_resource_group],
            ),
        ];
        let mut is_on = self.cloud_api;
        for (cloud, _) in clouds
            .iter()
            .filter(|(_, flags)| flags.iter().any(|it| given(it).is_some()))
        {
            anyhow::ensure!(
                *cloud == platform,
                "the --{cloud}-… flags are given, but the platform is {platform}; drop them, or pass --platform"
            );
            is_on = true;
        }
        Ok(platform.with_cloud_api(is_on))
    }

    /// Creates the client for the platform's cloud. Returns `None` if lbsteward does not support
    /// that cloud's API, or if the API is not enabled.
    pub async fn connect(
        &self,
        platform: PlatformSetup,
        client: &Client,
        infrastructure: Option<&Infrastructure>,
        observer: Observer,
    ) -> anyhow::Result<Option<Arc<dyn Cloud>>> {
        let status = infrastructure
            .filter(|_| self.cloud_api)
            .map(|it| it.status.platform_status.clone())
            .unwrap_or_default();
        Ok(match platform.kind {
            Platform::Aws => {
                let region = infrastructure.and_then(Infrastructure::aws_region);
                let name = infrastructure.and_then(|it| it.status.infrastructure_name.clone());
                let cluster = self.cluster_id(client, name);
                Some(Arc::new(
                    Aws::connect(region, cluster, self.aws_rate, observer).await?,
                ))
            }
            Platform::Gcp if platform.uses_cloud_api => {
                let known = status.gcp.unwrap_or_default();
                let place = given(&self.gcp_project)
                    .or(known.project_id)
                    .zip(given(&self.gcp_region).or(known.region));
                let (project, region) = place.context("pass both --gcp-project and --gcp-region; --cloud-api finds them on OpenShift only")?;
                Some(Arc::new(Gcp::connect(
                    project,
                    region,
                    self.cluster_id(client, None),
                    self.gcp_endpoint.clone(),
                    self.cloud_rate,
                    observer,
                )?))
            }
            Platform::Azure if platform.uses_cloud_api => {
                let known = status.azure.unwrap_or_default();
                let subscription = match given(&self.azure_subscription) {
                    None if self.cloud_api => azure_subscription(client).await?,
                    flag => flag,
                };
                let place = subscription
                    .zip(given(&self.azure_resource_group).or(known.resource_group_name));
                let (subscription, group) = place.context("pass both --azure-subscription and --azure-resource-group; --cloud-api finds them on OpenShift only")?;
                let endpoint = match known.cloud_name.as_deref() {
                    Some("AzureUSGovernmentCloud") => {
                        Some("https://management.usgovcloudapi.net".to_owned())
                    }
                    Some("AzureChinaCloud") => {
                        Some("https://management.chinacloudapi.cn".to_owned())
                    }
                    _ => known.arm_endpoint,
                };
                let endpoint = self
                    .azure_endpoint
                    .clone()
                    .or(endpoint.and_then(|it| it.parse().ok()));
                Some(Arc::new(Azure::connect(
                    subscription,
                    group,
                    endpoint,
                    self.cloud_rate,
                    observer,
                )?))
            }
            _ => None,
        })
    }

    /// Creates the cache of the cluster's IDs. They come from `--cluster-id`, or else from
    /// `openshift_id`, the ID in OpenShift's Infrastructure object. With neither, the ID is
    /// discovered on first use.
    fn cluster_id(&self, client: &Client, openshift_id: Option<String>) -> ClusterId {
        let mut ids: BTreeSet<String> = self.cluster_id.iter().cloned().collect();
        ids.remove("");
        if ids.is_empty() {
            ids.extend(given(&openshift_id));
        }
        ClusterId::new(ids, client.clone())
    }
}

/// Returns the Azure subscription from `AZURE_SUBSCRIPTION_ID`, or else from a Node's `providerID`.
/// OpenShift's Infrastructure object does not contain the subscription.
async fn azure_subscription(client: &Client) -> anyhow::Result<Option<String>> {
    let of_node = |id: &String| {
        Some(
            id.strip_prefix("azure:///subscriptions/")?
                .split('/')
                .next()?
                .to_owned(),
        )
    };
    if let Some(id) = given(&std::env::var("AZURE_SUBSCRIPTION_ID").ok()) {
        return Ok(Some(id));
    }
    let ids = provider_ids(client).await.map_err(|failure| {
        anyhow!(
            "the Azure subscription is unknown ({}); pass --azure-subscription",
            failure.message
        )
    })?;
    Ok(ids.iter().find_map(of_node))
}
