//! `lbsteward audit`.

mod command;
mod format;
mod orphans;
mod page;

pub use command::Audit;
