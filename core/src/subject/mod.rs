//! The facts about one load balancer that policies are held against: what is declared, and what was read or why not.
//!
//! A plan fills in a [`Subject`], and `policy::evaluate` judges it. Nothing here knows any policy.

mod access;
mod annotations;
mod facts;
mod identity;
mod namespace;
mod scope;

pub use access::AccessFacts;
pub use annotations::{AnnotationChange, AnnotationFacts, HeldAnnotation, WriteState};
pub use facts::{Audience, CloudTags, Declared, Fault, OwnTags, Subject};
pub use identity::{Identity, Selectable, Title};
pub use namespace::{NAMESPACE_NAME, NamespaceMeta};
pub use scope::{ScopeFacts, ScopeReading};
