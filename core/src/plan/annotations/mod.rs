//! What is the same for every kind of object when policies set annotations.
//!
//! `Selection::annotations` says which values the policies want. `harm` says what a change would do to a load balancer,
//! and `settle` picks the changes that do none. `existing`, `owned` and `direct` each write those in their own way.

mod harm;
mod settle;

pub use harm::{Harm, harms, overruled_by, scope_of, stated_scope};
pub use settle::{Changes, applied, held, judged, settle};
