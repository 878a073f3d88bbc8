//! `lbsteward audit`.

mod command;
mod format;
mod gather;

pub use command::Audit;
