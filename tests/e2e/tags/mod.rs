//! Tags on a live load balancer.

mod changes;
mod creation;
mod drift;
mod retention;
mod rules;
