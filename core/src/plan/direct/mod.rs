//! The plan for the Ingresses or the Gateway on one load balancer. Their controller treats tags as it does a
//! Service's, so each is planned as a Service that stands for it.
//!
//! ```text
//! frontend ──> stand_in ──> the plan for someone else's Service ──> group ──> its annotations
//! ```

mod group;
mod stack;
mod stand_in;

pub use stack::{DirectPlan, plan_stack};
pub use stand_in::{stand_in, withheld};
