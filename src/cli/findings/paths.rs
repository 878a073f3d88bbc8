//! Converts file paths to paths relative to the root of the Git repository. CI systems need such a
//! path to attach a finding of `lbsteward check` to its file.

use std::path::{Path, PathBuf};

/// Returns the path of `file` relative to the repository root, with symbolic links resolved. For a
/// file in no repository, the path is relative to the working directory, or absolute if the file is
/// outside that directory. Returns `None` if `file` is not a regular file, for example if it is a
/// pipe.
pub fn from_root(file: &str) -> Option<PathBuf> {
    let file = Path::new(file).canonicalize().ok()?;
    if !file.is_file() {
        return None;
    }
    let here = std::env::current_dir()
        .and_then(|it| it.canonicalize())
        .ok();
    // Try the working directory's repository first. If the file is in a submodule, its path must
    // still start at the root of the outer repository.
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
