//! The AWS client, for Classic, Network and Application load balancers and their parts (listeners,
//! rules, target groups and security groups).
//!
//! To read the load balancers of a Service, Ingress or Gateway, `find` collects candidates and
//! `identity` checks which of them belong to the object. Then `parts` and `access` read the
//! details, and `combine` merges the results into one. `classic`, `elbv2` and `security_group` each
//! wrap one AWS API, and send their requests through `call`.

mod access;
mod call;
mod checked_connector;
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
mod write;

pub use client::Aws;
