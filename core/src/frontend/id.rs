//! Names one frontend.

use super::any::Frontend;
use crate::api::FrontendKind;

#[derive(Debug, Clone, PartialEq)]
pub struct FrontendId {
    pub kind: FrontendKind,
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

impl FrontendId {
    /// What Kubernetes' cloud controllers name a Service's load balancer.
    pub fn derived_name(&self) -> String {
        ['a']
            .into_iter()
            .chain(self.uid.chars().filter(|&c| c != '-'))
            .take(32)
            .collect()
    }

    /// `None` for an object that the API server has not stored.
    pub fn of(frontend: &Frontend) -> Option<Self> {
        Some(Self {
            kind: frontend.kind(),
            namespace: frontend.meta().namespace.clone()?,
            name: frontend.name().to_owned(),
            uid: frontend.meta().uid.clone()?,
        })
    }
}
