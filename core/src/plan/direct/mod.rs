//! Plans the writes for the Ingresses, or the Gateway, that use one load balancer directly, with no
//! LoadBalancer Service in between.
//!
//! Each object is first planned alone, like a Service that lbsteward does not own. `group` then
//! compares the plans, because the controller stops an Ingress group whose members give one tag
//! different values, and `withheld` keeps such tags out of the annotations. Finally, `frontend_nlb`
//! copies the tags to the NLB in front of the ALB, if there is one.

mod annotations;
mod frontend_nlb;
mod group;
mod stack;
mod withheld;

pub use stack::plan_stack;
