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
    frontend::Frontend,
    ledger::Ledger,
    platform::PlatformSetup,
    policy::Finding,
    string_map::StringMap,
    subject::{Identity, Subject},
    sync::{ExpectedTags, Interests},
};

/// How lbsteward stands to the object that has the load balancer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    /// The Services are the IngressController's own, and deleting it may delete them.
    Owner,
    /// The IngressController has not been admitted for the Service, so it takes no hold of it.
    #[default]
    Claimant,
    /// The object is someone else's, and lbsteward adds to it.
    Guest,
    /// lbsteward only reads the load balancer, whatever the ledger says.
    Reader,
}

#[derive(Debug, Clone, Default)]
pub struct Plan {
    /// These are made in order, and the first failure stops the rest.
    pub writes: Vec<Write>,
    pub admitted: ConditionValue,
    pub role: Role,
    /// The object that carries the traffic, as it stands after the writes.
    pub active: Option<Frontend>,
    /// The ledger of `active`.
    pub ledger: Ledger,
    /// What policies select the load balancer by.
    pub identity: Identity,
    /// The facts that policies judge. `report::judge` completes them with what came of the writes.
    pub subject: Subject,
    /// What the TagPolicies in `mode: Audit` find.
    pub previewed: Vec<Finding>,
    /// The annotations and labels that the first write sets, each with what makes two writes of it the same.
    pub reassertions: StringMap,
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
    /// A policy requires a setting such as access logs, which is read only while that is so.
    pub reads_settings: bool,
    /// A policy has a rule about TLS versions, so a Classic load balancer's TLS policies are read again now and then.
    pub judges_tls: bool,
    /// The keys whose values on someone else's load balancer the next plan needs.
    pub interests: Interests,
    /// Conditions that rest on OpenShift's word.
    pub from_openshift: Vec<(condition::ConditionType, ConditionValue)>,
    pub warnings: Vec<String>,
    /// What the writes cost in traffic. Each becomes an Event once they are made.
    pub disruptions: Vec<String>,
    /// As it stands after the writes.
    pub(crate) last_admitted: Option<LastAdmitted>,
    /// The IngressController has to carry [`HELD_SCOPE`].
    pub holds_scope: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct HeldChange {
    pub property: &'static str,
    pub from: String,
    pub to: String,
}

impl Plan {
    pub(crate) fn new(admitted: ConditionValue) -> Self {
        Self {
            admitted,
            ..Self::default()
        }
    }

    pub(crate) fn accepted() -> Self {
        Self::new(ConditionValue::yes(
            Reason::Accepted,
            "the spec can be honoured on this platform",
        ))
    }

    /// Returns `active`, if that is a Service.
    pub fn service(&self) -> Option<&Service> {
        self.active.as_ref()?.service()
    }

    /// Returns the scope of one of the plan's Services, if its address decides that.
    pub fn scope_by_address(&self, service: &Frontend) -> Option<Scope> {
        let mut scopes = self.subject.scopes.iter();
        scopes
            .find(|it| it.service_name == service.meta().name)?
            .by_address()
    }

    /// Returns the tags to look for on the load balancer of one of the plan's objects, as it is stored.
    pub fn expected(&self, stored: &Frontend, platform: PlatformSetup) -> Option<ExpectedTags> {
        match self.role {
            Role::Reader => ExpectedTags::none(stored, platform),
            _ => ExpectedTags::of(stored, platform),
        }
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
