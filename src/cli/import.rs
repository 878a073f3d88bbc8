//! `lbsteward import`.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use kube::ResourceExt;
use lbsteward_core::{
    audit::{Adoption, Judgement},
    frontend::Frontend,
    policy::{Imported, Policy, import_aws_tag_policy},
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

/// Print manifests for something that exists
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

    /// Print what `check` needs to know of a cluster, for a pipeline that cannot reach it
    ///
    /// That is its platform, policies, classes with their parameters, Namespaces, and the webhook that gives
    /// new Services a class. Commit the output, and pass it to `check` or `render` with -f. Never apply it.
    Cluster(ImportCluster),

    /// Print the IngressController that would adopt a Service unchanged
    ///
    /// It reads the cluster and the cloud, and writes nothing. Exits 0 if applying it would change only
    /// lbsteward's own marks, 1 if it would change more, which it names, and 2 if it cannot be adopted.
    Service(Box<ImportService>),
}

#[derive(clap::Args)]
pub struct ImportService {
    /// The Service, of type LoadBalancer
    #[arg(value_parser = options::object_name)]
    name: String,

    #[command(flatten)]
    namespace: NamespaceFlag,

    #[command(flatten)]
    cluster: ClusterFlags,
}

impl Import {
    pub async fn execute(self) -> anyhow::Result<Judgement> {
        match self {
            Self::Cluster(import) => import.execute().await.map(|()| Judgement::Compliant),
            Self::Service(import) => import.execute().await,
            Self::AwsTagPolicy { file, name } => {
                tag_policy(&file, &name).with_context(|| display_name(&file))?;
                Ok(Judgement::Compliant)
            }
        }
    }
}

impl ImportService {
    async fn execute(&self) -> anyhow::Result<Judgement> {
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
            Judgement::Compliant
        } else {
            Judgement::Violation
        })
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
