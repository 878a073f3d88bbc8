//! Tests TagPolicies, ExposurePolicies and the admission policy.

mod admission;
mod admission_classes;
mod admission_listeners;
mod admission_rules;
mod admission_shapes;
mod exposure_policy;
mod guide;
mod tag_policy;
mod unseen;
