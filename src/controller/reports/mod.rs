//! Publishes each object's findings (its results against the policies) as a PolicyReport, if
//! `--policy-reports` is set.
//!
//! A reconcile only records the hash of the report that its object should have. The module `stored`
//! watches the reports in the cluster and keeps their hashes, and `publish` writes a report when
//! the two hashes differ. So no report is kept in memory, and no reconcile waits for a report to be
//! written.

mod differences;
mod publish;
mod stored;

pub use publish::publish;
