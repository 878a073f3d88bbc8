//! Manifests from files, directories and stdin.

mod documents;
mod maps;
mod read;
mod snapshot;

pub use documents::{display_name, read_documents};
pub use read::{Input, Located};
pub use snapshot::as_new;
