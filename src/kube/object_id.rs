//! Identifiers for the objects that lbsteward reconciles, whatever their kind. They are used as
//! keys in caches and queues, and to refer to an object in logs, metrics and Events.

use std::{
    borrow::Borrow,
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

use k8s_openapi::api::core::v1::{ObjectReference, Service};
use kube::{Resource, api::ApiResource};
use lbsteward_core::{
    api::{ExposurePolicy, IngressController, NodeMetadata, TagPolicy},
    frontend::{DirectFrontend, ObjectKey, ObjectKind},
    policy::{PolicyId, PolicyKind},
};

/// The kind of a reconciled object.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    IngressController,
    Service,
    TagPolicy,
    ExposurePolicy,
    NodeMetadata,
    /// An object that gets a load balancer without a Service: an Ingress, a Gateway, or another of
    /// [`ObjectKind::FRONTENDS`].
    Direct(ObjectKind),
}

impl Kind {
    pub fn resource(self) -> ApiResource {
        match self {
            Self::IngressController => ApiResource::erase::<IngressController>(&()),
            Self::Service => ApiResource::erase::<Service>(&()),
            Self::TagPolicy => ApiResource::erase::<TagPolicy>(&()),
            Self::ExposurePolicy => ApiResource::erase::<ExposurePolicy>(&()),
            Self::NodeMetadata => ApiResource::erase::<NodeMetadata>(&()),
            Self::Direct(kind) => {
                let found = ObjectKind::resources().find(|(it, _)| *it == kind);
                found.expect("every kind of frontend is read").1
            }
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Direct(kind) => kind.fmt(f),
            other => write!(f, "{other:?}"),
        }
    }
}

/// A type whose objects have an [`ObjectId`].
pub trait HasKind: Resource<DynamicType = ()> {
    const KIND: Kind;
}

macro_rules! has_kind {
    ($($name:ident),*) => {
        $(impl HasKind for $name {
            const KIND: Kind = Kind::$name;
        })*
    };
}
has_kind!(
    IngressController,
    Service,
    TagPolicy,
    ExposurePolicy,
    NodeMetadata
);

/// Identifies an object by kind, namespace and name. Equality and hashing ignore the UID.
#[derive(Debug, Clone)]
pub struct ObjectId {
    pub kind: Kind,
    pub name: Name,
    /// The UID, which Events and PolicyReports need. It is `None` if the ID was built from a name
    /// and not from the object.
    pub uid: Option<Arc<str>>,
}

pub fn object_id<K: HasKind>(object: &K) -> ObjectId {
    ObjectId::of(K::KIND, object)
}

pub fn policy_id(policy: &PolicyId) -> ObjectId {
    Name::new(None, &policy.name).id(match policy.kind {
        PolicyKind::ExposurePolicy => Kind::ExposurePolicy,
        _ => Kind::TagPolicy,
    })
}

impl ObjectId {
    fn of(kind: Kind, object: &impl Resource) -> Self {
        Self {
            kind,
            name: Name::of(object),
            uid: object.meta().uid.as_deref().map(Arc::from),
        }
    }

    pub fn of_frontend(frontend: &DirectFrontend) -> Self {
        Self::of(Kind::Direct(frontend.object_kind), &*frontend.object)
    }

    pub fn of_key((kind, namespace, name): &ObjectKey) -> Self {
        Name::new(Some(namespace), name).id(Kind::Direct(*kind))
    }

    /// Returns the object's key in the cache of Ingresses and Gateways, or `None` if the object's
    /// kind is not [`Kind::Direct`].
    pub fn key(&self) -> Option<ObjectKey> {
        let Kind::Direct(kind) = self.kind else {
            return None;
        };
        Some((kind, self.name.namespace().into(), self.name.name().into()))
    }

    /// Returns the namespace, or `None` for a cluster-scoped object.
    pub fn namespace(&self) -> Option<&str> {
        Some(self.name.namespace()).filter(|it| !it.is_empty())
    }

    pub fn reference(&self) -> ObjectReference {
        let resource = self.kind.resource();
        ObjectReference {
            api_version: Some(resource.api_version),
            kind: Some(resource.kind),
            namespace: self.namespace().map(str::to_owned),
            name: Some(self.name.name().to_owned()),
            uid: self.uid.as_deref().map(str::to_owned),
            ..ObjectReference::default()
        }
    }
}

impl PartialEq for ObjectId {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, &self.name) == (other.kind, &other.name)
    }
}

impl Eq for ObjectId {}

impl Hash for ObjectId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.kind, &self.name).hash(state);
    }
}

/// Formats the ID for log lines as kube's own controllers do, such as `Service.v1./web.shop`.
impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ApiResource {
            kind,
            version,
            group,
            ..
        } = self.kind.resource();
        write!(f, "{kind}.{version}.{group}/{}", self.name.name())?;
        self.namespace().map_or(Ok(()), |it| write!(f, ".{it}"))
    }
}

/// An object's namespace and name in one shared string, `namespace/name`. The namespace is empty
/// for a cluster-scoped object. The work queue also uses this type to name a group of objects that
/// share a load balancer.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(Arc<str>);

impl Name {
    pub fn new(namespace: Option<&str>, name: &str) -> Self {
        Self(format!("{}/{name}", namespace.unwrap_or_default()).into())
    }

    pub fn of(object: &impl Resource) -> Self {
        let metadata = object.meta();
        Self::new(
            metadata.namespace.as_deref(),
            metadata.name.as_deref().unwrap_or_default(),
        )
    }

    pub fn text(&self) -> &Arc<str> {
        &self.0
    }

    pub fn namespace(&self) -> &str {
        self.0.split('/').next().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    pub fn id(&self, kind: Kind) -> ObjectId {
        ObjectId {
            kind,
            name: self.clone(),
            uid: None,
        }
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}
