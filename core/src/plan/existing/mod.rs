//! The plan for a Service, an Ingress or a Gateway that someone else owns, named by `existingService` or selected by a policy.
//! lbsteward adds metadata and tags, and never creates, deletes or re-scopes it.

mod add;
mod admit;
mod annotations;
mod backup;
mod metadata;
mod moved;
mod named;
mod policy_only;
mod tags;

pub use admit::first_claimant;
pub use metadata::{asks_for_retry, leave_bookkeeping, owners_tags, reassertions};
pub use named::plan;
pub use policy_only::propose;
pub use tags::waiting;
