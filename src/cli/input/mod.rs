//! Manifests from files, folders, kustomizations and stdin.

mod copies;
mod decode;
mod documents;
mod files;
mod kustomize;
mod manifest;
mod merges;
mod problems;
mod read;
mod repository;
mod snapshot;
mod unbuilt;
mod unrendered;

pub use decode::Located;
pub use documents::read_documents;
pub use files::display_name;
pub use problems::{complain_of, refuse};
pub use read::Input;
