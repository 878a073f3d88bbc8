//! The ledger is a JSON annotation in which lbsteward records what it has written to an object and
//! to the object's load balancer. With it, lbsteward removes only what it wrote itself, and can
//! restore values that it overwrote. An entry is stored before the write to the cloud, and is
//! deleted only after the cloud has been cleaned up.

mod original_values;
mod record;
mod sections;
mod template;

pub use original_values::{OriginalValues, ValueHolders};
pub use record::{LEDGER, Ledger};
pub use sections::{AbortRecord, FrontendNlb, ReplacementRecord};
pub use template::{ShardDefault, Template};
