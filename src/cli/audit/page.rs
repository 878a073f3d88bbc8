//! An audit as one self-contained page. The page is drawn only from what the JSON of its rows holds.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use lbsteward_core::{
    api::ListenerBasis,
    audit::{Exemption, Judgement, Opening, PublicClients, Row},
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
    pub rows: Vec<Row>,
    #[serde(skip)]
    pub platform: Option<PlatformSetup>,
    /// Whether the cloud was searched for what the cluster has left behind.
    pub has_orphans: bool,
    /// What could not be told.
    pub gaps: Vec<String>,
    pub caveats: Vec<String>,
}

#[derive(Default, Serialize)]
struct Totals<'a> {
    namespace: &'a str,
    compliant: usize,
    violation: usize,
    unknown: usize,
    all: usize,
}

impl Totals<'_> {
    fn add(&mut self, row: &Row) {
        self.all += 1;
        match row.result {
            Judgement::Compliant => self.compliant += 1,
            Judgement::Violation => self.violation += 1,
            Judgement::Unknown => self.unknown += 1,
        }
    }
}

pub fn render(report: &Report) -> anyhow::Result<String> {
    let (mut total, mut by_namespace) = (Totals::default(), BTreeMap::new());
    for row in &report.rows {
        total.add(row);
        by_namespace
            .entry(&row.namespace)
            .or_insert_with(|| Totals {
                namespace: &row.namespace,
                ..Totals::default()
            })
            .add(row);
    }
    let mut namespaces: Vec<Totals> = by_namespace.into_values().collect();
    namespaces.sort_by_key(|it| Reverse((it.violation, it.unknown, it.all)));
    let largest = namespaces.iter().map(|it| it.all).max();
    let by_row = Vec::from_iter(report.rows.iter().map(Row::openings));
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
        "total": total,
        "namespaces": namespaces,
        "largest": largest,
        "reach": reach(&by_row),
        "listeners": by_row,
        "exceptions": exceptions(&report.rows),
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
    public.sort_by_cached_key(|(clients, it)| (Mark::of(it), clients.clone(), &it.namespace));
    let count = |is_it: fn(&PublicClients) -> bool| public.iter().filter(|it| is_it(&it.0)).count();
    let has_basis = |basis| public.iter().any(|it| it.1.basis == Some(basis));
    let in_doubt = (public.iter().filter(|it| it.1.doubt().is_some()))
        .map(|(_, it)| (&it.namespace, &it.kind, &it.name));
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

/// Returns each exception once, with what it is written for and the objects that use it. The first to expire comes first.
fn exceptions(rows: &[Row]) -> Vec<(&Exemption, String, Vec<String>)> {
    let mut all = BTreeMap::new();
    for row in rows {
        for it in &row.exceptions {
            let expiry = it.exception.expires.as_ref().map(|at| at.0);
            let entry = all
                .entry((expiry.is_none(), expiry, it.to_string()))
                .or_insert_with(|| (it, it.exception.extent(), Vec::new()));
            entry.2.push(format!("{} {}", row.kind, row.name));
        }
    }
    all.into_values().collect()
}
