//! Reads a repository for `lbsteward check`. Unlike the input of other commands, a repository mixes
//! manifests with unrelated files, Helm charts and kustomizations.
//!
//! A file that is not a manifest is skipped and counted. A file that may produce a load balancer
//! once another tool renders it is reported as "not rendered".

use std::{collections::HashSet, path::PathBuf, sync::LazyLock};

use regex::Regex;

use super::{
    documents::{Document, ParseError, Text},
    files::{ListedFile, Listing, display_name, is_kustomization, resolved},
    kustomize::{self, Kustomization},
    read::{Input, Strictness},
    unrendered::{self, UnrenderedInput},
};
use crate::cli::{options::RepositoryFlags, output::counted};

/// Matches `apiVersion`, `kind` or `metadata` in any position where YAML or JSON allows a key. It
/// is used on files that fail to parse, so it accepts anything after the colon.
static OBJECT_KEY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?m)(?:^\s*|[{,]\s*)["']?(apiVersion|kind|metadata)["']?\s*:"#)
        .expect("a valid pattern")
});

/// Whether the document is meant for kustomize. Flux also has a kind named Kustomization, and its
/// files are often named `kustomization.yaml` too.
fn is_for_kustomize(document: &Document) -> bool {
    let version = document.value["apiVersion"].as_str();
    version.is_none_or(|it| it.starts_with("kustomize.config.k8s.io/"))
}

impl Input {
    /// Reads the input of `check`: the files and folders of `-f`, and the output of `-k`.
    pub fn read_repository(flags: &RepositoryFlags) -> Self {
        let mut input = Self::default();
        let listing = Listing::of(&flags.filename, &flags.exclude);
        (listing.problems.iter()).for_each(|it| input.problems.push(format!("{it:#}")));
        input.excluded = listing.excluded.len();
        let (kustomizations, others): (Vec<_>, Vec<_>) =
            (listing.files.iter()).partition(|it| is_kustomization(&it.path));
        for file in kustomizations {
            input.add_listed(file, true);
        }
        // A patch file looks like a manifest, but holds only a fragment of an object. The
        // kustomizations were read first, so that their patch files can be skipped.
        let patches: HashSet<PathBuf> = kustomize::patch_files(&input.kustomizations);
        // The output of `-k` is checked instead of the files from which it is built.
        let built = flags
            .kustomize
            .as_ref()
            .map(|it| kustomize::drop_built(&mut input.kustomizations, &resolved(it)));
        let is_built = |file: &&ListedFile| {
            !file.is_explicit && built.iter().any(|it| it.contains(&file.source.path))
        };
        for file in others.into_iter().filter(|it| !is_built(it)) {
            match patches.contains(&file.source.path) && !file.is_explicit {
                true => input.skipped_files += 1,
                false => input.add_listed(file, false),
            }
        }
        let roots = Vec::from_iter(flags.filename.iter().map(|it| resolved(it)));
        // A link into the input is harmless, because its target is read under its own name.
        let leaves_input = |link: &&PathBuf| {
            let target = resolved(link);
            !roots.iter().any(|it| target.starts_with(it))
        };
        let links = listing.folder_links.iter().filter(leaves_input);
        (input.unrendered)
            .extend(links.map(|it| UnrenderedInput::file("linked folder", &display_name(it))));
        for kustomization in &mut input.kustomizations {
            (input.unrendered).extend(kustomization.classify_unread_resources(&listing, &roots));
        }
        if let Some(folder) = &flags.kustomize {
            let built = kustomize::build(folder).and_then(|(source, text)| {
                input.add_documents(&source, text.documents()?, Strictness::OnlyObjects);
                Ok(())
            });
            if let Err(error) = built {
                (input.problems).push(format!("-k {}: {error:#}", folder.display()));
            }
        }
        input
    }

    /// Returns a message for each piece of input that was not rendered, up to a limit.
    pub fn notes(&self) -> Vec<String> {
        unrendered::lines(&self.unrendered)
    }

    /// Returns the clauses of the summary line that count the input that was not checked.
    pub fn left_out(&self) -> Vec<String> {
        let mut clauses = Vec::new();
        if self.skipped_files > 0 {
            let (one, several) = (
                "file that is not a manifest",
                "files that are not manifests",
            );
            clauses.push(format!(
                "skipped {}",
                counted(self.skipped_files, one, several)
            ));
        }
        if self.excluded > 0 {
            clauses.push(format!(
                "excluded {}",
                counted(self.excluded, "path", "paths")
            ));
        }
        if !self.unrendered.is_empty() {
            clauses.push(format!(
                "not rendered: {}",
                unrendered::counts(&self.unrendered)
            ));
        }
        clauses
    }

    /// Reads one file of the listing. `is_kustomization` is true if the file has the name of a
    /// kustomization.
    fn add_listed(&mut self, file: &ListedFile, is_kustomization: bool) {
        let source = &file.source;
        let text = match Text::read(&file.path) {
            Ok(text) => text,
            Err(error) => return self.problems.push(format!("{}: {error}", source.name)),
        };
        if !file.is_explicit
            && let Some(chart) = unrendered::chart_of(&file.path, &text.content)
        {
            self.skipped_files += 1;
            self.unrendered.insert(chart);
            return;
        }
        match text.documents() {
            Ok(documents) if is_kustomization && documents.iter().all(is_for_kustomize) => {
                self.skipped_files += 1;
                let read = |it: &Document| Kustomization::new(source, &it.value);
                self.kustomizations.extend(documents.iter().map(read));
            }
            Ok(documents) => {
                let strictness = match file.is_explicit {
                    true => Strictness::OnlyObjects,
                    false => Strictness::Anything,
                };
                self.add_documents(source, documents, strictness);
            }
            Err(error) => self.add_unreadable(file, &text.content, &error, is_kustomization),
        }
    }

    /// Handles a file that could not be parsed. A file that the user passed directly is always a
    /// problem. A file that was found in a folder is a problem if it looks like a manifest or a
    /// kustomization, unless it is a template.
    ///
    /// Any other file is skipped. It is also reported as not rendered if it looks like a manifest
    /// or a kustomization, or contains the word `LoadBalancer`.
    fn add_unreadable(
        &mut self,
        file: &ListedFile,
        text: &str,
        error: &ParseError,
        is_kustomization: bool,
    ) {
        let name = &file.source.name;
        // Remove NUL bytes, so that keys are also found in UTF-16 text that has no byte order mark.
        let plain = text.replace('\0', "");
        let keys = OBJECT_KEY.captures_iter(&plain).filter_map(|it| it.get(1));
        // A file looks like a manifest if it has at least two of the three keys.
        let is_manifest = HashSet::<&str>::from_iter(keys.map(|it| it.as_str())).len() > 1;
        let is_template = unrendered::is_template(text, error.line);
        if file.is_explicit || (!is_template && (is_manifest || is_kustomization)) {
            let advice = match is_template {
                true => "; it looks like a template, so render it first, as `helm template` does",
                false => "",
            };
            return self.problems.push(format!("{name}: {error}{advice}"));
        }
        self.skipped_files += 1;
        let has_balancer = plain.contains("LoadBalancer");
        if is_manifest || is_kustomization || has_balancer {
            self.unrendered.insert(UnrenderedInput {
                mentions_balancer: has_balancer,
                ..UnrenderedInput::file(if is_template { "template" } else { "file" }, name)
            });
        }
    }
}
