//! Identifies the Kubernetes objects behind a load balancer. Policies select a load balancer by the
//! kinds, labels and namespaces of these objects, and reports refer to it by their names.

use kube::core::ObjectMeta;

use super::namespace::NamespaceMeta;
use crate::{api::FrontendKind, string_map::StringMap};

/// The objects and namespaces by which policies select one load balancer.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Identity {
    /// The IngressController if there is one, and otherwise the Service, Ingress or Gateway.
    pub object: SelectableObject,
    /// The Gateway that the Service was created for, if any. A policy can select either object.
    pub gateway: Option<SelectableObject>,
    /// The namespace of the Service, Ingress or Gateway. For an OpenShift router shard, this can
    /// differ from the namespace of the IngressController.
    pub home: NamespaceMeta,
    /// Whether the object is a GlobalAccelerator. An accelerator only forwards traffic to load
    /// balancers, so no TagPolicy covers it.
    pub is_accelerator: bool,
}

/// The metadata of one object that a policy's selectors are matched against.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SelectableObject {
    /// The object's kind, or `None` for an IngressController.
    pub kind: Option<FrontendKind>,
    pub title: ObjectTitle,
    pub labels: StringMap,
    pub namespace: NamespaceMeta,
}

/// The kind, namespace and name by which reports refer to an object.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct ObjectTitle {
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl ObjectTitle {
    /// Returns the title of `object`. Pass `None` as the `kind` of an IngressController.
    pub fn of(kind: Option<FrontendKind>, object: &ObjectMeta) -> Self {
        Self {
            kind: kind.map_or("IngressController".to_owned(), |it| it.to_string()),
            namespace: object.namespace.clone().unwrap_or_default(),
            name: object.name.clone().unwrap_or_default(),
        }
    }
}

impl std::fmt::Display for ObjectTitle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

impl SelectableObject {
    pub fn new(kind: Option<FrontendKind>, object: &ObjectMeta, namespace: &NamespaceMeta) -> Self {
        Self {
            kind,
            title: ObjectTitle::of(kind, object),
            labels: object.labels.clone().unwrap_or_default(),
            namespace: namespace.clone(),
        }
    }
}

impl Identity {
    /// Returns the title to use in reports. A Gateway's Service is reported as the Gateway.
    pub fn title(&self) -> &ObjectTitle {
        &self.gateway.as_ref().unwrap_or(&self.object).title
    }

    /// Returns the kind of the object whose annotations configure the load balancer.
    pub fn annotated_kind(&self) -> FrontendKind {
        self.object.kind.unwrap_or(FrontendKind::Service)
    }

    /// Returns the objects that a TagPolicy's selectors are matched against.
    pub fn objects(&self) -> impl Iterator<Item = &SelectableObject> {
        let all = self.gateway.iter().chain([&self.object]);
        all.filter(|_| !self.is_accelerator)
    }

    /// Returns the namespaces that an ExposurePolicy's namespace selector is matched against.
    pub fn exposure_namespaces(&self) -> impl Iterator<Item = &NamespaceMeta> {
        (self.gateway.iter().map(|it| &it.namespace)).chain([&self.home])
    }
}
