//! The shared logic for annotations that policies set on Services and Ingresses.
//!
//! `Selection::annotations` returns the values that the policies want. `harm` determines how a
//! change would harm a load balancer, and `settle` picks the harmless changes. The planners in
//! `existing`, `owned` and `direct` then write those changes.

mod harm;
mod settle;

pub use harm::{Harm, harms, overruled_by, scope_of, stated_scope};
pub use settle::{Changes, applied, held, judged, settle};
