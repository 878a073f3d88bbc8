//! A cluster that has grown in Ingresses, namespaces and policies, and has no IngressControllers.

mod division;
mod edits;
mod measure;
mod patterns;
mod webhook;

pub use measure::measure;
