//! Lets `lbsteward check` handle input that defines the same object more than once, as the `dev`
//! and `prod` folders of a repository often do. Each distinct definition of an object is a variant.
//!
//! A cluster can hold only one variant, so the input is checked as several imaginary clusters,
//! called views, each with one variant of every object. A file is checked with the variants nearest
//! to it in the directory tree. If several variants are equally near, the file is checked with
//! each, and the worst result counts. A view "suits" a file if it uses only variants that are
//! nearest to that file.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use lbsteward_core::{audit::CheckResult, subject::ObjectTitle};

use super::{
    files::Source,
    manifest::{Manifest, SourcedManifest},
};

/// The result for one load balancer, with the manifest that it comes from.
pub struct SourcedResult {
    pub result: CheckResult,
    /// The resolved path of the manifest's file.
    pub path: PathBuf,
    /// The kind and the name of the manifest. They can differ from `result.object`, which may be a
    /// Service that a controller creates for the manifest.
    pub kind: String,
    pub name: String,
}

/// One distinct definition of an object, and the sources (files, stdin or kustomize output) that
/// contain this definition.
struct Variant {
    manifest: Manifest,
    /// Indices into `ManifestSet::sources`.
    sources: BTreeSet<usize>,
}

/// A restriction on which variants to use. It maps an object's index to the indices of its allowed
/// variants. An object that is not in the map may use any variant.
type VariantChoice = BTreeMap<usize, BTreeSet<usize>>;

/// All manifests of the input, grouped by object and by variant.
pub struct ManifestSet {
    /// The sources, sorted by name.
    sources: Vec<Arc<Source>>,
    objects: Vec<(ObjectTitle, Vec<Variant>)>,
    /// The index of each object in `objects`.
    positions: BTreeMap<ObjectTitle, usize>,
    /// The position in the input at which each definition first appears. The key holds the indices
    /// of the source, the object and the variant.
    order: BTreeMap<(usize, usize, usize), usize>,
}

impl ManifestSet {
    pub fn new(manifests: Vec<SourcedManifest>) -> Self {
        let (mut sources, mut positions) = (BTreeMap::new(), BTreeMap::new());
        for it in &manifests {
            sources.insert(it.source.name.clone(), it.source.clone());
        }
        let sources = Vec::from_iter(sources.into_values());
        let mut objects = Vec::<(ObjectTitle, Vec<Variant>)>::new();
        let mut order = BTreeMap::new();
        for (index, SourcedManifest { source, manifest }) in manifests.into_iter().enumerate() {
            let source = sources.partition_point(|it| it.name < source.name);
            let position = *positions.entry(manifest.title()).or_insert_with_key(|it| {
                objects.push((it.clone(), Vec::new()));
                objects.len() - 1
            });
            let variants = &mut objects[position].1;
            let variant = variants
                .iter()
                .position(|it| it.manifest.is_like(&manifest));
            let variant = variant.unwrap_or(variants.len());
            order.entry((source, position, variant)).or_insert(index);
            match variants.get_mut(variant) {
                Some(same) => drop(same.sources.insert(source)),
                None => variants.push(Variant {
                    manifest,
                    sources: BTreeSet::from([source]),
                }),
            }
        }
        Self {
            sources,
            objects,
            positions,
            order,
        }
    }

    /// Calls `check` once for each view, and returns the results ordered by file. Each definition
    /// gets its results from the worst of the views that suit its file.
    pub fn evaluate(
        &self,
        check: impl Fn(Vec<&Manifest>) -> Vec<CheckResult>,
    ) -> Vec<SourcedResult> {
        let nearest = Vec::from_iter((0..self.sources.len()).map(|it| self.nearest(it)));
        // The key holds the indices of the source, the object and the variant.
        let mut worst = BTreeMap::<(usize, usize, usize), Vec<CheckResult>>::new();
        let mut without_source = BTreeMap::<ObjectTitle, Vec<CheckResult>>::new();
        let keep_worse = |kept: &mut Vec<CheckResult>, found: &[CheckResult]| {
            let severity = |all: &[CheckResult]| all.iter().map(|it| it.result).max();
            if severity(found) > severity(kept) {
                *kept = found.to_vec();
            }
        };
        for view in self.views(&nearest) {
            // If the view allows several variants of an object, the first one is used.
            let variant_in_view =
                |object: usize| view.get(&object).and_then(|it| it.first().copied());
            let variant_in_view = |object: usize| variant_in_view(object).unwrap_or_default();
            let manifests = self.objects.iter().enumerate();
            let manifests =
                manifests.map(|(object, (_, all))| &all[variant_in_view(object)].manifest);
            let mut by_title = BTreeMap::<ObjectTitle, Vec<CheckResult>>::new();
            for result in check(manifests.collect()) {
                (by_title.entry(result.object.clone()).or_default()).push(result);
            }
            let suits = |choice: &VariantChoice| {
                (choice.iter()).all(|(&at, it)| it.contains(&variant_in_view(at)))
            };
            let suits = Vec::from_iter(nearest.iter().map(suits));
            for (title, results) in by_title {
                let Some(object) = self.object_index(&title) else {
                    keep_worse(without_source.entry(title).or_default(), &results);
                    continue;
                };
                let sources = &self.objects[object].1[variant_in_view(object)].sources;
                for &source in sources.iter().filter(|&&it| suits[it]) {
                    let kept = worst
                        .entry((source, object, variant_in_view(object)))
                        .or_default();
                    keep_worse(kept, &results);
                }
            }
        }
        let mut evaluated = Vec::new();
        let mut add = |source: &Source, title: &ObjectTitle, results: Vec<CheckResult>| {
            evaluated.extend(results.into_iter().map(|result| SourcedResult {
                result: CheckResult {
                    file: source.file.clone(),
                    ..result
                },
                path: source.path.clone(),
                kind: title.kind.clone(),
                name: title.name.clone(),
            }));
        };
        // If a file defines one object several times, keep those definitions in their original
        // order. The `locate` module relies on that order to find their line numbers.
        let mut worst = Vec::from_iter(worst);
        worst.sort_by_key(|(copy, _)| (copy.0, copy.1, self.order.get(copy)));
        for ((source, object, _), results) in worst {
            add(&self.sources[source], &self.objects[object].0, results);
        }
        for (title, results) in without_source {
            add(&Source::default(), &title, results);
        }
        evaluated
    }

    /// Returns the index of the object that a result refers to.
    fn object_index(&self, title: &ObjectTitle) -> Option<usize> {
        // Cilium creates a Service `cilium-ingress-NAME` for an Ingress, and the result has the
        // name of that Service.
        let ingress = || {
            self.positions.get(&ObjectTitle {
                kind: "Ingress".to_owned(),
                namespace: title.namespace.clone(),
                name: title.name.strip_prefix("cilium-ingress-")?.to_owned(),
            })
        };
        self.positions.get(title).or_else(ingress).copied()
    }

    /// Returns the objects that have several variants, with their indices.
    fn with_several_variants(&self) -> impl Iterator<Item = (usize, &ObjectTitle, &[Variant])> {
        let all = self.objects.iter().enumerate();
        all.filter(|(_, (_, variants))| variants.len() > 1)
            .map(|(position, (title, variants))| (position, title, variants.as_slice()))
    }

    /// Returns the variants of each object that are nearest to `source` in the directory tree. An
    /// object is omitted if all its variants are equally near.
    fn nearest(&self, source: usize) -> VariantChoice {
        let mut choice = VariantChoice::new();
        let here = &self.sources[source].path;
        let nearness = |&other: &usize| match other == source {
            true => usize::MAX,
            false => (here.components().zip(self.sources[other].path.components()))
                .take_while(|(ours, theirs)| ours == theirs)
                .count(),
        };
        for (object, _, variants) in self.with_several_variants() {
            let each = variants
                .iter()
                .map(|it| it.sources.iter().map(nearness).max());
            let each = Vec::from_iter(each);
            let best = each.iter().max();
            let nearest = BTreeSet::from_iter((0..each.len()).filter(|&it| each.get(it) == best));
            if nearest.len() < variants.len() {
                choice.insert(object, nearest);
            }
        }
        choice
    }

    /// Returns a small set of views to check. `nearest` holds the result of `Self::nearest` for
    /// each source.
    ///
    /// A source's results depend on the objects that it defines, on their Namespaces, and on all
    /// classes and parameter objects. Each nearest variant of these objects appears in at least one
    /// view that suits the source.
    fn views(&self, nearest: &[VariantChoice]) -> Vec<VariantChoice> {
        let mut namespaces = vec![BTreeSet::new(); self.sources.len()];
        for (title, variants) in &self.objects {
            for &source in variants.iter().flat_map(|it| &it.sources) {
                namespaces[source].insert(title.namespace.as_str());
            }
        }
        let mut views = vec![VariantChoice::new()];
        for (source, choice) in nearest.iter().enumerate() {
            ensure_view(&mut views, choice);
            for (object, title, variants) in self.with_several_variants() {
                let matters = match title.kind.as_str() {
                    "Namespace" => namespaces[source].contains(title.name.as_str()),
                    "Service" | "Ingress" | "Gateway" | "IngressController" => {
                        variants.iter().any(|it| it.sources.contains(&source))
                    }
                    _ => true,
                };
                let is_near = |it: &usize| choice.get(&object).is_none_or(|near| near.contains(it));
                for variant in (0..variants.len()).filter(|it| matters && is_near(it)) {
                    let mut narrower = choice.clone();
                    narrower.insert(object, BTreeSet::from([variant]));
                    ensure_view(&mut views, &narrower);
                }
            }
        }
        views
    }
}

/// Makes sure that some view uses only variants that `wanted` allows. The first compatible view is
/// narrowed to those variants. If no view is compatible, `wanted` becomes a new view.
fn ensure_view(views: &mut Vec<VariantChoice>, wanted: &VariantChoice) {
    let allows = |view: &&mut VariantChoice| {
        (wanted.iter()).all(|(at, it)| view.get(at).is_none_or(|has| !has.is_disjoint(it)))
    };
    let Some(view) = views.iter_mut().find(allows) else {
        return views.push(wanted.clone());
    };
    for (&object, variants) in wanted {
        let has = view.entry(object).or_insert_with(|| variants.clone());
        has.retain(|it| variants.contains(it));
    }
}
