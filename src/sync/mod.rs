//! The one reader and writer of the cloud. Reconciles hand it requests; it works through them in batches, at
//! once and then every drift interval, and wakes a reconcile when a report changes.

mod lanes;
mod listener;
mod queue;
mod round;
#[cfg(test)]
mod tests;

pub use listener::{SyncEvent, SyncListener};
pub use queue::CloudSync;
