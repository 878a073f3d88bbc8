//! Determines the phase of a load balancer's replacement: the next step, and the state of each old
//! Service that is draining. The "serving" Service carries the traffic, and the "successor" is
//! being prepared to take it over. A gate is a check that the new load balancer must pass, once
//! before the switch and again before the old Service is deleted.
//!
//! ```text
//! AwaitingApproval ──> Creating ──> Building ──gates──> Switching
//!                                                           │
//!     Removing <──gates── Draining <──DnsPublished── Moving ┘
//! ```

use k8s_openapi::{api::core::v1::Service, jiff::Timestamp};
use kube::ResourceExt;

use super::{gates::Gates, roles::Roles};
use crate::{
    api::{Gate, ReplacementSettings, Strategy, validate},
    frontend::service,
    naming,
    plan::{
        last_admitted::LastAdmitted,
        openshift::dns,
        owned::{
            changes::is_public_by_default, desired::DesiredState, edit::Role, exclusive,
            planner::Planner, stored::StoredService,
        },
    },
};

/// The current state of a replacement.
pub struct Phase<'a> {
    pub step: Step<'a>,
    /// The serving Service, with the edits that it can take in place.
    pub serving: Service,
    /// The old Services that have handed the traffic over, each with its state.
    pub drains: Vec<(&'a StoredService, Drain)>,
}

/// The next step for the changes that need a replacement or an approval.
pub enum Step<'a> {
    /// There are no such changes.
    Steady,
    AwaitingApproval,
    /// The changes are approved, and are made on the existing load balancer.
    InPlace,
    /// No new load balancer can be built. The value is the reason.
    Blocked(String),
    /// The old load balancer's tags must be read first, so that the new one does not lack any.
    ReadingTags,
    /// The unused Service of an earlier attempt must be deleted first.
    MakingRoom,
    /// The successor is created. The value is the Service to create.
    Creating(Box<Service>),
    /// The successor exists, but has not passed all gates.
    Building(&'a StoredService, Gates),
    /// The successor has passed all gates, and takes the traffic over.
    Switching(&'a StoredService, Gates),
    /// Strategy `Recreate` waits until status records what was approved, such as a public scope.
    /// The approval itself stops being valid when the old Service is deleted.
    AboutToRecreate,
    /// Strategy `Recreate` deletes the old Service. The value is the new Service, for a dry run.
    Recreating(Box<Service>),
}

/// The state of an old Service that has handed the traffic over.
pub enum Drain {
    /// The new Service has no address, or status or DNS does not point to it yet. The drain period
    /// has not started.
    Moving(Gates),
    /// The drain period is running.
    Draining { since: Timestamp, until: Timestamp },
    /// The drain period is over, but the old Service stays until the new one passes the gates
    /// again.
    Drained(Gates),
    /// The new Service has passed the gates again, so the old one is deleted.
    Removing(Gates),
}

impl Phase<'_> {
    pub fn is_recreating(&self) -> bool {
        matches!(self.step, Step::AboutToRecreate | Step::Recreating(_))
    }
}

impl Planner<'_> {
    pub(super) fn phase<'a>(&self, roles: &Roles<'a>) -> Phase<'a> {
        let is_in_place =
            !roles.changes.is_empty() && roles.changes.iter().all(|it| it.is_in_place);
        let is_approved_in_place = is_in_place && roles.approval.is_given && !roles.is_aborting;
        let serving = self.next_serving(roles, is_approved_in_place);
        let step = match self.wanted() {
            _ if let Some(old) = roles.successor.filter(|_| roles.is_aborting) => {
                self.switch_or_wait(roles, old, &self.next_successor(old, roles))
            }
            Some(_) if is_approved_in_place => Step::InPlace,
            Some(_) if is_in_place => Step::AwaitingApproval,
            Some(wanted) if !roles.changes.is_empty() => self.replace(roles, &serving, wanted),
            _ => Step::Steady,
        };
        let drains = roles
            .draining
            .iter()
            .map(|&old| (old, self.drain(old, roles.serving, &serving)));
        Phase {
            drains: drains.collect(),
            step,
            serving,
        }
    }

    /// Returns the next step for changes that need a new load balancer.
    fn replace<'a>(&self, roles: &Roles<'a>, serving: &Service, wanted: &DesiredState) -> Step<'a> {
        let strategy = self.input.controller.spec.replacement().strategy;
        let may_use_successor =
            roles.is_revert || (roles.approval.is_given && strategy == Strategy::BlueGreen);
        let mut new = match roles.successor {
            Some(successor) if strategy == Strategy::BlueGreen || roles.is_revert => {
                self.next_successor(successor, roles)
            }
            _ => self.new_service(self.next_name(), wanted, Role::Successor),
        };
        if strategy == Strategy::BlueGreen
            && let Some(obstacle) = exclusive::obstacle(self.input, serving, &new)
        {
            return Step::Blocked(format!(
                "BlueGreen cannot work: {obstacle}. Change that, or accept an outage with spec.replacement.strategy: Recreate"
            ));
        }
        if let Some(successor) = roles.successor.filter(|_| may_use_successor) {
            return self.switch_or_wait(roles, successor, &new);
        }
        if let Err(lacking) = self.inherit(roles, wanted, &mut new) {
            return Step::Blocked(lacking);
        }
        if !roles.approval.is_given {
            return Step::AwaitingApproval;
        }
        if let Some(creation_blocker) = self.creation_blocker(&wanted.declared, &new) {
            return Step::Blocked(creation_blocker.message);
        }
        let stays_internal =
            || LastAdmitted::of(self.input.controller).is_some_and(|it| it.stays_internal);
        let is_unrecorded = |offer: &DesiredState| {
            LastAdmitted::of(self.input.controller)
                .is_none_or(|it| it.annotations != offer.annotations)
        };
        match strategy {
            _ if self.awaits_cloud_tags(roles) => Step::ReadingTags,
            Strategy::Recreate if self.offer().is_some_and(is_unrecorded) => Step::AboutToRecreate,
            Strategy::BlueGreen if !roles.abandoned.is_empty() => Step::MakingRoom,
            Strategy::BlueGreen => Step::Creating(Box::new(new)),
            Strategy::Recreate if is_public_by_default(wanted) && stays_internal() => {
                Step::AboutToRecreate
            }
            Strategy::Recreate => Step::Recreating(Box::new(new)),
        }
    }

    /// Returns `Switching` if `successor` passes all gates, and `Building` otherwise. `next` is
    /// `successor` with its pending edits applied.
    fn switch_or_wait<'a>(
        &self,
        roles: &Roles<'a>,
        successor: &'a StoredService,
        next: &Service,
    ) -> Step<'a> {
        let gates = self.gates(successor, next, roles.serving, Timestamp::MIN);
        if gates.all_pass() {
            Step::Switching(successor, gates)
        } else {
            Step::Building(successor, gates)
        }
    }

    /// Returns the name for a new Service, with a higher number than any existing one.
    fn next_name(&self) -> String {
        let owner = self.input.controller.name_any();
        let names = self.input.observed.services.iter().map(|it| it.name_any());
        let last = names
            .filter_map(|name| naming::ordinal(&owner, &name))
            .max();
        naming::service_name(&owner, last.unwrap_or(1).saturating_add(1))
    }

    /// Returns the state of `old`, which has handed the traffic over to `serving`. `next` is
    /// `serving` with its pending edits applied.
    fn drain(&self, old: &StoredService, serving: &StoredService, next: &Service) -> Drain {
        let (controller, now) = (self.input.controller, self.input.observed.now);
        if service::address(&serving.service).is_none() {
            return Drain::Moving(self.gates(serving, next, old, now));
        }
        if let Some(why) =
            dns::unpublished(self.input, &serving.service, self.admitted_spec().is_some())
        {
            return Drain::Moving(Gates::only(Gate::DnsPublished, why));
        }
        if controller.reported_service() != serving.service.metadata.name.as_deref() {
            return Drain::Moving(Gates::default());
        }
        // The drain period starts only once status and DNS point to the new Service. The switch
        // itself may have taken longer than that period.
        let since = old.ledger.succession.draining_since.unwrap_or(now);
        let drain_period = |settings: ReplacementSettings| validate::duration("", &settings.drain);
        let length = drain_period(controller.spec.replacement())
            .or_else(|_| drain_period(ReplacementSettings::default()));
        let until = since
            .checked_add(length.unwrap_or_default())
            .unwrap_or(Timestamp::MAX);
        // Even a period of zero does not end before its start has been recorded in the ledger.
        if now < until || old.ledger.succession.draining_since.is_none() {
            return Drain::Draining { since, until };
        }
        let gates = self.gates(serving, next, old, until);
        if gates.all_pass() {
            Drain::Removing(gates)
        } else {
            Drain::Drained(gates)
        }
    }
}
