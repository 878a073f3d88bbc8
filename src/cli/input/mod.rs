//! Reads the Kubernetes manifests that commands take with `-f` or `-k`: from files, folders,
//! kustomizations and stdin. The result is an `Input`, which holds the objects grouped by kind, and
//! the problems found while reading them.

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

pub use decode::LocatedObject;
pub use documents::read_documents;
pub use files::display_name;
pub use locate::add_lines;
pub use problems::{capped, print_problems, refuse};
pub use read::Input;
