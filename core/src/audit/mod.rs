//! What the read-only commands say of a cluster or of manifests: `audit`, `exposure`, `check`, `diff`, `explain` and `import`.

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
