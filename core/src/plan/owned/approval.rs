//! Whether a set of changes may go ahead.

use kube::ResourceExt;

use super::changes::{Cause, Change};
use crate::{
    api::{self, APPROVAL, IngressController, PendingReplacement},
    hash::short_hash,
};

pub struct Approval {
    pub pending: PendingReplacement,
    pub is_given: bool,
    /// The spec asks for every one of the changes. `approval: Automatic` covers nothing else.
    pub is_asked_for: bool,
}

impl Approval {
    /// It is void for another `uid`, and once `voided_by` has changed.
    pub fn of(
        controller: &IngressController,
        uid: Option<String>,
        voided_by: Option<&str>,
        changes: &[Change],
        may_be_automatic: bool,
    ) -> Self {
        let listed: Vec<String> = changes.iter().map(ToString::to_string).collect();
        let is_asked_for = changes.iter().all(|change| change.cause == Cause::Edit);
        // To approve an edit is not to approve the same change when it comes unasked.
        let unasked = if is_asked_for { "" } else { " unasked" };
        let id = short_hash(&format!(
            "{uid:?} {voided_by:?} {}{unasked}",
            listed.join(", ")
        ));
        let is_automatic =
            may_be_automatic && controller.spec.replacement().approval == api::Approval::Automatic;
        Self {
            is_given: (is_automatic && is_asked_for)
                || controller.annotations().get(APPROVAL) == Some(&id),
            pending: PendingReplacement {
                id,
                changes: listed,
            },
            is_asked_for,
        }
    }

    pub fn changes(&self) -> String {
        self.pending.changes.join(", ")
    }

    pub fn instructions(&self, controller: &IngressController) -> String {
        format!(
            "to approve, run: kubectl -n {} annotate --overwrite lbic {} {APPROVAL}={}",
            controller.namespace().unwrap_or_default(),
            controller.name_any(),
            self.pending.id,
        )
    }
}
