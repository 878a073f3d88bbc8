//! Recognizes what other tools turn into objects. `check` cannot judge those objects, so it names their origin.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use lbsteward_core::frontend::ObjectKind;
use serde_json::Value;

use super::{files::display_name, problems::capped};
use crate::cli::output::counted;

/// The kinds that stand for other objects, each with its group and with what the summary calls it.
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
    // Old Templates have no group.
    ("v1", "Template", "OpenShift Template"),
];

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unrendered {
    /// What the summary counts it as, in the singular.
    pub what: String,
    /// The file or folder, and the object if there is one.
    pub origin: String,
    pub mentions_balancer: bool,
}

impl Unrendered {
    pub fn file(what: &str, name: &str) -> Self {
        Self {
            what: what.to_owned(),
            origin: format!("{name}: {what}"),
            mentions_balancer: false,
        }
    }

    /// Returns an entry for an object of a kind that lbsteward does not read, if it may lead to a load balancer.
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

/// Whether the value sets some type to `LoadBalancer`, or holds a whole Ingress or Gateway.
pub fn mentions_balancer(value: &Value) -> bool {
    match value {
        // Patches and a chart's values are often YAML inside a string.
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

/// Returns the Helm chart that the file is a template of. A file without any action is a plain manifest.
pub fn chart_of(file: &Path, text: &str) -> Option<Unrendered> {
    let folders = text.contains("{{").then(|| file.ancestors())?;
    let mut charts = (folders.filter(|it| it.ends_with("templates"))).filter_map(Path::parent);
    let chart = charts.find(|it| it.join("Chart.yaml").is_file())?;
    Some(Unrendered::file("Helm chart", &display_name(chart)))
}

/// Whether the parser gave up at an action of a Go or Jinja template. It may notice that only a line later.
/// Actions elsewhere prove nothing, because the alerts and dashboards in a plain manifest have them too.
pub fn is_template(text: &str, broken_line: Option<usize>) -> bool {
    let lines = text.lines().take(broken_line.unwrap_or_default());
    let has_content = |it: &&str| !matches!(*it, "" | "---") && !it.starts_with('#');
    let lines = Vec::from_iter(lines.map(str::trim).filter(has_content));
    let mut last = lines.iter().rev().take(2);
    last.any(|it| it.contains("{{") || it.contains("{%"))
}

/// Such as `2 Helm charts, 1 HelmRelease`.
pub fn counts(all: &BTreeSet<Unrendered>) -> String {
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

/// Returns a line for each, with those that mention a load balancer first.
pub fn lines(all: &BTreeSet<Unrendered>) -> Vec<String> {
    let mut all = Vec::from_iter(all);
    all.sort_by_key(|it| !it.mentions_balancer);
    let line = |it: &&Unrendered| match it.mentions_balancer {
        true => format!(
            "{}: not rendered, and it mentions a load balancer",
            it.origin
        ),
        false => format!("{}: not rendered", it.origin),
    };
    capped(&Vec::from_iter(all.iter().map(line)), "not rendered")
}
