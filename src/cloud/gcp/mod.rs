//! The Google Cloud client. It reads a Service's forwarding rules to get their labels and to see
//! whether they are internal, and it writes tags as labels. Forwarding rules are the only resources
//! of a Google Cloud load balancer that can have labels.

mod provider;
mod rules;

pub use provider::Gcp;
