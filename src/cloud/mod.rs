//! Finding, reading and tagging load balancers: one trait, and one folder a cloud. Nothing here decides what
//! to write.

mod aws;
mod azure;
mod cluster_id;
mod connect;
#[cfg(test)]
pub mod fake;
mod gcp;
mod interface;
mod pace;
mod rest;
mod token;

pub use connect::CloudFlags;
pub use interface::{Account, Cloud};
