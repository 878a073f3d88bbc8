//! Policies.

mod tag_policy;
