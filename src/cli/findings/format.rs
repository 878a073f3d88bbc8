//! The output formats of `lbsteward check`, and the choice of what goes to stdout and to stderr.

use super::{diagnostic::CheckRun, github, junit, sarif, text};
use crate::cli::output;

/// The values of `check --output`.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Sarif,
    Junit,
    Github,
}

impl Format {
    /// Prints the results in this format.
    ///
    /// If `check` stopped early, the text and JSON formats print nothing, because the caller
    /// reports the reasons on stderr. The CI formats still print a report with those reasons.
    pub fn print(self, run: &CheckRun) -> anyhow::Result<()> {
        output::print(match self {
            Self::Text | Self::Json if run.summary.is_none() => return Ok(()),
            Self::Text => text::render(run),
            Self::Json => output::json(&run.results)?,
            Self::Sarif => sarif::render(run)?,
            Self::Junit => junit::render(run)?,
            Self::Github => github::render(run),
        })?;
        // These formats usually go to a file or a program, so a person gets the notes on stderr.
        if matches!(self, Self::Json | Self::Sarif | Self::Junit) {
            (run.unrendered.iter().chain(&run.summary)).for_each(|it| output::complain(it));
        }
        Ok(())
    }
}
