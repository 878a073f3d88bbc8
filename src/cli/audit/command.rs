//! The audit's flags and steps.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use lbsteward_core::audit::Judgement;

use super::{format::Format, orphans, page::Report};
use crate::cli::{
    live::Live,
    output,
    survey::{Survey, SurveyFlags},
};

/// Check every load balancer against policy and the cloud, changing nothing
///
/// It shows the tags that are off, the listeners, and the exceptions that apply.
/// It needs only read permissions, and neither the operator nor its CRDs. Exits 0 if everything
/// complies, and 1 on violations. It exits 2 if it is incomplete, or if there is no violation but it could not tell
/// for some load balancer.
#[derive(clap::Args)]
pub struct Audit {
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
    survey: SurveyFlags,
}

impl Audit {
    pub async fn execute(self) -> anyhow::Result<Judgement> {
        let Survey { live, rows, gaps } = self.survey.read().await?;
        let mut report = Report {
            rows,
            gaps,
            platform: Some(live.snapshot.cluster.platform),
            has_orphans: self.all,
            ..Report::default()
        };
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
