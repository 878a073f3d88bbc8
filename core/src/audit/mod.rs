//! Computes the results of the read-only commands `audit`, `exposure`, `check`, `diff`, `explain`
//! and `import`. The commands work on a [`Snapshot`] of a cluster or of a set of manifests, and use
//! the operator's own code to plan writes and to evaluate policies.

mod adoption;
mod check;
mod diff;
mod exemption;
mod explain;
mod judged;
mod opening;
mod orphans;
mod row;
mod snapshot;
mod unlisted;

pub use adoption::Adoption;
pub use check::{CheckResult, Problem};
pub use diff::{Applied, Difference, Field, Preview};
pub use exemption::Exemption;
pub use explain::{AnnotationLine, Explanation, TagLine};
pub use opening::{Client, Opening, PublicClients};
pub use orphans::{Claims, Orphans};
pub use row::{AuditOrigin, Judgement, Row, RowListener};
pub use snapshot::{Readings, Snapshot};
pub use unlisted::Fate;
