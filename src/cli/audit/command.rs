//! The audit's flags, steps and exit codes.

use std::{collections::HashMap, path::PathBuf, process::ExitCode};

use anyhow::bail;
use indicatif::ProgressBar;
use kube::ResourceExt;
use lbsteward_core::{
    audit::{Judgement, Row},
    cloud::{Lookup, Reading},
};

use super::{format::Format, gather::ClusterObjects};
use crate::{
    cli::{input::Input, options::PlatformFlag, output},
    cloud::CloudFlags,
    kube::client,
};

/// Load balancers read between two steps of the progress bar.
const STEP: usize = 100;
const COULD_NOT_TELL: u8 = 2;

/// Check every LoadBalancer Service against policy and the cloud, changing nothing
///
/// Needs only read permissions, and neither the operator nor its CRDs. Exits 0 if everything
/// complies, 1 on violations, and 2 if it could not tell for some Service.
#[derive(clap::Args)]
pub struct Audit {
    /// Audit this namespace only
    #[arg(short, long, env = "LBSTEWARD_NAMESPACE")]
    namespace: Option<String>,

    /// Audit every namespace, which is the default
    #[arg(short = 'A', long, env = "LBSTEWARD_ALL_NAMESPACES")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    all_namespaces: bool,

    /// TagPolicies to apply beside the cluster's, or in place of those of the same name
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
    platform: PlatformFlag,

    #[command(flatten)]
    cloud: CloudFlags,
}

impl Audit {
    pub async fn execute(self) -> ExitCode {
        match self.judge().await {
            Ok(Judgement::Compliant) => ExitCode::SUCCESS,
            Ok(Judgement::Violation) => ExitCode::FAILURE,
            Ok(Judgement::Unknown) => ExitCode::from(COULD_NOT_TELL),
            Err(error) => {
                output::complain(&format!("{error:#}"));
                ExitCode::from(COULD_NOT_TELL)
            }
        }
    }

    async fn judge(&self) -> anyhow::Result<Judgement> {
        let input = Input::read(&self.filename);
        if !input.problems.is_empty() {
            bail!("{}", input.problems.join("; "));
        }
        if input.policies.is_empty() && !self.filename.is_empty() {
            bail!("the files given with -f hold no TagPolicy of lbsteward.io/v1");
        }
        let client = client::connect().await?;
        let namespace = self.namespace.as_deref().filter(|_| !self.all_namespaces);
        let policies = input
            .policies
            .into_iter()
            .map(|policy| policy.object)
            .collect();
        let objects =
            ClusterObjects::read(&client, namespace, policies, self.platform.given()).await?;
        let readings = self.read_cloud(&client, &objects).await?;
        let rows: Vec<Row> = objects
            .services
            .iter()
            .map(|service| objects.judge(service, service.uid().and_then(|uid| readings.get(&uid))))
            .collect();
        output::print(self.output.render(&rows)?)?;

        let mut worst = rows.iter().map(|row| row.result).max().unwrap_or_default();
        for policy in objects.cluster.policies.iter() {
            if let Some(problem) = policy
                .problem
                .as_ref()
                .filter(|_| objects.is_concerned_by(policy))
            {
                output::complain(&format!(
                    "TagPolicy {} is broken: {}",
                    policy.name, problem.message
                ));
                worst = Judgement::Unknown;
            }
        }
        if objects.cluster.policies.is_empty() {
            output::complain(
                "there is no TagPolicy, so only drift was looked for; pass some with -f",
            );
        }
        Ok(worst)
    }

    /// By the UID of the Service.
    async fn read_cloud(
        &self,
        client: &kube::Client,
        objects: &ClusterObjects,
    ) -> anyhow::Result<HashMap<String, Reading>> {
        let (platform, mut readings) = (objects.cluster.platform, HashMap::new());
        let lookups: Vec<Lookup> = objects
            .services
            .iter()
            .filter_map(|service| platform.profile().lookup(service))
            .collect();
        if lookups.is_empty() {
            return Ok(readings);
        }
        let infrastructure = objects.infrastructure.as_ref();
        let connecting = self
            .cloud
            .connect(platform, client, infrastructure, Box::new(|_, _| ()));
        let Some(cloud) = connecting.await? else {
            return Ok(readings);
        };
        // It draws on stderr, and only on a terminal.
        let progress = ProgressBar::new(lookups.len() as u64);
        progress.tick();
        for lookups in lookups.chunks(STEP) {
            let uids = lookups.iter().map(|it| it.frontend.uid.clone());
            readings.extend(uids.zip(cloud.read(lookups).await));
            progress.inc(lookups.len() as u64);
        }
        progress.finish_and_clear();
        Ok(readings)
    }
}
