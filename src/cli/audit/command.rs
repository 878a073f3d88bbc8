//! The audit's flags and steps.

use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use k8s_openapi::jiff::Timestamp;
use lbsteward_core::audit::{AuditOrigin, Judgement, Row};

use super::{format::Format, orphans, page::Report};
use crate::{
    cli::{
        live::Live,
        output,
        survey::{Survey, SurveyFlags},
    },
    cloud::Account,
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
    /// What the rows call this cluster [default: the kubeconfig's context, else the cluster's ID]
    #[arg(long, env = "LBSTEWARD_CLUSTER_NAME", value_name = "NAME")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    cluster_name: Option<String>,
    #[command(flatten)]
    survey: SurveyFlags,
}

impl Audit {
    pub async fn execute(self) -> anyhow::Result<Judgement> {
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
                    "could not tell what the cluster has left behind: {error:#}"
                )),
            }
        }
        if live.with_input.is_empty() {
            report.caveats.push("there is no TagPolicy or ExposurePolicy, so only drift was looked for; pass some with -f".to_owned());
        }
        if !gaps.is_empty() {
            // A stored audit has no exit code, so its rows have to say that it is incomplete.
            report
                .rows
                .push(Row::of_cluster(Judgement::Unknown, gaps.clone()));
        }
        // The table does not show the account, so it is spared the calls that read it.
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
        // An audit that is incomplete as a whole may lack rows, so its exit code says that first.
        if !gaps.is_empty() {
            return Ok(Judgement::Unknown);
        }
        Ok(report
            .rows
            .iter()
            .map(|row| row.result)
            .max()
            .unwrap_or_default())
    }

    fn origin(&self, live: &Live, account: &Account) -> AuditOrigin {
        // `aws eks update-kubeconfig` names a context after the cluster's ARN, whose other parts have their own fields.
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

fn heading(live: &Live, origin: &AuditOrigin, account: Account) -> Vec<(&'static str, String)> {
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
