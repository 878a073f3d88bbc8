//! Assigns each of an IngressController's Services its role in the replacement of a load balancer.
//! The "serving" Service carries the traffic, the "successor" is being prepared to take it over,
//! and the others are to be deleted. Roles are derived from each Service's ledger, the annotation
//! that records what lbsteward wrote. This file also handles approvals, aborts and a spec that is
//! reverted during a replacement.

use std::cmp::Reverse;

use kube::ResourceExt;

use crate::{
    api::{ABORT, IngressController, Scope},
    ledger::AbortRecord,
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

/// An IngressController's Services by role, with the pending changes and their approval.
pub struct Roles<'a> {
    pub serving: &'a StoredService,
    /// The changes in the spec that need a replacement or an approval.
    pub changes: Vec<Change>,
    pub approval: Approval,
    /// A value that is hashed into the approval id, so that changing it invalidates earlier
    /// approvals. It is stored in the serving Service's ledger.
    pub voided_by: Option<String>,
    pub successor: Option<&'a StoredService>,
    /// Whether the successor is a draining Service that gets the traffic back, because the spec
    /// asks for its settings again or because of an abort.
    pub is_revert: bool,
    /// Whether an abort is returning the traffic to the old Service, whatever the spec asks for.
    /// The old Service is then in `successor`.
    pub is_aborting: bool,
    /// The record of the last abort, to store in the serving Service's ledger.
    pub aborted: Option<AbortRecord>,
    /// Services that have carried traffic, and so are deleted only after a drain period.
    pub draining: Vec<&'a StoredService>,
    /// Services that never carried traffic and are no longer needed.
    pub abandoned: Vec<&'a StoredService>,
    /// Services that never carried traffic, and are kept as they are until the spec can be applied
    /// again.
    pub parked: Vec<&'a StoredService>,
}

/// Returns the Service that carries the traffic, which is the most recently activated one. An older
/// Service that is restored from a backup therefore does not get the traffic. Returns `None` if
/// there is no Service, or if `may_serve_after_internal` rules out all of them.
pub fn serving<'a>(
    controller: &IngressController,
    services: &'a [StoredService],
) -> Option<&'a StoredService> {
    let is_reported_gone = !services.iter().any(|it| is_reported(controller, it));
    let lost = LastAdmitted::of(controller).filter(|last| is_reported_gone && last.stays_internal);
    let may_serve = |stored: &&StoredService| {
        lost.as_ref()
            .is_none_or(|it| may_serve_after_internal(controller, it, stored))
    };
    services.iter().filter(may_serve).max_by_key(|stored| {
        let is_reported = is_reported(controller, stored);
        // Each criterion breaks the ties of the one above it.
        (
            !stored.ledger.succession.successor || is_reported,
            !stored.is_retired(),
            stored.ledger.succession.activated_at,
            is_reported,
            Reverse(stored.ordinal),
        )
    })
}

/// Whether `stored` may carry the traffic after an internal serving Service has disappeared. `lost`
/// is the record of that Service in status. The traffic must not fail over to a public Service
/// permanently unless the spec explicitly asks for a public one.
fn may_serve_after_internal(
    controller: &IngressController,
    lost: &LastAdmitted,
    stored: &StoredService,
) -> bool {
    let was_switched_to =
        stored.ledger.succession.activated_at > lost.activated_at && !stored.is_retired();
    let is_wanted = match controller.spec.load_balancer().and_then(|it| it.scope) {
        Some(Scope::External) => true,
        // The spec asks for an internal load balancer. Let the old, replaced Service serve for now.
        // The replacement by an internal Service then starts again.
        Some(Scope::Internal) => stored.is_retired(),
        None => false,
    };
    // If status names no Service, a restore from backup has dropped the status. There is then no
    // evidence that a Service was lost.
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
        let needs_new_balancer = changes.iter().any(|change| !change.is_in_place);
        let could_be_successor = |stored: &StoredService| {
            needs_new_balancer && changes::is_written_as_asked(&self.changes(stored))
        };
        let is_unrecorded_successor = |stored: &StoredService| {
            stored.has_unknown_role
                && stored.ordinal > serving.ordinal
                && (could_be_successor(stored) || self.wanted().is_none())
        };
        let others = self
            .services
            .staying
            .iter()
            .filter(|it| it.service.metadata.name != serving.service.metadata.name);
        let (mut unused, mut draining): (Vec<_>, Vec<_>) = others.partition(|stored| {
            (stored.ledger.succession.successor || is_unrecorded_successor(stored))
                && !is_reported(controller, stored)
        });
        let abort_request = controller.annotations().get(ABORT);
        // An abort request starts with the UID of the old Service, and is acted on only once.
        let is_abort_target = |stored: &StoredService| {
            abort_request.is_some_and(|request| {
                request.split(' ').next() == stored.service.metadata.uid.as_deref()
                    && stored
                        .ledger
                        .aborted
                        .as_ref()
                        .is_none_or(|it| it.request != *request)
            })
        };
        let is_aborted_before_switch = is_abort_target(serving);
        let parked = match self.wanted() {
            None if !is_aborted_before_switch => std::mem::take(&mut unused),
            _ => Vec::new(),
        };
        let mut successor = take(&mut unused, |it| {
            !is_aborted_before_switch && could_be_successor(it)
        });
        // If an approved replacement was given up or reversed, invalidate its approval.
        let given_up = unused
            .last()
            .or(draining.last().filter(|_| serving.is_retired()));
        let voided_by = given_up
            .and_then(|it| it.service.uid())
            .or(serving.ledger.abandoned.clone());
        let listed: Vec<String> = changes.iter().map(ToString::to_string).collect();
        let mut aborted = serving.ledger.aborted.clone();
        if let Some(request) = abort_request.filter(|_| is_aborted_before_switch) {
            aborted = Some(AbortRecord {
                request: request.clone(),
                changes: listed.clone(),
            });
        }
        // Forget the aborted changes that the spec no longer asks for. Skip this while the spec is
        // not applied, because the list of changes is then empty.
        if let (Some(aborted), Some(_)) = (&mut aborted, self.wanted()) {
            aborted.changes.retain(|it| listed.contains(it));
        }
        let has_aborted_changes = aborted.as_ref().is_some_and(|it| !it.changes.is_empty());
        let voided_by_with_abort = match &aborted {
            Some(it) => Some(format!("{voided_by:?} {}", it.request)),
            None => voided_by.clone(),
        };
        let mut approval = Approval::of(
            controller,
            serving.service.uid(),
            voided_by_with_abort.as_deref(),
            &changes,
            !has_aborted_changes && !serving.ledger.adopted,
        );
        approval.is_given &= !is_aborted_before_switch;
        // Do not record the abort request as handled until the unused Services are gone and the
        // spec is applied. If the operator crashes before that, it handles the request again, and
        // no Service is left behind.
        if is_aborted_before_switch && (!unused.is_empty() || self.wanted().is_none()) {
            aborted.clone_from(&serving.ledger.aborted);
        }
        let returning_by_abort = take(&mut draining, is_abort_target);
        // The traffic also returns to a draining Service that matches the spec. This needs no
        // approval if the user explicitly reverted the spec, because no load balancer is created.
        // The Service must then be the previous one by UID: one that was restored from a backup has
        // a new load balancer that nobody approved.
        let returning = returning_by_abort.or_else(|| {
            take(&mut draining, |stored| {
                let is_predecessor = serving.ledger.succession.predecessor.is_some()
                    && stored.service.uid() == serving.ledger.succession.predecessor;
                needs_new_balancer
                    && self.changes(stored).is_empty()
                    && (approval.is_given
                        || (is_predecessor && approval.is_asked_for && !has_aborted_changes))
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
            is_aborting: returning_by_abort.is_some(),
            aborted,
            draining,
            abandoned: unused,
            parked,
        }
    }
}

/// Removes and returns the first Service that matches.
fn take<'a>(
    services: &mut Vec<&'a StoredService>,
    is_wanted: impl Fn(&StoredService) -> bool,
) -> Option<&'a StoredService> {
    let index = services.iter().position(|stored| is_wanted(stored))?;
    Some(services.remove(index))
}
