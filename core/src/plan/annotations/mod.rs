//! The shared logic for annotations that policies set on Services and Ingresses.
//!
//! `Selection::annotations` returns the values that the policies want. `harmful_effect` determines
//! how a change would harm a load balancer, and `settle` picks the harmless changes. The planners
//! in `existing`, `owned` and `direct` then write those changes.

mod harmful_effect;
mod settle;

pub use harmful_effect::{HarmfulEffect, harmful_effects, overruled_by, scope_of, stated_scope};
pub use settle::{Changes, applied, checked_annotations, held, settle};
