//! Frontends: the Kubernetes objects that get a load balancer. One file reads each kind.

pub mod service;
