//! The rules for keeping tags in the cloud: what is expected there, and what a reading means.

mod expected;
mod follow_up;
mod inspection;
mod report;
mod rewrite_backoff;

pub use expected::ExpectedTags;
pub use follow_up::{NUDGE, follow_up};
pub use inspection::{Inspection, Interest, Interests};
pub use report::{Balancer, Health, Report};
pub use rewrite_backoff::RewriteBackoff;
