//! Replacement, read from the Services alone, so that it survives a kill and a restore from backup.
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
