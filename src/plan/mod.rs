//! The pure core: from plain values to the writes to make and the status to report. No client, no
//! clock. `run` and `render` both call it.
//!
//! ```text
//! spec ──admit──> Wanted ──plan──> writes ──(controller)──> Services ──Target──> Report ──> status
//! ```

mod admit;
mod audit;
mod companion;
pub mod condition;
mod contest;
pub mod deletion;
mod dns;
mod found;
mod guest;
mod ledger;
pub mod naming;
pub mod node;
mod owned;
mod policy;
pub mod quota;
pub mod router;
mod service;
pub mod shard;
mod shard_defaults;
mod status;
mod tagging;
#[cfg(test)]
mod tests;
mod up_to_date;
mod validate;
mod verification;
mod write;

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::{api::core::v1::Service, jiff::Timestamp};

use kube::ResourceExt;

use self::{owned::LastAdmitted, policy::Rules};
use crate::{
    api::{
        AwsType, Infrastructure, IngressController, Network, OpenShiftConfig, PendingReplacement,
        ReplacementStatus, Scope,
    },
    platform::Platform,
    tags::{self, InvalidTag, Pairs, Tags},
};

pub use audit::{Judgement, Row, Seen, audit};
pub use companion::{Companion, Place, companion_owner, pruned_fields};
pub use condition::{Reason, Truth, Verdict};
pub use contest::Contest;
pub use dns::record_place;
pub use found::{Inspection, Interests};
pub use guest::{Disputes, first_claimant, is_live_load_balancer, plan_unclaimed, reassertions};
pub use ledger::{LEDGER, Ledger};
pub use owned::{exclusive, first_service_name};
pub use policy::{Compliance, NAMESPACE_NAME, Policy, Standing, policy_status};
pub use status::{FailedWrite, Outcome, status};
pub use validate::UNREADABLE;
pub use verification::{Balancer, Health, Report, Target};
pub use write::{Step, Write};

/// What is the same for every object in a cluster.
#[derive(Debug, Clone)]
pub struct Cluster {
    pub platform: Platform,
    pub global_tags: GlobalTags,
    pub policies: Arc<[Policy]>,
    pub network: Network,
}

impl Cluster {
    pub fn new(platform: Platform) -> Self {
        Self {
            platform,
            global_tags: GlobalTags::Absent,
            policies: Arc::new([]),
            network: Network::default(),
        }
    }
}

/// OpenShift's `resourceTags`. What could not be read is never an empty set.
#[derive(Debug, Clone, PartialEq)]
pub enum GlobalTags {
    Absent,
    Read(Tags),
    Unreadable(String),
}

impl GlobalTags {
    /// Also returns the tags that had to be left out; they must not stop every load balancer.
    pub fn of(infrastructure: &Infrastructure) -> (Self, Vec<InvalidTag>) {
        let (mut valid, mut invalid) = (Tags::new(), Vec::new());
        for tag in infrastructure.resource_tags() {
            match tags::parse_tag(&tag.key, &tag.value) {
                Ok(tag) => valid.extend([tag]),
                Err(error) => invalid.push(error),
            }
        }
        (Self::Read(valid), invalid)
    }
}

/// What exists for one IngressController.
#[derive(Debug, Clone, Default)]
pub struct Observed {
    /// Services that bear one of its names, whoever made them, and the one that it names.
    pub services: Vec<Arc<Service>>,
    /// By Service name, and only where the report is about that Service as it stands.
    pub reports: BTreeMap<String, Report>,
    /// By Service name, its load balancer as last seen, whatever tags were wanted then.
    pub balancers: BTreeMap<String, Balancer>,
    /// By Service name, the tags in the cloud that an earlier plan took an interest in.
    pub inspections: BTreeMap<String, Inspection>,
    /// By Service name, its cloud controller's last report of a failure.
    pub complaints: BTreeMap<String, String>,
    /// OpenShift's IngressController of the same name.
    pub native: Companion,
    pub record: Companion,
    /// Someone else's native IngressController; see [`router::neighbour_place`].
    pub neighbour: Companion,
    pub openshift: OpenShiftConfig,
    /// Every IngressController that names the same `existingService`.
    pub claimants: Vec<Arc<IngressController>>,
    /// Other IngressControllers that may claim what only one load balancer can hold.
    pub rivals: Vec<Arc<IngressController>>,
    pub disputes: Disputes,
    pub namespace_labels: Pairs,
    pub now: Timestamp,
}

#[derive(Debug, Clone)]
pub struct Plan {
    /// To be made in this order, stopping at the first that fails.
    pub writes: Vec<Write>,
    pub admitted: Verdict,
    pub compliance: Compliance,
    /// The Service that carries the traffic, as it stands after the writes.
    pub active: Option<Service>,
    /// Why there is no active Service, or why it is of no use.
    pub obstacle: Option<Verdict>,
    pub scope: Option<Scope>,
    /// Only where the spec names one.
    pub kind: Option<AwsType>,
    /// Names of the live Services whose load balancers are kept tagged.
    pub kept: Vec<String>,
    pub pending: Option<PendingReplacement>,
    pub replacement: Option<ReplacementStatus>,
    /// Where a replacement stands; becomes `UpToDate`.
    pub progress: Option<Verdict>,
    /// When the plan will change with nothing else changing.
    pub wake_at: Option<Timestamp>,
    /// The next step waits for the health of targets, which is read only while that is so.
    pub reads_health: bool,
    /// The keys whose values on someone else's load balancer the next plan needs.
    pub interests: Interests,
    /// Conditions that rest on OpenShift's word.
    pub from_openshift: Vec<(condition::ConditionType, Verdict)>,
    /// Neither an IngressController nor a policy covers the Service; the plan only lets go of it.
    pub is_uncovered: bool,
    pub warnings: Vec<String>,
    /// To be given as Events once the writes are made.
    pub notices: Vec<Notice>,
    /// As it stands after the writes.
    last_admitted: Option<LastAdmitted>,
    /// Deleting the IngressController may take its Services along.
    pub may_own: bool,
    /// The Service is someone else's.
    pub is_guest: bool,
}

/// A warning about what a plan does. The name is the Event's reason.
#[derive(Debug, Clone, PartialEq, strum::IntoStaticStr)]
pub enum Notice {
    TargetGroupsReplaced(String),
    HealthNotChecked(String),
}

/// The inputs of one plan.
#[derive(Clone, Copy)]
struct Task<'a> {
    controller: &'a IngressController,
    cluster: &'a Cluster,
    observed: &'a Observed,
    rules: &'a Rules<'a>,
}

pub fn plan(controller: &IngressController, cluster: &Cluster, observed: &Observed) -> Plan {
    plan_with(controller, cluster, observed, |task| {
        let Some(name) = controller.spec.existing_service_name() else {
            return owned::plan(task);
        };
        let mut plan = guest::plan(task, name);
        // Until that Service is found, the last one of our own is what a return goes by.
        if plan.active.is_none() {
            plan.last_admitted = LastAdmitted::of(controller);
        }
        // A Service of our own stands in the way of that claim, and is kept meanwhile.
        match owned::ours(task).next() {
            Some(_) if !plan.admitted.holds() => owned::refused(task, plan.admitted),
            _ => plan,
        }
    })
}

/// The repairs that remain when the API server finds the spec's Service invalid.
pub fn plan_refused(
    controller: &IngressController,
    cluster: &Cluster,
    observed: &Observed,
    problem: &str,
) -> Plan {
    plan_with(controller, cluster, observed, |task| {
        owned::refused(task, Verdict::no(Reason::InvalidSpec, problem))
    })
}

fn plan_with(
    controller: &IngressController,
    cluster: &Cluster,
    observed: &Observed,
    make: impl FnOnce(Task) -> Plan,
) -> Plan {
    let rules = Rules::new(
        &cluster.policies,
        &observed.namespace_labels,
        controller.labels(),
    );
    let task = Task {
        controller,
        cluster,
        observed,
        rules: &rules,
    };
    let mut plan = make(task);
    router::report(task, &mut plan);
    let parameters = controller
        .spec
        .load_balancer()
        .and_then(|lb| lb.provider_parameters.as_ref());
    plan.kind = parameters
        .and_then(|it| it.aws.as_ref()?.kind)
        .filter(|_| plan.admitted.holds());
    plan.compliance = rules.compliance(plan.compliance.violations);
    plan
}

impl Plan {
    fn new(admitted: Verdict) -> Self {
        Self {
            writes: Vec::new(),
            admitted,
            compliance: Compliance::default(),
            active: None,
            obstacle: None,
            scope: None,
            kind: None,
            kept: Vec::new(),
            pending: None,
            progress: None,
            wake_at: None,
            replacement: None,
            reads_health: false,
            interests: Interests::new(),
            from_openshift: Vec::new(),
            is_uncovered: false,
            warnings: Vec::new(),
            notices: Vec::new(),
            last_admitted: None,
            may_own: false,
            is_guest: false,
        }
    }

    fn accepted() -> Self {
        Self::new(Verdict::yes(
            Reason::Accepted,
            "the spec can be honoured on this platform",
        ))
    }

    fn accepting(wanted: &admit::Wanted) -> Self {
        let mut plan = Self::accepted();
        plan.scope = Some(wanted.scope);
        plan.compliance.violations = Some(wanted.violations.clone());
        plan
    }

    /// Why no Service would be created from this spec.
    pub fn refusal(&self) -> Option<&Verdict> {
        Some(&self.admitted)
            .filter(|admitted| !admitted.holds())
            .or(self.obstacle.as_ref())
    }

    /// `tolerated` would refuse a new load balancer, and the live one has them already.
    fn warn(&mut self, tolerated: &[Verdict]) {
        self.warnings = tolerated.iter().map(|it| it.message.clone()).collect();
        if let Some(first) = self.warnings.first() {
            let message =
                format!("the live load balancer is kept, but a new one would be refused: {first}");
            self.admitted = Verdict::yes(Reason::Accepted, message);
        }
    }

    fn wake_by(&mut self, at: Timestamp) {
        self.wake_at = Some(self.wake_at.map_or(at, |other| other.min(at)));
    }

    fn delete(&mut self, live: &Arc<Service>) {
        self.writes.push(Write::Service(Step::Delete(live.clone())));
    }

    fn update(&mut self, live: &Arc<Service>, next: &Service) {
        let step = Step::between(Some(live), Some(next.clone()));
        self.writes.extend(step.map(Write::Service));
    }
}
