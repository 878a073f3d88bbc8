//! What the steps of one plan share.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{desired::Wanted, stored::StoredService};
use crate::{condition::ConditionValue, ownership, plan::input::PlanInput, platform::Profile};

/// What the Services are to become.
pub enum Intent {
    Follow(Wanted),
    /// The spec would harm the live load balancer, so only its tags are followed.
    TagsOnly(Wanted),
    /// The spec is refused: they stay as last admitted.
    Keep,
}

/// What the steps of one plan share.
pub struct Planner<'a> {
    pub input: PlanInput<'a>,
    pub profile: &'static Profile,
    pub services: &'a Services,
    pub intent: Intent,
    /// Why no new load balancer may be built from the spec.
    pub objection: Option<ConditionValue>,
    /// Whether deleting the IngressController may take the Services along. A namesake that was
    /// never admitted must not get hold of a retained Service.
    pub may_own: bool,
}

/// One IngressController's Services, by ordinal.
pub struct Services {
    pub staying: Vec<StoredService>,
    pub leaving: Vec<Arc<Service>>,
}

pub fn ours<'a>(input: PlanInput<'a>) -> impl Iterator<Item = &'a Arc<Service>> {
    let services = input.observed.services.iter();
    services.filter(move |service| ownership::is_managed_by(service, input.controller))
}

pub fn lingering(service: &Service) -> String {
    format!(
        "Service {} is being deleted, and waits for the finalizers {:?}, which lbsteward never strips",
        service.name_any(),
        service.finalizers()
    )
}

impl Services {
    pub fn open(input: PlanInput) -> Result<Self, ConditionValue> {
        let (leaving, staying): (Vec<_>, Vec<_>) = ours(input)
            .cloned()
            .partition(|service| service.metadata.deletion_timestamp.is_some());
        let staying = staying.into_iter().map(|it| StoredService::open(input, it));
        let mut staying: Vec<StoredService> = staying.collect::<Result<_, _>>()?;
        staying.sort_by_key(|stored| stored.ordinal);
        Ok(Self { staying, leaving })
    }
}

impl Planner<'_> {
    /// The spec, if the Services follow all of it.
    pub fn wanted(&self) -> Option<&Wanted> {
        match &self.intent {
            Intent::Follow(wanted) => Some(wanted),
            Intent::TagsOnly(_) | Intent::Keep => None,
        }
    }

    /// The spec with the policies' annotations that need a new load balancer, while that is on offer.
    pub fn offer(&self) -> Option<&Wanted> {
        self.wanted().filter(|it| it.until_approved.is_some())
    }

    pub fn admitted_spec(&self) -> Option<&Wanted> {
        match &self.intent {
            Intent::Follow(wanted) | Intent::TagsOnly(wanted) => Some(wanted),
            Intent::Keep => None,
        }
    }
}
