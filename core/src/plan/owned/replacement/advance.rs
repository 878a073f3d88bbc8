//! Runs one step of the state machine that replaces a load balancer. It runs whenever an
//! IngressController has a Service that carries the traffic. If no replacement is needed, the step
//! only applies ordinary edits to that Service.

use crate::plan::{
    last_admitted::LastAdmitted,
    output::Plan,
    owned::{changes::is_public_by_default, planner::Planner, stored::StoredService},
};

impl Planner<'_> {
    /// Adds the next writes and the progress report to `plan`. `serving` is the Service that
    /// carries the traffic.
    pub fn advance(&self, serving: &StoredService, plan: &mut Plan) {
        let roles = self.roles(serving);
        let phase = self.phase(&roles);
        self.write_phase(&roles, &phase, plan);
        self.report(&roles, &phase, plan);
        self.request_reading(serving, plan);
        self.request_foreign_tags(&roles, plan);

        // The rest updates `status.lastAdmitted`, which must describe only an owned Service.
        if !self.may_own {
            return;
        }
        let active = plan.service();
        plan.last_admitted =
            active.and_then(|it| LastAdmitted::from_service(it, serving.read_scope));
        // An offer is a replacement that only a policy's annotations ask for. Under `Recreate`,
        // record those annotations in status, so that the new Service gets them after the old one
        // is gone.
        if let Some((offer, last)) = self
            .offer()
            .filter(|_| phase.is_recreating())
            .zip(plan.last_admitted.as_mut())
        {
            last.annotations = offer.annotations.clone();
        }
        // If the user approved going public with a spec that has no scope, record that by clearing
        // `stays_internal`. The approval itself expires when `Recreate` deletes the old Service.
        if phase.is_recreating() && self.wanted().is_some_and(is_public_by_default) {
            (plan.last_admitted.iter_mut()).for_each(|last| last.stays_internal = false);
        }
    }
}
