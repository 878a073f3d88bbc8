//! `lbsteward nodes` starts the controller that sets labels and taints on Nodes, as NodeMetadata
//! resources specify.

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

/// Run the controller that sets Node labels and taints from NodeMetadata resources
///
/// This controller is separate from `run`, so that the load balancer operator needs no permission
/// to write Nodes.
#[derive(clap::Args)]
pub struct Nodes {
    /// How often to read machine metadata from OpenStack and vSphere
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
