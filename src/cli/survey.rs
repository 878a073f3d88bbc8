//! The flags and the first steps that `audit` and `exposure` share: judging every load balancer of a cluster.

use std::{path::PathBuf, sync::Arc};

use lbsteward_core::audit::Row;

use super::{
    input::Input,
    live::{Live, LiveFlags},
};

#[derive(clap::Args)]
pub struct SurveyFlags {
    /// Policies to apply beside the cluster's, or in place of those of the same name
    #[arg(short, long, env = "LBSTEWARD_FILENAME", value_name = "PATH")]
    filename: Vec<PathBuf>,
    #[command(flatten)]
    live: LiveFlags,
}

pub struct Survey<'a> {
    pub live: Live<'a>,
    pub rows: Vec<Row>,
    /// Why rows or findings may be lacking.
    pub gaps: Vec<String>,
}

impl SurveyFlags {
    pub async fn read(&self) -> anyhow::Result<Survey<'_>> {
        let input = Input::read_whole(&self.filename)?;
        anyhow::ensure!(
            input.has_policy() || self.filename.is_empty(),
            "the files given with -f hold no TagPolicy or ExposurePolicy of lbsteward.io/v1"
        );
        let mut live = self.live.read(&input).await?;
        live.snapshot.cluster.policies = Arc::new(live.with_input.enforcing());
        let mut gaps = live.broken();
        if let Err(error) = live.add_catalog().await {
            gaps.push(format!(
                "could not tell of Ingresses and Gateways: {error:#}"
            ));
        }
        live.add_controller_errors().await;
        let rows = live.snapshot.rows(&live.read_cloud(&live.snapshot).await?);
        Ok(Survey { live, rows, gaps })
    }
}
