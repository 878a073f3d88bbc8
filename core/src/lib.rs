//! The rules of lbsteward, as pure functions: no client, no runtime and no cloud SDK. This crate is a part
//! of the `lbsteward` binary, and its interface changes without notice.
//!
//! ```text
//! spec ──plan──> writes ──(the binary)──> Services ──sync──> report ──> status
//! ```
//!
//! `docs/internals/architecture.md` lists the modules in the order in which they may use each other.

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
