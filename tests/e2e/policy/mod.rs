//! Policies.

mod admission;
mod exposure_policy;
mod guide;
mod tag_policy;
