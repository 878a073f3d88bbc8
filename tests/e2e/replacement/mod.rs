//! Changes that need a new load balancer.

mod gates;
mod interruptions;
mod restore;
pub mod strategies;
