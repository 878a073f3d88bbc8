//! The state machine that replaces a load balancer when a change cannot be made in place. Its state
//! is derived from the Services and their annotations on every reconcile, so it survives a crash
//! and a restore from backup. Each Service gets a role, and the roles and the gates (checks that
//! the new load balancer must pass) determine the phase. The phase determines what is written and
//! reported.
//!
//! ```text
//! Services ──> roles ──> phase ──> writes, and report
//!                          ▲
//!                        gates
//! ```

mod advance;
mod gates;
mod inherit;
mod phase;
mod report;
mod roles;
mod writes;

pub use roles::serving;
