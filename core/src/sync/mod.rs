//! The rules for keeping a load balancer's tags correct in the cloud: which tags are expected, what
//! to write, and what to report after a read. This module makes no cloud calls. The loop that makes
//! them is in `src/sync/` of the main crate.

mod attempt;
mod build_report;
mod conclude;
mod controller_errors;
mod expected;
mod exposure;
mod follow_up;
mod frontend_nlb;
mod repair;
mod report;
mod rewrite_backoff;
mod tag_controller;
mod tag_snapshot;

pub use attempt::{History, SyncAttempt, SyncRequest, Writes};
pub use conclude::{SyncOutcome, report_once};
pub use controller_errors::{ControllerErrors, InvolvedObject};
pub use expected::ExpectedTags;
pub use exposure::ExposureDrift;
pub use follow_up::{RESYNC_REQUESTED, follow_up};
pub use frontend_nlb::NlbTags;
pub use repair::Repair;
pub use report::{Health, LastSync, Report, provisioned};
pub use rewrite_backoff::RewriteBackoff;
pub use tag_snapshot::{EVERY_KEY, KeysToRead, ReadPurpose, TagSnapshot, watch};
