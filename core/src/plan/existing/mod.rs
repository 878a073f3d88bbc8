//! Plans the writes for a Service, an Ingress or a Gateway that another tool or team owns. The
//! object is either specified in an IngressController's `existingService` or selected by a policy.
//! lbsteward adds annotations, labels and tags, but never creates or deletes the object, and never
//! changes the scope of its live load balancer.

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
pub use metadata::{asks_for_retry, omit_wiped_annotations, owners_tags, reassertions};
pub use named::plan;
pub use policy_only::propose;
pub use tags::waiting;
