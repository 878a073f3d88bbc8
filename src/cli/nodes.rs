//! `lbsteward nodes`.

use std::{process::ExitCode, time::Duration};

use lbsteward_core::api::NodeMetadata;

use super::{daemon::Daemon, options};
use crate::{
    kube::{
        client::{self, KubeFlags},
        discovery,
    },
    nodes::{NodeController, Sources},
};

/// Run the controller that keeps Nodes true to NodeMetadata resources
///
/// It is apart from `run`, so that the load balancer operator needs no right to write Nodes.
#[derive(clap::Args)]
pub struct Nodes {
    /// How often OpenStack and vSphere are read
    #[arg(
        long,
        env = "LBSTEWARD_DRIFT_INTERVAL",
        default_value = "5m",
        value_name = "DURATION"
    )]
    #[arg(value_parser = options::interval)]
    drift_interval: Duration,

    #[command(flatten)]
    kube: KubeFlags,

    #[command(flatten)]
    daemon: Daemon,
}

impl Nodes {
    pub async fn execute(self) -> anyhow::Result<ExitCode> {
        let sources = Sources::new(self.drift_interval);
        let result = self.daemon.run(self.operate(&sources)).await;
        sources.close().await;
        result
    }

    async fn operate(&self, sources: &Sources) -> anyhow::Result<()> {
        let client = client::connect(&self.kube).await?;
        discovery::require_crd::<NodeMetadata>(&client).await?;
        let health = self.daemon.serve_probes().await?;
        let controller = NodeController::start(&client, sources, health.metrics.clone()).await?;
        self.daemon
            .lead(
                &client,
                "lbsteward-nodes".to_owned(),
                &health,
                controller.run(),
            )
            .await
    }
}
