//! `lbsteward run` as a process.

mod audit_only;
mod controller_errors;
mod leader;
mod metrics;
mod platforms;
mod policy_reports;
mod process;
mod stale_caches;
mod text;
