//! The plan for an IngressController whose Services are lbsteward's own. There is one, but for the
//! time of a replacement.
//!
//! ```text
//! spec ──> desired ──> decide ──> no Service: create
//!                             └─> stored ──> changes ──> replacement ──> edit
//! ```

mod adoption;
mod annotations;
mod approval;
mod changes;
mod create;
mod decide;
mod desired;
mod edit;
mod exclusive;
mod import;
mod merge;
mod objections;
mod overwrite;
mod planner;
mod replacement;
mod stored;

pub use decide::{plan, refused};
pub use desired::names_a_scope;
pub use exclusive::{claim_keys, claimed_by};
pub use import::{ImportedService, import_service};
pub use planner::ours;
