//! Defines `Planner`, the state that all steps share while they plan one IngressController's
//! Services. The steps themselves are methods of `Planner`, in the other files of this folder.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{desired::DesiredState, stored::StoredService};
use crate::{condition::ConditionValue, ownership, plan::input::PlanInput, platform::Profile};

/// How much of the IngressController's spec is applied to its Services.
pub enum ApplyMode {
    /// The whole spec is applied.
    Follow(DesiredState),
    /// Only the spec's tags are applied, because the rest would harm the live load balancer.
    TagsOnly(DesiredState),
    /// The spec is refused. The Services stay as the last admitted spec defined them.
    Keep,
}

/// The inputs and early decisions that all planning steps share.
pub struct Planner<'a> {
    pub input: PlanInput<'a>,
    /// The annotations and rules of the cluster's platform.
    pub profile: &'static Profile,
    pub services: &'a Services,
    pub mode: ApplyMode,
    /// A problem in the spec that prevents creating a new load balancer.
    pub creation_problem: Option<ConditionValue>,
    /// Whether the IngressController may own its Services, so that deleting it may delete them too.
    /// This is false if it was never admitted and owns no Service yet. Such an IngressController
    /// must not take over a Service that an earlier one of the same name left behind.
    pub may_own: bool,
}

/// The Services of one IngressController.
pub struct Services {
    /// The Services that are not being deleted, sorted by the number in their names.
    pub staying: Vec<StoredService>,
    /// The Services that are being deleted.
    pub leaving: Vec<Arc<Service>>,
}

/// Returns the Services that lbsteward manages for this IngressController.
pub fn owned_services<'a>(input: PlanInput<'a>) -> impl Iterator<Item = &'a Arc<Service>> {
    let services = input.observed.services.iter();
    services.filter(move |service| ownership::is_managed_by(service, input.controller))
}

/// Returns the message for a Service whose deletion waits for finalizers.
pub fn deletion_wait_message(service: &Service) -> String {
    format!(
        "Service {} is being deleted, and waits for the finalizers {:?}, which lbsteward never strips",
        service.name_any(),
        service.finalizers()
    )
}

impl Services {
    /// Loads the IngressController's Services. Fails if the ledger (the annotation that records
    /// what lbsteward wrote) of one of them cannot be used. The ledgers of Services that are being
    /// deleted are not read.
    pub fn open(input: PlanInput) -> Result<Self, ConditionValue> {
        let (leaving, staying): (Vec<_>, Vec<_>) = owned_services(input)
            .cloned()
            .partition(|service| service.metadata.deletion_timestamp.is_some());
        let staying = staying.into_iter().map(|it| StoredService::open(input, it));
        let mut staying: Vec<StoredService> = staying.collect::<Result<_, _>>()?;
        staying.sort_by_key(|stored| stored.ordinal);
        Ok(Self { staying, leaving })
    }
}

impl Planner<'_> {
    /// Returns the desired state, if the whole spec is applied.
    pub fn wanted(&self) -> Option<&DesiredState> {
        match &self.mode {
            ApplyMode::Follow(wanted) => Some(wanted),
            ApplyMode::TagsOnly(_) | ApplyMode::Keep => None,
        }
    }

    /// Returns the desired state, if it is an offer. An offer includes policy annotations that need
    /// a new load balancer, so it takes effect only when the user approves a replacement.
    pub fn offer(&self) -> Option<&DesiredState> {
        self.wanted().filter(|it| it.until_approved.is_some())
    }

    /// Returns the desired state unless the spec is refused, even if only its tags are applied.
    pub fn admitted_spec(&self) -> Option<&DesiredState> {
        match &self.mode {
            ApplyMode::Follow(wanted) | ApplyMode::TagsOnly(wanted) => Some(wanted),
            ApplyMode::Keep => None,
        }
    }
}
