//! The flags and the main steps of `lbsteward audit`. The command checks every load balancer of a
//! cluster, optionally searches the cloud for orphaned resources, and prints a report.

use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use k8s_openapi::jiff::Timestamp;
use lbsteward_core::audit::{AuditOrigin, ComplianceResult, Row};

use super::{format::Format, orphans, page::Report};
use crate::{
    cli::{
        live::LiveCluster,
        output,
        survey::{Survey, SurveyFlags},
    },
    cloud::Account,
};

/// Check every load balancer in the cloud against the policies, without changing anything
///
/// For each load balancer, the report shows missing, wrong and drifted tags, the listeners, and the
/// policy exceptions that apply.
///
/// This command needs only read permissions. It works without the operator and its CRDs.
///
/// Exits 0 if everything complies, and 1 if there are violations. Exits 2 if there is no violation
/// but some result is unknown. Also exits 2, whatever was found, if the audit is incomplete, for
/// example because a policy is invalid or Ingresses could not be listed.
#[derive(clap::Args)]
pub struct Audit {
    /// The output format
    #[arg(
        short,
        long,
        env = "LBSTEWARD_OUTPUT",
        value_enum,
        default_value = "table"
    )]
    output: Format,
    /// Also search AWS for orphans: load balancers, target groups and security groups that were
    /// created for this cluster and are no longer used
    #[arg(long, env = "LBSTEWARD_ALL")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    all: bool,
    /// With --all, do not report a resource as an orphan until it is this old
    #[arg(
        long,
        env = "LBSTEWARD_ORPHAN_AGE",
        default_value = "1h",
        value_name = "DURATION"
    )]
    #[arg(value_parser = humantime::parse_duration)]
    orphan_age: Duration,
    /// The cluster name to show in the output [default: the name of the kubeconfig context, or else
    /// the cluster's ID]
    #[arg(long, env = "LBSTEWARD_CLUSTER_NAME", value_name = "NAME")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    cluster_name: Option<String>,
    #[command(flatten)]
    survey: SurveyFlags,
}

impl Audit {
    pub async fn execute(self) -> anyhow::Result<ComplianceResult> {
        let Survey {
            live,
            rows,
            mut gaps,
        } = self.survey.read().await?;
        let mut report = Report {
            rows,
            platform: Some(live.snapshot.cluster.platform),
            skipped_orphans: !self.all,
            ..Report::default()
        };
        if self.all {
            match orphans::find(&live, self.orphan_age).await {
                Ok(found) => {
                    report.caveats = orphans::caveats(&found);
                    report.rows.extend(found.rows);
                }
                Err(error) => gaps.push(format!(
                    "could not determine what the cluster has left behind: {error:#}"
                )),
            }
        }
        if live.with_input.is_empty() {
            report.caveats.push("there is no TagPolicy or ExposurePolicy, so only drift was checked; pass policies with -f".to_owned());
        }
        if !gaps.is_empty() {
            // An audit that is saved to a file has no exit code, so an extra row records that it is
            // incomplete.
            report
                .rows
                .push(Row::of_cluster(ComplianceResult::Unknown, gaps.clone()));
        }
        // The table does not show the cloud account, so the calls that identify the account are
        // skipped for that format.
        if !matches!(self.output, Format::Table) {
            let account = match live.cloud().await {
                Ok(Some(cloud)) => cloud.identity().await,
                Ok(None) | Err(_) => Account::default(),
            };
            let origin = self.origin(&live, &account);
            report.heading = heading(&live, &origin, account);
            for row in &mut report.rows {
                row.origin = origin.clone();
            }
        }
        output::print(self.output.render(&report)?)?;
        report
            .caveats
            .iter()
            .chain(&gaps)
            .for_each(|it| output::complain(it));
        // An incomplete audit may be missing rows, so it exits as unknown even if it found
        // violations.
        if !gaps.is_empty() {
            return Ok(ComplianceResult::Unknown);
        }
        Ok(report
            .rows
            .iter()
            .map(|row| row.result)
            .max()
            .unwrap_or_default())
    }

    /// Returns the cluster name, account, region and time that each row records.
    fn origin(&self, live: &LiveCluster, account: &Account) -> AuditOrigin {
        // `aws eks update-kubeconfig` uses the cluster's ARN as the context name. Keep only the
        // cluster name from it, because the account and the region have their own fields.
        let context = || Some(live.context_name()?.rsplit(":cluster/").next()?.to_owned());
        let names = [
            self.cluster_name.clone().or_else(context),
            account.cluster_id.clone(),
        ];
        let name = names.into_iter().flatten().find(|it| !it.is_empty());
        AuditOrigin {
            cluster: Some(name.unwrap_or_else(|| live.server.clone())),
            account: account.id.clone(),
            region: account.region.clone(),
            taken_at: Timestamp::from_second(Timestamp::now().as_second())
                .ok()
                .map(Into::into),
        }
    }
}

/// Returns the labels and values at the top of the HTML report.
fn heading(
    live: &LiveCluster,
    origin: &AuditOrigin,
    account: Account,
) -> Vec<(&'static str, String)> {
    let snapshot = &live.snapshot;
    let taken = origin.taken_at.as_ref();
    let known = [
        (
            "Taken",
            taken.map(|it| it.0.strftime("%F %T UTC").to_string()),
        ),
        ("Cluster", origin.cluster.clone()),
        ("API server", Some(live.server.clone())),
        ("Platform", Some(snapshot.cluster.platform.to_string())),
        ("Cluster ID", account.cluster_id),
        ("Account", Some(account.id.unwrap_or("not read".to_owned()))),
        ("Region", account.region),
        ("Resource group", account.resource_group),
    ];
    let known = known.into_iter();
    let mut heading = Vec::from_iter(known.filter_map(|(label, value)| Some((label, value?))));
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
    heading
}
