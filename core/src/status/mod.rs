//! An IngressController's status, from its plan and from what came of it.

mod compliance;
mod derive;
mod load_balancer;
mod outcome;
mod up_to_date;

pub use compliance::counted;
pub use derive::status;
pub use outcome::{FailedWrite, Outcome};
