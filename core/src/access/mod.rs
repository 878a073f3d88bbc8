//! Who can connect to one load balancer: its listeners, each with a port, its sources and its TLS version.
//!
//! An [`Access`] has the same shape whether an object declares it or the cloud reports it, so that one comparison
//! serves policies, drift and edits. Nothing here knows a platform or a policy.

mod compare;
mod listener;
mod sources;

pub use compare::Excess;
pub use listener::{Access, Encryption, Listener, Protocol};
pub use sources::{EVERY_IPV4, EVERY_IPV6, Origin, Ranges, Source, Sources, some_of};
