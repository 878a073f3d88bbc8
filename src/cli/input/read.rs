//! Sorts documents into the kinds that lbsteward reads.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use anyhow::{anyhow, bail, ensure};
use glob::Pattern;
use k8s_openapi::api::core::v1::Namespace;
use kube::core::{DynamicObject, ObjectMeta};
use lbsteward_core::{
    api::{ExposurePolicy, Infrastructure, IngressController, NodeMetadata, TagPolicy},
    frontend::ObjectKind,
    plan::DefaultClass,
    platform::Platform,
};
use serde_json::Value;

use super::{
    decode::{Located, drop_nulls},
    documents::{Document, Text},
    files::{Listing, Source},
    kustomize::Kustomization,
    unrendered::{self, Unrendered},
};
use crate::cli::cluster_info::{
    ClusterInfo, apply_over_imported, is_imported, webhook_configuration,
};

/// An object of a kind that lbsteward reads, as a kustomization would select it.
pub struct Sighting {
    pub source: Arc<Source>,
    pub kind: String,
    pub name: String,
    /// It is a Service of type LoadBalancer.
    pub is_balancer: bool,
}

/// What a file may hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Strictness {
    OnlyObjects,
    /// A document that is no Kubernetes object is passed over, unless it is a broken one.
    Anything,
}

/// Returns the names of the kinds that bear on a load balancer, with Service first.
pub fn kinds_read() -> impl Iterator<Item = &'static str> {
    let core = ["Service", "Namespace"];
    let own = ["IngressController", "TagPolicy", "ExposurePolicy"];
    core.into_iter().chain(own).chain(ObjectKind::names())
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
    /// The platform that a ClusterInfo names.
    pub(super) platform: Option<Platform>,
    pub(super) default_class: DefaultClass,
    /// One for each file or object that could not be read; the others are still there.
    pub problems: Vec<String>,
    /// How many files held no Kubernetes object.
    pub passed_over: usize,
    /// How many files and folders `--exclude` left out.
    pub excluded: usize,
    pub(super) unrendered: BTreeSet<Unrendered>,
    /// Those that were found in a folder, and that `-k` did not build.
    pub(super) kustomizations: Vec<Kustomization>,
    pub(super) sightings: Vec<Sighting>,
    /// The file and the content of each object that the input may define in one way only.
    unique: BTreeMap<String, (String, Value)>,
}

impl Input {
    /// Reads files that hold nothing but the objects of one cluster. Hidden files in a folder are left out.
    pub fn read(paths: &[PathBuf]) -> Self {
        let mut input = Self::default();
        let hidden = Pattern::new(".*").expect("a valid pattern");
        let listing = Listing::of(paths, &[hidden]);
        (listing.problems.iter()).for_each(|it| input.problems.push(format!("{it:#}")));
        for file in &listing.files {
            let text = Text::read(&file.path).map_err(anyhow::Error::from);
            match text.and_then(|it| Ok(it.documents()?)) {
                Ok(all) => input.add_documents(&file.source, all, Strictness::OnlyObjects),
                Err(error) => input
                    .problems
                    .push(format!("{}: {error}", file.source.name)),
            }
        }
        apply_over_imported(&mut input.namespaces, |it| &mut it.object);
        let controllers = input.controllers.iter();
        let problems = [
            repeated(controllers, |it| &it.metadata),
            repeated(input.namespaces.iter(), |it| &it.metadata),
        ];
        input.problems.extend(problems.concat());
        input
    }

    pub(super) fn add_documents(
        &mut self,
        source: &Arc<Source>,
        documents: Vec<Document>,
        strictness: Strictness,
    ) {
        let (mut has_objects, mut strays) = (false, Vec::new());
        for Document { value, flaw } in documents {
            let mut pending = vec![value];
            while let Some(mut value) = pending.pop() {
                if let Some(items) = take_items(&mut value) {
                    pending.extend(items.into_iter().rev());
                } else if value["apiVersion"].is_string() && value["kind"].is_string() {
                    has_objects = true;
                    if let Err(problem) =
                        self.add_object(source, value, flaw.as_deref(), strictness)
                    {
                        self.problems.push(format!("{problem:#}"));
                    }
                } else if !value.is_null() {
                    strays.push((value, flaw.clone().filter(|_| strays.is_empty())));
                }
            }
        }
        let is_fault = |value: &Value| {
            // A stray `---` cuts an object in two.
            let is_part =
                has_objects && ["metadata", "spec"].iter().any(|it| value[it].is_object());
            strictness == Strictness::OnlyObjects || is_part || is_broken_object(value)
        };
        if let Some((value, flaw)) = strays.iter().find(|(value, _)| is_fault(value)) {
            let cause = match (flaw, value) {
                (Some(flaw), _) => flaw.as_str(),
                (_, Value::Array(_)) => "it is a list; write its items as documents, or as a List",
                _ => "it lacks apiVersion or kind",
            };
            let name = &source.name;
            (self.problems).push(format!(
                "{name}: a document is no Kubernetes object: {cause}"
            ));
        }
        self.passed_over += usize::from(!has_objects && source.file.is_some());
        if (strays.iter()).any(|(value, _)| unrendered::mentions_balancer(value)) {
            self.unrendered.insert(Unrendered {
                mentions_balancer: true,
                ..Unrendered::file("values file", &source.name)
            });
        }
    }

    fn add_object(
        &mut self,
        source: &Arc<Source>,
        mut document: Value,
        flaw: Option<&str>,
        strictness: Strictness,
    ) -> anyhow::Result<()> {
        let text = |pointer: &str| {
            let text = document.pointer(pointer).and_then(Value::as_str);
            text.unwrap_or_default().to_owned()
        };
        let (api_version, kind) = (text("/apiVersion"), text("/kind"));
        let (name, generated) = (text("/metadata/name"), text("/metadata/generateName"));
        let identity = match text("/metadata/namespace").as_str() {
            "" => format!("{kind} {name}"),
            namespace => format!("{kind} {namespace}/{name}"),
        };
        let origin = format!("{}: {}", source.name, identity.trim_end());
        let frontend = match (&*api_version, &*kind) {
            ("extensions/v1beta1", "Ingress") => Some(ObjectKind::Ingress),
            _ => ObjectKind::of(&api_version, &kind),
        };
        let is_read = match (&*api_version, &*kind) {
            ("v1", "Service" | "Namespace") => true,
            ("config.openshift.io/v1", "Infrastructure" | "Ingress") => {
                name == Infrastructure::NAME
            }
            _ => frontend.is_some() || api_version.starts_with("lbsteward"),
        };
        let count = usize::from(!is_imported(&document));
        if !is_read {
            ensure!(
                !is_misspelt(&api_version, &kind, &document),
                "{origin}: apiVersion {api_version:?} has no kind {kind:?}; check how both are spelt"
            );
            self.others += count;
            // A webhook that merely lies somewhere in a repository may be another cluster's.
            let is_vouched_for = strictness == Strictness::OnlyObjects || is_imported(&document);
            if let Some(configuration) = webhook_configuration(&document).filter(|_| is_vouched_for)
            {
                self.default_class.add(configuration);
            }
            (self.unrendered).extend(Unrendered::object(&origin, &api_version, &kind, &document));
            return Ok(());
        }
        if let Some(flaw) = flaw {
            bail!("{origin}: {flaw}");
        }
        drop_nulls(&mut document);
        ensure!(
            document.get("spec").is_none_or(Value::is_object),
            "{origin}: spec is no map of fields"
        );
        if kinds_read().any(|it| it == kind) {
            self.sightings.push(Sighting {
                source: source.clone(),
                kind: kind.clone(),
                name: if name.is_empty() {
                    generated
                } else {
                    name.clone()
                },
                is_balancer: document["spec"]["type"] == "LoadBalancer",
            });
        }
        let located = Located {
            origin,
            source: source.clone(),
            object: document,
        };
        match (&*api_version, &*kind) {
            ("lbsteward.io/v1", "IngressController") => self.controllers.push(located.own()?),
            ("lbsteward.io/v1", "TagPolicy" | "ExposurePolicy") if name.is_empty() => {
                bail!("{}: a policy needs a metadata.name", located.origin)
            }
            ("lbsteward.io/v1", "TagPolicy") => {
                if self.is_first(format!("{kind} {name}"), &located, "spec")? {
                    self.policies.push(located.own()?);
                }
            }
            ("lbsteward.io/v1", "ExposurePolicy") => {
                if self.is_first(format!("{kind} {name}"), &located, "spec")? {
                    self.exposure_policies.push(located.own()?);
                }
            }
            ("lbsteward.io/v1", "ClusterInfo") => {
                if self.is_first(kind.clone(), &located, "platform")? {
                    self.platform = Some(located.own::<ClusterInfo>()?.object.platform);
                }
            }
            ("lbsteward.io/v1", "NodeMetadata") => drop(located.own::<NodeMetadata>()?),
            ("v1", "Service") => self.services.push(located),
            ("v1", "Namespace") => self.namespaces.push(located.decode()?),
            ("config.openshift.io/v1", "Infrastructure") => {
                if self.is_first(identity, &located, "status")? {
                    self.infrastructure = Some(located.decode()?);
                }
            }
            ("config.openshift.io/v1", _) => {
                if self.is_first(identity, &located, "spec")? {
                    self.ingress_config = Some(located.decode()?.object);
                }
            }
            _ => {
                let origin = &located.origin;
                let unknown = || anyhow!("{origin}: apiVersion {api_version} has no such kind");
                self.frontends
                    .push((frontend.ok_or_else(unknown)?, located));
                self.others += count;
            }
        }
        Ok(())
    }

    /// Returns false for a further copy of an object, and fails if that copy differs from the first in `field`.
    fn is_first(
        &mut self,
        identity: String,
        located: &Located<Value>,
        field: &str,
    ) -> anyhow::Result<bool> {
        let content = &located.object[field];
        let Some((file, first)) = self.unique.get(&identity) else {
            (self.unique).insert(identity, (located.source.name.clone(), content.clone()));
            return Ok(true);
        };
        ensure!(
            first == content,
            "{}: it stands in {file} already, with another {field}; only one of them can be in force",
            located.origin
        );
        Ok(false)
    }
}

/// Returns a problem for each object that has the namespace and the name of an earlier one.
fn repeated<'a, T: 'a>(
    all: impl Iterator<Item = &'a Located<T>>,
    metadata: fn(&T) -> &ObjectMeta,
) -> Vec<String> {
    let mut files = BTreeMap::new();
    let problem = |it: &'a Located<T>| {
        let ObjectMeta {
            namespace, name, ..
        } = metadata(&it.object);
        let first = files.insert((namespace, name), &it.source.name)?;
        Some(format!("{}: it stands in {first} already", it.origin))
    };
    all.filter_map(problem).collect()
}

/// kubectl takes any object with `items` for a list. The items of a `ServiceList` need not repeat their kind.
fn take_items(list: &mut Value) -> Option<Vec<Value>> {
    let kind = list["kind"].as_str().filter(|_| list["items"].is_array())?;
    let kind = kind.trim_end_matches("List").to_owned();
    let mut items = std::mem::take(list["items"].as_array_mut()?);
    for item in items.iter_mut().filter_map(Value::as_object_mut) {
        if !kind.is_empty() && !item.contains_key("kind") && !item.contains_key("apiVersion") {
            item.insert("kind".to_owned(), kind.clone().into());
            item.insert("apiVersion".to_owned(), list["apiVersion"].clone());
        }
    }
    Some(items)
}

/// Whether an object of no kind that lbsteward reads was meant to be of one. Only the groups of Kubernetes itself
/// lack a dot, and none of them has another kind whose type is `LoadBalancer`.
fn is_misspelt(api_version: &str, kind: &str, object: &Value) -> bool {
    let letters = kind.trim_matches(|it: char| !it.is_alphanumeric());
    let is_near = |read: &str| {
        let is_served = api_version == "v1" || ObjectKind::of(api_version, read).is_some();
        is_served && read != kind && read.eq_ignore_ascii_case(letters)
    };
    kinds_read().any(is_near)
        || (!api_version.contains('.') && object["spec"]["type"] == "LoadBalancer")
}

/// Whether a document that lacks `apiVersion` or `kind` was meant as an object. A chart's `Chart.yaml` has only
/// the first, and its values may have the second.
fn is_broken_object(value: &Value) -> bool {
    let is_read = |it: &Value| kinds_read().any(|kind| it["kind"] == kind);
    let has = |field: &str| value[field].is_object();
    match value {
        Value::Array(items) => (items.iter()).any(|it| is_read(it) && it["spec"].is_object()),
        _ if is_read(value) => has("metadata") || has("spec"),
        _ => value["apiVersion"].is_string() && has("metadata"),
    }
}
