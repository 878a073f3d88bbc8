//! The node metadata controller, which copies facts about each Node's machine from Cluster API,
//! OpenStack or vSphere to the Node. This module makes the API calls, while all decisions are made
//! in `lbsteward_core::nodes`.
//!
//! ```text
//! machines ─┐
//! openstack ├─> sources ──snapshots──> one pass over all Nodes ──> Nodes, status
//! vsphere ──┘
//! ```

mod clear_text;
mod controller;
mod credentials;
mod handle;
mod http;
mod machines;
mod openstack;
mod poll;
mod relevance;
mod sources;
mod vsphere;

pub use controller::NodeController;
pub use sources::Sources;
