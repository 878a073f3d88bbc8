//! `lbsteward audit`.

mod command;
mod format;

pub use command::Audit;
