//! Google Cloud: the labels and the scope of a Service's forwarding rules, which are all of it that takes labels.

mod provider;
mod rules;

pub use provider::Gcp;
