//! `lbsteward approve` and `lbsteward abort`. Each sets one annotation; the operator does the rest.

mod abort;
mod approve;
mod consequences;
mod progress;
mod target;

pub use abort::Abort;
pub use approve::Approve;
