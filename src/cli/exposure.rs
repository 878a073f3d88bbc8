//! `lbsteward exposure` lists the listeners of every load balancer, and who can connect to each.
//! Each row of the output is an `OpenPort`: either one listener, or a placeholder for an object's
//! listeners that could not be determined.

use std::{collections::BTreeMap, net::IpAddr};

use lbsteward_core::{
    access::abbreviated_list,
    api::Exception,
    audit::{Client, ComplianceResult, OpenPort, Row},
    platform::PlatformSetup,
};

use super::{
    listeners::{self, ListLength, or_unknown},
    output::{self, cell, counted, text},
    survey::{Survey, SurveyFlags},
};

/// List the listeners of every load balancer, and who can connect to them
///
/// Each row shows a listener's port, its allowed sources, its minimum TLS version, and the policy
/// exception that allows it, if any. Anything that cannot be determined is listed as unknown, and
/// is never assumed to be closed.
///
/// This command needs only read permissions. It works without the operator and its CRDs.
///
/// Exits 0 if the list is complete, even if it is empty or shows violations. Exits 2 if rows may be
/// missing, or if the scope, port or sources of a row are unknown.
#[derive(clap::Args)]
pub struct Exposure {
    /// Show only the listeners that this IP address can reach
    ///
    /// An address outside --internal-ranges is assumed not to reach any internal load balancer.
    #[arg(long, env = "LBSTEWARD_FROM", value_name = "IP")]
    from: Option<IpAddr>,
    /// Show only the listeners on this port
    #[arg(long, env = "LBSTEWARD_PORT", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// The output format
    #[arg(
        short,
        long,
        env = "LBSTEWARD_OUTPUT",
        value_enum,
        default_value = "table"
    )]
    output: Format,
    #[command(flatten)]
    survey: SurveyFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
}

impl Exposure {
    pub async fn execute(self) -> anyhow::Result<ComplianceResult> {
        let Survey {
            live,
            rows,
            mut gaps,
        } = self.survey.read().await?;
        let (cluster, from, port) = (&live.snapshot.cluster, self.from, self.port);
        let mut open_ports = Vec::from_iter(rows.iter().flat_map(Row::open_ports));
        open_ports.retain(|it| it.may_admit(Client { from, port }, &cluster.site));
        output::print(match self.output {
            Format::Table => table(&open_ports, cluster.platform).into_bytes(),
            Format::Json => output::json(&open_ports)?.into_bytes(),
            Format::Csv => csv(&open_ports)?,
        })?;
        if cluster.policies.exposure.is_empty() {
            output::complain(
                "there is no ExposurePolicy, so only drift counts as a violation; pass one with -f",
            );
        }
        // Only AWS has `reads_listeners`, and `audit --all` finds orphans only there.
        if cluster.platform.profile().reads_listeners {
            output::complain(
                "orphaned load balancers, which no object uses any more, are not listed; audit --all looks for those",
            );
        }
        gaps.extend(unknown_causes(&open_ports));
        gaps.iter().for_each(|it| output::complain(it));
        // The result only selects the exit code. `Compliant` means that the list is complete.
        Ok(match gaps.is_empty() {
            true => ComplianceResult::Compliant,
            false => ComplianceResult::Unknown,
        })
    }
}

/// Returns messages about the listeners whose scope, port or sources are unknown. Objects with the
/// same cause share one message, because a missing permission affects every load balancer alike.
fn unknown_causes(open_ports: &[OpenPort]) -> impl Iterator<Item = String> {
    let mut by_cause = BTreeMap::<String, Vec<String>>::new();
    for it in open_ports {
        if let Some(cause) = it.doubt() {
            let object = format!("{} {}/{}", it.kind, it.namespace, it.name);
            by_cause.entry(cause).or_default().push(object);
        }
    }
    by_cause.into_iter().map(|(cause, mut objects)| {
        objects.dedup();
        format!(
            "could not determine who can reach {}: {cause}",
            abbreviated_list(objects)
        )
    })
}

fn table(open_ports: &[OpenPort], platform: PlatformSetup) -> String {
    if open_ports.is_empty() {
        return "no such listener was found\n".to_owned();
    }
    let mut table = output::table(&[
        "NAMESPACE",
        "OBJECT",
        "SCOPE",
        "PORT",
        "SOURCES",
        "MIN TLS",
        "BASIS",
        "RESULT",
        "LOAD BALANCER",
        "EXCEPTION",
    ]);
    for it in open_ports {
        let id = (it.load_balancer.as_deref()).map(|id| (platform.profile().short_id)(id));
        let mut sources = listeners::sources(it, ListLength::Whole);
        if !it.cluster_sources.is_empty() {
            sources += &format!(
                " (and from the cluster: {})",
                abbreviated_list(&it.cluster_sources)
            );
        }
        table.add_row([
            cell(it.namespace.clone()),
            cell(format!("{}/{}", it.kind, it.name)),
            cell(or_unknown(it.scope)),
            cell(listeners::port(it)),
            cell(sources),
            cell(match it.redirects {
                true => "redirects".to_owned(),
                false => text(it.min_tls.as_ref()),
            }),
            cell(text(it.basis)),
            cell(listeners::result(it)).fg(output::color(it.result)),
            cell(id.map_or(text(it.address.as_ref()), |it| it.to_string())),
            cell(text(it.exception.as_ref().map(Exception::evidence))),
        ]);
    }
    let count = |result| open_ports.iter().filter(|it| it.result == result).count();
    format!(
        "{}\n\n{}: {} compliant, {} in violation, {} unknown\n",
        table.trim_fmt(),
        counted(open_ports.len(), "row", "rows"),
        count(ComplianceResult::Compliant),
        count(ComplianceResult::Violation),
        count(ComplianceResult::Unknown),
    )
}

/// Formats the rows as CSV. The columns are a public contract, so add new columns at the end.
fn csv(open_ports: &[OpenPort]) -> anyhow::Result<Vec<u8>> {
    let header = [
        "namespace",
        "kind",
        "name",
        "scope",
        "port",
        "protocol",
        "sources",
        "clusterSources",
        "minTLS",
        "redirects",
        "basis",
        "result",
        "reasons",
        "loadBalancer",
        "address",
        "exception",
        "exceptionReason",
        "exceptionApprovedBy",
        "exceptionExpires",
        "note",
    ];
    let record = |it: &OpenPort| {
        let exception = it.exception.as_ref();
        [
            it.namespace.clone(),
            it.kind.clone(),
            it.name.clone(),
            or_unknown(it.scope),
            or_unknown(it.port),
            or_unknown(it.protocol.as_ref()),
            it.sources.join(", "),
            it.cluster_sources.join(", "),
            text(it.min_tls.as_ref()),
            it.redirects.to_string(),
            text(it.basis),
            it.result.to_string(),
            Vec::from_iter(it.reasons.iter().map(ToString::to_string)).join(", "),
            text(it.load_balancer.as_ref()),
            text(it.address.as_ref()),
            text(exception.map(Exception::extent)),
            text(exception.and_then(|it| it.reason.as_ref())),
            text(exception.and_then(|it| it.approved_by.as_ref())),
            text(exception.and_then(|it| Some(it.expires.as_ref()?.0))),
            text(it.note.as_ref()),
        ]
    };
    output::csv(header, open_ports.iter().map(record))
}
