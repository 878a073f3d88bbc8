//! Whether a set of changes may go ahead.

use kube::ResourceExt;

use super::changes::{Cause, Change};
use crate::{
    api::{self, APPROVAL, IngressController, PendingReplacement},
    hash::short_hash,
};

const COMMAND: &str = "; to approve, run: ";
const IN_PLACE: &str = "an approval";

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

    /// The message of `UpToDate`, which [`Awaited::read`] takes apart. `needs` is `None` for changes in place.
    pub fn request(&self, controller: &IngressController, needs: Option<&str>) -> String {
        format!(
            "{} needs {}{COMMAND}kubectl -n {} annotate --overwrite lbic {} {APPROVAL}={}",
            self.changes(),
            needs.unwrap_or(IN_PLACE),
            controller.namespace().unwrap_or_default(),
            controller.name_any(),
            self.pending.id,
        )
    }
}

/// What the message of `UpToDate` adds to `status.pendingReplacement`.
#[derive(Debug, PartialEq)]
pub struct Awaited<'a> {
    /// The message without its kubectl command.
    pub text: &'a str,
    /// What it says beyond the changes and what they need, such as why they came unasked.
    pub remark: &'a str,
    pub is_in_place: bool,
}

impl<'a> Awaited<'a> {
    pub fn read(message: &'a str, pending: &PendingReplacement) -> Self {
        let text = message.rsplit_once(COMMAND).map(|(text, _)| text);
        let parts =
            text.and_then(|it| it.rsplit_once(&format!("{} needs ", pending.changes.join(", "))));
        Self {
            text: text.unwrap_or(message),
            remark: parts.map_or(message, |(remark, _)| remark.trim_end()),
            is_in_place: parts.is_some_and(|(_, needs)| needs == IN_PLACE),
        }
    }
}
