//! The Google Cloud client. It reads a Service's forwarding rules, to get their labels and to see
//! whether they are internal. It writes tags as labels on those rules. Forwarding rules are the
//! only resources of a Google Cloud load balancer that can have labels.

mod provider;
mod rules;

pub use provider::Gcp;
