//! `lbsteward approve` and `lbsteward abort` start and stop the replacement of a load balancer.
//! Each command only sets an annotation on the IngressController, and the operator does the work.

mod abort;
mod approve;
mod consequences;
mod progress;
mod target;

pub use abort::Abort;
pub use approve::Approve;
