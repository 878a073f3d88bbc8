//! The operator's reconcilers. They read the caches and make the API calls, while all decisions are
//! made in `lbsteward_core`.
//!
//! ```text
//! caches ──> reconcile ──> Service, status
//!               │ ▲
//!      requests ▼ │ reports
//!              sync ──> cloud
//! ```
//!
//! A reconcile never waits for the cloud. It sends a request to the cloud sync (`sync`), which runs
//! in the background and reports back. So a slow cloud API never delays a write to a Service.

mod admission;
mod apply;
mod context;
mod deletion;
mod driver;
mod gather;
mod ingress_controller;
mod listener;
mod policy;
mod policy_counter;
mod policy_only;
mod reports;
mod run;
mod write;

pub use context::Settings;
pub use run::run;
