//! Policies, and the one function that judges by them.
//!
//! `compile` and `exposure` each parse one kind of policy. [`Selection`] finds those that cover an object, and merges
//! their tags and annotations. [`evaluate`] holds a subject against them, with one file of `rules` for each family of rules.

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

pub use compile::{Policy, Reach, Uncovered};
pub use deletions::Deletions;
pub use evaluate::evaluate;
pub use exposure::{CompiledException, ExposureRule, ScopeRules};
pub use finding::{Finding, Gap, Outcome, PolicyId, PolicyKind};
pub use from_aws::{Imported, import_aws_tag_policy};
pub use header::Header;
pub use limits::Limits;
pub use retention::dropped_keys;
pub use selection::Selection;
pub use set::Policies;
