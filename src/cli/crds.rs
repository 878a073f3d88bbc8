//! `lbsteward crds` prints lbsteward's CustomResourceDefinitions, or writes them to a directory.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Context;
use kube::ResourceExt;
use lbsteward_core::api;

use super::output;

/// Print lbsteward's CustomResourceDefinitions as YAML
#[derive(clap::Args)]
pub struct Crds {
    /// Write one file for each CRD into this directory, instead of printing them
    #[arg(long, env = "LBSTEWARD_OUTPUT_DIR", value_name = "DIR")]
    output_dir: Option<PathBuf>,
}

impl Crds {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        for crd in api::crds() {
            let yaml = output::yaml_document(&crd)?;
            match &self.output_dir {
                None => output::print(yaml)?,
                Some(directory) => {
                    let path = directory.join(format!("{}.yaml", crd.name_any()));
                    let written = std::fs::create_dir_all(directory)
                        .and_then(|()| std::fs::write(&path, yaml));
                    written.with_context(|| format!("cannot write {}", path.display()))?;
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
