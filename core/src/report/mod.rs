//! Produces an object's policy findings, and presents them as a condition, a policy's status or a
//! PolicyReport. The operator and all commands get their findings from [`evaluate_live`] or
//! [`evaluate_declared`], so they agree with each other.

mod compliance;
mod evaluate;
mod exceptions;
mod outcome;
mod policy_counts;
mod policy_report;
mod policy_status;

pub use compliance::Compliance;
pub use evaluate::{evaluate_declared, evaluate_live};
pub use outcome::{FailedWrite, Outcome};
pub use policy_counts::PolicyCounts;
pub use policy_report::PolicyReport;
pub use policy_status::{StatusInput, exposure_status, policy_status};
