//! Policies: `compile` reads one, [`Rules`] applies those that cover an object, and `status` sums up how a
//! policy's objects fare.

mod compile;
mod compliance;
mod rules;
mod status;

pub use compile::{NAMESPACE_NAME, Policy};
pub use compliance::{Compliance, Violation};
pub use rules::Rules;
pub use status::{ObjectCompliance, policy_status};
