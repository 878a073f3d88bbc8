//! Manifests from files, directories and stdin.

mod documents;
mod read;
mod snapshot;

pub use documents::{display_name, read_documents};
pub use read::{Input, Located};
