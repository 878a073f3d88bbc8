//! From paths to the YAML or JSON documents in them, within limits.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{anyhow, ensure};
use serde_json::Value;
use walkdir::WalkDir;

const MAX_FILE_MIB: u64 = 16;
const MAX_DEPTH: usize = 64;
const MAX_DOCUMENTS: usize = 50_000;
/// A map takes two nodes at the least, and some 650 bytes however short its text.
const MAX_NODES: usize = 1_000_000;

/// Of what anchors hold, and again of what aliases expand to.
const MAX_ANCHORED_NODES: usize = 50_000;

pub fn files(path: &Path) -> Vec<anyhow::Result<PathBuf>> {
    if !path.is_dir() {
        return vec![Ok(path.to_owned())];
    }
    let is_manifest = |path: &PathBuf| {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        path.is_file()
            && ["yaml", "yml", "json"]
                .iter()
                .any(|known| extension == *known)
    };
    let entries = WalkDir::new(path).sort_by_file_name().into_iter();
    entries
        .filter_entry(|entry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        })
        .map(|entry| Ok(entry?.into_path()))
        .filter(|entry| entry.as_ref().map_or(true, is_manifest))
        .collect()
}

pub fn read_documents(path: &Path) -> anyhow::Result<Vec<Value>> {
    let source: Box<dyn Read> = if path == "-" {
        Box::new(std::io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    let (mut bytes, limit) = (Vec::new(), MAX_FILE_MIB << 20);
    source.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= limit,
        "it is larger than the limit of {MAX_FILE_MIB} MiB; split it"
    );
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "it is not UTF-8 text; save it as UTF-8");
    let options = serde_saphyr::options! {
        with_snippet: false,
        // As kubectl reads them, so that 0123 is a number here too.
        legacy_octal_numbers: true,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ANCHORED_NODES },
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_documents: MAX_DOCUMENTS,
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            max_recorded_anchor_events: MAX_ANCHORED_NODES,
        },
    };
    serde_saphyr::from_str_multiple_with_options(&text, options).map_err(|error| {
        let problem = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        if !problem.contains("too complex") && !problem.contains("limit") {
            return anyhow!(problem);
        }
        anyhow!(
            "{problem}; the limits are a depth of {MAX_DEPTH}, {MAX_DOCUMENTS} documents, \
             {MAX_NODES} nodes, and {MAX_ANCHORED_NODES} nodes in anchors or from aliases"
        )
    })
}

pub fn display_name(path: &Path) -> String {
    if path == "-" {
        "stdin".to_owned()
    } else {
        path.display().to_string()
    }
}
