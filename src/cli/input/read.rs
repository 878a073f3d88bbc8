//! Reads manifests from files, directories and stdin.

use std::{
    collections::BTreeMap,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail, ensure};
use k8s_openapi::api::core::v1::Namespace;
use kube::core::DynamicObject;
use lbsteward_core::api::{Infrastructure, IngressController, NodeMetadata, TagPolicy};
use serde::de::DeserializeOwned;
use serde_json::Value;
use walkdir::WalkDir;

use super::maps::MapCount;

const MAX_FILE_MIB: u64 = 16;
const MAX_DEPTH: usize = 64;
const MAX_DOCUMENTS: usize = 20_000;
const MAX_NODES: usize = 2_000_000;
const MAX_MAPS: usize = 400_000;

/// Of what anchors hold, and again of what aliases expand to.
const MAX_ANCHORED_NODES: usize = 50_000;

/// An object, and where it came from, as `FILE: KIND NAMESPACE/NAME`.
pub struct Located<T> {
    pub origin: String,
    pub object: T,
}

#[derive(Default)]
pub struct Input {
    pub controllers: Vec<Located<IngressController>>,
    pub policies: Vec<Located<TagPolicy>>,
    pub namespaces: Vec<Located<Namespace>>,
    pub infrastructure: Option<Located<Infrastructure>>,
    /// OpenShift's Ingress `cluster`.
    pub ingress_config: Option<DynamicObject>,
    /// One for each file or object that could not be read; the others are still there.
    pub problems: Vec<String>,
    /// The file that each object was first seen in.
    seen: BTreeMap<String, String>,
}

impl Input {
    pub fn read(paths: &[PathBuf]) -> Self {
        let mut input = Self::default();
        for file in paths.iter().flat_map(|path| files(path)) {
            if let Err(problem) = file.and_then(|file| input.add_file(&file)) {
                input.problems.push(format!("{problem:#}"));
            }
        }
        input
    }

    fn add_file(&mut self, path: &Path) -> anyhow::Result<()> {
        let name = if path == "-" {
            "stdin".to_owned()
        } else {
            path.display().to_string()
        };
        for document in documents(path).context(name.clone())? {
            self.add(&name, document);
        }
        Ok(())
    }

    fn add(&mut self, file: &str, mut document: Value) {
        let is_list = document["kind"]
            .as_str()
            .is_some_and(|kind| kind.ends_with("List"));
        if let Some(Value::Array(items)) = document
            .get_mut("items")
            .filter(|_| is_list)
            .map(Value::take)
        {
            items.into_iter().for_each(|item| self.add(file, item));
        } else if !document.is_null()
            && let Err(problem) = self.add_object(file, document)
        {
            self.problems.push(format!("{problem:#}"));
        }
    }

    fn add_object(&mut self, file: &str, mut document: Value) -> anyhow::Result<()> {
        let text = |pointer: &str| {
            document
                .pointer(pointer)
                .and_then(Value::as_str)
                .map(str::to_owned)
        };
        let (Some(api_version), Some(kind)) = (text("/apiVersion"), text("/kind")) else {
            bail!("{file}: a document is no Kubernetes object: it lacks apiVersion or kind");
        };
        let name = text("/metadata/name").unwrap_or_default();
        let identity = match text("/metadata/namespace") {
            Some(namespace) => format!("{kind} {namespace}/{name}"),
            None => format!("{kind} {name}"),
        };
        let origin = format!("{file}: {identity}");
        drop_nulls(&mut document);
        match (&*api_version, &*kind) {
            ("lbsteward.io/v1", "IngressController") => {
                self.controllers.push(own(origin.clone(), document)?)
            }
            ("lbsteward.io/v1", "TagPolicy") => self.policies.push(own(origin.clone(), document)?),
            ("v1", "Namespace") => self
                .namespaces
                .push(decode(origin.clone(), document, |_| false)?),
            ("config.openshift.io/v1", "Infrastructure") if name == Infrastructure::NAME => {
                self.infrastructure = Some(decode(origin.clone(), document, |_| false)?);
            }
            ("config.openshift.io/v1", "Ingress") if name == Infrastructure::NAME => {
                self.ingress_config = Some(decode(origin.clone(), document, |_| false)?.object);
            }
            ("lbsteward.io/v1", "NodeMetadata") => {
                drop(own::<NodeMetadata>(origin.clone(), document)?)
            }
            _ if api_version.starts_with("lbsteward") => {
                bail!("{origin}: apiVersion {api_version} has no such kind");
            }
            _ => return Ok(()),
        }
        match self.seen.insert(identity, file.to_owned()) {
            Some(first) => bail!("{origin}: it stands in {first} already"),
            None => Ok(()),
        }
    }
}

fn files(path: &Path) -> Vec<anyhow::Result<PathBuf>> {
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

fn documents(path: &Path) -> anyhow::Result<Vec<Value>> {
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
    // Each map has one of these, so most files need not be parsed twice.
    if text.matches([':', '{']).count() > MAX_MAPS {
        let maps: usize = parse::<MapCount>(&text)?.iter().map(|it| it.0).sum();
        ensure!(
            maps <= MAX_MAPS,
            "it has {maps} maps, and the limit is {MAX_MAPS}; split it"
        );
    }
    parse(&text)
}

fn parse<T: DeserializeOwned>(text: &str) -> anyhow::Result<Vec<T>> {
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
    serde_saphyr::from_str_multiple_with_options(text, options).map_err(|error| {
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

/// The API server reads a field that is null as absent. In a map of strings it is a mistake.
fn drop_nulls(value: &mut Value) {
    const STRING_MAPS: [&str; 3] = ["tags", "defaults", "enforced"];
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            let nested = fields
                .iter_mut()
                .filter(|(name, _)| !STRING_MAPS.contains(&name.as_str()));
            nested.for_each(|(_, field)| drop_nulls(field));
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// One of lbsteward's own kinds. A misspelt field could be a scope, so it is refused as kubectl would.
fn own<T: DeserializeOwned>(origin: String, mut document: Value) -> anyhow::Result<Located<T>> {
    if let Some(fields) = document.as_object_mut() {
        fields.remove("status");
    }
    decode(origin, document, |path| {
        !matches!(path, "apiVersion" | "kind")
    })
}

fn decode<T: DeserializeOwned>(
    origin: String,
    document: Value,
    must_know: fn(&str) -> bool,
) -> anyhow::Result<Located<T>> {
    let mut unknown = Vec::new();
    let mut note = |path: serde_ignored::Path| unknown.push(path.to_string().replace(".?", ""));
    let object =
        serde_path_to_error::deserialize(serde_ignored::Deserializer::new(document, &mut note));
    let object = object.map_err(|error| {
        let needs_quotes = error.inner().to_string().ends_with("expected a string");
        let hint = if needs_quotes {
            "; put the value in quotes"
        } else {
            ""
        };
        anyhow!("{origin}: {error}{hint}")
    })?;
    unknown.retain(|path| must_know(path));
    ensure!(
        unknown.is_empty(),
        "{origin}: unknown field {}",
        unknown.join(", ")
    );
    Ok(Located { origin, object })
}
