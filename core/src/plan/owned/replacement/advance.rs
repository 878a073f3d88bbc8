//! One step of the state machine.

use crate::plan::{
    last_admitted::LastAdmitted,
    output::Plan,
    owned::{changes::leaves_internal_unasked, planner::Planner, stored::StoredService},
};

impl Planner<'_> {
    pub fn advance(&self, serving: &StoredService, plan: &mut Plan) {
        let roles = self.roles(serving);
        let phase = self.phase(&roles);
        self.write_phase(&roles, &phase, plan);
        self.report(&roles, &phase, plan);
        self.request_reading(serving, plan);
        self.request_foreign_tags(&roles, plan);

        if !self.may_own {
            return;
        }
        let active = plan.service();
        plan.last_admitted =
            active.and_then(|it| LastAdmitted::from_service(it, serving.read_scope));
        if let Some((offer, last)) = self
            .offer()
            .filter(|_| phase.is_recreating())
            .zip(plan.last_admitted.as_mut())
        {
            last.annotations = offer.annotations.clone();
        }
        // The approval is void once its Service is gone, so status has to carry it over the gap.
        if phase.is_recreating() && self.wanted().is_some_and(leaves_internal_unasked) {
            (plan.last_admitted.iter_mut()).for_each(|last| last.stays_internal = false);
        }
    }
}
