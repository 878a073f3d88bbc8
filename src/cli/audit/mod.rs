//! `lbsteward audit`.

mod command;
mod csv;
mod format;
mod orphans;
mod page;
mod picture;
mod table;

pub use command::Audit;
