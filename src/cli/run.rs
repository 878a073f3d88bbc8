//! `lbsteward run` starts the operator. It connects to the cluster and the cloud, fills the caches,
//! starts the webhook if requested, and then runs the controllers.

use std::{path::PathBuf, process::ExitCode, time::Duration};

use lbsteward_core::api::{IngressController, TagPolicy};
use tracing::{error, info};

use super::{
    daemon::Daemon,
    options::{self, PlatformFlag},
};
use crate::{
    cache::{self, Caches},
    cloud::CloudFlags,
    controller::{self, Settings},
    kube::{
        client::{self, KubeFlags},
        discovery,
    },
    listen::ListenAddress,
    webhook::{self, Webhook},
};

/// Run the operator
///
/// The operator connects to Kubernetes with your kubeconfig, or in a pod with the pod's service
/// account. It connects to AWS with the SDK's default configuration: AWS_REGION, AWS_PROFILE,
/// AWS_ENDPOINT_URL, IRSA and so on. It uses the Google Cloud and Azure APIs only if you set the
/// flags for them.
#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    platform: PlatformFlag,

    /// How often to read every load balancer from the cloud and repair its drift
    #[arg(
        long,
        env = "LBSTEWARD_DRIFT_INTERVAL",
        default_value = "5m",
        value_name = "DURATION"
    )]
    #[arg(value_parser = options::interval)]
    drift_interval: Duration,

    /// Report what would change without changing it
    ///
    /// The operator then writes only status, Events, PolicyReports and the rules of the admission
    /// policy.
    #[arg(long, env = "LBSTEWARD_AUDIT_ONLY")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    audit_only: bool,

    /// Publish each object's findings as a PolicyReport (wgpolicyk8s.io/v1alpha2)
    #[arg(long, env = "LBSTEWARD_POLICY_REPORTS")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    policy_reports: bool,

    /// Manage only the objects in this namespace [default: all namespaces]
    #[arg(long, env = "LBSTEWARD_WATCH_NAMESPACE", value_name = "NAMESPACE")]
    watch_namespace: Option<String>,

    #[command(flatten)]
    cloud: CloudFlags,

    /// Serve the mutating admission webhook on this address; omit the host to listen on all IPv4
    /// and IPv6 addresses
    #[arg(long, env = "LBSTEWARD_WEBHOOK_ADDR", value_name = "[HOST]:PORT")]
    webhook_addr: Option<ListenAddress>,

    /// The directory with the webhook's tls.crt and tls.key, which are reloaded when they change
    #[arg(long, env = "LBSTEWARD_WEBHOOK_CERT_DIR", value_name = "DIR")]
    #[arg(default_value = "/tmp/k8s-webhook-server/serving-certs")]
    webhook_cert_dir: PathBuf,

    #[command(flatten)]
    kube: KubeFlags,

    #[command(flatten)]
    daemon: Daemon,
}

impl Run {
    pub async fn execute(self) -> anyhow::Result<ExitCode> {
        self.daemon.run(self.operate()).await
    }

    async fn operate(&self) -> anyhow::Result<()> {
        let client = client::connect(&self.kube).await?;
        discovery::require_crd::<IngressController>(&client).await?;
        discovery::require_crd::<TagPolicy>(&client).await?;
        let health = self.daemon.serve_probes().await?;
        let namespace = self
            .watch_namespace
            .as_deref()
            .filter(|name| !name.is_empty());
        let caches = Caches::start(&client, namespace, self.platform.site());
        caches.synced().await?;

        let infrastructure = caches.infrastructure();
        let platform = match self.platform.given() {
            Some(platform) => platform,
            None => cache::platform(&client, infrastructure.as_ref()).await?,
        };
        let platform = self.cloud.configured(platform)?;
        caches.set_platform(platform);
        let call_metrics = health.metrics.clone();
        let observer = Box::new(move |action, failure| {
            call_metrics.cloud_called(platform.kind, action, failure)
        });
        let cloud = self
            .cloud
            .connect(platform, &client, infrastructure.as_ref(), observer)
            .await?;
        if let Some(cloud) = cloud.clone() {
            // The operator can manage Services without cloud credentials, so this check runs in the
            // background and only logs a failure.
            tokio::spawn(async move {
                if let Some(advice) = cloud.check_credentials().await {
                    error!("{advice}");
                }
            });
        }
        let settings = Settings {
            platform,
            drift_interval: self.drift_interval,
            audit_only: self.audit_only,
            policy_reports: self.policy_reports,
        };
        if let Some(address) = self.webhook_addr {
            let webhook = Webhook {
                client: client.clone(),
                caches: caches.clone(),
                settings: settings.clone(),
            };
            webhook::serve(webhook, address, self.webhook_cert_dir.clone()).await?;
        }

        info!(version = env!("CARGO_PKG_VERSION"), %platform, "started");
        let lease = namespace.map_or("lbsteward".to_owned(), |namespace| {
            format!("lbsteward-for-{namespace}")
        });
        let work = controller::run(
            client.clone(),
            caches,
            cloud,
            health.metrics.clone(),
            settings,
        );
        self.daemon.lead(&client, lease, &health, work).await
    }
}
