//! Finds the files that the paths on the command line stand for.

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
    /// What messages call it.
    pub name: String,
    /// The path as the user wrote it, without a leading `./`. It is `None` if the source is no file.
    pub file: Option<String>,
    /// The absolute path with all links resolved. It is empty if the source is no file.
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

pub struct ListedFile {
    /// The path to open, which is `-` for stdin.
    pub path: PathBuf,
    pub source: Arc<Source>,
    /// The user named this file itself, and not only a folder that holds it.
    pub is_named: bool,
}

/// Each file stands here once, however many paths lead to it.
#[derive(Default)]
pub struct Listing {
    pub files: Vec<ListedFile>,
    /// The resolved paths of the files and folders that a pattern left out.
    pub excluded: Vec<PathBuf>,
    pub problems: Vec<anyhow::Error>,
    positions: HashMap<PathBuf, usize>,
}

impl Listing {
    /// The patterns apply to what is found in a folder, and never to one of `paths` itself.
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
            // A mounted ConfigMap has a second copy of each file in a folder whose name is two dots and a date.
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
                Ok(_) => {}
                Err(error) => self.problems.push(anyhow!("{error}")),
            }
        }
        self.excluded.append(&mut excluded);
    }

    fn add(&mut self, path: PathBuf, is_named: bool) {
        let source = Arc::new(Source::of(&path));
        match self.positions.get(&source.path) {
            Some(&position) => self.files[position].is_named |= is_named,
            None => {
                self.positions.insert(source.path.clone(), self.files.len());
                self.files.push(ListedFile {
                    path,
                    source,
                    is_named,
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

/// A pattern may describe the entry's name, its path inside `folder`, or its path as it is reported.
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

/// A path that does not exist is returned as it is.
pub fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

pub fn display_name(path: &Path) -> String {
    match without_dots(path) {
        _ if path == "-" => "stdin".to_owned(),
        short if short.as_os_str().is_empty() => ".".to_owned(),
        short => short.display().to_string(),
    }
}
