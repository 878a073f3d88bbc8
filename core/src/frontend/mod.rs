//! Frontends: the Kubernetes objects that get a load balancer. One file reads each kind.

mod id;
pub mod service;

pub use id::FrontendId;
