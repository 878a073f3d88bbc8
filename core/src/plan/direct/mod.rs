//! The plans for the Ingresses or the Gateway on one load balancer.
//!
//! Each is first planned by itself, as someone else's Service is. `group` then holds the plans against each other,
//! and `withheld` keeps out of an annotation what would stop the group. `frontend_nlb` passes the result on to an
//! NLB that stands in front of the ALB.

mod annotations;
mod frontend_nlb;
mod group;
mod stack;
mod withheld;

pub use stack::plan_stack;
