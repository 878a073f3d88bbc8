//! `lbsteward audit`.

mod command;
mod csv;
mod format;
mod orphans;
mod page;
mod table;

pub use command::Audit;
