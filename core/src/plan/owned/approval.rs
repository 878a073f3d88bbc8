//! Decides whether the changes that need a new load balancer, or that would make one public, have
//! been approved. The user approves them by putting an id, which is a hash of the changes, in an
//! annotation on the IngressController. With `approval: Automatic`, changes that the spec
//! explicitly asks for need no annotation.

use kube::ResourceExt;

use super::changes::{Cause, Change, EXISTING_SERVICE};
use crate::{
    api::{self, APPROVAL, IngressController, PendingReplacement, ReplacementMethod},
    condition::{ConditionValue, Reason},
    hash::short_hash,
    plan::output::Plan,
};

/// A set of pending changes, and whether it has been approved.
pub struct Approval {
    pub pending: PendingReplacement,
    pub is_given: bool,
    /// Whether the spec explicitly asks for every change. `approval: Automatic` applies only then.
    pub is_asked_for: bool,
}

impl Approval {
    /// Computes the id of `changes`, and checks whether they are approved.
    ///
    /// The id also depends on `uid` and `voided_by`, so an approval stops being valid when either
    /// of them changes. `uid` is the UID of the Service to replace or, if the IngressController has
    /// no Service of its own, of the IngressController. `voided_by` identifies the last attempt
    /// that was given up, aborted or made in place. If `may_be_automatic` is false,
    /// `approval: Automatic` has no effect.
    pub fn of(
        controller: &IngressController,
        uid: Option<String>,
        voided_by: Option<&str>,
        changes: &[Change],
        may_be_automatic: bool,
    ) -> Self {
        let listed: Vec<String> = changes.iter().map(ToString::to_string).collect();
        let is_asked_for = changes.iter().all(|change| change.cause == Cause::Edit);
        // The id also depends on the cause. Approving an explicit edit must not approve the same
        // change when a default, a policy or a mismatch causes it.
        let unasked = if is_asked_for { "" } else { " unasked" };
        let id = short_hash(&format!(
            "{uid:?} {voided_by:?} {}{unasked}",
            listed.join(", ")
        ));
        let is_automatic =
            may_be_automatic && controller.spec.replacement().approval == api::Approval::Automatic;
        let method = if changes.iter().all(|it| it.is_in_place) {
            ReplacementMethod::InPlace
        } else if changes.iter().any(|it| it.property == EXISTING_SERVICE) {
            ReplacementMethod::BesideExisting
        } else {
            controller.spec.replacement().strategy.into()
        };
        Self {
            is_given: (is_automatic && is_asked_for)
                || controller.annotations().get(APPROVAL) == Some(&id),
            pending: PendingReplacement {
                id,
                changes: listed,
                method: Some(method),
                becomes_public: changes.iter().any(|it| it.becomes_public),
                request: None,
                note: None,
            },
            is_asked_for,
        }
    }

    pub fn changes(&self) -> String {
        self.pending.changes.join(", ")
    }

    /// Asks the user for the approval, in the `UpToDate` condition and in
    /// `status.pendingReplacement`. `notes` are sentences to show before the request.
    pub fn request(
        &self,
        controller: &IngressController,
        reason: Reason,
        notes: &[String],
        plan: &mut Plan,
    ) {
        let needs = match self.pending.method {
            None | Some(ReplacementMethod::InPlace) => "an approval".to_owned(),
            Some(ReplacementMethod::BesideExisting) => "a new load balancer".to_owned(),
            Some(strategy) => format!("a new load balancer ({strategy})"),
        };
        let note: String = notes.iter().map(|it| format!("{it}. ")).collect();
        let request = ConditionValue::no(reason, format!("{note}{} needs {needs}", self.changes()));
        let message = format!(
            "{}; to approve, run: kubectl -n {} annotate --overwrite lbic {} {APPROVAL}={}",
            request.message,
            controller.namespace().unwrap_or_default(),
            controller.name_any(),
            self.pending.id,
        );
        plan.progress = Some(ConditionValue::no(reason, message));
        plan.pending = Some(PendingReplacement {
            request: Some(request.message),
            note: (!notes.is_empty()).then(|| note.trim_end().to_owned()),
            ..self.pending.clone()
        });
    }
}
