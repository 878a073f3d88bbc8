//! An audit as a table, JSON or CSV. The JSON fields and the CSV columns are a public contract.

use std::collections::BTreeSet;

use comfy_table::Color;
use lbsteward_core::audit::{Judgement, Row};

use super::page::{self, Report};
use crate::cli::output::{self, cell, inert};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
    Csv,
    Html,
}

impl Format {
    pub fn render(self, report: &Report) -> anyhow::Result<Vec<u8>> {
        let rows = &report.rows;
        match self {
            Self::Table => Ok(table(report).into_bytes()),
            Self::Html => Ok(page::render(report)?.into_bytes()),
            Self::Json => Ok(output::json(&rows)?.into_bytes()),
            Self::Csv => csv(rows),
        }
    }
}

fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// No valid key has a comma.
fn keys(keys: &BTreeSet<String>) -> String {
    keys.iter()
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join(", ")
}

fn table(
    Report {
        rows,
        platform,
        has_orphans,
        ..
    }: &Report,
) -> String {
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
    ]);
    let mut notes = String::new();
    for row in rows {
        let color = match row.result {
            Judgement::Compliant => Color::Green,
            Judgement::Violation => Color::Red,
            Judgement::Unknown => Color::Yellow,
        };
        let name = platform
            .zip(row.load_balancer.as_deref())
            .map(|(platform, id)| (platform.profile().short_id)(id));
        let object = format!("{}/{}", row.kind, row.name);
        table.add_row([
            cell(row.namespace.clone()),
            cell(object.clone()),
            cell(row.result.to_string()).fg(color),
            cell(text(name)),
            cell(text(row.balancer_kind.as_ref())),
            cell(text(row.scope)),
            cell(keys(&row.missing)),
            cell(keys(&row.wrong)),
            cell(keys(&row.drifted)),
        ]);
        let lines = row.notes.iter().map(|note| {
            inert(format!("{}/{object}: {note}", row.namespace).trim_start_matches('/')) + "\n"
        });
        notes.extend(lines);
    }
    if !has_orphans {
        notes +=
            "What the cluster has left behind in the cloud was not looked for; --all does that.\n";
    }
    let count = |result| rows.iter().filter(|row| row.result == result).count();
    let [compliant, violating, unknown] = [
        Judgement::Compliant,
        Judgement::Violation,
        Judgement::Unknown,
    ]
    .map(count);
    format!(
        "{}\n\n{notes}{compliant} compliant, {violating} in violation, {unknown} unknown\n",
        table.trim_fmt()
    )
}

fn csv(rows: &[Row]) -> anyhow::Result<Vec<u8>> {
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

#[cfg(test)]
mod tests {
    use lbsteward_core::platform::Platform;

    use super::*;

    #[test]
    fn the_table_names_a_load_balancer_as_its_cloud_does() {
        for (platform, id, name) in [
            (Platform::Aws, "a1b2", "a1b2"),
            (
                Platform::Aws,
                "arn:aws:elasticloadbalancing:us-east-1:1:loadbalancer/net/a1b2/0123",
                "a1b2",
            ),
            (Platform::GcpWithApi, "k8s2-tcp-a1b2", "k8s2-tcp-a1b2"),
            (
                Platform::AzureWithApi,
                "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/loadBalancers/kubernetes/frontendIPConfigurations/a1b2",
                "kubernetes/a1b2",
            ),
        ] {
            let table = table(&Report {
                rows: vec![Row {
                    load_balancer: Some(id.to_owned()),
                    ..Row::default()
                }],
                platform: Some(platform),
                ..Report::default()
            });
            assert!(table.split_whitespace().any(|it| it == name), "{table}");
        }
    }

    #[test]
    fn no_format_passes_a_character_that_reverses_text() {
        let text = || "a\u{202e}z".to_owned();
        let report = Report {
            heading: vec![("Cluster", text())],
            rows: vec![Row {
                namespace: text(),
                drifted: [text()].into(),
                tags: Some([(text(), text())].into()),
                notes: vec![text()],
                ..Row::default()
            }],
            ..Report::default()
        };
        for format in <Format as clap::ValueEnum>::value_variants() {
            let output = String::from_utf8(format.render(&report).unwrap()).unwrap();
            assert!(
                output.contains("202e") && !output.contains('\u{202e}'),
                "{output}"
            );
        }
    }

    #[test]
    fn outside_text_stays_text() {
        let rows = [Row {
            missing: ["=cmd".to_owned()].into(),
            wrong: ["@sum".to_owned()].into(),
            drifted: ["\x1b[2J\r=1".to_owned()].into(),
            ..Row::default()
        }];
        let [table, csv] = [Format::Table, Format::Csv].map(|f| {
            String::from_utf8(
                f.render(&Report {
                    rows: rows.to_vec(),
                    ..Report::default()
                })
                .unwrap(),
            )
            .unwrap()
        });
        let mut row = Row {
            name: "<script>".to_owned(),
            tags: Some([("<b>".to_owned(), "</code>".to_owned())].into()),
            ..Row::default()
        };
        row.notes.push("<img src=x>".to_owned());
        let page = page::render(&Report {
            rows: vec![row],
            ..Report::default()
        })
        .unwrap();
        assert!(
            ["&lt;script&gt;", "&lt;b&gt;=&lt;", "&lt;img"]
                .iter()
                .all(|it| page.contains(it)),
            "{page}"
        );
        assert!(csv.contains(r",'=cmd,'@sum,\u{1b}[2J\r=1,"), "{csv}");
        assert!(table.contains(r"\u{1b}[2J\r=1"), "{table}");
    }
}
