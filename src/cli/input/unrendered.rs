//! Recognizes input that another tool has to render into Kubernetes objects, such as a Helm chart
//! or an Argo CD Application. `lbsteward check` cannot see the objects that would result, so it
//! reports such input as "not rendered".

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use lbsteward_core::frontend::ObjectKind;
use serde_json::Value;

use super::{files::display_name, problems::capped};
use crate::cli::output::counted;

/// The kinds from which another tool generates objects. Each entry is the API group, the kind, and
/// the name used in the summary.
#[rustfmt::skip]
const GENERATORS: [(&str, &str, &str); 9] = [
    ("helm.toolkit.fluxcd.io", "HelmRelease", "HelmRelease"),
    ("helm.fluxcd.io", "HelmRelease", "HelmRelease"),
    ("helm.cattle.io", "HelmChart", "HelmChart"),
    ("helm.crossplane.io", "Release", "Crossplane Release"),
    ("kustomize.toolkit.fluxcd.io", "Kustomization", "Flux Kustomization"),
    ("argoproj.io", "Application", "Argo CD Application"),
    ("argoproj.io", "ApplicationSet", "Argo CD ApplicationSet"),
    ("template.openshift.io", "Template", "OpenShift Template"),
    // Old Templates have no group, so the first part of their `apiVersion` is `v1`.
    ("v1", "Template", "OpenShift Template"),
];

/// A file, folder or object that was not checked, because another tool has to render it first.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UnrenderedInput {
    /// The singular noun that the summary uses for this input, such as `Helm chart`.
    pub what: String,
    /// The file or folder, and the object if there is one.
    pub origin: String,
    /// True if the content suggests that it creates a load balancer.
    pub mentions_balancer: bool,
}

impl UnrenderedInput {
    pub fn file(what: &str, name: &str) -> Self {
        Self {
            what: what.to_owned(),
            origin: format!("{name}: {what}"),
            mentions_balancer: false,
        }
    }

    /// Examines an object of a kind that lbsteward does not read. Returns `Some` if the object may
    /// lead to a load balancer: either its kind is in `GENERATORS`, or it mentions a load balancer.
    pub fn object(origin: &str, api_version: &str, kind: &str, object: &Value) -> Option<Self> {
        let group = api_version.split('/').next()?;
        let known = GENERATORS.iter().find(|it| (it.0, it.1) == (group, kind));
        let mentions_balancer = kind != "CustomResourceDefinition" && mentions_balancer(object);
        Some(Self {
            what: (known.map(|it| it.2).or(mentions_balancer.then_some(kind))?).to_owned(),
            origin: origin.to_owned(),
            mentions_balancer,
        })
    }
}

/// Whether the value, at any depth, sets a type field to `LoadBalancer` or embeds a whole Ingress,
/// Gateway, class or parameter object.
pub fn mentions_balancer(value: &Value) -> bool {
    match value {
        // Patches and a chart's values are often YAML inside a string. `ype` matches both `type`
        // and keys such as `serviceType`.
        Value::String(text) => ["ype: LoadBalancer", "value: LoadBalancer"]
            .iter()
            .any(|it| text.contains(it)),
        Value::Array(items) => items.iter().any(mentions_balancer),
        Value::Object(fields) => {
            let text = |key| value[key].as_str().unwrap_or_default();
            let is_frontend = ObjectKind::of(text("apiVersion"), text("kind")).is_some();
            let sets_type = |(key, it): (&String, &Value)| {
                *it == "LoadBalancer" && key.to_lowercase().ends_with("type")
            };
            (is_frontend && fields.contains_key("spec"))
                || fields.iter().any(sets_type)
                || fields.values().any(mentions_balancer)
        }
        _ => false,
    }
}

/// Returns the Helm chart whose `templates` folder holds this file, if there is one. Returns `None`
/// for a file without `{{`, because such a file is a plain manifest even inside a chart.
pub fn chart_of(file: &Path, text: &str) -> Option<UnrenderedInput> {
    let folders = text.contains("{{").then(|| file.ancestors())?;
    let mut charts = (folders.filter(|it| it.ends_with("templates"))).filter_map(Path::parent);
    let chart = charts.find(|it| it.join("Chart.yaml").is_file())?;
    Some(UnrenderedInput::file("Helm chart", &display_name(chart)))
}

/// Whether the YAML parser failed at a Go or Jinja template expression. `broken_line` is the line
/// at which it failed. The parser may fail one line late, so the last two lines with content up to
/// that point are checked. Expressions elsewhere in the file prove nothing, because alerts and
/// dashboards in plain manifests also contain them.
pub fn is_template(text: &str, broken_line: Option<usize>) -> bool {
    let lines = text.lines().take(broken_line.unwrap_or_default());
    let has_content = |it: &&str| !matches!(*it, "" | "---") && !it.starts_with('#');
    let lines = Vec::from_iter(lines.map(str::trim).filter(has_content));
    let mut last = lines.iter().rev().take(2);
    last.any(|it| it.contains("{{") || it.contains("{%"))
}

/// Counts the entries by type, such as `2 Helm charts, 1 HelmRelease`.
pub fn counts(all: &BTreeSet<UnrenderedInput>) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    (all.iter()).for_each(|it| *counts.entry(&it.what).or_default() += 1);
    let phrase = |(what, count): (&str, usize)| {
        let plural = match what.strip_suffix('y').filter(|it| !it.ends_with('a')) {
            Some(stem) => format!("{stem}ies"),
            None if what.ends_with('s') => format!("{what}es"),
            None => format!("{what}s"),
        };
        counted(count, what, &plural)
    };
    Vec::from_iter(counts.into_iter().map(phrase)).join(", ")
}

/// Returns a message for each entry, up to a limit. Entries that mention a load balancer come
/// first.
pub fn lines(all: &BTreeSet<UnrenderedInput>) -> Vec<String> {
    let mut all = Vec::from_iter(all);
    all.sort_by_key(|it| !it.mentions_balancer);
    let line = |it: &&UnrenderedInput| match it.mentions_balancer {
        true => format!(
            "{}: not rendered, and it mentions a load balancer",
            it.origin
        ),
        false => format!("{}: not rendered", it.origin),
    };
    capped(&Vec::from_iter(all.iter().map(line)), "not rendered")
}
