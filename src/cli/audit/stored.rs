//! Reads a file that holds the output of `lbsteward audit -o json`, for `lbsteward report`.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, ensure};
use lbsteward_core::audit::{ComplianceResult, Row};
use serde_json::Value;

const MAX_FILE_MIB: u64 = 256;
const NOT_AN_AUDIT: &str = "it is not the output of `audit -o json`";

/// Reads a JSON list of audit rows from a file, or from stdin for `-`. It also accepts what `cat`
/// and `jq` produce from such lists: consecutive lists, nested lists, and rows without a list.
pub fn read(path: &Path) -> anyhow::Result<Vec<Row>> {
    let source: Box<dyn Read> = if path == "-" {
        Box::new(std::io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    let (mut bytes, limit) = (Vec::new(), MAX_FILE_MIB << 20);
    source.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= limit,
        "it is larger than the limit of {MAX_FILE_MIB} MiB"
    );
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "it is not UTF-8 text; save it as UTF-8");
    ensure!(
        !text.trim().is_empty(),
        "it is empty, so the cluster's audit has failed or has not run"
    );
    let mut rows = Vec::new();
    for value in serde_json::Deserializer::from_str(&text).into_iter() {
        add(&mut rows, value.context(NOT_AN_AUDIT)?)?;
    }
    Ok(rows)
}

/// Appends the rows in `value`, which is one row or a possibly nested list of rows.
fn add(rows: &mut Vec<Row>, value: Value) -> anyhow::Result<()> {
    if let Value::Array(items) = value {
        return items.into_iter().try_for_each(|it| add(rows, it));
    }
    // A row written by lbsteward 0.2.0 has no `listeners` field.
    let lacks_listeners = value.get("listeners").is_none();
    let mut row: Row = serde_path_to_error::deserialize(value).with_context(|| {
        format!(
            "{NOT_AN_AUDIT}, or a later release wrote it: row {}",
            rows.len() + 1
        )
    })?;
    // Do not trust a stored result that is better than the row's own findings.
    row.result = row.result.max(ComplianceResult::of(&row.findings));
    if lacks_listeners {
        row.unknown_listeners = Some("its audit does not record listeners".to_owned());
        row.unknown_listeners_scope = row.scope;
    }
    rows.push(row);
    Ok(())
}
