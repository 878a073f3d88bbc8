//! An IngressController's status, from its plan and from what came of it.

mod derive;
mod load_balancer;
mod up_to_date;

pub use derive::status;
