//! The objects of the input as they would be created in a cluster.

use std::sync::Arc;

use anyhow::bail;
use k8s_openapi::api::core::v1::{Namespace, Service};
use kube::{Resource, core::DynamicObject};
use lbsteward_core::{
    api::IngressController, frontend::ObjectKind, platform::aws, string_map::StringMap,
    subject::Title,
};
use serde_json::Value;

use super::{
    decode::{Located, decode},
    files::Source,
};

/// An object that `check` judges or looks things up in, as it would be created.
pub enum Manifest {
    Controller(Box<IngressController>),
    Namespace(Box<Namespace>),
    Service(Box<Service>),
    Frontend(ObjectKind, Arc<DynamicObject>),
}

pub struct Placed {
    pub source: Arc<Source>,
    pub manifest: Manifest,
}

impl Manifest {
    /// A cluster holds one object of each title.
    pub fn title(&self) -> Title {
        let (kind, metadata, is_namespaced) = match self {
            Self::Controller(it) => ("IngressController".to_owned(), it.meta(), true),
            Self::Namespace(it) => ("Namespace".to_owned(), it.meta(), false),
            Self::Service(it) => ("Service".to_owned(), it.meta(), true),
            Self::Frontend(kind, it) => (kind.to_string(), it.meta(), kind.is_namespaced()),
        };
        let namespace = metadata.namespace.clone().filter(|_| is_namespaced);
        Title {
            kind,
            namespace: namespace.unwrap_or_default(),
            name: metadata.name.clone().unwrap_or_default(),
        }
    }

    /// Whether one can stand for the other. IngressControllers never can, because their order counts.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Namespace(one), Self::Namespace(other)) => one == other,
            (Self::Service(one), Self::Service(other)) => one == other,
            (Self::Frontend(_, one), Self::Frontend(_, other)) => one == other,
            _ => false,
        }
    }
}

/// Returns an Ingress, a Gateway, or what configures them.
pub fn frontend(
    kind: ObjectKind,
    mut located: Located<Value>,
    namespace: &str,
) -> anyhow::Result<Manifest> {
    if let Some(fields) = located.object.as_object_mut() {
        fields.remove("status");
    }
    if let Some(annotations) = located.object.pointer("/spec/infrastructure/annotations") {
        let origin = format!("{}: spec.infrastructure.annotations", located.origin);
        decode::<StringMap>(&origin, annotations.clone(), |_| false)?;
    }
    let mut object: DynamicObject = as_new(located.decode()?.object, namespace);
    kind.trim(&mut object);
    Ok(Manifest::Frontend(kind, Arc::new(object)))
}

/// Returns `None` for a Service that cannot get a load balancer.
pub fn service(located: Located<Value>, namespace: &str) -> anyhow::Result<Option<Manifest>> {
    let Located { origin, object, .. } = &located;
    match object.pointer("/spec/type").map(|it| it.as_str()) {
        None | Some(Some("" | "ClusterIP" | "NodePort" | "ExternalName")) => {
            if object["metadata"]["annotations"][aws::TYPE].is_null() {
                return Ok(None);
            }
        }
        Some(Some("LoadBalancer")) => {}
        Some(Some(other)) => bail!("{origin}: spec.type {other:?} is no type of Service"),
        Some(None) => bail!(
            "{origin}: spec.type {} is no type of Service",
            object["spec"]["type"]
        ),
    }
    let mut service: Service = as_new(located.decode()?.object, namespace);
    service.status = None;
    Ok(Some(Manifest::Service(service.into())))
}

/// A manifest that was exported from a cluster has that cluster's marks.
pub fn as_new<K: Resource>(mut object: K, namespace: &str) -> K {
    let metadata = object.meta_mut();
    if metadata.namespace.as_ref().is_none_or(String::is_empty) {
        metadata.namespace = Some(namespace.to_owned());
    }
    (metadata.deletion_timestamp, metadata.finalizers) = (None, None);
    object
}
