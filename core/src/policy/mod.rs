//! Policies: `compile` and `exposure` each read one, [`Rules`] applies those that cover an object, and `status` sums up how a
//! policy's objects fare.

mod compile;
mod compliance;
mod exposure;
mod from_aws;
mod header;
mod namespace;
mod requirement;
mod rules;
mod set;
mod status;

pub use compile::Policy;
pub use compliance::{Compliance, NOT_JUDGED, PolicyId, Violation};
pub use exposure::{Exposed, ExposureRule};
pub use from_aws::{Imported, import_aws_tag_policy};
pub use header::Header;
pub use namespace::{NAMESPACE_NAME, NamespaceMeta};
pub use rules::Rules;
pub use set::Policies;
pub use status::{ObjectCompliance, exposure_status, policy_status};
