//! AWS: Classic, Network and Application load balancers, with their parts.
//!
//! `find` looks for each load balancer that a frontend may have, and `identity` says what proves it the frontend's.
//! `access` reads who can connect to it, and `combine` makes one reading of them all.
//! `classic`, `elbv2` and `security_group` each speak to one API, through `call`.

mod access;
mod call;
mod classic;
mod client;
mod cluster;
mod combine;
mod config;
mod described;
mod directory;
mod elbv2;
mod find;
mod identity;
mod parts;
mod provider;
mod security_group;
mod survey;
mod throttles;
mod whole_answers;
mod write;

pub use client::Aws;
