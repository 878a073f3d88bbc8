//! Judging load balancers without changing anything: `audit`, `check` and `diff`.

mod adoption;
mod check;
mod diff;
mod explain;
mod frontend;
mod judge;
mod orphans;
mod row;
mod snapshot;
mod unlisted;

pub use adoption::Adoption;
pub use check::CheckResult;
pub use diff::{Applied, Difference, Field, Preview};
pub use explain::{Explanation, Subject, TagLine};
pub use orphans::{Claims, Orphans};
pub use row::{Judgement, Problem, Row};
pub use snapshot::{Readings, Snapshot};
pub use unlisted::Fate;
