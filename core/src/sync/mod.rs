//! The rules for keeping a load balancer's tags correct in the cloud: which tags are expected, what
//! to write, and what to report after a read. This module makes no cloud calls. The loop that makes
//! them is in `src/sync/` of the main crate.

mod attempt;
mod conclude;
mod controller_errors;
mod delegated;
mod expected;
mod exposure;
mod follow_up;
mod frontend_nlb;
mod inspection;
mod judge;
mod repair;
mod report;
mod rewrite_backoff;

pub use attempt::{History, SyncAttempt, SyncRequest, Writes};
pub use conclude::{Conclusion, report_once};
pub use controller_errors::{ControllerErrors, InvolvedObject};
pub use expected::ExpectedTags;
pub use exposure::ExposureDrift;
pub use follow_up::{NUDGE, follow_up};
pub use frontend_nlb::NlbTags;
pub use inspection::{EVERY_KEY, Inspection, Interest, Interests, watch};
pub use repair::Repair;
pub use report::{Health, LastSync, Report, provisioned};
pub use rewrite_backoff::RewriteBackoff;
