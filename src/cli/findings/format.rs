//! The formats of `check`.

use super::{github, junit, remark::Run, sarif, text};
use crate::cli::output;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Sarif,
    Junit,
    Github,
}

impl Format {
    /// The causes of a run that has stopped go to stderr in any case. Only the formats for CI repeat them.
    pub fn print(self, run: &Run) -> anyhow::Result<()> {
        output::print(match self {
            Self::Text | Self::Json if run.summary.is_none() => return Ok(()),
            Self::Text => text::render(run),
            Self::Json => output::json(&run.results)?,
            Self::Sarif => sarif::render(run)?,
            Self::Junit => junit::render(run)?,
            Self::Github => github::render(run),
        })?;
        if matches!(self, Self::Json | Self::Sarif | Self::Junit) {
            (run.unrendered.iter().chain(&run.summary)).for_each(|it| output::complain(it));
        }
        Ok(())
    }
}
