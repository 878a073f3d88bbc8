//! Manifests from files, folders, kustomizations and stdin.

mod copies;
mod decode;
mod documents;
mod files;
mod kustomize;
mod locate;
mod manifest;
mod merges;
mod outline;
mod problems;
mod read;
mod repository;
mod snapshot;
mod unbuilt;
mod unrendered;

pub use decode::Located;
pub use documents::read_documents;
pub use files::display_name;
pub use locate::add_lines;
pub use problems::{capped, complain_of, refuse};
pub use read::Input;
