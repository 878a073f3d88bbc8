//! Judges an input that defines some objects more than once, as the folders `dev` and `prod` of a repository do.
//!
//! A cluster holds one object of a name, so the input is judged as several clusters, here called views. Each view
//! has one copy of every object. A file goes with the copies that are nearest to it in the tree. Where several are
//! equally near, the file is judged in a view for each, and its worst verdict counts.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use lbsteward_core::{audit::CheckResult, subject::Title};

use super::{
    files::Source,
    manifest::{Manifest, Placed},
};

pub struct Judged {
    pub result: CheckResult,
    /// The resolved path of the file, and the kind and the name of the object in it that has this load balancer.
    pub path: PathBuf,
    pub kind: String,
    pub name: String,
}

/// One content that an object has, and the sources that define it so.
struct Variant {
    manifest: Manifest,
    /// Each by its position among all sources.
    sources: BTreeSet<usize>,
}

/// The variants that may be taken of some objects, all by position. Any variant may be taken of the others.
type Choice = BTreeMap<usize, BTreeSet<usize>>;

pub struct Copies {
    sources: Vec<Arc<Source>>,
    objects: Vec<(Title, Vec<Variant>)>,
    positions: BTreeMap<Title, usize>,
    /// Where each copy first stands in the input, by source, object and variant.
    order: BTreeMap<(usize, usize, usize), usize>,
}

impl Copies {
    pub fn new(manifests: Vec<Placed>) -> Self {
        let (mut sources, mut positions) = (BTreeMap::new(), BTreeMap::new());
        for it in &manifests {
            sources.insert(it.source.name.clone(), it.source.clone());
        }
        let sources = Vec::from_iter(sources.into_values());
        let mut objects = Vec::<(Title, Vec<Variant>)>::new();
        let mut order = BTreeMap::new();
        for (index, Placed { source, manifest }) in manifests.into_iter().enumerate() {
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

    /// Returns the load balancers of each copy, by file. `check` is called once for each view.
    pub fn judge(&self, check: impl Fn(Vec<&Manifest>) -> Vec<CheckResult>) -> Vec<Judged> {
        let nearest = Vec::from_iter((0..self.sources.len()).map(|it| self.nearest(it)));
        // By source, object and variant.
        let mut worst = BTreeMap::<(usize, usize, usize), Vec<CheckResult>>::new();
        let mut sourceless = BTreeMap::<Title, Vec<CheckResult>>::new();
        let keep_worse = |kept: &mut Vec<CheckResult>, found: &[CheckResult]| {
            let verdict = |all: &[CheckResult]| all.iter().map(|it| it.result).max();
            if verdict(found) > verdict(kept) {
                *kept = found.to_vec();
            }
        };
        for view in self.views(&nearest) {
            let taken = |object: usize| view.get(&object).and_then(|it| it.first().copied());
            let taken = |object: usize| taken(object).unwrap_or_default();
            let manifests = self.objects.iter().enumerate();
            let manifests = manifests.map(|(object, (_, all))| &all[taken(object)].manifest);
            let mut by_title = BTreeMap::<Title, Vec<CheckResult>>::new();
            for result in check(manifests.collect()) {
                (by_title.entry(result.object.clone()).or_default()).push(result);
            }
            let suits = |choice: &Choice| (choice.iter()).all(|(&at, it)| it.contains(&taken(at)));
            let suits = Vec::from_iter(nearest.iter().map(suits));
            for (title, results) in by_title {
                let Some(object) = self.defining(&title) else {
                    keep_worse(sourceless.entry(title).or_default(), &results);
                    continue;
                };
                let sources = &self.objects[object].1[taken(object)].sources;
                for &source in sources.iter().filter(|&&it| suits[it]) {
                    let kept = worst.entry((source, object, taken(object))).or_default();
                    keep_worse(kept, &results);
                }
            }
        }
        let mut judged = Vec::new();
        let mut add = |source: &Source, title: &Title, results: Vec<CheckResult>| {
            judged.extend(results.into_iter().map(|result| Judged {
                result: CheckResult {
                    file: source.file.clone(),
                    ..result
                },
                path: source.path.clone(),
                kind: title.kind.clone(),
                name: title.name.clone(),
            }));
        };
        // The copies in one file keep their order, by which their lines are found.
        let mut worst = Vec::from_iter(worst);
        worst.sort_by_key(|(copy, _)| (copy.0, copy.1, self.order.get(copy)));
        for ((source, object, _), results) in worst {
            add(&self.sources[source], &self.objects[object].0, results);
        }
        for (title, results) in sourceless {
            add(&Source::default(), &title, results);
        }
        judged
    }

    /// Returns the position of the object that a result is about.
    fn defining(&self, title: &Title) -> Option<usize> {
        // Cilium's Service for an Ingress is reported under its own name.
        let ingress = || {
            self.positions.get(&Title {
                kind: "Ingress".to_owned(),
                namespace: title.namespace.clone(),
                name: title.name.strip_prefix("cilium-ingress-")?.to_owned(),
            })
        };
        self.positions.get(title).or_else(ingress).copied()
    }

    /// Returns the objects that have several variants, with their positions.
    fn contested(&self) -> impl Iterator<Item = (usize, &Title, &[Variant])> {
        let all = self.objects.iter().enumerate();
        all.filter(|(_, (_, variants))| variants.len() > 1)
            .map(|(position, (title, variants))| (position, title, variants.as_slice()))
    }

    /// Returns the nearest variants of each object, unless all of its variants are equally near to the source.
    fn nearest(&self, source: usize) -> Choice {
        let mut choice = Choice::new();
        let here = &self.sources[source].path;
        let nearness = |&other: &usize| match other == source {
            true => usize::MAX,
            false => (here.components().zip(self.sources[other].path.components()))
                .take_while(|(ours, theirs)| ours == theirs)
                .count(),
        };
        for (object, _, variants) in self.contested() {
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

    /// Returns few views, among which each source finds every nearest variant of what it may depend on.
    fn views(&self, nearest: &[Choice]) -> Vec<Choice> {
        let mut namespaces = vec![BTreeSet::new(); self.sources.len()];
        for (title, variants) in &self.objects {
            for &source in variants.iter().flat_map(|it| &it.sources) {
                namespaces[source].insert(title.namespace.as_str());
            }
        }
        let mut views = vec![Choice::new()];
        for (source, choice) in nearest.iter().enumerate() {
            place(&mut views, choice);
            for (object, title, variants) in self.contested() {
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
                    place(&mut views, &narrower);
                }
            }
        }
        views
    }
}

/// Narrows the first view that allows `wanted`, or adds a view.
fn place(views: &mut Vec<Choice>, wanted: &Choice) {
    let allows = |view: &&mut Choice| {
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
