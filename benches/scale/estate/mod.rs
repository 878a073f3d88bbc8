//! The `estate` benchmark, which runs the operator on a cluster with thousands of Ingresses,
//! hundreds of namespaces and dozens of policies. That cluster has no IngressControllers.

mod division;
mod edits;
mod measure;
mod patterns;
mod webhook;

pub use measure::measure;
