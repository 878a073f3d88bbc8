//! Sorts documents into the kinds that lbsteward reads.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail, ensure};
use k8s_openapi::api::core::v1::Namespace;
use kube::core::DynamicObject;
use lbsteward_core::{
    api::{ExposurePolicy, Infrastructure, IngressController, NodeMetadata, TagPolicy},
    frontend::ObjectKind,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::documents::{display_name, files, read_documents};

/// An object, and where it came from, as `FILE: KIND NAMESPACE/NAME`.
pub struct Located<T> {
    pub origin: String,
    pub object: T,
}

#[derive(Default)]
pub struct Input {
    pub controllers: Vec<Located<IngressController>>,
    pub policies: Vec<Located<TagPolicy>>,
    pub exposure_policies: Vec<Located<ExposurePolicy>>,
    pub namespaces: Vec<Located<Namespace>>,
    /// Not decoded, as only some commands look at them.
    pub services: Vec<Located<Value>>,
    /// Ingresses, Gateways and what configures them.
    pub frontends: Vec<(ObjectKind, Located<Value>)>,
    /// How many objects of other kinds were passed over.
    pub others: usize,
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
        let name = display_name(path);
        for document in read_documents(path).context(name.clone())? {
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
            ("lbsteward.io/v1", "ExposurePolicy") => {
                self.exposure_policies.push(own(origin.clone(), document)?)
            }
            ("v1", "Service") => {
                self.services.push(Located {
                    origin,
                    object: document,
                });
                return Ok(());
            }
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
            _ => {
                self.frontends
                    .extend(ObjectKind::of(&api_version, &kind).map(|kind| {
                        (
                            kind,
                            Located {
                                origin,
                                object: document,
                            },
                        )
                    }));
                self.others += 1;
                return Ok(());
            }
        }
        match self.seen.insert(identity, file.to_owned()) {
            Some(first) => bail!("{origin}: it stands in {first} already"),
            None => Ok(()),
        }
    }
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

pub fn decode<T: DeserializeOwned>(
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
