//! Publishes each object's findings as a PolicyReport, under `--policy-reports`.
//!
//! A reconcile only notes the hash of the report that its findings give. `stored` follows the hashes of the reports in
//! the cluster, and `publish` writes where the two differ. So no report is kept in memory, and none holds up a reconcile.

mod differences;
mod publish;
mod stored;

pub use publish::publish;
