//! Azure: a Service's frontends on the load balancer that the cluster shares, and the tags of its own public IPs.

mod credentials;
mod frontends;
mod provider;

pub use provider::Azure;
