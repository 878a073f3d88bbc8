//! lbsteward keeps the cloud load balancer in front of an ingress router tagged and scoped as
//! declared. Its interface is the command line and the CRDs; this library exports only [`main`].
//!
//! ```text
//! cli ──> controller, webhook, nodes ──> runtime ──> plan ──> platform ──> api
//!             └──> cloud ──> tags <───────────────────┘
//! ```
//!
//! `plan` and everything below it is pure: no client and no clock.

mod api;
mod cli;
mod cloud;
mod controller;
mod exposure;
mod nodes;
mod plan;
mod platform;
mod runtime;
mod tags;
mod webhook;

pub use cli::main;
