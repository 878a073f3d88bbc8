//! The audit's flags and steps.

use std::{path::PathBuf, sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;
use lbsteward_core::audit::Judgement;

use super::{format::Format, orphans, page::Report};
use crate::cli::{
    input::Input,
    live::{Live, LiveFlags},
    output,
};

/// Check every load balancer against policy and the cloud, changing nothing
///
/// Needs only read permissions, and neither the operator nor its CRDs. Exits 0 if everything
/// complies, and 1 on violations. It exits 2 if it is incomplete, or if there is no violation but it could not tell
/// for some load balancer.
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
    /// Also look for what the cluster has left behind in the cloud
    #[arg(long, env = "LBSTEWARD_ALL")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    all: bool,
    /// With --all: name nothing younger than this as left behind
    #[arg(
        long,
        env = "LBSTEWARD_ORPHAN_AGE",
        default_value = "1h",
        value_name = "DURATION"
    )]
    #[arg(value_parser = humantime::parse_duration)]
    orphan_age: Duration,
    #[command(flatten)]
    live: LiveFlags,
}

impl Audit {
    pub async fn execute(self) -> anyhow::Result<Judgement> {
        let input = Input::read_whole(&self.filename)?;
        anyhow::ensure!(
            input.has_policy() || self.filename.is_empty(),
            "the files given with -f hold no TagPolicy or ExposurePolicy of lbsteward.io/v1"
        );
        let mut live = self.live.read(&input).await?;
        live.snapshot.cluster.policies = Arc::new(live.with_input.enforcing());
        let mut report = Report {
            platform: Some(live.snapshot.cluster.platform),
            has_orphans: self.all,
            ..Report::default()
        };
        if let Err(error) = live.add_catalog().await {
            report.gaps.push(format!(
                "could not tell of Ingresses and Gateways: {error:#}"
            ));
        }
        live.add_controller_errors().await;
        report.rows = live.snapshot.rows(&live.read_cloud().await?);
        if self.all {
            match orphans::find(&live, self.orphan_age).await {
                Ok(found) => {
                    report.caveats = orphans::caveats(&found);
                    report.rows.extend(found.rows);
                }
                Err(error) => report.gaps.push(format!(
                    "could not tell what the cluster has left behind: {error:#}"
                )),
            }
        }
        if live.with_input.is_empty() {
            report.caveats.push("there is no TagPolicy or ExposurePolicy, so only drift was looked for; pass some with -f".to_owned());
        }
        report.gaps.extend(live.broken());
        if matches!(self.output, Format::Html) {
            report.heading = heading(&live).await?;
        }
        output::print(self.output.render(&report)?)?;
        report
            .caveats
            .iter()
            .chain(&report.gaps)
            .for_each(|it| output::complain(it));
        // An audit that is incomplete as a whole may lack rows, so its exit code says that first.
        if !report.gaps.is_empty() {
            return Ok(Judgement::Unknown);
        }
        Ok(report
            .rows
            .iter()
            .map(|row| row.result)
            .max()
            .unwrap_or_default())
    }
}

async fn heading(live: &Live<'_>) -> anyhow::Result<Vec<(&'static str, String)>> {
    let snapshot = &live.snapshot;
    let mut heading = vec![
        ("Taken", Timestamp::now().strftime("%F %T UTC").to_string()),
        ("Cluster", live.server.clone()),
        ("Platform", snapshot.cluster.platform.to_string()),
    ];
    if let Some(cloud) = live.cloud().await? {
        heading.extend(cloud.identity().await);
    }
    let policies: Vec<String> = live
        .with_input
        .headers()
        .map(|it| it.id.to_string())
        .collect();
    heading.push((
        "Namespaces",
        snapshot.only_namespace.clone().unwrap_or("all".to_owned()),
    ));
    heading.push((
        "Policies",
        if policies.is_empty() {
            "none".to_owned()
        } else {
            policies.join(", ")
        },
    ));
    Ok(heading)
}
