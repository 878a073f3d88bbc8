//! What the read-only commands say of a cluster or of manifests: `audit`, `check`, `diff`, `explain` and `import`.

mod adoption;
mod check;
mod diff;
mod explain;
mod judged;
mod orphans;
mod row;
mod snapshot;
mod unlisted;

pub use adoption::Adoption;
pub use check::{CheckResult, Problem};
pub use diff::{Applied, Difference, Field, Preview};
pub use explain::{Explanation, TagLine};
pub use orphans::{Claims, Orphans};
pub use row::{Judgement, Row, RowListener};
pub use snapshot::{Readings, Snapshot};
pub use unlisted::Fate;
