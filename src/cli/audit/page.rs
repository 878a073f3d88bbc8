//! One audit, or several, as one self-contained page. Below its heading, the page is drawn only from what the JSON of the rows holds.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use lbsteward_core::{
    api::ListenerBasis,
    audit::{AuditOrigin, Exemption, Judgement, Opening, PublicClients, Row},
    platform::PlatformSetup,
    site::Site,
    text::inert,
};
use minijinja::{Environment, Value, escape_formatter};
use serde::Serialize;
use serde_json::json;

use super::picture::{self, Mark};

#[derive(Default, Serialize)]
pub struct Report {
    /// When, and of what.
    pub heading: Vec<(&'static str, String)>,
    #[serde(skip)]
    pub rows: Vec<Row>,
    #[serde(skip)]
    pub platform: Option<PlatformSetup>,
    /// The cloud was not searched for what the cluster has left behind.
    pub skipped_orphans: bool,
    /// The rows come from stored audits, so the page names the cluster of each.
    pub is_fleet: bool,
    pub caveats: Vec<String>,
}

#[derive(Default, Serialize)]
struct Totals<'a> {
    origin: Option<&'a AuditOrigin>,
    namespace: &'a str,
    /// The worst of its rows, also of those that are no load balancers.
    result: Judgement,
    is_incomplete: bool,
    compliant: usize,
    violation: usize,
    unknown: usize,
    all: usize,
}

impl<'a> Totals<'a> {
    fn add(&mut self, row: &'a Row) {
        (self.origin, self.namespace) = (Some(&row.origin), &row.namespace);
        self.result = self.result.max(row.result);
        if row.is_of_cluster() {
            self.is_incomplete |= row.result != Judgement::Compliant;
            return;
        }
        self.all += 1;
        match row.result {
            Judgement::Compliant => self.compliant += 1,
            Judgement::Violation => self.violation += 1,
            Judgement::Unknown => self.unknown += 1,
        }
    }
}

/// Returns the totals for each value of `key`. The worst come first.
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
    let (mut gaps, rows): (Vec<&Row>, Vec<&Row>) =
        report.rows.iter().partition(|it| it.is_of_cluster());
    gaps.retain(|it| it.result != Judgement::Compliant);
    let total = totals(&report.rows, |_| ()).pop().unwrap_or_default();
    let clusters = totals(&report.rows, |it| &it.origin.cluster);
    let namespaces = totals(rows.iter().copied(), |it| {
        (&it.origin.cluster, &it.namespace)
    });
    let by_row = Vec::from_iter(rows.iter().map(|it| it.openings()));
    let mut templates = Environment::new();
    templates.set_formatter(|out, state, value| match value.as_str() {
        // A safe value is markup that the template itself has made.
        Some(text) if !value.is_safe() => escape_formatter(out, state, &Value::from(inert(text))),
        _ => escape_formatter(out, state, value),
    });
    // The name's ending turns escaping on.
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

/// Returns the picture and the table of the listeners that are not known to be internal.
fn reach(by_row: &[Vec<Opening>]) -> serde_json::Value {
    // A row does not hold the internal ranges of its audit. Under the default ones, only private networks are left out.
    let site = Site::default();
    let (mut public, mut internal) = (Vec::new(), Vec::new());
    for opening in by_row.iter().flatten() {
        match opening.public_clients(&site) {
            Some(clients) => public.push((clients, opening)),
            None => internal.push(Mark::of(opening)),
        }
    }
    public.sort_by_cached_key(|(clients, it)| {
        (Mark::of(it), clients.clone(), &it.cluster, &it.namespace)
    });
    let count = |is_it: fn(&PublicClients) -> bool| public.iter().filter(|it| is_it(&it.0)).count();
    let has_basis = |basis| public.iter().any(|it| it.1.basis == Some(basis));
    let in_doubt = (public.iter().filter(|it| it.1.doubt().is_some()))
        .map(|(_, it)| (&it.cluster, &it.namespace, &it.kind, &it.name));
    json!({
        "bands": picture::bands(&public),
        "table": Vec::from_iter(public.iter().map(|it| (Mark::of(it.1), it.1))),
        "marks": Vec::from_iter(public.iter().map(|it| Mark::of(it.1))),
        "to_anyone": count(|it| *it == PublicClients::Anyone),
        "to_listed": count(|it| matches!(it, PublicClients::Ranges(_) | PublicClients::Nobody)),
        "in_doubt": BTreeSet::from_iter(in_doubt).len(),
        "is_read": has_basis(ListenerBasis::ReadBack),
        "is_declared": has_basis(ListenerBasis::Declared),
        "internal": internal,
    })
}

/// One exception of one cluster.
#[derive(Serialize)]
struct ExceptionUse<'a> {
    cluster: Option<&'a str>,
    exemption: &'a Exemption,
    /// What it is written for.
    extent: String,
    objects: Vec<String>,
}

/// Returns each exception once, with the objects that use it. The first to expire comes first.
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
