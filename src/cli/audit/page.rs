//! Renders one or several audits as a self-contained HTML page, using the template `page.html`.
//! Apart from its heading and caveats, the page uses only what the rows hold in the JSON output.
//! That lets `lbsteward report` render the same page from saved audits.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use lbsteward_core::{
    api::ListenerBasis,
    audit::{AuditOrigin, ComplianceResult, Exemption, OpenPort, PublicClients, Row},
    platform::PlatformSetup,
    site::SiteSettings,
    text::escape_invisible,
};
use minijinja::{Environment, Value, escape_formatter};
use serde::Serialize;
use serde_json::json;

use super::picture::{self, ListenerResult};

/// The input of every output format. JSON and CSV use only `rows`.
#[derive(Default, Serialize)]
pub struct Report {
    /// The labels and values at the top of the page, such as the time and the cluster.
    pub heading: Vec<(&'static str, String)>,
    #[serde(skip)]
    pub rows: Vec<Row>,
    /// The table needs the platform to shorten load balancer IDs. `None` for merged audits.
    #[serde(skip)]
    pub platform: Option<PlatformSetup>,
    /// True if the cloud was not searched for orphaned resources.
    pub skipped_orphans: bool,
    /// True if the rows were merged from saved audits. The page then shows the cluster of each row.
    pub is_fleet: bool,
    /// Notes about what the report does not cover.
    pub caveats: Vec<String>,
}

/// The number of load balancers with each result, in a namespace, a cluster or the whole report.
#[derive(Default, Serialize)]
struct Totals<'a> {
    /// `origin` and `namespace` are copied from the group's last row, to label the group.
    origin: Option<&'a AuditOrigin>,
    namespace: &'a str,
    /// The worst result of all the rows, including the rows that describe a whole cluster and not a
    /// load balancer.
    result: ComplianceResult,
    /// True if a row that describes a whole cluster reports that its audit is incomplete.
    is_incomplete: bool,
    compliant: usize,
    violation: usize,
    unknown: usize,
    /// The total number of load balancers.
    all: usize,
}

impl<'a> Totals<'a> {
    fn add(&mut self, row: &'a Row) {
        (self.origin, self.namespace) = (Some(&row.origin), &row.namespace);
        self.result = self.result.max(row.result);
        if row.is_of_cluster() {
            self.is_incomplete |= row.result != ComplianceResult::Compliant;
            return;
        }
        self.all += 1;
        match row.result {
            ComplianceResult::Compliant => self.compliant += 1,
            ComplianceResult::Violation => self.violation += 1,
            ComplianceResult::Unknown => self.unknown += 1,
        }
    }
}

/// Groups the rows by `key`, and returns the totals of each group. The group with the most
/// violations comes first.
fn totals<'a, K: Ord>(
    rows: impl IntoIterator<Item = &'a Row>,
    key: impl Fn(&'a Row) -> K,
) -> Vec<Totals<'a>> {
    let mut groups = BTreeMap::<K, Totals>::new();
    for row in rows {
        groups.entry(key(row)).or_default().add(row);
    }
    let mut all = Vec::from_iter(groups.into_values());
    all.sort_by_key(|it| Reverse((it.violation, it.is_incomplete, it.unknown, it.all)));
    all
}

pub fn render(report: &Report) -> anyhow::Result<String> {
    // A "gap" is a row that says that the audit of a whole cluster is incomplete.
    let (mut gaps, rows): (Vec<&Row>, Vec<&Row>) =
        report.rows.iter().partition(|it| it.is_of_cluster());
    gaps.retain(|it| it.result != ComplianceResult::Compliant);
    let total = totals(&report.rows, |_| ()).pop().unwrap_or_default();
    let clusters = totals(&report.rows, |it| &it.origin.cluster);
    let namespaces = totals(rows.iter().copied(), |it| {
        (&it.origin.cluster, &it.namespace)
    });
    let by_row = Vec::from_iter(rows.iter().map(|it| it.open_ports()));
    let mut templates = Environment::new();
    templates.set_formatter(|out, state, value| match value.as_str() {
        // Escape invisible characters in every string except "safe" values, which are markup that
        // the template itself produced.
        Some(text) if !value.is_safe() => {
            escape_formatter(out, state, &Value::from(escape_invisible(text)))
        }
        _ => escape_formatter(out, state, value),
    });
    // The `.html` extension makes minijinja escape HTML.
    templates.add_template("page.html", include_str!("page.html"))?;
    let values = json!({
        "report": report,
        "rows": rows,
        "gaps": gaps,
        "total": total,
        "clusters": clusters,
        "namespaces": namespaces,
        "reach": reach(&by_row),
        "listeners": by_row,
        "exceptions": exceptions(&rows),
        "version": env!("CARGO_PKG_VERSION"),
    });
    Ok(templates
        .get_template("page.html")?
        .render(minijinja::value::Serde(values))?)
}

/// Returns the template's data for the diagram and the table of public listeners. A listener counts
/// as public unless its load balancer is known to be internal. `by_row` holds the listeners of each
/// row.
fn reach(by_row: &[Vec<OpenPort>]) -> serde_json::Value {
    // A row does not record the `--internal-ranges` of its audit, so the default ranges are used.
    // Sources inside those ranges do not count as public. That is safe, because the default ranges
    // are all private networks.
    let site = SiteSettings::default();
    let (mut public, mut internal) = (Vec::new(), Vec::new());
    for open_port in by_row.iter().flatten() {
        match open_port.public_clients(&site) {
            Some(clients) => public.push((clients, open_port)),
            None => internal.push(ListenerResult::of(open_port)),
        }
    }
    public.sort_by_cached_key(|(clients, it)| {
        (
            ListenerResult::of(it),
            clients.clone(),
            &it.cluster,
            &it.namespace,
        )
    });
    let count = |is_it: fn(&PublicClients) -> bool| public.iter().filter(|it| is_it(&it.0)).count();
    let has_basis = |basis| public.iter().any(|it| it.1.basis == Some(basis));
    let in_doubt = (public.iter().filter(|it| it.1.doubt().is_some()))
        .map(|(_, it)| (&it.cluster, &it.namespace, &it.kind, &it.name));
    json!({
        "bands": picture::bands(&public),
        "table": Vec::from_iter(public.iter().map(|it| (ListenerResult::of(it.1), it.1))),
        "marks": Vec::from_iter(public.iter().map(|it| ListenerResult::of(it.1))),
        "to_anyone": count(|it| *it == PublicClients::Anyone),
        "to_listed": count(|it| matches!(it, PublicClients::Ranges(_) | PublicClients::Nobody)),
        "in_doubt": BTreeSet::from_iter(in_doubt).len(),
        "is_read": has_basis(ListenerBasis::ReadBack),
        "is_declared": has_basis(ListenerBasis::Declared),
        "internal": internal,
    })
}

/// A policy exception in one cluster, with the objects that use it.
#[derive(Serialize)]
struct ExceptionUse<'a> {
    cluster: Option<&'a str>,
    exemption: &'a Exemption,
    /// A description of what the exception covers.
    extent: String,
    objects: Vec<String>,
}

/// Returns each exception of each cluster, with the objects that use it. The exception that expires
/// first comes first, and those that never expire come last.
fn exceptions<'a>(rows: &[&'a Row]) -> Vec<ExceptionUse<'a>> {
    let mut all = BTreeMap::new();
    for row in rows {
        let cluster = row.origin.cluster.as_deref();
        for it in &row.exceptions {
            let expiry = it.exception.expires.as_ref().map(|at| at.0);
            let entry = all
                .entry((expiry.is_none(), expiry, it.to_string(), cluster))
                .or_insert_with(|| ExceptionUse {
                    cluster,
                    exemption: it,
                    extent: it.exception.extent(),
                    objects: Vec::new(),
                });
            entry.objects.push(format!("{} {}", row.kind, row.name));
        }
    }
    all.into_values().collect()
}
