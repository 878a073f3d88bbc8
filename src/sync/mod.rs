//! The one reader and writer of the cloud. Reconciles hand it requests; it works through them in batches, at
//! once and then every drift interval, and wakes a reconcile when a report changes.

mod attempt;
mod delegated;
mod finding;
mod queue;
mod round;

pub use attempt::SyncRequest;
pub use finding::{balancer, lookup};
pub use queue::CloudSync;
