//! `lbsteward audit` checks every load balancer of a cluster, and `lbsteward report` merges the
//! saved audits of several clusters. Both commands print their rows with the same formatting code.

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
