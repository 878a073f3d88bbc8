//! The audit's flags and steps.

use std::{path::PathBuf, sync::Arc};

use anyhow::ensure;
use lbsteward_core::audit::Judgement;

use super::format::Format;
use crate::cli::{input::Input, live::LiveFlags, output};

/// Check every LoadBalancer Service against policy and the cloud, changing nothing
///
/// Needs only read permissions, and neither the operator nor its CRDs. Exits 0 if everything
/// complies, 1 on violations, and 2 if it could not tell for some Service.
#[derive(clap::Args)]
pub struct Audit {
    /// Policies to apply beside the cluster's, or in place of those of the same name
    #[arg(short, long, env = "LBSTEWARD_FILENAME", value_name = "PATH")]
    filename: Vec<PathBuf>,

    /// How to print the result
    #[arg(
        short,
        long,
        env = "LBSTEWARD_OUTPUT",
        value_enum,
        default_value = "table"
    )]
    output: Format,

    #[command(flatten)]
    live: LiveFlags,
}

impl Audit {
    pub async fn execute(self) -> anyhow::Result<Judgement> {
        let input = Input::read_whole(&self.filename)?;
        ensure!(
            input.has_policy() || self.filename.is_empty(),
            "the files given with -f hold no TagPolicy or ExposurePolicy of lbsteward.io/v1"
        );
        let mut live = self.live.read(&input).await?;
        live.snapshot.cluster.policies = Arc::new(live.with_input.enforcing());
        let rows = live.snapshot.rows(&live.read_cloud().await?);
        output::print(self.output.render(&rows)?)?;
        if live.with_input.is_empty() {
            output::complain(
                "there is no TagPolicy or ExposurePolicy, so only drift was looked for; pass some with -f",
            );
        }
        if live.complain_of_broken() {
            return Ok(Judgement::Unknown);
        }
        Ok(rows.iter().map(|row| row.result).max().unwrap_or_default())
    }
}
