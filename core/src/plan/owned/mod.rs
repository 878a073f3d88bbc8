//! Plans the Services that lbsteward creates and owns for an IngressController. A plan lists the
//! writes to make and the facts to report, and is computed without I/O. An IngressController
//! normally has one Service, and has more only while its load balancer is being replaced. The
//! diagram shows how data passes through the modules.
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
mod overwrite;
mod planner;
mod problems;
mod replacement;
mod stored;

pub use decide::{plan, refused};
pub use desired::names_a_scope;
pub use exclusive::{claim_keys, claimed_by};
pub use import::{ImportedService, import_service};
pub use planner::owned_services;
