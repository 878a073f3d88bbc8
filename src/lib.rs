//! The lbsteward operator and command line. This crate does all the I/O, and `lbsteward_core` makes
//! the decisions. The only export is [`main`], because lbsteward's stable interfaces are its
//! command line and its CRDs. In this diagram, a module may use only the modules to its right:
//!
//! ```text
//! cli ──> webhook, nodes, controller ──> sync ──> state, cloud ──> cache, telemetry ──> kube
//! ```
//!
//! The helpers `http` and `listen` are not shown, and use no other module.

mod cache;
mod cli;
mod cloud;
mod controller;
mod http;
mod kube;
mod listen;
mod nodes;
mod state;
mod sync;
mod telemetry;
mod webhook;

pub use cli::main;
