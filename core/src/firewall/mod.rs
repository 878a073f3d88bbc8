//! Works out from the rules of AWS's security groups who can connect to a listener.
//!
//! `rules` holds what EC2 reports, `network` says which addresses are the cluster's own, and `reach` makes the
//! [`Sources`](crate::access::Sources) of one listener from them.

mod network;
#[cfg(test)]
mod properties;
mod reach;
mod rules;
#[cfg(test)]
mod tests;

pub use network::{Network, Subnet};
pub use reach::{Entrance, Reach};
pub use rules::{Firewall, Group, Known, Peer, Rule, Target, Targets, Traffic};
