//! Holds what the operator keeps in memory about each Kubernetes object between reconciles. A
//! restart loses all of it, so anything that must survive a restart is stored in the cluster
//! instead.

mod reverts;
mod store;
mod sync_slot;

pub use store::{ObjectStates, WantedReport};
pub use sync_slot::{Lane, SweepSchedule, SyncSlot};
