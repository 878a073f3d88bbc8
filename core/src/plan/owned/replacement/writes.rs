//! Turns the phase of a load balancer's replacement into writes. The "serving" Service carries the
//! traffic, and the "successor" is being prepared to take it over. Each Service's role is stored in
//! its ledger, the annotation that records what lbsteward wrote. The writes are ordered so that the
//! replacement can continue if the operator crashes after any of them.

use k8s_openapi::{
    api::core::v1::Service,
    jiff::{SignedDuration, Timestamp},
};
use kube::ResourceExt;

use super::{
    phase::{Drain, Phase, Step},
    roles::Roles,
};
use crate::{
    ledger::{Ledger, ReplacementRecord},
    plan::{
        openshift::{dns, shard},
        output::Plan,
        owned::{edit::Role, planner::Planner, stored::StoredService},
        write::{self, Write},
    },
};

impl Planner<'_> {
    pub(super) fn write_phase(&self, roles: &Roles, phase: &Phase, plan: &mut Plan) {
        // Write the serving Service first, so that the DNS name is on at least one Service at all
        // times.
        let serving = match phase.step {
            Step::Recreating(_) => self.unprotected(phase.serving.clone()),
            _ => phase.serving.clone(),
        };
        plan.update(&roles.serving.service, &serving);
        if self.admitted_spec().is_some() {
            plan.writes
                .extend(shard::write_native(self.input, &phase.serving));
            plan.writes
                .extend(dns::write_record(self.input, &phase.serving));
        } else {
            plan.writes
                .extend(dns::keep_record(self.input, &phase.serving, self.may_own));
        }
        plan.active = Some(serving.clone().into());

        if let Step::Recreating(new) = &phase.step {
            return self.recreate(roles.serving, &serving, new, plan);
        }
        for &stored in roles.successor.iter().chain(&roles.parked) {
            let next = match phase.step {
                Step::Switching(next, _) if next.name() == stored.name() => {
                    self.activated(stored, roles)
                }
                _ => self.next_successor(stored, roles),
            };
            plan.update(&stored.service, &next);
        }
        for (old, drain) in &phase.drains {
            let since = match drain {
                Drain::Removing(_) => {
                    self.remove(old, plan);
                    continue;
                }
                Drain::Moving(_) => None,
                Drain::Draining { since, .. } => Some(*since),
                Drain::Drained(_) => old.ledger.succession.draining_since,
            };
            let mut ledger = old.ledger.clone();
            ledger
                .succession
                .retired_at
                .get_or_insert(self.input.observed.now);
            ledger.succession.draining_since = since;
            ledger.succession.successor = false;
            plan.update(
                &old.service,
                &self.unprotected(self.edited(old, Role::Draining, &self.changes(old), ledger)),
            );
        }
        for stored in &roles.abandoned {
            self.remove(stored, plan);
        }
        if let Step::Creating(new) = &phase.step {
            plan.writes
                .push(Write::Service(write::Step::Create(new.clone())));
        }
    }

    /// Deletes all Services for strategy `Recreate`, but only after a dry run shows that the API
    /// server would accept `new`. The serving Service is deleted last, because the traffic would
    /// otherwise move to one of the others.
    ///
    /// `next` is `serving` with its pending edits applied. Nothing is deleted until those edits are
    /// stored.
    fn recreate(&self, serving: &StoredService, next: &Service, new: &Service, plan: &mut Plan) {
        if *next != *serving.service {
            return;
        }
        let mut new = new.clone();
        // Leave node ports out of the dry run, because the old Service still holds them.
        let ports = new
            .spec
            .iter_mut()
            .flat_map(|spec| spec.ports.iter_mut().flatten());
        ports.for_each(|port| port.node_port = None);
        let all = &self.services.staying;
        plan.writes.push(Write::Service(write::Step::DryRunCreate {
            new: Box::new(new),
            in_place_of: all.iter().map(|it| it.service.clone()).collect(),
        }));
        let others = all.iter().filter(|it| it.name() != serving.name());
        for stored in others.chain([serving]) {
            // Stop at a Service that is still protected, so that the serving one stays the last.
            if !self.remove(stored, plan) {
                break;
            }
        }
    }

    /// Returns `service` with the load balancer's deletion protection turned off.
    fn unprotected(&self, mut service: Service) -> Service {
        (self.profile.lift_protection)(&mut service);
        service
    }

    /// Plans the deletion of the Service, and returns true. If deletion protection is on, plans an
    /// update that turns it off instead, and returns false.
    fn remove(&self, stored: &StoredService, plan: &mut Plan) -> bool {
        let next = self.unprotected(Service::clone(&stored.service));
        let is_unprotected = next == *stored.service;
        match is_unprotected {
            true => plan.delete(&stored.service),
            false => plan.update(&stored.service, &next),
        }
        is_unprotected
    }

    /// Returns the serving Service with its edits applied. If `is_granted_in_place` is true, those
    /// include the approved changes that need no new load balancer.
    pub(super) fn next_serving(&self, roles: &Roles, is_granted_in_place: bool) -> Service {
        let serving = roles.serving;
        let mut ledger = serving.ledger.clone();
        // A Service can carry the traffic without a recorded activation, for example because the
        // other Services are gone. Record the activation in that case.
        let lacks_activation = ledger.succession.activated_at.is_none() && serving.ordinal > 1;
        if lacks_activation || ledger.succession.successor || serving.is_retired() {
            let predecessor = roles
                .draining
                .iter()
                .rfind(|it| lacks_activation && it.is_retired());
            self.activate(&mut ledger, predecessor.and_then(|it| it.service.uid()));
        }
        ledger.abandoned.clone_from(&roles.voided_by);
        ledger.aborted.clone_from(&roles.aborted);
        if is_granted_in_place {
            // Record the approval's ID, so that the approval cannot be used a second time.
            ledger.abandoned = Some(roles.approval.pending.id.clone());
            return self.edited(serving, Role::Serving, &[], ledger);
        }
        self.edited(serving, Role::Serving, &roles.changes, ledger)
    }

    /// Returns the successor `stored` with its edits applied.
    pub(super) fn next_successor(&self, stored: &StoredService, roles: &Roles) -> Service {
        self.as_successor(stored, roles, successor_ledger(stored))
    }

    fn as_successor(&self, stored: &StoredService, roles: &Roles, ledger: Ledger) -> Service {
        // During an abort, the successor is the old Service. Keep holding back the changes that its
        // load balancer cannot take.
        let held = if roles.is_aborting {
            self.changes(stored)
        } else {
            Vec::new()
        };
        self.edited(stored, Role::Successor, &held, ledger)
    }

    /// Returns `successor` with a new activation time in its ledger. This single write moves the
    /// traffic, because the most recently activated Service is the serving one.
    fn activated(&self, successor: &StoredService, roles: &Roles) -> Service {
        let (serving, mut ledger) = (roles.serving, successor_ledger(successor));
        if !ledger.succession.successor {
            // The traffic returns to an old Service. Invalidate the approval of the replacement
            // that this reverses.
            ledger.abandoned = serving.service.uid();
        }
        self.activate(&mut ledger, serving.service.uid());
        self.as_successor(successor, roles, ledger)
    }

    /// Records in `ledger` that its Service takes the traffic over. `predecessor` is the UID of the
    /// Service that carried the traffic before.
    fn activate(&self, ledger: &mut Ledger, predecessor: Option<String>) {
        // The new time must be later than every recorded one, even if those came from an operator
        // replica whose clock was ahead.
        let latest = self
            .services
            .staying
            .iter()
            .filter_map(|it| it.ledger.succession.activated_at)
            .max();
        let after_latest = latest.map(|it| {
            it.checked_add(SignedDuration::from_secs(1))
                .unwrap_or(Timestamp::MAX)
        });
        ledger.succession = ReplacementRecord {
            activated_at: after_latest.max(Some(self.input.observed.now)),
            predecessor,
            ..ReplacementRecord::default()
        };
    }
}

/// Returns the ledger that `stored` has as a successor. If the ledger records no role, a Service
/// named `NAME-lb-2` or higher is marked as a successor. If the Service was draining, that stops.
fn successor_ledger(stored: &StoredService) -> Ledger {
    let mut ledger = stored.ledger.clone();
    ledger.succession.successor |= stored.has_unknown_role && stored.ordinal > 1;
    ledger.succession.draining_since = None;
    ledger
}
