//! Formats an audit as a table for a terminal. Notes, policy exceptions and the totals follow the
//! table.

use std::collections::BTreeSet;

use lbsteward_core::audit::ComplianceResult;

use super::page::Report;
use crate::cli::{
    listeners::{self, ListLength},
    output::{self, cell, escape_invisible, text},
};

/// Joins keys with commas. This is unambiguous, because a valid tag key contains no comma.
pub fn keys(keys: &BTreeSet<String>) -> String {
    keys.iter()
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join(", ")
}

pub fn render(
    Report {
        rows,
        platform,
        skipped_orphans,
        ..
    }: &Report,
) -> String {
    // Skip the rows that describe the whole cluster. The command prints their notes to stderr.
    let rows = Vec::from_iter(rows.iter().filter(|it| !it.is_of_cluster()));
    let mut table = output::table(&[
        "NAMESPACE",
        "OBJECT",
        "RESULT",
        "LOAD BALANCER",
        "TYPE",
        "SCOPE",
        "MISSING",
        "WRONG",
        "DRIFTED",
        "LISTENERS",
    ]);
    let mut notes = String::new();
    for row in &rows {
        let name = platform
            .zip(row.load_balancer.as_deref())
            .map(|(platform, id)| (platform.profile().short_id)(id));
        let object = format!("{}/{}", row.kind, row.name);
        table.add_row([
            cell(row.namespace.clone()),
            cell(object.clone()),
            cell(row.result.to_string()).fg(output::color(row.result)),
            cell(text(name)),
            cell(text(row.balancer_kind.as_ref())),
            cell(text(row.scope)),
            cell(keys(&row.missing)),
            cell(keys(&row.wrong)),
            cell(keys(&row.drifted)),
            cell(listeners::summary(row, ListLength::Brief)),
        ]);
        let exceptions = row.exceptions.iter().map(ToString::to_string);
        let lines = row.notes.iter().cloned().chain(exceptions).map(|note| {
            escape_invisible(format!("{}/{object}: {note}", row.namespace).trim_start_matches('/'))
                + "\n"
        });
        notes.extend(lines);
    }
    if *skipped_orphans {
        notes += "The cloud was not searched for orphaned resources; pass --all to include them.\n";
    }
    let count = |result| rows.iter().filter(|row| row.result == result).count();
    let [compliant, violating, unknown] = [
        ComplianceResult::Compliant,
        ComplianceResult::Violation,
        ComplianceResult::Unknown,
    ]
    .map(count);
    format!(
        "{}\n\n{notes}{compliant} compliant, {violating} in violation, {unknown} unknown\n",
        table.trim_fmt()
    )
}
