//! The output formats of `lbsteward audit` and `lbsteward report`. Each format is rendered by its
//! own module, except JSON, which is the serialized rows.

use super::{
    csv,
    page::{self, Report},
    table,
};
use crate::cli::output;

/// The values of `audit --output`.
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
            Self::Table => Ok(table::render(report).into_bytes()),
            Self::Html => Ok(page::render(report)?.into_bytes()),
            Self::Json => Ok(output::json(&rows)?.into_bytes()),
            Self::Csv => csv::render(rows),
        }
    }
}

#[cfg(test)]
mod tests {
    use lbsteward_core::{
        api::Exception,
        audit::{Exemption, Row},
        platform::Platform,
    };

    use super::*;

    #[test]
    fn the_table_shortens_a_load_balancer_id_to_its_name() {
        for (platform, id, name) in [
            (Platform::Aws, "a1b2", "a1b2"),
            (
                Platform::Aws,
                "arn:aws:elasticloadbalancing:us-east-1:1:loadbalancer/net/a1b2/0123",
                "a1b2",
            ),
            (Platform::Gcp, "k8s2-tcp-a1b2", "k8s2-tcp-a1b2"),
            (
                Platform::Azure,
                "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/loadBalancers/kubernetes/frontendIPConfigurations/a1b2",
                "kubernetes/a1b2",
            ),
        ] {
            let table = table::render(&Report {
                rows: vec![Row {
                    load_balancer: Some(id.to_owned()),
                    ..Row::default()
                }],
                platform: Some(platform.with_cloud_api(true)),
                ..Report::default()
            });
            assert!(
                table.split_whitespace().any(|it| it == name),
                "the table lacks the name {name}:\n{table}"
            );
        }
    }

    #[test]
    fn every_format_escapes_the_right_to_left_override() {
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
                "U+202E must appear only in escaped form:\n{output}"
            );
        }
    }

    #[test]
    fn text_from_a_cluster_cannot_inject_html_formulas_or_terminal_escapes() {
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
        let hostile = "\"><iframe>".to_owned();
        row.namespace.clone_from(&hostile);
        row.name += &hostile;
        row.unknown_listeners = Some(hostile.clone());
        row.exceptions.push(Exemption {
            policy: hostile.clone(),
            exception: Exception {
                reason: Some(hostile.clone()),
                approved_by: Some(hostile),
                ..Exception::default()
            },
        });
        let page = page::render(&Report {
            rows: vec![row],
            ..Report::default()
        })
        .unwrap();
        assert!(
            ["&lt;script&gt;", "&lt;b&gt;=&lt;", "&lt;img"]
                .iter()
                .all(|it| page.contains(it)),
            "the page lacks an escaped value:\n{page}"
        );
        assert!(
            !page.contains("<iframe"),
            "a value was not escaped:\n{page}"
        );
        assert!(
            csv.contains(r",'=cmd,'@sum,\u{1b}[2J\r=1,"),
            "a cell was not escaped:\n{csv}"
        );
        assert!(
            table.contains(r"\u{1b}[2J\r=1"),
            "a control character was not escaped:\n{table}"
        );
    }
}
