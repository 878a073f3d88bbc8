//! The ledger is a JSON annotation in which lbsteward records what it has written to an object and
//! to the object's load balancer. With it, lbsteward removes only what it wrote itself, and can
//! restore values that it overwrote. An entry is stored before the write to the cloud, and is
//! deleted only after the cloud has been cleaned up.

mod found;
mod record;
mod roles;
mod template;

pub use found::{Found, Holders};
pub use record::{LEDGER, Ledger};
pub use roles::{Aborted, FrontendNlb, Succession};
pub use template::{ShardDefault, Template};
