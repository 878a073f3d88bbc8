//! `lbsteward explain`.

mod advice;
mod command;
mod facts;

pub use command::Explain;
