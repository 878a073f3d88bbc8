//! Presents findings. [`judge`] gives an object's findings to the operator and to every command alike.

mod compliance;
mod exceptions;
mod judge;
mod outcome;
mod policy_report;
mod policy_status;
mod tallies;

pub use compliance::Compliance;
pub use judge::{judge, judge_declared};
pub use outcome::{FailedWrite, Outcome};
pub use policy_report::PolicyReport;
pub use policy_status::{Tally, exposure_status, policy_status};
pub use tallies::Tallies;
