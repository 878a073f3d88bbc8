//! The plans for the Ingresses or the Gateway on one load balancer.
//!
//! Each is first planned by itself, as someone else's Service is. `group` then holds the plans against each other,
//! and `withheld` keeps out of an annotation what would stop the group.

mod group;
mod stack;
mod withheld;

pub use stack::plan_stack;
