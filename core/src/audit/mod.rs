//! Computes the results of the read-only commands `audit`, `exposure`, `check`, `diff`, `explain`
//! and `import`. The commands work on a [`Snapshot`] of a cluster or of a set of manifests, and use
//! the operator's own code to plan writes and to evaluate policies.

mod adoption;
mod check;
mod diff;
mod evaluation;
mod exemption;
mod explain;
mod open_port;
mod orphans;
mod row;
mod snapshot;
mod unlisted;

pub use adoption::Adoption;
pub use check::{CheckResult, Problem};
pub use diff::{AppliedObjects, Difference, Field, Preview};
pub use exemption::Exemption;
pub use explain::{AnnotationLine, Explanation, TagLine};
pub use open_port::{Client, OpenPort, PublicClients};
pub use orphans::{ClusterClaims, Orphans};
pub use row::{AuditOrigin, ComplianceResult, Row, RowListener};
pub use snapshot::{Readings, Snapshot};
pub use unlisted::TagSyncEffect;
