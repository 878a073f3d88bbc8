//! All of lbsteward's I/O; its rules are in `lbsteward_core`. The product's interface is its command line and
//! its CRDs. This library exports only [`main`], and offers no other stable interface.
//!
//! ```text
//! cli ──> webhook, nodes, controller ──> sync ──> state, cloud ──> cache, telemetry ──> kube
//! ```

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
