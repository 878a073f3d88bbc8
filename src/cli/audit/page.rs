//! An audit as one self-contained page.

use std::{cmp::Reverse, collections::BTreeMap};

use lbsteward_core::{
    api::Scope,
    audit::{Judgement, Row},
    platform::PlatformSetup,
    text::inert,
};
use minijinja::{Environment, Value, escape_formatter};
use serde::Serialize;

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
    let public: Vec<&Row> = report
        .rows
        .iter()
        .filter(|it| it.scope.or(it.declared_scope) == Some(Scope::External))
        .collect();
    let mut templates = Environment::new();
    templates.set_formatter(|out, state, value| match value.as_str() {
        // A safe value is markup that the template itself has made.
        Some(text) if !value.is_safe() => escape_formatter(out, state, &Value::from(inert(text))),
        _ => escape_formatter(out, state, value),
    });
    // The name's ending turns escaping on.
    templates.add_template("page.html", include_str!("page.html"))?;
    let values = serde_json::json!({
        "report": report, "total": total, "namespaces": namespaces, "largest": largest, "public": public, "version": env!("CARGO_PKG_VERSION"),
    });
    Ok(templates
        .get_template("page.html")?
        .render(minijinja::value::Serde(values))?)
}
