//! The operator's watch caches. This module watches every kind that the reconcilers read, answers
//! their queries, and queues the affected objects for a reconcile when something changes.

mod catalog;
mod confirmations;
mod controller_errors;
mod coverage;
mod freshness;
mod frontends;
mod infrastructure;
mod optional;
mod platform;
mod policies;
mod stores;
mod summaries;
mod tag_policies;
mod triggers;

pub use confirmations::FreshnessError;
pub use coverage::Coverage;
pub use infrastructure::InfrastructureState;
pub use optional::CacheUnavailable;
pub use platform::platform;
pub use stores::Caches;
