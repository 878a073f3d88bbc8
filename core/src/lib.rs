//! The decision logic of lbsteward, a Kubernetes operator that manages the tags and the exposure of
//! cloud load balancers. Everything here is a pure function, with no Kubernetes client, async
//! runtime or cloud SDK. The `lbsteward` binary does the I/O. This crate is internal to that
//! binary, and its interface changes without notice.
//!
//! [`plan`] works out which writes an IngressController's spec needs, and the binary applies those
//! writes to Services. [`sync`] compares each load balancer in the cloud with its Service.
//! [`report`] and [`status`] turn the results into findings and conditions.
//!
//! ```text
//! spec ──plan──> writes ──(the binary)──> Services ──sync──> report ──> status
//! ```
//!
//! `docs/internals/architecture.md` lists the modules in layers. A module may use only the modules
//! that are listed before it.

pub mod access;
pub mod admission;
pub mod annotations;
pub mod api;
pub mod audit;
pub mod cloud;
pub mod condition;
pub mod exposure;
pub mod firewall;
pub mod frontend;
pub mod hash;
pub mod ledger;
pub mod naming;
pub mod nodes;
pub mod ownership;
pub mod plan;
pub mod platform;
pub mod policy;
pub mod report;
pub mod site;
mod sparse;
pub mod status;
pub mod string_map;
pub mod subject;
pub mod sync;
pub mod tags;
#[cfg(test)]
mod tests;
pub mod text;
