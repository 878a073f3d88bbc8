//! Judging load balancers without changing anything: `audit`, `check` and `diff`.

mod check;
mod diff;
mod judge;
mod row;
mod service;
mod snapshot;

pub use check::CheckResult;
pub use diff::{Applied, Difference, Field, Preview};
pub use row::{Judgement, Problem, Row};
pub use snapshot::{Readings, Snapshot};
