//! CI systems match a finding to a file by its path from the root of the repository.

use std::path::{Path, PathBuf};

/// Returns the path from the root, with symbolic links resolved. A file outside any repository and outside the working
/// directory keeps its absolute path. A pipe has no path.
pub fn from_root(file: &str) -> Option<PathBuf> {
    let file = Path::new(file).canonicalize().ok()?;
    if !file.is_file() {
        return None;
    }
    let here = std::env::current_dir()
        .and_then(|it| it.canonicalize())
        .ok();
    // The working directory's repository comes first, because the file's own may be a submodule of it.
    let roots = [
        here.as_deref().and_then(root_of),
        root_of(&file),
        here.as_deref(),
    ];
    let relative = (roots.into_iter().flatten()).find_map(|it| file.strip_prefix(it).ok());
    Some(relative.unwrap_or(&file).to_owned())
}

fn root_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|it| it.join(".git").exists())
}
