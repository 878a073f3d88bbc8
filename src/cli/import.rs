//! `lbsteward import`.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use lbsteward_core::{
    audit::Judgement,
    policy::{Imported, Policy, import_aws_tag_policy},
};
use serde_json::json;

use super::{
    input::{display_name, read_documents},
    output,
};

/// Print an object of lbsteward's for something that exists
#[derive(clap::Subcommand)]
pub enum Import {
    /// Print a TagPolicy for an AWS Organizations tag policy, as written or as in effect
    ///
    /// What cannot be carried over is named on stderr.
    AwsTagPolicy {
        /// The policy's JSON, or - for stdin
        file: PathBuf,

        /// The TagPolicy's name
        #[arg(long, env = "LBSTEWARD_NAME", default_value = "aws-tag-policy")]
        name: String,
    },
}

impl Import {
    pub fn execute(self) -> anyhow::Result<Judgement> {
        let Self::AwsTagPolicy { file, name } = self;
        tag_policy(&file, &name).with_context(|| display_name(&file))?;
        Ok(Judgement::Compliant)
    }
}

fn tag_policy(file: &Path, name: &str) -> anyhow::Result<()> {
    let mut documents = read_documents(file)?;
    documents.retain(|it| !it.is_null());
    let [document] = &documents[..] else {
        bail!("it must hold one policy, and has {}", documents.len())
    };
    let Imported { required, left_out } =
        import_aws_tag_policy(document).map_err(|problem| anyhow!(problem))?;
    left_out.iter().for_each(|it| output::complain(it));
    ensure!(
        !required.is_empty(),
        "it has no rule that a TagPolicy can state"
    );
    let policy = json!({
        "apiVersion": "lbsteward.io/v1",
        "kind": "TagPolicy",
        "metadata": {"name": name},
        "spec": {"services": "All", "kinds": ["Service", "Ingress", "Gateway"], "required": required},
    });
    let compiled = Policy::compile(&serde_json::from_value(policy.clone())?);
    if let Some(problem) = compiled.header.problem {
        bail!("its TagPolicy would be broken: {}", problem.message);
    }
    Ok(output::print(output::yaml_document(&policy)?)?)
}
