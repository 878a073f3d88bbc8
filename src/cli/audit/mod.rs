//! `lbsteward audit`, and `lbsteward report`, which merges stored audits. Both print their rows in the same formats.

mod command;
mod csv;
mod format;
mod merge;
mod orphans;
mod page;
mod picture;
mod stored;
mod table;

pub use command::Audit;
pub use merge::Merge;
