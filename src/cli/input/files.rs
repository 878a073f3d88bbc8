//! Expands the paths given with `-f` into a list of manifest files. Folders are searched
//! recursively, and files that match an exclude pattern are skipped.

use std::{
    collections::HashMap,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use anyhow::anyhow;
use glob::{MatchOptions, Pattern};
use walkdir::{DirEntry, WalkDir};

/// Where objects come from: a file, stdin, or the output of a kustomization.
#[derive(Debug, Default)]
pub struct Source {
    /// The name of the source in messages.
    pub name: String,
    /// The path as the user wrote it, without a leading `./`. `None` if the source is not a file.
    pub file: Option<String>,
    /// The absolute path, with symbolic links resolved. Empty if the source is not a file.
    pub path: PathBuf,
}

impl Source {
    fn of(path: &Path) -> Self {
        let name = display_name(path);
        match path == "-" {
            true => Self::named(name),
            false => Self {
                file: Some(name.clone()),
                name,
                path: resolved(path),
            },
        }
    }

    pub fn named(name: String) -> Self {
        Self {
            name,
            ..Self::default()
        }
    }
}

/// A file to read manifests from.
pub struct ListedFile {
    /// The path to open, which is `-` for stdin.
    pub path: PathBuf,
    pub source: Arc<Source>,
    /// True if the user passed this file directly, and false if it was found in a folder.
    pub is_explicit: bool,
}

/// The files to read. Each file appears once, even if several paths lead to it.
#[derive(Default)]
pub struct Listing {
    pub files: Vec<ListedFile>,
    /// The resolved paths of the files and folders that a pattern left out.
    pub excluded: Vec<PathBuf>,
    /// The symbolic links to folders, which are not followed.
    pub folder_links: Vec<PathBuf>,
    pub problems: Vec<anyhow::Error>,
    /// The index in `files` of each resolved path.
    positions: HashMap<PathBuf, usize>,
}

impl Listing {
    /// Lists the files at or under `paths`. The `exclude` patterns apply only to what is found
    /// inside a folder, and never to an entry of `paths`.
    pub fn of(paths: &[PathBuf], exclude: &[Pattern]) -> Self {
        let mut listing = Self::default();
        for path in paths {
            match path.is_dir() {
                true => listing.add_folder(path, exclude),
                false => listing.add(path.clone(), true),
            }
        }
        listing
    }

    pub fn has(&self, resolved: &Path) -> bool {
        self.positions.contains_key(resolved)
    }

    fn add_folder(&mut self, folder: &Path, exclude: &[Pattern]) {
        let mut excluded = Vec::new();
        let is_wanted = |entry: &DirEntry| {
            if entry.depth() == 0 {
                return true;
            }
            // Skip `.git`, and the internal folders of a mounted ConfigMap. Those hold a second
            // copy of each file, and are named `..data`, or `..` followed by a date.
            let name = entry.file_name().as_encoded_bytes();
            if matches!(name, b".git" | b"..data" | [b'.', b'.', b'0'..=b'9', ..]) {
                return false;
            }
            let is_excluded = exclude.iter().any(|it| matches(it, folder, entry));
            excluded.extend(is_excluded.then(|| resolved(entry.path())));
            !is_excluded
        };
        let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(is_wanted) {
            match entry {
                Ok(entry) if may_hold_objects(entry.path()) => self.add(entry.into_path(), false),
                Ok(entry) if entry.path_is_symlink() && entry.path().is_dir() => {
                    self.folder_links.push(entry.into_path());
                }
                Ok(_) => {}
                Err(error) => self.problems.push(anyhow!("{error}")),
            }
        }
        self.excluded.append(&mut excluded);
    }

    /// Adds a file, unless it is already listed. A file that was both passed directly and found in
    /// a folder counts as explicit.
    fn add(&mut self, path: PathBuf, is_explicit: bool) {
        let source = Arc::new(Source::of(&path));
        match self.positions.get(&source.path) {
            Some(&position) => self.files[position].is_explicit |= is_explicit,
            None => {
                self.positions.insert(source.path.clone(), self.files.len());
                self.files.push(ListedFile {
                    path,
                    source,
                    is_explicit,
                });
            }
        }
    }
}

fn may_hold_objects(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let is_known = ["yaml", "yml", "json"].iter().any(|it| extension == *it);
    (is_known || is_kustomization(path)) && path.is_file()
}

pub fn is_kustomization(path: &Path) -> bool {
    let names = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
    path.file_name()
        .is_some_and(|name| names.iter().any(|it| name == *it))
}

/// Whether `pattern` matches the entry's name, its path inside `folder`, or its path as messages
/// show it.
fn matches(pattern: &Pattern, folder: &Path, entry: &DirEntry) -> bool {
    let options = MatchOptions {
        require_literal_separator: true,
        ..MatchOptions::new()
    };
    let (path, name) = (entry.path(), Path::new(entry.file_name()));
    let inside = path.strip_prefix(folder).unwrap_or(path);
    [name, inside, &without_dots(path)]
        .iter()
        .any(|it| pattern.matches_path_with(it, options))
}

fn without_dots(path: &Path) -> PathBuf {
    let parts = path.components();
    parts.filter(|it| *it != Component::CurDir).collect()
}

/// Returns the absolute path with symbolic links resolved. A path that does not exist is returned
/// unchanged.
pub fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Returns a path as messages show it: without `./`, and `stdin` for `-`.
pub fn display_name(path: &Path) -> String {
    match without_dots(path) {
        _ if path == "-" => "stdin".to_owned(),
        short if short.as_os_str().is_empty() => ".".to_owned(),
        short => short.display().to_string(),
    }
}
