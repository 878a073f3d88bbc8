//! `lbsteward import` prints manifests that describe something that already exists. This file
//! implements `import service` and `import aws-tag-policy`; `import cluster` is in
//! `import_cluster`.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use kube::ResourceExt;
use lbsteward_core::{
    audit::{Adoption, ComplianceResult},
    frontend::Frontend,
    policy::{ImportedRequirements, Policy, import_aws_tag_policy},
};
use serde_json::json;

use super::{
    import_cluster::ImportCluster,
    input::{Input, display_name, read_documents},
    live::ClusterFlags,
    options::{self, NamespaceFlag},
    output,
};
use crate::kube::client;

/// Generate manifests from an existing Service, cluster or AWS tag policy
#[derive(clap::Subcommand)]
pub enum Import {
    /// Convert an AWS Organizations tag policy to a TagPolicy
    ///
    /// The input can be a tag policy as it was written, or an account's effective tag policy. Rules
    /// that a TagPolicy cannot express are listed on stderr.
    AwsTagPolicy {
        /// The JSON file with the AWS tag policy, or - for stdin
        file: PathBuf,

        /// The name of the generated TagPolicy
        #[arg(long, env = "LBSTEWARD_NAME", default_value = "aws-tag-policy")]
        name: String,
    },

    /// Export what `check` needs from a cluster, for a CI pipeline without cluster access
    ///
    /// The output has the cluster's platform, policies and Namespaces, and its IngressClasses and
    /// GatewayClasses with their parameters. It also has any webhook that sets a load balancer
    /// class on new Services.
    ///
    /// Commit the output, and pass it to `check` or `render` with -f. Never apply it to a cluster,
    /// because the objects in it are incomplete.
    Cluster(ImportCluster),

    /// Print an IngressController that adopts an existing Service as it is
    ///
    /// This command reads the cluster and the cloud, and changes nothing.
    ///
    /// Exits 0 if applying the IngressController would only add lbsteward's own bookkeeping
    /// metadata. Exits 1 if it would change more, and lists those changes on stderr. Exits 2 if the
    /// Service cannot be adopted.
    Service(Box<ImportService>),
}

/// The arguments of `import service`.
#[derive(clap::Args)]
pub struct ImportService {
    /// The name of the Service, which must be of type LoadBalancer
    #[arg(value_parser = options::object_name)]
    name: String,

    #[command(flatten)]
    namespace: NamespaceFlag,

    #[command(flatten)]
    cluster: ClusterFlags,
}

impl Import {
    /// Runs the subcommand. `import` checks no compliance, so the result only selects the exit
    /// code: 0 for `Compliant`, and 1 for `Violation`.
    pub async fn execute(self) -> anyhow::Result<ComplianceResult> {
        match self {
            Self::Cluster(import) => import.execute().await.map(|()| ComplianceResult::Compliant),
            Self::Service(import) => import.execute().await,
            Self::AwsTagPolicy { file, name } => {
                tag_policy(&file, &name).with_context(|| display_name(&file))?;
                Ok(ComplianceResult::Compliant)
            }
        }
    }
}

impl ImportService {
    async fn execute(&self) -> anyhow::Result<ComplianceResult> {
        let connection = client::connect_to(&self.cluster.kube).await?;
        let (namespace, name) = (self.namespace.or_default(&connection.0), &self.name);
        let live = self
            .cluster
            .read(connection, Some(&namespace), &Input::default())
            .await?;
        let service = live
            .snapshot
            .services()
            .iter()
            .find(|it| it.name_any() == *name);
        let service = service.with_context(|| {
            format!("there is no Service {namespace}/{name} of type LoadBalancer")
        })?;
        let readings = live.read_one(&Frontend::Service(service.clone())).await;
        let Adoption {
            controller,
            notes,
            differences,
        } = live
            .snapshot
            .adoption(service, &readings)
            .map_err(|problem| anyhow!(problem))?;
        output::print(output::yaml_document(&controller)?)?;
        notes
            .iter()
            .chain(&differences)
            .for_each(|it| output::complain(it));
        Ok(if differences.is_empty() {
            ComplianceResult::Compliant
        } else {
            ComplianceResult::Violation
        })
    }
}

/// Prints the TagPolicy for the AWS tag policy in `file`.
fn tag_policy(file: &Path, name: &str) -> anyhow::Result<()> {
    let mut documents = read_documents(file)?;
    documents.retain(|it| !it.is_null());
    let [document] = &documents[..] else {
        bail!(
            "the file must hold exactly one policy, but it has {}",
            documents.len()
        )
    };
    let ImportedRequirements { required, left_out } =
        import_aws_tag_policy(document).map_err(|problem| anyhow!(problem))?;
    left_out.iter().for_each(|it| output::complain(it));
    ensure!(
        !required.is_empty(),
        "the policy has no rule that a TagPolicy can express"
    );
    let policy = json!({
        "apiVersion": "lbsteward.io/v1",
        "kind": "TagPolicy",
        "metadata": {"name": name},
        "spec": {"services": "All", "kinds": ["Service", "Ingress", "Gateway"], "required": required},
    });
    let compiled = Policy::compile(&serde_json::from_value(policy.clone())?);
    if let Some(problem) = compiled.header.problem {
        bail!(
            "the generated TagPolicy would be broken: {}",
            problem.message
        );
    }
    Ok(output::print(output::yaml_document(&policy)?)?)
}
