//! Plans the writes for the Ingresses, or the Gateway, that use one load balancer directly, with no
//! LoadBalancer Service in between.
//!
//! Each object is first planned alone, like a Service that lbsteward does not own. The AWS Load
//! Balancer Controller stops an Ingress group whose members give one tag different values. So
//! `group` compares the plans, and `withheld` keeps conflicting tags out of the annotations.
//! Finally, `frontend_nlb` copies the tags to the NLB in front of the ALB, if there is one.

mod annotations;
mod frontend_nlb;
mod group;
mod stack;
mod withheld;

pub use stack::plan_stack;
