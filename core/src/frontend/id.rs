//! Identifies a frontend (a Service, Ingress or Gateway that gets a load balancer) without holding
//! the whole object.

use super::any::Frontend;
use crate::api::FrontendKind;

/// The kind, namespace, name and UID of a frontend.
#[derive(Debug, Clone, PartialEq)]
pub struct FrontendId {
    pub kind: FrontendKind,
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

impl FrontendId {
    /// Returns the name that Kubernetes cloud controllers give to a Service's load balancer.
    pub fn derived_name(&self) -> String {
        ['a']
            .into_iter()
            .chain(self.uid.chars().filter(|&c| c != '-'))
            .take(32)
            .collect()
    }

    /// Returns the frontend's identity, or `None` if the API server has not stored the object yet.
    pub fn of(frontend: &Frontend) -> Option<Self> {
        Some(Self {
            kind: frontend.kind(),
            namespace: frontend.meta().namespace.clone()?,
            name: frontend.name().to_owned(),
            uid: frontend.meta().uid.clone()?,
        })
    }
}
