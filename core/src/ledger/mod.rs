//! The ledger: an annotation that records what lbsteward has written, so that it removes only that. It is
//! stored before the cloud is written to, and pruned after.

mod found;
mod record;
mod roles;
mod template;

pub use found::{Found, Holders};
pub use record::{LEDGER, Ledger};
pub use roles::{Aborted, FrontendNlb, Succession};
pub use template::{ShardDefault, Template};
