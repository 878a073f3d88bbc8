//! AWS: Classic and Network load balancers, with their listeners, target groups and security groups.
//!
//! `identity` says what to look for and what proves it ours; `classic`, `elbv2` and `security_group` each
//! speak to one API, through `call`.

mod call;
mod classic;
mod client;
mod cluster;
mod config;
mod described;
mod elbv2;
mod identity;
mod provider;
mod security_group;
mod whole_answers;

pub use client::{Aws, ClusterHints};
