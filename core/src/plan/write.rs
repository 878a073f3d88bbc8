//! The writes to Kubernetes objects that a reconcile can plan, and their descriptions for Events
//! and logs.

use std::{fmt, sync::Arc};

use k8s_openapi::api::core::v1::Service;
use kube::{
    Resource, ResourceExt,
    core::{ApiResource, DynamicObject, ObjectMeta},
};

use crate::{
    frontend::{Frontend, configuration},
    string_map::{Diff, StringMap},
};

/// One operation on a Kubernetes object of kind `K`.
#[derive(Debug, Clone, PartialEq)]
pub enum Step<K> {
    Create(Box<K>),
    Update {
        live: Arc<K>,
        next: Box<K>,
    },
    Delete(Arc<K>),
    /// Asks the API server, in a dry run, whether it would create `new` once the objects in
    /// `in_place_of` are deleted.
    DryRunCreate {
        new: Box<K>,
        in_place_of: Vec<Arc<K>>,
    },
}

/// A [`Step`] on one of the kinds that lbsteward writes.
#[derive(Debug, Clone, PartialEq)]
pub enum Write {
    Service(Step<Service>),
    Ingress(Step<DynamicObject>),
    /// A write to a Gateway's LoadBalancerConfiguration, which lbsteward edits instead of the
    /// Gateway itself. The second field is the in-memory Gateway's metadata after the write. In
    /// memory, the Gateway carries the configuration's tags and ledger as annotations.
    Configuration(Step<DynamicObject>, Box<ObjectMeta>),
    /// A write to an object of one of OpenShift's kinds.
    OpenShiftObject(ApiResource, Step<DynamicObject>),
}

impl<K: PartialEq> Step<K> {
    /// Returns the step that turns `live` into `wanted`, or `None` if they are equal.
    pub fn between(live: Option<&Arc<K>>, wanted: Option<K>) -> Option<Self> {
        match (live.cloned(), wanted.map(Box::new)) {
            (None, Some(new)) => Some(Self::Create(new)),
            (Some(live), Some(next)) => (*live != *next).then_some(Self::Update { live, next }),
            (live, None) => live.map(Self::Delete),
        }
    }
}

impl<K> Step<K> {
    pub fn object(&self) -> &K {
        match self {
            Self::Create(object)
            | Self::DryRunCreate { new: object, .. }
            | Self::Update { next: object, .. } => object,
            Self::Delete(object) => object,
        }
    }

    fn verb(&self) -> &'static str {
        match self {
            Self::Create(_) | Self::DryRunCreate { .. } => "create",
            Self::Update { .. } => "update",
            Self::Delete(_) => "delete",
        }
    }
}

impl Write {
    /// Returns the update that gives `live` this metadata, or `None` if nothing would change. For a
    /// Gateway with its own LoadBalancerConfiguration, the update goes to that configuration.
    pub fn of_metadata(live: &Frontend, metadata: &ObjectMeta) -> Option<Self> {
        fn step<K: Resource + Clone + PartialEq>(
            live: &Arc<K>,
            metadata: &ObjectMeta,
        ) -> Option<Step<K>> {
            let mut next = K::clone(live);
            next.meta_mut().clone_from(metadata);
            // The API server drops an empty map, so keeping one would look like a change on every
            // reconcile.
            next.meta_mut().annotations.take_if(|it| it.is_empty());
            next.meta_mut().labels.take_if(|it| it.is_empty());
            Step::between(Some(live), Some(next))
        }
        match (live, live.configuration()) {
            (_, Some(own)) => {
                let annotations = metadata.annotations.clone().unwrap_or_default();
                let next = own.after(&annotations, metadata.uid.as_ref());
                let step = Step::between(Some(&own.object), Some(next))?;
                Some(Self::Configuration(step, Box::new(metadata.clone())))
            }
            (Frontend::Service(service), _) => step(service, metadata).map(Self::Service),
            (Frontend::Direct(it, _), _) => step(&it.object, metadata).map(Self::Ingress),
        }
    }

    /// Returns the updates that detach a Gateway from the LoadBalancerConfigurations that it no
    /// longer uses. `metadata` is the in-memory Gateway's metadata after these updates.
    pub fn of_former_configurations(live: &Frontend, metadata: &ObjectMeta) -> Vec<Self> {
        let former = live.configuration().into_iter().flat_map(|it| &it.former);
        let steps =
            former.filter_map(|it| Step::between(Some(it), Some(configuration::released(it))));
        let write = |step| Self::Configuration(step, Box::new(metadata.clone()));
        steps.map(write).collect()
    }

    /// Applies this write to `frontend` in memory, if the write is an update of that object.
    pub fn update(&self, frontend: &mut Frontend) {
        match self {
            _ if self.metadata().name != frontend.meta().name => {}
            Self::Service(Step::Update { next, .. }) => *frontend = Service::clone(next).into(),
            Self::Ingress(_) | Self::Configuration(..) => {
                frontend.meta_mut().clone_from(self.metadata())
            }
            _ => {}
        }
    }

    /// Returns the object's metadata after the write. For a write to a LoadBalancerConfiguration,
    /// this is the metadata of its Gateway.
    pub fn metadata(&self) -> &ObjectMeta {
        match self {
            Self::Service(step) => step.object().meta(),
            Self::Ingress(step) | Self::OpenShiftObject(_, step) => step.object().meta(),
            Self::Configuration(_, gateway) => gateway,
        }
    }

    /// Returns the reason and the message of the Event that reports this write.
    pub fn done(&self) -> (String, String) {
        let (verb, kind, object) = self.words();
        let reason = format!("{}{}{}d", kind, verb[..1].to_uppercase(), &verb[1..]);
        (reason, format!("{verb}d {kind} {object}"))
    }

    /// Whether this write creates an object. A dry run counts too, because it is followed by
    /// deleting the old Services so that the new one can be created.
    pub fn creates(&self) -> bool {
        matches!(
            self,
            Self::Service(Step::Create(_) | Step::DryRunCreate { .. })
                | Self::OpenShiftObject(_, Step::Create(_))
        )
    }

    /// Whether this write adds an owner reference to an existing object.
    pub fn adds_owner(&self) -> bool {
        fn adds<K: ResourceExt>(step: &Step<K>) -> bool {
            matches!(step, Step::Update { live, next }
                if next.owner_references().iter().any(|it| !live.owner_references().contains(it)))
        }
        match self {
            Self::Service(step) => adds(step),
            Self::Ingress(step) | Self::Configuration(step, _) | Self::OpenShiftObject(_, step) => {
                adds(step)
            }
        }
    }

    /// Returns the verb, the kind and the description of the object, for a message.
    fn words(&self) -> (&'static str, &str, String) {
        match self {
            Self::Service(step @ Step::Update { live, next }) => (
                step.verb(),
                "Service",
                format!("{} ({})", live.name_any(), differences(live, next)),
            ),
            Self::Service(step) => (step.verb(), "Service", step.object().name_any()),
            Self::Ingress(step) => (step.verb(), "Ingress", step.object().name_any()),
            Self::Configuration(step, _) => (
                step.verb(),
                "LoadBalancerConfiguration",
                step.object().name_any(),
            ),
            Self::OpenShiftObject(resource, step) => {
                (step.verb(), &resource.kind, step.object().name_any())
            }
        }
    }
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verb, kind, object) = self.words();
        write!(f, "{verb} {kind} {object}")
    }
}

/// Lists what differs between two versions of a Service, for a message.
pub fn differences(before: &Service, after: &Service) -> String {
    let keys = |before: &StringMap, after: &StringMap| -> Vec<String> {
        let diff = Diff::between(before, after, before.keys());
        diff.keys().cloned().collect()
    };
    let annotations = keys(before.annotations(), after.annotations());
    let labels = keys(before.labels(), after.labels());
    let mut parts: Vec<String> = annotations
        .iter()
        .map(|key| format!("annotation {key}"))
        .collect();
    parts.extend(labels.iter().map(|key| format!("label {key}")));
    parts.extend((before.spec != after.spec).then(|| "spec".to_owned()));
    let owners_differ = before.owner_references() != after.owner_references();
    parts.extend(owners_differ.then(|| "ownerReferences".to_owned()));
    parts.join(", ")
}
