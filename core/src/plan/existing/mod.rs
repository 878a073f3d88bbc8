//! The plan for a Service or an Ingress that someone else owns, named by `existingService` or selected by a policy.
//! lbsteward adds metadata and tags, and never creates, deletes or re-scopes it.

mod add;
mod admit;
mod backup;
mod metadata;
mod named;
mod policy_only;
mod tags;

pub use admit::first_claimant;
pub use metadata::reassertions;
pub use metadata::{RETRY, owners_tags};
pub use named::plan;
pub use policy_only::propose;
pub use tags::waiting;
