//! From plain values to the writes to make. `run`, `render`, `audit` and the webhook all call it.
//!
//! `owned` plans Services that are lbsteward's own, and `existing` those of others.

pub mod deletion;
mod denied;
pub mod direct;
mod dispatch;
mod existing;
mod input;
mod last_admitted;
pub mod openshift;
mod output;
mod owned;
mod preview;
pub mod quota;
mod tagging;
mod unwritable;
mod write;

pub use dispatch::{plan, plan_refused};
pub use existing::{RETRY, first_claimant, plan_policy_only, reassertions};
pub use input::{Cluster, GlobalTags, Observed, OwnerReverts};
pub use last_admitted::HELD_SCOPE;
pub use output::{Notice, Plan};
pub use owned::{Awaited, ImportedService, claim_keys, claimed_by, import_service};
pub use tagging::requested;
pub use write::{Step, Write, differences};
