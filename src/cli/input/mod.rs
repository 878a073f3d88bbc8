//! Manifests from files, directories and stdin.

mod maps;
mod read;

pub use read::{Input, Located};
