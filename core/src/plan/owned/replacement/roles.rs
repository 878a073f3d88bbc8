//! Which Service serves, which is to follow it, and which are on their way out.

use std::cmp::Reverse;

use kube::ResourceExt;

use crate::{
    api::{ABORT, IngressController, Scope},
    ledger::Aborted,
    plan::{
        last_admitted::LastAdmitted,
        owned::{
            approval::Approval,
            changes::{self, Change},
            planner::Planner,
            stored::StoredService,
        },
    },
};

pub struct Roles<'a> {
    pub serving: &'a StoredService,
    /// What the serving Service cannot take of the spec.
    pub changes: Vec<Change>,
    pub approval: Approval,
    /// Stored in the serving Service's ledger; a new value voids earlier approvals.
    pub voided_by: Option<String>,
    pub successor: Option<&'a StoredService>,
    /// The successor is the load balancer that served last, and the spec asks for it again.
    pub is_revert: bool,
    /// An abort returns the traffic to the successor, whatever the spec asks for.
    pub is_aborting: bool,
    /// For the serving Service's ledger.
    pub aborted: Option<Aborted>,
    /// They have served, so they are deleted only after a drain.
    pub draining: Vec<&'a StoredService>,
    /// They never served, and are no longer wanted.
    pub abandoned: Vec<&'a StoredService>,
    /// They never served, and wait for a spec that can be followed.
    pub parked: Vec<&'a StoredService>,
}

/// The one that took the traffic last. An older one that a restore brings back does not outrank it.
pub fn serving<'a>(
    controller: &IngressController,
    services: &'a [StoredService],
) -> Option<&'a StoredService> {
    let is_reported_gone = !services.iter().any(|it| is_reported(controller, it));
    let lost = LastAdmitted::of(controller).filter(|last| is_reported_gone && last.stays_internal);
    let may_serve = |stored: &&StoredService| {
        lost.as_ref()
            .is_none_or(|it| may_follow_internal(controller, it, stored))
    };
    services.iter().filter(may_serve).max_by_key(|stored| {
        let is_reported = is_reported(controller, stored);
        (
            !stored.ledger.succession.successor || is_reported,
            !stored.is_retired(),
            stored.ledger.succession.activated_at,
            is_reported,
            Reverse(stored.ordinal),
        )
    })
}

/// The loss of an internal Service makes nothing public that would stay so unasked.
fn may_follow_internal(
    controller: &IngressController,
    lost: &LastAdmitted,
    stored: &StoredService,
) -> bool {
    let was_switched_to =
        stored.ledger.succession.activated_at > lost.activated_at && !stored.is_retired();
    let is_wanted = match controller.spec.load_balancer().and_then(|it| it.scope) {
        Some(Scope::External) => true,
        // The replacement starts again.
        Some(Scope::Internal) => stored.is_retired(),
        None => false,
    };
    // A restore has dropped the status, so no Service is known to be lost.
    let still_serves = controller.reported_service().is_none()
        && !stored.is_retired()
        && !stored.ledger.succession.successor;
    was_switched_to
        || still_serves
        || is_wanted
        || stored.read_scope.or(stored.asked_scope) == Some(Scope::Internal)
}

fn is_reported(controller: &IngressController, stored: &StoredService) -> bool {
    controller.reported_service() == stored.service.metadata.name.as_deref()
}

impl Planner<'_> {
    pub(super) fn roles<'a>(&'a self, serving: &'a StoredService) -> Roles<'a> {
        let controller = self.input.controller;
        let changes = self.changes(serving);
        let needs_new = changes.iter().any(|change| !change.is_in_place);
        let could_follow = |stored: &StoredService| {
            needs_new && changes::is_written_as_asked(&self.changes(stored))
        };
        let is_unmarked_successor = |stored: &StoredService| {
            stored.has_unknown_role
                && stored.ordinal > serving.ordinal
                && (could_follow(stored) || self.wanted().is_none())
        };
        let others = self
            .services
            .staying
            .iter()
            .filter(|it| it.service.metadata.name != serving.service.metadata.name);
        let (mut unused, mut draining): (Vec<_>, Vec<_>) = others.partition(|stored| {
            (stored.ledger.succession.successor || is_unmarked_successor(stored))
                && !is_reported(controller, stored)
        });
        let request = controller.annotations().get(ABORT);
        let is_abort_target = |stored: &StoredService| {
            request.is_some_and(|request| {
                request.split(' ').next() == stored.service.metadata.uid.as_deref()
                    && stored
                        .ledger
                        .aborted
                        .as_ref()
                        .is_none_or(|it| it.request != *request)
            })
        };
        let is_stopped = is_abort_target(serving);
        let parked = match self.wanted() {
            None if !is_stopped => std::mem::take(&mut unused),
            _ => Vec::new(),
        };
        let mut successor = take(&mut unused, |it| !is_stopped && could_follow(it));
        // What an approval started has been given up.
        let given_up = unused
            .last()
            .or(draining.last().filter(|_| serving.is_retired()));
        let voided_by = given_up
            .and_then(|it| it.service.uid())
            .or(serving.ledger.abandoned.clone());
        let listed: Vec<String> = changes.iter().map(ToString::to_string).collect();
        let mut aborted = serving.ledger.aborted.clone();
        if let Some(request) = request.filter(|_| is_stopped) {
            aborted = Some(Aborted {
                request: request.clone(),
                changes: listed.clone(),
            });
        }
        // A refused spec says nothing of what is still asked for.
        if let (Some(aborted), Some(_)) = (&mut aborted, self.wanted()) {
            aborted.changes.retain(|it| listed.contains(it));
        }
        let is_halted = aborted.as_ref().is_some_and(|it| !it.changes.is_empty());
        let voiding = match &aborted {
            Some(it) => Some(format!("{voided_by:?} {}", it.request)),
            None => voided_by.clone(),
        };
        let mut approval = Approval::of(
            controller,
            serving.service.uid(),
            voiding.as_deref(),
            &changes,
            !is_halted && !serving.ledger.adopted,
        );
        approval.is_given &= !is_stopped;
        // The request stands until what it stops is gone, so that a cut in between leaves nothing behind.
        if is_stopped && (!unused.is_empty() || self.wanted().is_none()) {
            aborted.clone_from(&serving.ledger.aborted);
        }
        let restored = take(&mut draining, is_abort_target);
        // Going back to a load balancer that still drains builds nothing, and needs no approval.
        // A restored Service has another UID, and a load balancer that nobody approved.
        let returning = restored.or_else(|| {
            take(&mut draining, |stored| {
                let is_predecessor = serving.ledger.succession.predecessor.is_some()
                    && stored.service.uid() == serving.ledger.succession.predecessor;
                needs_new
                    && self.changes(stored).is_empty()
                    && (approval.is_given
                        || (is_predecessor && approval.is_asked_for && !is_halted))
            })
        });
        if let Some(returning) = returning {
            unused.extend(successor.replace(returning));
        }
        Roles {
            serving,
            changes,
            approval,
            voided_by,
            successor,
            is_revert: returning.is_some(),
            is_aborting: restored.is_some(),
            aborted,
            draining,
            abandoned: unused,
            parked,
        }
    }
}

fn take<'a>(
    services: &mut Vec<&'a StoredService>,
    is_wanted: impl Fn(&StoredService) -> bool,
) -> Option<&'a StoredService> {
    let index = services.iter().position(|stored| is_wanted(stored))?;
    Some(services.remove(index))
}
