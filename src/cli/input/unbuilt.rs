//! Decides whether a kustomization that was not built may change what `check` would say.
//!
//! It does not apply any edit. It only rules out those that cannot bear on a load balancer, so that a new image
//! or a replica count does not stop the check.

use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
    sync::LazyLock,
};

use lbsteward_core::{
    audit::{CheckResult, Judgement},
    subject::Title,
};
use regex::Regex;

use super::{
    copies::Judged,
    files::display_name,
    kustomize::{Change, Kustomization, Patch, inclusions},
    read::{Input, Sighting, kinds_read},
};

/// What a patch has to mention to give a load balancer to a Service that has none. Flux fills in `${NAME}`.
static OPENS_SERVICE: LazyLock<Regex> = LazyLock::new(|| {
    // A copy or a replacement can bring in a whole map without naming what is in it.
    let whole_maps = r#""/?(spec|metadata([./]annotations)?)"[,\]}]"#;
    Regex::new(&format!(
        r"(?i)load.?balancer|spec[./]type|\$\{{|{whole_maps}"
    ))
    .expect("a valid pattern")
});

/// The same for an Ingress or a Gateway. One that loses its class gets the default class, so removals count too.
static OPENS_FRONTEND: LazyLock<Regex> = LazyLock::new(|| {
    let fields = r"load.?balancer|class|annotations|ingress\.|infrastructure|addresses|istio";
    let removals = r#""/spec"|"/metadata"|\$patch":"replace"#;
    Regex::new(&format!("(?i){fields}|{removals}")).expect("a valid pattern")
});

/// An object as its file defines it, and the positions of its load balancers among the results.
struct Target<'a> {
    object: &'a Sighting,
    results: &'a [usize],
}

impl Input {
    /// Returns an entry for each kustomization that has to be built before it can be judged. The load balancers
    /// that it changes become unknown, because their files are not what would be applied.
    pub fn doubt_kustomizations(
        &self,
        judged: &mut [Judged],
        reads_namespaces: bool,
    ) -> Vec<CheckResult> {
        let mut positions = HashMap::<_, Vec<usize>>::new();
        for (position, it) in judged.iter().enumerate() {
            let key = (it.path.clone(), it.kind.clone(), it.name.clone());
            positions.entry(key).or_default().push(position);
        }
        let mut by_file = HashMap::<&Path, Vec<Target>>::new();
        for object in &self.sightings {
            let path = &object.source.path;
            let key = (path.clone(), object.kind.clone(), object.name.clone());
            let results = positions.get(&key).map_or(&[][..], Vec::as_slice);
            if object.kind != "Namespace" || reads_namespaces {
                (by_file.entry(path).or_default()).push(Target { object, results });
            }
        }
        let (all, mut entries) = (&self.kustomizations, Vec::new());
        let (inclusions, mut doubted) = (inclusions(all), BTreeSet::new());
        for (kustomization, own) in all.iter().zip(&inclusions) {
            let (mut files, mut is_unused) = (own.clone(), false);
            if kustomization.is_component {
                let parents = (all.iter().zip(&inclusions))
                    .filter(|(it, has)| !it.is_component && has.contains(kustomization.folder()));
                files.extend(parents.flat_map(|(_, has)| has));
                // Flux adds components to a kustomization from outside, so this one may apply to any file.
                is_unused = files.len() == own.len();
                if is_unused {
                    files.extend(by_file.keys());
                }
            }
            let targets = files.iter().filter_map(|it| by_file.get(it)).flatten();
            let targets = Vec::from_iter(targets);
            let Some((why, mut changed)) = doubt(kustomization, &targets, judged) else {
                continue;
            };
            // That it may apply is no reason to doubt a violation that is certain without it.
            changed.retain(|&it| !is_unused || judged[it].result.result != Judgement::Violation);
            let source = &kustomization.source;
            let folder = display_name(Path::new(&source.name).parent().unwrap_or(Path::new("")));
            let remedy = match kustomization.is_component {
                true => "check each kustomization that includes it with -k".to_owned(),
                false => format!("check what it builds with -k {folder}"),
            };
            for position in changed.into_iter().filter(|&it| doubted.insert(it)) {
                let why = format!(
                    "{} changes it, so its file is not what is applied",
                    source.name
                );
                judged[position].result.cast_doubt(why, &remedy);
            }
            let title = Title {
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

/// Returns why the kustomization has to be built, and the positions of the results that it changes.
fn doubt(
    kustomization: &Kustomization,
    targets: &[&Target],
    judged: &[Judged],
) -> Option<(String, Vec<usize>)> {
    let outside = kustomization.outside.first();
    let mut why = outside.map(|it| format!("it includes {it}, which is not in the input"));
    let mut changed = Vec::new();
    for edit in &kustomization.edits {
        let field = edit.field;
        for target in targets
            .iter()
            .filter(|it| bears_on(&edit.change, it, judged))
        {
            let Sighting { kind, name, .. } = target.object;
            why.get_or_insert_with(|| format!("its field {field} changes {kind} {name}"));
            changed.extend(target.results);
        }
        // The object may come from a chart or from another repository.
        if let Change::Patch(patch) = &edit.change
            && !targets.iter().any(|it| selects(patch, it.object))
            && let Some(kind) = kinds_read().find(|it| fits(&patch.kind, it) && *it != "Namespace")
            && may_open(patch, kind)
        {
            why.get_or_insert_with(|| {
                format!("its field {field} changes an object of kind {kind}")
            });
        }
    }
    Some((why?, changed))
}

fn bears_on(change: &Change, target: &Target, judged: &[Judged]) -> bool {
    let Target { object, results } = target;
    let has_balancer = object.is_balancer || !results.is_empty();
    match change {
        // It renames a Namespace object too.
        Change::Namespace(name) if object.kind == "Namespace" => object.name != *name,
        Change::Namespace(name) => {
            (results.iter()).any(|&it| judged[it].result.object.namespace != *name)
        }
        Change::Names => has_balancer,
        Change::Labels => has_balancer || object.kind == "Namespace",
        Change::Patch(patch) => {
            selects(patch, object) && (has_balancer || may_open(patch, &object.kind))
        }
    }
}

/// Whether the patch matters for an object of this kind that has no load balancer as it stands.
fn may_open(patch: &Patch, kind: &str) -> bool {
    match kind {
        "Service" => OPENS_SERVICE.is_match(&patch.text),
        "Ingress" | "Gateway" => OPENS_FRONTEND.is_match(&patch.text),
        _ => true,
    }
}

/// A kustomization that it includes may have put a prefix or a suffix on the name.
fn selects(patch: &Patch, object: &Sighting) -> bool {
    fits(&patch.kind, &object.kind)
        && (patch.name.contains(&object.name) || fits(&patch.name, &object.name))
}

fn fits(pattern: &str, text: &str) -> bool {
    if pattern.chars().all(|it| it.is_alphanumeric() || it == '-') {
        return pattern.is_empty() || pattern == text;
    }
    Regex::new(&format!("^(?:{pattern})$")).map_or(true, |it| it.is_match(text))
}
