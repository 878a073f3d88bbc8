//! AWS: Classic, Network and Application load balancers, with their parts.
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
mod parts;
mod provider;
mod security_group;
mod survey;
mod throttles;
mod whole_answers;
mod write;

pub use client::Aws;
