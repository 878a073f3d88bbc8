//! Decides whether a kustomization that was not built with `-k` could change the result of
//! `lbsteward check`. If it could, the affected load balancers are reported as unknown.
//!
//! No edit is actually applied. This file only rules out edits that cannot affect a load balancer,
//! so that a new image or replica count does not make the result unknown.

use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
    sync::LazyLock,
};

use lbsteward_core::{
    audit::{CheckResult, ComplianceResult},
    subject::ObjectTitle,
};
use regex::Regex;

use super::{
    copies::SourcedResult,
    files::display_name,
    kustomize::{Change, Kustomization, Patch, inclusions},
    read::{Input, ObjectSummary, kinds_read},
};

/// Matches a patch that could give a load balancer to a Service that has none. A `${NAME}` variable
/// matches too, because Flux can substitute anything for it.
static RISKY_SERVICE_PATCH: LazyLock<Regex> = LazyLock::new(|| {
    // A JSON Patch `copy` or a kustomize replacement can bring in a whole map without mentioning
    // its fields.
    let whole_maps = r#""/?(spec|metadata([./]annotations)?)"[,\]}]"#;
    Regex::new(&format!(
        r"(?i)load.?balancer|spec[./]type|\$\{{|{whole_maps}"
    ))
    .expect("a valid pattern")
});

/// Matches a patch that could give a load balancer to an Ingress or a Gateway. A patch that
/// replaces a whole map, such as `spec`, matches too. It can remove the class without naming it,
/// and an Ingress that loses its class gets the default class.
static RISKY_FRONTEND_PATCH: LazyLock<Regex> = LazyLock::new(|| {
    let fields = r"load.?balancer|class|annotations|ingress\.|infrastructure|addresses|istio";
    let removals = r#""/spec"|"/metadata"|\$patch":"replace"#;
    Regex::new(&format!("(?i){fields}|{removals}")).expect("a valid pattern")
});

/// An object that a kustomization includes, with the indices of its load balancers in the list of
/// results.
struct IncludedObject<'a> {
    object: &'a ObjectSummary,
    results: &'a [usize],
}

impl Input {
    /// Returns an unknown result for each kustomization that must be built before it can be
    /// checked.
    ///
    /// `evaluated` holds the results of `check` so far. If such a kustomization changes one of
    /// those load balancers, its result becomes unknown too, because its file is not what would be
    /// applied. `reads_namespaces` is true if a policy reads Namespaces' labels or annotations.
    pub fn flag_unbuilt_kustomizations(
        &self,
        evaluated: &mut [SourcedResult],
        reads_namespaces: bool,
    ) -> Vec<CheckResult> {
        let mut positions = HashMap::<_, Vec<usize>>::new();
        for (position, it) in evaluated.iter().enumerate() {
            let key = (it.path.clone(), it.kind.clone(), it.name.clone());
            positions.entry(key).or_default().push(position);
        }
        let mut by_file = HashMap::<&Path, Vec<IncludedObject>>::new();
        for object in &self.summaries {
            let path = &object.source.path;
            let key = (path.clone(), object.kind.clone(), object.name.clone());
            let results = positions.get(&key).map_or(&[][..], Vec::as_slice);
            if object.kind != "Namespace" || reads_namespaces {
                (by_file.entry(path).or_default()).push(IncludedObject { object, results });
            }
        }
        let (all, mut entries) = (&self.kustomizations, Vec::new());
        let (inclusions, mut made_unknown) = (inclusions(all), BTreeSet::new());
        for (kustomization, own) in all.iter().zip(&inclusions) {
            let (mut files, mut is_unused) = (own.clone(), false);
            if kustomization.is_component {
                let parents = (all.iter().zip(&inclusions)).filter(|(it, included)| {
                    !it.is_component && included.contains(kustomization.folder())
                });
                files.extend(parents.flat_map(|(_, included)| included));
                // Flux can add a component to a kustomization without listing it there. So a
                // component that no kustomization includes may apply to any file.
                is_unused = files.len() == own.len();
                if is_unused {
                    files.extend(by_file.keys());
                }
            }
            let targets = files.iter().filter_map(|it| by_file.get(it)).flatten();
            let targets = Vec::from_iter(targets);
            let Some((why, mut changed)) = why_build_is_needed(kustomization, &targets, evaluated)
            else {
                continue;
            };
            // A component that no kustomization includes may never be applied. That doubt is not
            // enough to turn a definite violation into an unknown result.
            changed.retain(|&it| {
                !is_unused || evaluated[it].result.result != ComplianceResult::Violation
            });
            let source = &kustomization.source;
            let folder = display_name(Path::new(&source.name).parent().unwrap_or(Path::new("")));
            let remedy = match kustomization.is_component {
                true => "check each kustomization that includes it with -k".to_owned(),
                false => format!("check what it builds with -k {folder}"),
            };
            for position in changed.into_iter().filter(|&it| made_unknown.insert(it)) {
                let why = format!(
                    "{} changes this object, so its file is not what is applied",
                    source.name
                );
                evaluated[position].result.cast_doubt(why, &remedy);
            }
            let title = ObjectTitle {
                kind: "Kustomization".to_owned(),
                namespace: String::new(),
                name: folder,
            };
            let mut entry = CheckResult::new(title, Vec::new());
            entry.file.clone_from(&source.file);
            entry.cast_doubt(why, &remedy);
            entries.push(entry);
        }
        entries
    }
}

/// Returns why the kustomization must be built, and the indices of the results that it changes.
/// Returns `None` if it cannot affect any load balancer. `targets` holds the objects to which the
/// kustomization's edits apply.
fn why_build_is_needed(
    kustomization: &Kustomization,
    targets: &[&IncludedObject],
    evaluated: &[SourcedResult],
) -> Option<(String, Vec<usize>)> {
    let outside = kustomization.outside.first();
    let mut why = outside.map(|it| format!("it includes {it}, which is not in the input"));
    let mut changed = Vec::new();
    for edit in &kustomization.edits {
        let field = edit.field;
        for target in targets
            .iter()
            .filter(|it| affects(&edit.change, it, evaluated))
        {
            let ObjectSummary { kind, name, .. } = target.object;
            why.get_or_insert_with(|| format!("its field {field} changes {kind} {name}"));
            changed.extend(target.results);
        }
        // A patch that selects no object in the input may select one from a Helm chart or another
        // repository.
        if let Change::Patch(patch) = &edit.change
            && !targets.iter().any(|it| selects(patch, it.object))
            && let Some(kind) =
                kinds_read().find(|it| matches_pattern(&patch.kind, it) && *it != "Namespace")
            && may_affect_balancer(patch, kind)
        {
            why.get_or_insert_with(|| {
                format!("its field {field} changes an object of kind {kind}")
            });
        }
    }
    Some((why?, changed))
}

/// Whether the change could alter the result of `check` for this object.
fn affects(change: &Change, target: &IncludedObject, evaluated: &[SourcedResult]) -> bool {
    let IncludedObject { object, results } = target;
    let has_balancer = object.is_balancer || !results.is_empty();
    match change {
        // kustomize's `namespace` field also renames a Namespace object.
        Change::Namespace(name) if object.kind == "Namespace" => object.name != *name,
        Change::Namespace(name) => {
            (results.iter()).any(|&it| evaluated[it].result.object.namespace != *name)
        }
        Change::Names => has_balancer,
        Change::Labels => has_balancer || object.kind == "Namespace",
        Change::Patch(patch) => {
            selects(patch, object) && (has_balancer || may_affect_balancer(patch, &object.kind))
        }
    }
}

/// Whether the patch could affect a load balancer, given that the patched object has none so far.
/// For a Service, an Ingress or a Gateway, the text of the patch decides. For other kinds, such as
/// classes and policies, every patch counts.
fn may_affect_balancer(patch: &Patch, kind: &str) -> bool {
    match kind {
        "Service" => RISKY_SERVICE_PATCH.is_match(&patch.text),
        "Ingress" | "Gateway" => RISKY_FRONTEND_PATCH.is_match(&patch.text),
        _ => true,
    }
}

/// Whether the patch may select the object. It is enough that the name in the patch's selector
/// contains the object's name, because an included kustomization may have added a prefix or a
/// suffix.
fn selects(patch: &Patch, object: &ObjectSummary) -> bool {
    matches_pattern(&patch.kind, &object.kind)
        && (patch.name.contains(&object.name) || matches_pattern(&patch.name, &object.name))
}

/// Whether a kustomize selector pattern matches `text`. An empty or invalid pattern matches
/// everything.
fn matches_pattern(pattern: &str, text: &str) -> bool {
    if pattern.chars().all(|it| it.is_alphanumeric() || it == '-') {
        return pattern.is_empty() || pattern == text;
    }
    Regex::new(&format!("^(?:{pattern})$")).map_or(true, |it| it.is_match(text))
}
