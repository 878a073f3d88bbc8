//! What a plan says.

use std::sync::Arc;

use k8s_openapi::{api::core::v1::Service, jiff::Timestamp};
use kube::ResourceExt;

use super::{
    last_admitted::{HELD_SCOPE, LastAdmitted},
    write::{Step, Write},
};
use crate::{
    api::{IngressController, PendingReplacement, ReplacementStatus, Scope},
    condition::{self, ConditionValue, Reason},
    policy::Compliance,
    sync::Interests,
};

#[derive(Debug, Clone)]
pub struct Plan {
    /// To be made in this order, stopping at the first that fails.
    pub writes: Vec<Write>,
    pub admitted: ConditionValue,
    pub compliance: Compliance,
    /// The Service that carries the traffic, as it stands after the writes.
    pub active: Option<Service>,
    /// Why there is no active Service, or why it is of no use.
    pub no_service_reason: Option<ConditionValue>,
    pub scope: Option<Scope>,
    /// Only where the spec names one.
    pub kind: Option<String>,
    /// Names of the live Services whose load balancers are kept tagged.
    pub kept: Vec<String>,
    pub pending: Option<PendingReplacement>,
    /// What `pending` is about.
    pub held_changes: Vec<HeldChange>,
    pub replacement: Option<ReplacementStatus>,
    /// Where a replacement stands; becomes `UpToDate`.
    pub progress: Option<ConditionValue>,
    /// When the plan will change with nothing else changing.
    pub wake_at: Option<Timestamp>,
    /// The next step waits for the health of targets, which is read only while that is so.
    pub reads_health: bool,
    /// The keys whose values on someone else's load balancer the next plan needs.
    pub interests: Interests,
    /// Conditions that rest on OpenShift's word.
    pub from_openshift: Vec<(condition::ConditionType, ConditionValue)>,
    /// Neither an IngressController nor a policy covers the Service; the plan only lets go of it.
    pub is_uncovered: bool,
    /// The plan only looks at the load balancer, whatever the ledger says.
    pub is_read_only: bool,
    pub warnings: Vec<String>,
    /// To be given as Events once the writes are made.
    pub notices: Vec<Notice>,
    /// As it stands after the writes.
    pub(crate) last_admitted: Option<LastAdmitted>,
    /// The IngressController has to carry [`HELD_SCOPE`].
    pub holds_scope: bool,
    /// Deleting the IngressController may take its Services along.
    pub may_own: bool,
    /// The Service is someone else's.
    pub is_existing: bool,
    /// What is remembered of its owner's reverts is to be forgotten.
    pub is_retry: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct HeldChange {
    pub property: &'static str,
    pub from: String,
    pub to: String,
}

/// A warning about what a plan does. The name is the Event's reason.
#[derive(Debug, Clone, PartialEq, strum::IntoStaticStr)]
pub enum Notice {
    TargetGroupsReplaced(String),
}

impl Plan {
    pub(crate) fn new(admitted: ConditionValue) -> Self {
        Self {
            writes: Vec::new(),
            admitted,
            compliance: Compliance::default(),
            active: None,
            no_service_reason: None,
            scope: None,
            kind: None,
            kept: Vec::new(),
            pending: None,
            held_changes: Vec::new(),
            progress: None,
            wake_at: None,
            replacement: None,
            reads_health: false,
            interests: Interests::new(),
            from_openshift: Vec::new(),
            is_uncovered: false,
            is_read_only: false,
            warnings: Vec::new(),
            notices: Vec::new(),
            last_admitted: None,
            holds_scope: false,
            may_own: false,
            is_existing: false,
            is_retry: false,
        }
    }

    pub(crate) fn accepted() -> Self {
        Self::new(ConditionValue::yes(
            Reason::Accepted,
            "the spec can be honoured on this platform",
        ))
    }

    /// Why no Service would be created from this spec.
    pub fn refusal(&self) -> Option<&ConditionValue> {
        Some(&self.admitted)
            .filter(|admitted| !admitted.is_true())
            .or(self.no_service_reason.as_ref())
    }

    /// `tolerated` would refuse a new load balancer, and the live one has them already.
    pub(crate) fn warn(&mut self, tolerated: &[ConditionValue]) {
        self.warnings = tolerated.iter().map(|it| it.message.clone()).collect();
        if let Some(first) = self.warnings.first() {
            let message =
                format!("the live load balancer is kept, but a new one would be refused: {first}");
            self.admitted = ConditionValue::yes(Reason::Accepted, message);
        }
    }

    /// Returns the IngressController with [`HELD_SCOPE`] put on or taken off, if that is due.
    pub fn reannotated(&self, controller: &IngressController) -> Option<IngressController> {
        (self.holds_scope != controller.annotations().contains_key(HELD_SCOPE)).then(|| {
            let mut next = controller.clone();
            if next.annotations_mut().remove(HELD_SCOPE).is_none() {
                let scope = Scope::Internal.to_string();
                next.annotations_mut().insert(HELD_SCOPE.to_owned(), scope);
            }
            next
        })
    }

    pub(crate) fn wake_by(&mut self, at: Timestamp) {
        self.wake_at = Some(self.wake_at.map_or(at, |other| other.min(at)));
    }

    pub(crate) fn delete(&mut self, live: &Arc<Service>) {
        self.writes.push(Write::Service(Step::Delete(live.clone())));
    }

    pub(crate) fn update(&mut self, live: &Arc<Service>, next: &Service) {
        let step = Step::between(Some(live), Some(next.clone()));
        self.writes.extend(step.map(Write::Service));
    }
}
