//! Policies.

mod admission;
mod admission_rules;
mod exposure_policy;
mod guide;
mod tag_policy;
mod unseen;
