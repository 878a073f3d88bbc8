//! Replacement, read from the Services alone, so that it survives a kill and a restore from backup.
//!
//! ```text
//! Services ──> roles ──> phase ──> writes, and report
//!                          ▲
//!                        gates
//! ```

mod gates;
mod phase;
mod report;
mod roles;
mod writes;

pub use self::{report::named, roles::serving};
use super::{LastAdmitted, Planner, create::leaves_internal_unasked, stored::Stored};
use crate::plan::Plan;

impl Planner<'_> {
    pub(super) fn steer(&self, serving: &Stored, plan: &mut Plan) {
        let roles = self.roles(serving);
        let phase = self.phase(&roles);
        self.write_phase(&roles, &phase, plan);
        self.report(&roles, &phase, plan);

        if !self.may_own {
            return;
        }
        let active = plan.active.as_ref();
        plan.last_admitted =
            active.and_then(|it| LastAdmitted::from_service(it, serving.read_scope));
        // The approval is void once its Service is gone, so status has to carry it over the gap.
        if phase.is_recreating() && self.wanted().is_some_and(leaves_internal_unasked) {
            (plan.last_admitted.iter_mut()).for_each(|last| last.stays_internal = false);
        }
    }
}
