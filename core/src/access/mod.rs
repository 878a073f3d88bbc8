//! Describes who can connect to a load balancer: its listeners, each with a port, the sources that
//! it allows and its TLS version.
//!
//! The same type, [`Access`], holds what a Kubernetes object declares and what the cloud reports.
//! Policy checks, drift detection and the review of edits can therefore share one comparison. This
//! module depends on no platform and no policy.

mod compare;
mod listener;
mod sources;

pub use compare::ExcessAccess;
pub use listener::{Access, Encryption, Listener, Protocol};
pub use sources::{EVERY_IPV4, EVERY_IPV6, Origin, Ranges, Source, Sources, abbreviated_list};
