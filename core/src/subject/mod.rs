//! Holds the facts about a load balancer that policies are checked against: what its Kubernetes
//! object declares, and what was read from the cloud or why the read failed.
//!
//! The planner, which decides the writes for an object, collects these facts in a [`Subject`].
//! `policy::evaluate` then checks the subject. This module does not depend on any policy.

mod access;
mod annotations;
mod facts;
mod identity;
mod namespace;
mod scope;

pub use access::AccessFacts;
pub use annotations::{AnnotationChange, AnnotationFacts, HeldAnnotation, WriteState};
pub use facts::{BalancerTags, CloudTags, DeclaredConfig, Fault, FaultAudience, Subject};
pub use identity::{Identity, ObjectTitle, SelectableObject};
pub use namespace::{NAMESPACE_NAME, NamespaceMeta};
pub use scope::{ScopeFacts, ScopeReading};
