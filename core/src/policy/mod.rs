//! Parses TagPolicies and ExposurePolicies, and checks load balancers against them.
//!
//! `compile` parses a TagPolicy, and `exposure` parses an ExposurePolicy. [`Selection`] finds the
//! policies that cover an object, and merges their tags and annotations. [`evaluate`] checks the
//! facts about a load balancer against those policies, using the rules in `rules`.

mod annotations;
mod compile;
mod deletions;
mod entry;
mod evaluate;
mod exposure;
mod finding;
mod from_aws;
mod header;
mod limits;
mod requirement;
mod retention;
mod rules;
mod selection;
mod set;

pub use compile::{NotCoveredReason, Policy, PolicyEffect};
pub use deletions::Deletions;
pub use evaluate::evaluate;
pub use exposure::{CompiledException, CompiledExposurePolicy, ScopeRules};
pub use finding::{Finding, Outcome, PolicyId, PolicyKind, TagGap};
pub use from_aws::{ImportedRequirements, import_aws_tag_policy};
pub use header::PolicyHeader;
pub use limits::Limits;
pub use retention::dropped_keys;
pub use selection::Selection;
pub use set::Policies;
