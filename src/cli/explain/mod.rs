//! `lbsteward explain` shows everything that is known about one load balancer, and what to do about
//! its problems. `command` reads the cluster, and the other modules format the sections of the
//! output.

mod advice;
mod command;
mod facts;
mod listeners;

pub use command::Explain;
