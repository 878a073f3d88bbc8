//! Determines who can connect to a listener of an AWS load balancer, from the rules of security
//! groups.
//!
//! `rules` holds the data that EC2 reports, and `network` identifies the addresses that belong to
//! the cluster itself. `reach` combines the two into the [`Sources`](crate::access::Sources) of one
//! listener.

mod network;
#[cfg(test)]
mod properties;
mod reach;
mod rules;
#[cfg(test)]
mod tests;

pub use network::{Network, Subnet};
pub use reach::{AllowedSources, FirewallContext};
pub use rules::{CloudAnswer, Firewall, Group, Peer, Rule, Target, Targets, Traffic};
