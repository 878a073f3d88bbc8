//! Contains the policy rules, with one file for each family of rules. Each file turns the facts
//! about a load balancer into findings. Only `evaluate` runs the rules.

pub mod annotations;
pub mod drift;
pub mod faults;
pub mod listeners;
pub mod namespace;
pub mod scope;
pub mod tags;
