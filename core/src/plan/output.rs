//! Defines [`Plan`], the result of planning one IngressController, Service, Ingress or Gateway. A
//! plan lists the writes to make, and holds the facts from which status and policy findings are
//! built.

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
    sync::{ExpectedTags, KeysToRead},
};

/// lbsteward's relationship to the object that has the load balancer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    /// The IngressController owns the Services, and deleting it may delete them.
    Owner,
    /// The IngressController does not take ownership of the Service, for example because its spec
    /// has never been admitted.
    #[default]
    Claimant,
    /// Another tool or team owns the object. lbsteward only adds tags, annotations and labels.
    Guest,
    /// lbsteward only reads the load balancer, whatever the ledger says.
    Reader,
}

/// The writes that one object needs, and the facts to report about it.
#[derive(Debug, Clone, Default)]
pub struct Plan {
    /// The writes are made in order, and the first failure stops the rest.
    pub writes: Vec<Write>,
    /// The value of the `Admitted` condition.
    pub admitted: ConditionValue,
    pub role: Role,
    /// The object that carries the traffic, as it will be after the writes.
    pub active: Option<Frontend>,
    /// The ledger of `active`, in which lbsteward records what it wrote.
    pub ledger: Ledger,
    /// The metadata that the policies' selectors are matched against.
    pub identity: Identity,
    /// The facts that policies are evaluated against. `report::evaluate_live` adds the outcome of
    /// the writes.
    pub subject: Subject,
    /// The findings of the TagPolicies in `mode: Audit`.
    pub previewed: Vec<Finding>,
    /// The annotations and labels that the first write sets. The operator compares these values
    /// from plan to plan, to detect that another tool keeps reverting a write.
    pub reassertions: StringMap,
    /// Why there is no active Service, or why the active Service is unusable.
    pub no_service_reason: Option<ConditionValue>,
    /// The scope that the load balancer should have.
    pub scope: Option<Scope>,
    /// The type of load balancer, if the spec specifies one.
    pub kind: Option<String>,
    /// The names of the live objects whose load balancers lbsteward keeps reading and tagging.
    pub kept: Vec<String>,
    /// The value of `status.pendingReplacement`.
    pub pending: Option<PendingReplacement>,
    /// The changes that wait for the replacement in `pending`.
    pub held_changes: Vec<HeldChange>,
    /// The value of `status.replacement`.
    pub replacement: Option<ReplacementStatus>,
    /// The progress of a replacement or another change. It becomes the `UpToDate` condition.
    pub progress: Option<ConditionValue>,
    /// When to reconcile again, because the plan will change then even if no object does.
    pub wake_at: Option<Timestamp>,
    /// Whether a replacement is checking its gates against the cloud. The health of the targets is
    /// read only while this is true.
    pub reads_health: bool,
    /// Whether a policy requires a setting such as access logs. Such settings are read only while
    /// this is true.
    pub reads_settings: bool,
    /// Whether a policy has a rule about TLS versions. If so, the TLS policies of a Classic load
    /// balancer are read again periodically.
    pub checks_tls: bool,
    /// The tag keys whose values in the cloud the next plan needs to know.
    pub keys_to_read: KeysToRead,
    /// Conditions that are derived from what OpenShift reports.
    pub from_openshift: Vec<(condition::ConditionType, ConditionValue)>,
    pub warnings: Vec<String>,
    /// Descriptions of how the writes disrupt traffic. Each becomes an Event once the writes are
    /// made.
    pub disruptions: Vec<String>,
    /// The value of `status.lastAdmitted` after the writes.
    pub(crate) last_admitted: Option<LastAdmitted>,
    /// Whether the IngressController needs the annotation [`HELD_SCOPE`], which keeps its load
    /// balancer internal after a restore from backup.
    pub holds_scope: bool,
}

/// A change that is held back because it needs a new load balancer.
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

    /// Returns the scope that was inferred from the address of `service`. Returns `None` if the
    /// scope was determined in another way, or is unknown.
    pub fn scope_by_address(&self, service: &Frontend) -> Option<Scope> {
        let mut scopes = self.subject.scopes.iter();
        scopes
            .find(|it| it.service_name == service.meta().name)?
            .by_address()
    }

    /// Returns the tags to expect on the load balancer of `stored`, which is one of the plan's
    /// objects as the API server has it. Returns `None` if there is no load balancer to check.
    pub fn expected(&self, stored: &Frontend, platform: PlatformSetup) -> Option<ExpectedTags> {
        match self.role {
            Role::Reader => ExpectedTags::none(stored, platform),
            _ => ExpectedTags::of(stored, platform),
        }
    }

    /// Returns the reason why no Service would be created from this spec, if there is one.
    pub fn refusal(&self) -> Option<&ConditionValue> {
        Some(&self.admitted)
            .filter(|admitted| !admitted.is_true())
            .or(self.no_service_reason.as_ref())
    }

    /// Sets `warnings` to the problems in `tolerated`, and mentions the first one in the `Admitted`
    /// condition. These problems would prevent creating a load balancer, but the live one already
    /// has them.
    pub(crate) fn warn(&mut self, tolerated: &[ConditionValue]) {
        self.warnings = tolerated.iter().map(|it| it.message.clone()).collect();
        if let Some(first) = self.warnings.first() {
            let message =
                format!("the live load balancer is kept, but a new one would be refused: {first}");
            self.admitted = ConditionValue::yes(Reason::Accepted, message);
        }
    }

    /// Returns the IngressController with [`HELD_SCOPE`] added or removed, or `None` if it needs no
    /// change.
    pub fn with_updated_held_scope(
        &self,
        controller: &IngressController,
    ) -> Option<IngressController> {
        (self.holds_scope != controller.annotations().contains_key(HELD_SCOPE)).then(|| {
            let mut next = controller.clone();
            if next.annotations_mut().remove(HELD_SCOPE).is_none() {
                let scope = Scope::Internal.to_string();
                next.annotations_mut().insert(HELD_SCOPE.to_owned(), scope);
            }
            next
        })
    }

    /// Asks for another reconcile no later than `at`.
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
