//! Formats the rows of an audit as CSV. The columns are a public contract, so add new columns at
//! the end.

use lbsteward_core::audit::Row;

use super::table::keys;
use crate::cli::{
    listeners::{self, ListLength},
    output::{self, text},
};

pub fn render(rows: &[Row]) -> anyhow::Result<Vec<u8>> {
    let header = [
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
        "listeners",
        "exceptions",
        "cluster",
        "account",
        "region",
        "takenAt",
    ];
    let record = |row: &Row| {
        anyhow::Ok([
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
            listeners::summary(row, ListLength::Whole),
            Vec::from_iter(row.exceptions.iter().map(ToString::to_string)).join(". "),
            text(row.origin.cluster.as_ref()),
            text(row.origin.account.as_ref()),
            text(row.origin.region.as_ref()),
            text(row.origin.taken_at.as_ref().map(|it| it.0)),
        ])
    };
    let records = anyhow::Result::<Vec<_>>::from_iter(rows.iter().map(record))?;
    output::csv(header, records.into_iter())
}
