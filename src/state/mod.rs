//! What the operator remembers about each object. All that must outlast a restart is in the cluster.

mod reverts;
mod store;
mod sync_slot;

pub use store::{ObjectStates, WantedReport};
pub use sync_slot::{Lane, Sweeps, SyncSlot};
