//! Support for kustomize in `lbsteward check`. A kustomization that is given with `-k` is built
//! with kubectl. A kustomization that is only found in a folder is not built. Instead, this file
//! reads which files it includes and which edits it would make, so that the `unbuilt` module can
//! decide whether those edits matter.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    io::ErrorKind,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use anyhow::{anyhow, ensure};
use serde_json::Value;

use super::{
    documents::{Text, read_documents},
    files::{Listing, Source, display_name, resolved},
    unrendered::UnrenderedInput,
};

/// Returns what `kubectl kustomize` prints for a local folder.
pub fn build(folder: &Path) -> anyhow::Result<(Arc<Source>, Text)> {
    ensure!(folder.is_dir(), "there is no such folder");
    let mut kubectl = Command::new("kubectl");
    // Pass an absolute path, because kubectl would mistake some relative paths for a flag or for
    // the URL of a repository.
    let output = kubectl.arg("kustomize").arg(resolved(folder)).output();
    let output = output.map_err(|error| match error.kind() {
        ErrorKind::NotFound => anyhow!(
            "kubectl is needed to build the kustomization, but it is not on the PATH; install it, or pipe the \
             output of `kustomize build` to -f -"
        ),
        _ => anyhow!("could not run kubectl: {error}"),
    })?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let cause = Vec::from_iter(stderr.lines().filter(|it| !it.starts_with("# Warning")));
    ensure!(
        output.status.success(),
        "`kubectl kustomize` failed ({}): {}",
        output.status,
        cause.join(" ")
    );
    let source = Source::named(format!("-k {}", display_name(folder)));
    Ok((Arc::new(source), Text::from_reader(&output.stdout[..])?))
}

/// One way in which a kustomization changes the objects that it includes.
pub struct Edit {
    /// The field of the kustomization that requests the edit, such as `patches`.
    pub field: &'static str,
    pub change: Change,
}

/// What an `Edit` changes.
pub enum Change {
    /// Moves the objects to this namespace.
    Namespace(String),
    /// Adds a prefix or a suffix to the names of the objects.
    Names,
    Labels,
    Patch(Patch),
}

/// A patch, or anything else that can change any field of the objects that it selects.
pub struct Patch {
    /// The pattern for the kinds that the patch selects, in kustomize's syntax. Empty selects every
    /// kind.
    pub kind: String,
    /// The pattern for the names that the patch selects. Empty selects every name.
    pub name: String,
    /// The content of the patch as JSON, which is searched for field names.
    pub text: String,
}

/// A kustomization file that was read but not built.
pub struct Kustomization {
    pub source: Arc<Source>,
    /// True for a Component, which changes the objects of any kustomization that includes it.
    pub is_component: bool,
    pub edits: Vec<Edit>,
    /// The local resources that were not read, for example because they are outside the paths given
    /// with `-f`. Each path is as written in the kustomization.
    pub outside: Vec<String>,
    /// The files and folders that the kustomization includes, each as written and as a resolved
    /// path.
    resources: Vec<(String, PathBuf)>,
    /// The resolved paths of the files from which patches, replacements and transformers are read.
    patch_files: Vec<PathBuf>,
    /// Descriptions of the Helm charts and generator plugins that the kustomization uses.
    generators: Vec<String>,
}

impl Kustomization {
    pub fn new(source: &Arc<Source>, spec: &Value) -> Self {
        let mut this = Self {
            source: source.clone(),
            is_component: spec["kind"] == "Component",
            edits: Vec::new(),
            outside: Vec::new(),
            resources: Vec::new(),
            patch_files: Vec::new(),
            generators: Vec::new(),
        };
        let fields = spec.as_object().into_iter().flatten();
        for (name, value) in fields.filter(|(_, it)| !is_empty(it)) {
            this.add_field(name, value);
        }
        this
    }

    pub fn folder(&self) -> &Path {
        self.source.path.parent().unwrap_or(Path::new(""))
    }

    /// Records one top-level field of the kustomization. Like kustomize, this ignores the case of
    /// the field's name.
    fn add_field(&mut self, name: &str, value: &Value) {
        let among = |names: &[&'static str]| {
            (names.iter().copied()).find(|it| it.eq_ignore_ascii_case(name))
        };
        let entries = value.as_array().map_or(&[][..], Vec::as_slice);
        let mut add = |field, change| self.edits.push(Edit { field, change });
        if let Some(field) = among(&["namespace"]) {
            add(field, Change::Namespace(text(value)));
        } else if let Some(field) = among(&["namePrefix", "nameSuffix"]) {
            add(field, Change::Names);
        } else if let Some(field) = among(&["labels", "commonLabels"]) {
            add(field, Change::Labels);
        } else if let Some(field) = among(&["commonAnnotations", "vars"]) {
            add(field, patch(&Value::Null, value));
        } else if among(&["resources", "bases", "components"]).is_some() {
            for entry in entries.iter().map(text) {
                let path = resolved(&self.folder().join(&entry));
                self.resources.push((entry, path));
            }
        } else if among(&["helmCharts", "helmChartInflationGenerator"]).is_some() {
            let names = entries.iter().map(|it| text(&it["name"]));
            (self.generators).extend(names.map(|it| format!("Helm chart {it}")));
        } else if among(&["generators"]).is_some() {
            self.generators.push("generators".to_owned());
        } else if let Some(field) = among(&[
            "patches",
            "patchesStrategicMerge",
            "patchesJson6902",
            "replacements",
            "transformers",
        ]) {
            entries.iter().for_each(|it| self.add_entry(field, it));
        }
    }

    /// Records the edits of one entry in a list of patches, replacements or transformers. `field`
    /// is the name of that list.
    fn add_entry(&mut self, field: &'static str, entry: &Value) {
        let entry = &with_lower_case_keys(entry);
        let Some(documents) = self.content_of(entry) else {
            // A patch that cannot be read may create a load balancer. Its content is set to the
            // word `LoadBalancer`, which the `unbuilt` module always treats as risky.
            let change = patch(&entry["target"], &"LoadBalancer".into());
            return self.edits.push(Edit { field, change });
        };
        let items = documents
            .iter()
            .filter_map(|it| it["items"].as_array())
            .flatten();
        for it in documents
            .iter()
            .filter(|it| !it["items"].is_array())
            .chain(items)
        {
            let changes = match field {
                "replacements" => replacements(it),
                _ if entry["target"].is_object() => vec![patch(&entry["target"], it)],
                "transformers" => vec![self.transformer(&with_lower_case_keys(it))],
                // A patch without a `target` selects the object with its own kind and name.
                _ => {
                    let own = [("kind", &it["kind"]), ("name", &it["metadata"]["name"])];
                    let own = own.map(|(key, value)| (key, value.clone()));
                    vec![patch(&Value::from_iter(own), it)]
                }
            };
            (self.edits).extend(changes.into_iter().map(|change| Edit { field, change }));
        }
    }

    /// Returns a transformer as one patch. The patch includes the content of the files from which
    /// the transformer loads its patches or replacements. As in `add_entry`, the word
    /// `LoadBalancer` takes the place of a file that cannot be read.
    fn transformer(&mut self, spec: &Value) -> Change {
        let listed = ["paths", "replacements"]
            .into_iter()
            .filter_map(|it| spec[it].as_array())
            .flatten();
        let entries = listed.chain([&spec["path"]]).filter(|it| !it.is_null());
        let content = |it| {
            self.content_of(it)
                .map_or("LoadBalancer".into(), Value::from)
        };
        patch(
            &spec["target"],
            &entries.map(content).chain([spec.clone()]).collect(),
        )
    }

    /// Returns the documents of a patch or transformer entry, or `None` if they cannot be read. The
    /// entry can be inline YAML text, the path of a file, or the document itself. A file is also
    /// recorded in `self.patch_files`.
    fn content_of(&mut self, entry: &Value) -> Option<Vec<Value>> {
        let string = entry.as_str();
        let inline = entry["patch"].as_str();
        if let Some(inline) = inline.or(string.filter(|it| it.contains(['\n', '{']))) {
            let documents = Text::from_reader(inline.as_bytes()).ok()?.documents().ok();
            return Some(documents?.into_iter().map(|it| it.value).collect());
        }
        let Some(file) = entry["path"].as_str().or(string) else {
            return Some(vec![entry.clone()]);
        };
        let path = Some(resolved(&self.folder().join(file))).filter(|it| it.is_file())?;
        // kustomize rejects a patch file outside the kustomization's folder. Such a file is not
        // recorded as a patch, because it may be an ordinary manifest.
        if path.starts_with(self.folder()) {
            self.patch_files.push(path.clone());
        }
        read_documents(&path).ok()
    }

    /// Classifies the included resources that were neither read nor excluded. `roots` holds the
    /// paths given with `-f`.
    ///
    /// A local file, or a folder outside `roots`, is added to `self.outside`. A resource that does
    /// not exist on disk, such as a URL, is returned, and so are Helm charts and generators.
    pub fn classify_unread_resources(
        &mut self,
        listing: &Listing,
        roots: &[PathBuf],
    ) -> Vec<UnrenderedInput> {
        let mut unread = self.generators.clone();
        for (written, path) in &self.resources {
            let is_under = |folders: &[PathBuf]| folders.iter().any(|it| path.starts_with(it));
            if listing.has(path) || is_under(&listing.excluded) {
                continue;
            }
            if path.is_file() || (path.exists() && !is_under(roots)) {
                self.outside.push(written.clone());
            } else if !path.is_dir() {
                unread.push(written.clone());
            }
        }
        let entry = |it: String| UnrenderedInput {
            what: "kustomize resource".to_owned(),
            origin: format!("{}: {it}", self.source.name),
            mentions_balancer: false,
        };
        unread.into_iter().map(entry).collect()
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Converts the top-level keys to lower case, because kustomize ignores the case of field names.
fn with_lower_case_keys(value: &Value) -> Value {
    match value.as_object() {
        Some(fields) => fields
            .iter()
            .map(|(key, it)| (key.to_lowercase(), it.clone()))
            .collect(),
        None => value.clone(),
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => value.is_null() || *value == "",
    }
}

/// Returns a patch with `content`. `target` is a kustomize selector, and null selects every object.
fn patch(target: &Value, content: &Value) -> Change {
    Change::Patch(Patch {
        kind: text(&target["kind"]),
        name: text(&target["name"]),
        text: content.to_string(),
    })
}

/// Returns a patch for each target of `value`, which is one kustomize replacement or a list of
/// them.
fn replacements(value: &Value) -> Vec<Change> {
    if let Some(list) = value.as_array() {
        return list.iter().flat_map(replacements).collect();
    }
    let targets = value["targets"].as_array().into_iter().flatten();
    targets.map(|it| patch(&it["select"], it)).collect()
}

/// Returns the files that are patches, and that no kustomization also includes as a resource.
pub fn patch_files(all: &[Kustomization]) -> HashSet<PathBuf> {
    let mut files = HashSet::from_iter(all.iter().flat_map(|it| it.patch_files.clone()));
    for (_, path) in all.iter().flat_map(|it| &it.resources) {
        files.remove(path);
    }
    files
}

/// Returns, for each kustomization, the files and folders that it includes at any depth.
pub fn inclusions(all: &[Kustomization]) -> Vec<BTreeSet<&Path>> {
    let by_folder: HashMap<&Path, _> = all.iter().map(|it| (it.folder(), it)).collect();
    let mut inclusions = Vec::new();
    for first in all {
        let (mut found, mut pending) = (BTreeSet::new(), vec![first]);
        while let Some(next) = pending.pop() {
            for (_, path) in &next.resources {
                if found.insert(path.as_path()) {
                    pending.extend(by_folder.get(path.as_path()).copied());
                }
            }
        }
        inclusions.push(found);
    }
    inclusions
}

/// Removes from `all` the kustomization in `folder`, and the kustomizations that it includes. `-k`
/// builds these, so their output is checked instead. Returns the paths that no remaining
/// kustomization includes but a removed one does, so that the caller can skip those files.
pub fn drop_built(all: &mut Vec<Kustomization>, folder: &Path) -> HashSet<PathBuf> {
    let mut built = HashSet::from([folder.to_owned()]);
    if let Some(position) = all.iter().position(|it| it.folder() == folder) {
        built.extend(inclusions(all)[position].iter().map(|it| it.to_path_buf()));
    }
    let others = all
        .iter()
        .zip(inclusions(all))
        .filter(|(it, _)| !built.contains(it.folder()));
    let needed = HashSet::<&Path>::from_iter(others.flat_map(|(_, files)| files));
    let covered = built
        .iter()
        .filter(|it| !needed.contains(it.as_path()))
        .cloned()
        .collect();
    all.retain(|it| !built.contains(it.folder()));
    covered
}
