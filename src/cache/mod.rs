//! Everything that is watched, and what is known of the cluster.

mod freshness;
mod frontends;
mod infrastructure;
mod optional;
mod platform;
mod policies;
mod stores;
mod summaries;
mod triggers;

pub use freshness::Unconfirmed;
pub use infrastructure::InfrastructureState;
pub use optional::Unlisted;
pub use platform::{platform, provider_ids};
pub use stores::Caches;
