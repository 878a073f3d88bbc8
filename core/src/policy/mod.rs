//! Policies: `compile` and `exposure` each read one, [`Rules`] applies those that cover an object, and `status` sums up how a
//! policy's objects fare.

mod compile;
mod compliance;
mod deletions;
mod exposure;
mod from_aws;
mod header;
mod namespace;
mod requirement;
mod retention;
mod rules;
mod set;
mod status;

pub use compile::Policy;
pub use compliance::{Compliance, NOT_JUDGED, PolicyId, Violation};
pub use deletions::Deletions;
pub use exposure::{Exposed, ExposureRule};
pub use from_aws::{Imported, import_aws_tag_policy};
pub use header::Header;
pub use namespace::{NAMESPACE_NAME, NamespaceMeta};
pub use retention::dropped_keys;
pub use rules::Rules;
pub use set::Policies;
pub use status::{ObjectCompliance, exposure_status, policy_status};
