//! The cloud sync, which is the only code in the operator that reads load balancers from the cloud
//! and writes their tags. A reconcile submits the tags that it expects, and never waits for the
//! cloud. The cloud sync processes these requests in batches. It processes each request when it
//! arrives, and again once per drift interval. When the result for an object changes, the object is
//! queued for a reconcile.

mod lanes;
mod listener;
mod queue;
mod round;
#[cfg(test)]
mod tests;

pub use listener::{SyncEvent, SyncListener};
pub use queue::CloudSync;
