//! `lbsteward explain`.

mod advice;
mod command;
mod facts;
mod listeners;

pub use command::Explain;
