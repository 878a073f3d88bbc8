//! `lbsteward report` merges the saved JSON audits of several clusters into one report. It reads
//! only files, and connects to no cluster or cloud.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use lbsteward_core::{
    audit::{AuditOrigin, ComplianceResult, Row},
    condition::clip,
};

use super::{format::Format, page::Report, stored};
use crate::cli::{input::display_name, output};

/// Merge the audits of several clusters into one report
///
/// Each file must hold the output of `lbsteward audit -o json`. A file that is empty or unreadable
/// appears in the report as a cluster with an unknown result, named after the file.
///
/// Exits 0 if everything complies, and 1 if there is a violation. Exits 2 if there is no violation
/// but some result is unknown.
#[derive(clap::Args)]
pub struct Merge {
    /// Files with the output of `lbsteward audit -o json`, or - for stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The output format
    #[arg(
        short,
        long,
        env = "LBSTEWARD_OUTPUT",
        value_enum,
        default_value = "html"
    )]
    output: ReportFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ReportFormat {
    Html,
    Csv,
    Json,
}

/// The rows of one cluster, taken at one time.
struct StoredAudit<'a> {
    file: &'a Path,
    origin: AuditOrigin,
    rows: Vec<Row>,
}

impl Merge {
    pub fn execute(self) -> anyhow::Result<ComplianceResult> {
        let mut report = Report {
            is_fleet: true,
            ..Report::default()
        };
        let mut audits = Vec::<StoredAudit>::new();
        for audit in self.files.iter().flat_map(|it| audits_in(it)) {
            match audits.iter().find(|it| it.is_same_as(&audit)) {
                Some(first) => report.caveats.push(format!(
                    "{} repeats the audit of {} in {}, so that audit is counted once",
                    display_name(audit.file),
                    audit.name(),
                    display_name(first.file)
                )),
                None => audits.push(audit),
            }
        }
        let names = distinct_names(&audits, &mut report.caveats);
        report.heading.push(("Clusters", names.len().to_string()));
        for (audit, name) in audits.into_iter().zip(names) {
            let balancers = || audit.rows.iter().filter(|it| !it.is_of_cluster());
            if balancers().next().is_some() && balancers().all(|it| it.policies.is_empty()) {
                report.caveats.push(format!(
                    "no policy covers a load balancer of {name}, so its audit looked only for drift"
                ));
            }
            for mut row in audit.rows {
                row.origin.cluster = Some(name.clone());
                if row.is_of_cluster() && row.result != ComplianceResult::Compliant {
                    output::complain(&format!("{name}: {}", row.notes.join("; ")));
                }
                report.rows.push(row);
            }
        }
        let format = match self.output {
            ReportFormat::Html => Format::Html,
            ReportFormat::Csv => Format::Csv,
            ReportFormat::Json => Format::Json,
        };
        output::print(format.render(&report)?)?;
        report.caveats.iter().for_each(|it| output::complain(it));
        Ok(report
            .rows
            .iter()
            .map(|it| it.result)
            .max()
            .unwrap_or_default())
    }
}

/// Returns the audits in a file. Even an empty or unreadable file gives one audit, so that no
/// cluster is missing from the report. A file with the output of `report -o json` can hold several
/// audits.
fn audits_in(file: &Path) -> Vec<StoredAudit<'_>> {
    let shown = display_name(file);
    let note_row = |result, note| vec![Row::of_cluster(result, vec![clip(note)])];
    let rows = match stored::read(file) {
        Ok(rows) if rows.is_empty() => note_row(
            ComplianceResult::Compliant,
            format!("{shown} lists no load balancer"),
        ),
        Ok(rows) => rows,
        Err(error) => note_row(
            ComplianceResult::Unknown,
            format!("could not read {shown}: {error:#}"),
        ),
    };
    let mut audits = Vec::<StoredAudit>::new();
    for row in rows {
        match audits.iter_mut().rfind(|it| it.origin == row.origin) {
            Some(audit) => audit.rows.push(row),
            None => audits.push(StoredAudit {
                file,
                origin: row.origin.clone(),
                rows: vec![row],
            }),
        }
    }
    audits
}

impl StoredAudit<'_> {
    /// Returns the cluster name that the audit recorded, or else the file's name without its
    /// extension.
    fn name(&self) -> String {
        let of_file = || display_name(self.file.file_stem().map_or(self.file, Path::new));
        let recorded = self.origin.cluster.clone().filter(|it| !it.is_empty());
        recorded.unwrap_or_else(of_file)
    }

    /// Whether `other` is a duplicate of this audit. Audits without a timestamp count as duplicates
    /// only within one file, because two different clusters can have identical rows.
    fn is_same_as(&self, other: &Self) -> bool {
        let json = |it: &Self| serde_json::to_value(&it.rows).ok();
        self.origin == other.origin
            && (self.origin.taken_at.is_some() || self.file == other.file)
            && json(self) == json(other)
    }
}

/// Returns a unique cluster name for each audit. Audits that share a name may cover different
/// clusters or namespaces, so all are kept. Each gets its file appended to the name, and a number
/// if that is not enough. Adds a caveat for each shared name.
fn distinct_names(audits: &[StoredAudit], caveats: &mut Vec<String>) -> Vec<String> {
    let plain = Vec::from_iter(audits.iter().map(StoredAudit::name));
    let is_shared = |name: &&String| plain.iter().filter(|it| it == name).count() > 1;
    let shared = BTreeSet::from_iter(plain.iter().filter(is_shared));
    caveats.extend(shared.iter().map(|name| {
        format!(
            "several audits call their cluster {name}, and each is counted under the name of its file; \
             `audit --cluster-name` gives a cluster a name of its own"
        )
    }));
    let mut names = Vec::new();
    for (audit, name) in audits.iter().zip(&plain) {
        let wanted = match shared.contains(name) {
            true => format!("{name} ({})", display_name(audit.file)),
            false => name.clone(),
        };
        let (mut name, mut number) = (wanted.clone(), 1);
        while names.contains(&name) {
            number += 1;
            name = format!("{wanted} #{number}");
        }
        names.push(name);
    }
    names
}
