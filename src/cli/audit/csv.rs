//! An audit as CSV. The columns are a public contract, and new ones go last.

use lbsteward_core::audit::Row;

use super::table::{keys, text};
use crate::cli::output::inert;

pub fn render(rows: &[Row]) -> anyhow::Result<Vec<u8>> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    csv.write_record([
        "namespace",
        "service",
        "ingressController",
        "address",
        "loadBalancer",
        "type",
        "scope",
        "result",
        "missing",
        "wrong",
        "drifted",
        "notes",
        "kind",
        "name",
        "declaredScope",
        "policies",
        "findings",
    ])?;
    for row in rows {
        let cells = [
            row.namespace.clone(),
            text(row.service.as_ref()),
            text(row.ingress_controller.as_ref()),
            text(row.address.as_ref()),
            text(row.load_balancer.as_ref()),
            text(row.balancer_kind.as_ref()),
            text(row.scope),
            row.result.to_string(),
            keys(&row.missing),
            keys(&row.wrong),
            keys(&row.drifted),
            row.notes.join(". "),
            row.kind.clone(),
            row.name.clone(),
            text(row.declared_scope),
            keys(&row.policies),
            serde_json::to_string(&row.findings)?,
        ];
        csv.write_record(cells.map(|cell| as_text(&cell)))?;
    }
    Ok(csv.into_inner()?)
}

/// A spreadsheet runs a cell that starts like a formula, and AWS allows keys that do.
fn as_text(cell: &str) -> String {
    let quote = if cell.trim_start().starts_with(['=', '+', '-', '@']) {
        "'"
    } else {
        ""
    };
    format!("{quote}{}", inert(cell))
}
