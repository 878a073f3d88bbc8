//! The flags and the first steps that `audit` and `exposure` share. Both commands read every load
//! balancer of a cluster from the cloud, and check it against the policies.

use std::{path::PathBuf, sync::Arc};

use lbsteward_core::audit::Row;

use super::{
    input::Input,
    live::{LiveCluster, LiveFlags},
};

/// The flags that select which cluster to read and which extra policies to apply.
#[derive(clap::Args)]
pub struct SurveyFlags {
    /// A file or directory with more policies to check against, or - for stdin; may be repeated
    ///
    /// These policies are used in addition to those in the cluster. A policy from a file takes the
    /// place of a cluster policy with the same name. Nothing is written to the cluster.
    #[arg(short, long, env = "LBSTEWARD_FILENAME", value_name = "PATH")]
    filename: Vec<PathBuf>,
    #[command(flatten)]
    live: LiveFlags,
}

/// The result of checking every load balancer of a cluster.
pub struct Survey<'a> {
    pub live: LiveCluster<'a>,
    pub rows: Vec<Row>,
    /// The reasons why rows or findings may be missing. Empty if the survey is complete.
    pub gaps: Vec<String>,
}

impl SurveyFlags {
    /// Reads the cluster and the cloud, and checks every load balancer. Policies in `mode: Audit`
    /// count as enforced.
    pub async fn read(&self) -> anyhow::Result<Survey<'_>> {
        let input = Input::read_whole(&self.filename)?;
        anyhow::ensure!(
            input.has_policy() || self.filename.is_empty(),
            "the files given with -f hold no TagPolicy or ExposurePolicy of lbsteward.io/v1"
        );
        let mut live = self.live.read(&input).await?;
        live.snapshot.cluster.policies = Arc::new(live.with_input.enforcing());
        let mut gaps = live.broken_policies();
        if let Err(error) = live.add_catalog().await {
            gaps.push(format!("could not check Ingresses and Gateways: {error:#}"));
        }
        live.add_controller_errors().await;
        let rows = live.snapshot.rows(&live.read_cloud(&live.snapshot).await?);
        Ok(Survey { live, rows, gaps })
    }
}
