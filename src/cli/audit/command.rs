//! The audit's flags, steps and exit codes.

use std::{path::PathBuf, process::ExitCode};

use anyhow::bail;
use indicatif::ProgressBar;
use lbsteward_core::{
    audit::{Judgement, Row, Seen},
    cloud::Reading,
    sync::ExpectedTags,
};

use super::{format::Format, gather::ClusterObjects};
use crate::{
    cli::{
        input::Input,
        options::{AwsFlags, PlatformFlag},
        output,
    },
    cloud::Cloud,
    kube::client,
    sync::{balancer, lookup},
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
    aws: AwsFlags,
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
        let seen = self.read_cloud(&client, &objects).await?;
        let rows: Vec<Row> = (objects.services.iter().zip(seen))
            .map(|(service, seen)| objects.judge(service, seen))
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

    async fn read_cloud(
        &self,
        client: &kube::Client,
        objects: &ClusterObjects,
    ) -> anyhow::Result<Vec<Seen>> {
        let mut seen = vec![Seen::NotAsked; objects.services.len()];
        let (indices, lookups): (Vec<_>, Vec<_>) = (objects.services.iter().enumerate())
            .filter_map(|(index, service)| Some((index, lookup(&ExpectedTags::located(service)?))))
            .unzip();
        if lookups.is_empty() || !objects.cluster.platform.profile().has_tag_api() {
            return Ok(seen);
        }
        let aws = self
            .aws
            .connect(client, objects.infrastructure.as_ref(), Box::new(|_, _| ()))
            .await?;
        // It draws on stderr, and only on a terminal.
        let progress = ProgressBar::new(lookups.len() as u64);
        progress.tick();
        for (indices, lookups) in indices.chunks(STEP).zip(lookups.chunks(STEP)) {
            for (&index, reading) in indices.iter().zip(aws.read(lookups).await) {
                seen[index] = plain(reading);
            }
            progress.inc(lookups.len() as u64);
        }
        progress.finish_and_clear();
        Ok(seen)
    }
}

fn plain(reading: Reading) -> Seen {
    match reading {
        Reading::Found(found) => Seen::Found {
            balancer: balancer(&found),
            unread: found.unread.first().map(|failure| failure.message.clone()),
            parts: found
                .parts
                .into_iter()
                .map(|part| (part.to_string(), part.tags))
                .collect(),
        },
        Reading::Missing(why) => Seen::Missing(why),
        Reading::NotOwned(why) => Seen::Unreadable(why),
        Reading::Failed(failure) => Seen::Unreadable(failure.message),
    }
}
