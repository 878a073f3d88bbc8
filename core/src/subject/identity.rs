//! What policies select a load balancer by.

use kube::core::ObjectMeta;

use super::namespace::NamespaceMeta;
use crate::{api::FrontendKind, string_map::StringMap};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Identity {
    /// The IngressController, or else the Service, Ingress or Gateway.
    pub object: Selectable,
    /// The Gateway that a Service was made for. Policies select such a Service by either object.
    pub gateway: Option<Selectable>,
    /// The namespace of the Service. For an OpenShift shard, it is not the IngressController's.
    pub home: NamespaceMeta,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Selectable {
    /// `None` for an IngressController.
    pub kind: Option<FrontendKind>,
    pub name: String,
    pub labels: StringMap,
    pub namespace: NamespaceMeta,
}

impl Selectable {
    pub fn new(kind: Option<FrontendKind>, object: &ObjectMeta, namespace: &NamespaceMeta) -> Self {
        Self {
            kind,
            name: object.name.clone().unwrap_or_default(),
            labels: object.labels.clone().unwrap_or_default(),
            namespace: namespace.clone(),
        }
    }
}

impl Identity {
    pub fn objects(&self) -> impl Iterator<Item = &Selectable> {
        self.gateway.iter().chain([&self.object])
    }

    /// Returns the namespaces that ExposurePolicies select the load balancer by.
    pub fn exposure_namespaces(&self) -> impl Iterator<Item = &NamespaceMeta> {
        (self.gateway.iter().map(|it| &it.namespace)).chain([&self.home])
    }
}
