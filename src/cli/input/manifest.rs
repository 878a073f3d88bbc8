//! Converts the objects that `lbsteward check` reads from files into the form that they would have
//! when newly created in a cluster. A missing namespace is filled in, and state from an export,
//! such as status and finalizers, is removed.

use std::sync::Arc;

use anyhow::bail;
use k8s_openapi::api::core::v1::{Namespace, Service};
use kube::{Resource, core::DynamicObject};
use lbsteward_core::{
    api::IngressController, frontend::ObjectKind, platform::aws, string_map::StringMap,
    subject::ObjectTitle,
};
use serde_json::Value;

use super::{
    decode::{LocatedObject, decode},
    files::Source,
};

/// An object that `check` evaluates or uses as context, as it would be when newly created.
pub enum Manifest {
    Controller(Box<IngressController>),
    Namespace(Box<Namespace>),
    Service(Box<Service>),
    /// An Ingress, a Gateway, or a class or parameter object that configures them.
    Frontend(ObjectKind, Arc<DynamicObject>),
}

/// A manifest and the source that it was read from.
pub struct SourcedManifest {
    pub source: Arc<Source>,
    pub manifest: Manifest,
}

impl Manifest {
    /// Returns the kind, namespace and name, which identify an object within a cluster.
    pub fn title(&self) -> ObjectTitle {
        let (kind, metadata, is_namespaced) = match self {
            Self::Controller(it) => ("IngressController".to_owned(), it.meta(), true),
            Self::Namespace(it) => ("Namespace".to_owned(), it.meta(), false),
            Self::Service(it) => ("Service".to_owned(), it.meta(), true),
            Self::Frontend(kind, it) => (kind.to_string(), it.meta(), kind.is_namespaced()),
        };
        let namespace = metadata.namespace.clone().filter(|_| is_namespaced);
        ObjectTitle {
            kind,
            namespace: namespace.unwrap_or_default(),
            name: metadata.name.clone().unwrap_or_default(),
        }
    }

    /// Whether the two manifests are interchangeable. IngressControllers never are, because their
    /// order in the input decides conflicts between them.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Namespace(one), Self::Namespace(other)) => one == other,
            (Self::Service(one), Self::Service(other)) => one == other,
            (Self::Frontend(_, one), Self::Frontend(_, other)) => one == other,
            _ => false,
        }
    }
}

/// Decodes an Ingress, a Gateway, or a class or parameter object that configures them.
pub fn frontend(
    kind: ObjectKind,
    mut located: LocatedObject<Value>,
    namespace: &str,
) -> anyhow::Result<Manifest> {
    if let Some(fields) = located.object.as_object_mut() {
        fields.remove("status");
    }
    // A `DynamicObject` accepts any spec, so check here that these annotations are all strings.
    if let Some(annotations) = located.object.pointer("/spec/infrastructure/annotations") {
        let origin = format!("{}: spec.infrastructure.annotations", located.origin);
        decode::<StringMap>(&origin, annotations.clone(), |_| false)?;
    }
    let mut object: DynamicObject = as_new(located.decode()?.object, namespace);
    kind.trim(&mut object);
    Ok(Manifest::Frontend(kind, Arc::new(object)))
}

/// Decodes a Service. Returns `None` if the Service cannot get a load balancer.
pub fn service(located: LocatedObject<Value>, namespace: &str) -> anyhow::Result<Option<Manifest>> {
    let LocatedObject { origin, object, .. } = &located;
    match object.pointer("/spec/type").map(|it| it.as_str()) {
        None | Some(Some("" | "ClusterIP" | "NodePort" | "ExternalName")) => {
            // On AWS, the load balancer type annotation can give a load balancer to a Service of
            // another type.
            if object["metadata"]["annotations"][aws::TYPE].is_null() {
                return Ok(None);
            }
        }
        Some(Some("LoadBalancer")) => {}
        Some(Some(other)) => bail!("{origin}: spec.type {other:?} is not a valid Service type"),
        Some(None) => bail!(
            "{origin}: spec.type {} is not a valid Service type",
            object["spec"]["type"]
        ),
    }
    let mut service: Service = as_new(located.decode()?.object, namespace);
    service.status = None;
    Ok(Some(Manifest::Service(service.into())))
}

/// Returns the object as if it were newly created. An object without a namespace is put in
/// `namespace`. A manifest that was exported from a cluster may have finalizers and a deletion
/// timestamp, so those are removed.
pub fn as_new<K: Resource>(mut object: K, namespace: &str) -> K {
    let metadata = object.meta_mut();
    if metadata.namespace.as_ref().is_none_or(String::is_empty) {
        metadata.namespace = Some(namespace.to_owned());
    }
    (metadata.deletion_timestamp, metadata.finalizers) = (None, None);
    object
}
