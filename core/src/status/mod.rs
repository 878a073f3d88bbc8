//! Computes an IngressController's status. The inputs are the plan (the writes that lbsteward
//! decided on, and the facts behind them), the result of those writes, and what was read from the
//! cloud.

mod derive;
mod load_balancer;
mod up_to_date;

pub use derive::status;
