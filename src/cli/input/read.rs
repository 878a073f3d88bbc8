//! Defines `Input`, the objects that a command was given in files. This file takes parsed YAML
//! documents, groups them by kind, and records a problem for each document that is malformed.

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
    decode::{LocatedObject, drop_nulls},
    documents::{Document, Text},
    files::{Listing, Source},
    kustomize::Kustomization,
    unrendered::{self, UnrenderedInput},
};
use crate::cli::cluster_info::{
    ClusterInfo, apply_over_imported, is_imported, webhook_configuration,
};

/// The file, kind and name of an object in the input. These are enough to decide whether a
/// kustomization's patch selects the object.
pub struct ObjectSummary {
    pub source: Arc<Source>,
    pub kind: String,
    /// The object's name, or its `generateName` if it has no name.
    pub name: String,
    /// True for a Service of type LoadBalancer.
    pub is_balancer: bool,
}

/// Whether a file may contain documents that are not Kubernetes objects.
#[derive(Clone, Copy, PartialEq)]
pub enum Strictness {
    /// Every document must be a Kubernetes object.
    OnlyObjects,
    /// Other documents are skipped, unless they look like a malformed Kubernetes object.
    Anything,
}

/// Returns the names of the kinds that can affect a load balancer, with Service first.
pub fn kinds_read() -> impl Iterator<Item = &'static str> {
    let core = ["Service", "Namespace"];
    let own = ["IngressController", "TagPolicy", "ExposurePolicy"];
    core.into_iter().chain(own).chain(ObjectKind::names())
}

/// The objects that were read from the files given on the command line, grouped by kind.
#[derive(Default)]
pub struct Input {
    pub controllers: Vec<LocatedObject<IngressController>>,
    pub policies: Vec<LocatedObject<TagPolicy>>,
    pub exposure_policies: Vec<LocatedObject<ExposurePolicy>>,
    pub namespaces: Vec<LocatedObject<Namespace>>,
    /// The Services, still as JSON, because only some commands need them decoded.
    pub services: Vec<LocatedObject<Value>>,
    /// Ingresses, Gateways, and the classes and parameter objects that configure them.
    pub frontends: Vec<(ObjectKind, LocatedObject<Value>)>,
    /// How many objects `check` reports in its summary, apart from IngressControllers. This counts
    /// `frontends` and the objects of kinds that lbsteward does not read, unless `import cluster`
    /// exported them. `take_manifests` later adds the Services.
    pub others: usize,
    pub infrastructure: Option<LocatedObject<Infrastructure>>,
    /// OpenShift's cluster-wide Ingress configuration, which is named `cluster`.
    pub ingress_config: Option<DynamicObject>,
    /// The platform from the ClusterInfo document that `import cluster` writes.
    pub(super) platform: Option<Platform>,
    /// The webhooks in the input that set a load balancer class on new Services.
    pub(super) default_class: DefaultClass,
    /// One message for each file or object that could not be read. The rest of the input is still
    /// read.
    pub problems: Vec<String>,
    /// How many files were skipped because they are not manifests. Kustomizations, patches and
    /// templates count too.
    pub skipped_files: usize,
    /// How many files and folders `--exclude` left out.
    pub excluded: usize,
    /// The input that another tool has to render first, such as a Helm chart.
    pub(super) unrendered: BTreeSet<UnrenderedInput>,
    /// The kustomizations that were found in a folder and were not built with `-k`.
    pub(super) kustomizations: Vec<Kustomization>,
    /// A summary of each object whose kind is in `kinds_read`, for the `unbuilt` module.
    pub(super) summaries: Vec<ObjectSummary>,
    /// The first definition of each object whose definitions must all agree, such as a policy. The
    /// key identifies the object. The value is the file, and the field that `is_first` compares.
    first_definitions: BTreeMap<String, (String, Value)>,
}

impl Input {
    /// Reads files that must contain only Kubernetes objects, all for the same cluster. Hidden
    /// files in a folder are skipped.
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

    /// Adds the objects in one source's documents, including the items of lists. Of the documents
    /// that are not objects, only the first that counts as a problem is reported.
    pub(super) fn add_documents(
        &mut self,
        source: &Arc<Source>,
        documents: Vec<Document>,
        strictness: Strictness,
    ) {
        let (mut has_objects, mut non_objects) = (false, Vec::new());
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
                    non_objects.push((value, flaw.clone().filter(|_| non_objects.is_empty())));
                }
            }
        }
        let is_problem = |value: &Value| {
            // In a file that has objects, a document with `metadata` or `spec` is probably half of
            // an object that a stray `---` has split.
            let is_part =
                has_objects && ["metadata", "spec"].iter().any(|it| value[it].is_object());
            strictness == Strictness::OnlyObjects || is_part || is_broken_object(value)
        };
        if let Some((value, flaw)) = non_objects.iter().find(|(value, _)| is_problem(value)) {
            let cause = match (flaw, value) {
                (Some(flaw), _) => flaw.as_str(),
                (_, Value::Array(_)) => "it is a list; write its items as documents, or as a List",
                _ => "it lacks apiVersion or kind",
            };
            let name = &source.name;
            (self.problems).push(format!(
                "{name}: a document is not a Kubernetes object: {cause}"
            ));
        }
        self.skipped_files += usize::from(!has_objects && source.file.is_some());
        if (non_objects.iter()).any(|(value, _)| unrendered::mentions_balancer(value)) {
            self.unrendered.insert(UnrenderedInput {
                mentions_balancer: true,
                ..UnrenderedInput::file("values file", &source.name)
            });
        }
    }

    /// Adds one object to the field for its kind. `flaw` is the `Document::flaw` of its document,
    /// and is an error only if lbsteward reads this object.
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
            // Use a webhook configuration only if the user passed it explicitly or imported it. One
            // that was merely found in a repository may belong to another cluster.
            let is_for_this_cluster =
                strictness == Strictness::OnlyObjects || is_imported(&document);
            if let Some(configuration) =
                webhook_configuration(&document).filter(|_| is_for_this_cluster)
            {
                self.default_class.add(configuration);
            }
            (self.unrendered).extend(UnrenderedInput::object(
                &origin,
                &api_version,
                &kind,
                &document,
            ));
            return Ok(());
        }
        if let Some(flaw) = flaw {
            bail!("{origin}: {flaw}");
        }
        drop_nulls(&mut document);
        ensure!(
            document.get("spec").is_none_or(Value::is_object),
            "{origin}: spec is not a map of fields"
        );
        if kinds_read().any(|it| it == kind) {
            self.summaries.push(ObjectSummary {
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
        let located = LocatedObject {
            origin,
            source: source.clone(),
            object: document,
        };
        match (&*api_version, &*kind) {
            ("lbsteward.io/v1", "IngressController") => {
                self.controllers.push(located.decode_strictly()?)
            }
            ("lbsteward.io/v1", "TagPolicy" | "ExposurePolicy") if name.is_empty() => {
                bail!("{}: a policy needs a metadata.name", located.origin)
            }
            ("lbsteward.io/v1", "TagPolicy") => {
                if self.is_first(format!("{kind} {name}"), &located, "spec")? {
                    self.policies.push(located.decode_strictly()?);
                }
            }
            ("lbsteward.io/v1", "ExposurePolicy") => {
                if self.is_first(format!("{kind} {name}"), &located, "spec")? {
                    self.exposure_policies.push(located.decode_strictly()?);
                }
            }
            ("lbsteward.io/v1", "ClusterInfo") => {
                if self.is_first(kind.clone(), &located, "platform")? {
                    self.platform = Some(located.decode_strictly::<ClusterInfo>()?.object.platform);
                }
            }
            // A NodeMetadata does not affect load balancers, so it is only validated.
            ("lbsteward.io/v1", "NodeMetadata") => drop(located.decode_strictly::<NodeMetadata>()?),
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

    /// Returns true for the first definition of an object, and false for a repeated one. Fails if
    /// the repeated definition differs from the first in `field`.
    fn is_first(
        &mut self,
        identity: String,
        located: &LocatedObject<Value>,
        field: &str,
    ) -> anyhow::Result<bool> {
        let content = &located.object[field];
        let Some((file, first)) = self.first_definitions.get(&identity) else {
            (self.first_definitions)
                .insert(identity, (located.source.name.clone(), content.clone()));
            return Ok(true);
        };
        ensure!(
            first == content,
            "{}: it is already defined in {file}, with a different {field}; only one of them can be in force",
            located.origin
        );
        Ok(false)
    }
}

/// Returns a problem for each object that has the namespace and the name of an earlier one.
fn repeated<'a, T: 'a>(
    all: impl Iterator<Item = &'a LocatedObject<T>>,
    metadata: fn(&T) -> &ObjectMeta,
) -> Vec<String> {
    let mut files = BTreeMap::new();
    let problem = |it: &'a LocatedObject<T>| {
        let ObjectMeta {
            namespace, name, ..
        } = metadata(&it.object);
        let first = files.insert((namespace, name), &it.source.name)?;
        Some(format!("{}: it is already defined in {first}", it.origin))
    };
    all.filter_map(problem).collect()
}

/// Takes the items out of a list, or returns `None` if the document is not a list. Like kubectl,
/// this treats any object with `items` as a list. The items of a typed list such as `ServiceList`
/// may omit their kind, so it is filled in.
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

/// Whether an unrecognized object looks like a misspelling of a kind that lbsteward reads.
///
/// There are two signs. The first is a kind that differs only in capitalization or in surrounding
/// punctuation. The second is `spec.type: LoadBalancer` on an object whose API group has no dot.
/// Only Kubernetes' built-in groups lack a dot, and among their kinds only Service has that type.
fn is_misspelt(api_version: &str, kind: &str, object: &Value) -> bool {
    let letters = kind.trim_matches(|it: char| !it.is_alphanumeric());
    let is_near = |read: &str| {
        let is_served = api_version == "v1" || ObjectKind::of(api_version, read).is_some();
        is_served && read != kind && read.eq_ignore_ascii_case(letters)
    };
    kinds_read().any(is_near)
        || (!api_version.contains('.') && object["spec"]["type"] == "LoadBalancer")
}

/// Whether a document that lacks `apiVersion` or `kind` was meant to be a Kubernetes object. Having
/// one of the two is not enough: a Helm `Chart.yaml` has `apiVersion`, and a values file may have
/// `kind`.
fn is_broken_object(value: &Value) -> bool {
    let is_read = |it: &Value| kinds_read().any(|kind| it["kind"] == kind);
    let has = |field: &str| value[field].is_object();
    match value {
        Value::Array(items) => (items.iter()).any(|it| is_read(it) && it["spec"].is_object()),
        _ if is_read(value) => has("metadata") || has("spec"),
        _ => value["apiVersion"].is_string() && has("metadata"),
    }
}
