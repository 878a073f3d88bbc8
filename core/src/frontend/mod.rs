//! Frontends: the Kubernetes objects that get a load balancer. A Service gets its own. An Ingress or a
//! Gateway is served through a Service, or is a [`DirectFrontend`].

mod any;
mod catalog;
mod direct;
pub mod gateway;
mod id;

mod objects;
pub mod service;

pub use any::{Frontend, Members};
pub use catalog::Catalog;
pub use direct::{DirectFrontend, Stack, WITHHELD, WithheldTag, withheld_tags};
pub use id::FrontendId;
pub use objects::{ObjectKind, Objects, addresses, backends};
