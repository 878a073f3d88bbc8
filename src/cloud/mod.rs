//! Finds, reads and tags load balancers through the clouds' APIs. Each cloud has a folder that
//! implements the `Cloud` trait. This module does not decide which tags to write; `lbsteward_core`
//! does.

mod aws;
mod azure;
mod cluster_id;
mod connect;
#[cfg(test)]
pub mod fake;
mod gcp;
mod interface;
mod rate_limiter;
mod rest;
mod token;

pub use connect::CloudFlags;
pub use interface::{Account, Cloud};
