//! Everything that is watched, and what is known of the cluster.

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

pub use confirmations::Unconfirmed;
pub use coverage::Coverage;
pub use infrastructure::InfrastructureState;
pub use optional::Unlisted;
pub use platform::platform;
pub use stores::Caches;
