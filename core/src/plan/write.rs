//! The writes that a plan consists of, and how they read in a message.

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

#[derive(Debug, Clone, PartialEq)]
pub enum Step<K> {
    Create(Box<K>),
    Update {
        live: Arc<K>,
        next: Box<K>,
    },
    Delete(Arc<K>),
    /// Asks the API server whether it would create this once those are gone, and stores nothing.
    DryRunCreate {
        new: Box<K>,
        in_place_of: Vec<Arc<K>>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Write {
    Service(Step<Service>),
    Ingress(Step<DynamicObject>),
    /// A LoadBalancerConfiguration, with the metadata that its Gateway shows after the write.
    Configuration(Step<DynamicObject>, Box<ObjectMeta>),
    /// One of OpenShift's kinds.
    OpenShiftObject(ApiResource, Step<DynamicObject>),
}

impl<K: PartialEq> Step<K> {
    /// What leads from `live` to `wanted`, if anything has to be done.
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
    /// Returns the update that gives `live` this metadata, unless it has it already.
    pub fn of_metadata(live: &Frontend, metadata: &ObjectMeta) -> Option<Self> {
        fn step<K: Resource + Clone + PartialEq>(
            live: &Arc<K>,
            metadata: &ObjectMeta,
        ) -> Option<Step<K>> {
            let mut next = K::clone(live);
            next.meta_mut().clone_from(metadata);
            // An empty map is stored as none, and would look like a change for ever.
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

    /// Returns the updates that part a Gateway from its former configurations. `metadata` is what it shows by then.
    pub fn of_former_configurations(live: &Frontend, metadata: &ObjectMeta) -> Vec<Self> {
        let former = live.configuration().into_iter().flat_map(|it| &it.former);
        let steps =
            former.filter_map(|it| Step::between(Some(it), Some(configuration::released(it))));
        let write = |step| Self::Configuration(step, Box::new(metadata.clone()));
        steps.map(write).collect()
    }

    /// Gives `frontend` the state that it has after the write, if that is an update of it.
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

    /// Returns the metadata that a Service, an Ingress or a Gateway has after the write.
    pub fn metadata(&self) -> &ObjectMeta {
        match self {
            Self::Service(step) => step.object().meta(),
            Self::Ingress(step) | Self::OpenShiftObject(_, step) => step.object().meta(),
            Self::Configuration(_, gateway) => gateway,
        }
    }

    /// The reason and message of the Event that says it was made.
    pub fn done(&self) -> (String, String) {
        let (verb, kind, object) = self.words();
        let reason = format!("{}{}{}d", kind, verb[..1].to_uppercase(), &verb[1..]);
        (reason, format!("{verb}d {kind} {object}"))
    }

    /// Whether it creates an object. A dry run counts, because deletions follow it.
    pub fn creates(&self) -> bool {
        matches!(
            self,
            Self::Service(Step::Create(_) | Step::DryRunCreate { .. })
                | Self::OpenShiftObject(_, Step::Create(_))
        )
    }

    /// Whether it gives an owner reference to an object that exists.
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

/// What differs between two versions of a Service, for a message.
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
