//! The operator's reconcilers, one file a kind. Every rule is in `lbsteward_core`.
//!
//! ```text
//! caches ──> reconcile ──> Service, status
//!               │ ▲
//!      requests ▼ │ reports
//!              sync ──> cloud
//! ```
//!
//! A reconcile never waits for the cloud, so a slow cloud never delays a Service.

mod admission;
mod apply;
mod census;
mod context;
mod deletion;
mod driver;
mod gather;
mod ingress_controller;
mod listener;
mod policy;
mod policy_only;
mod reports;
mod run;
mod write;

pub use context::Settings;
pub use run::run;
