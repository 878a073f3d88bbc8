//! Groups of related fields in the ledger, the JSON annotation in which lbsteward records what it
//! wrote. `ExistingObjectRecord`, [`ReplacementRecord`] and `ManagedEntries` are flattened into the
//! ledger's top-level JSON object, in this order. Clusters hold this JSON, so its keys must never
//! change.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{original_values::OriginalValues, template::Template};
use crate::{
    sparse::is_default,
    string_map::StringMap,
    tags::{PolicyLink, TagKey},
};

/// The ledger's fields for an object that another tool or team owns. Most of them record the values
/// of that owner, so that lbsteward can preserve or restore them. `found` and `originals` are also
/// kept on a Service that an IngressController owns.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ExistingObjectRecord {
    /// The IngressController whose `existingService` refers to this Service.
    #[serde(rename = "guestOf")]
    pub named_by: Option<String>,
    /// The values from the owner's tags annotation that lbsteward overrides. When an override ends,
    /// its entry stays until the cloud has the owner's value again.
    pub displaced: StringMap,
    /// For each tag key that lbsteward has written, the values that the load balancer and its parts
    /// had in the cloud before.
    pub found: BTreeMap<TagKey, OriginalValues>,
    /// Tags that the owner set in the cloud, and that lbsteward watches but does not write. Each
    /// one either takes precedence over a default tag, or satisfies a policy's requirement.
    pub in_cloud: StringMap,
    /// The exact text of the owner's tags annotation, if lbsteward would format it differently.
    pub annotation_text: Option<String>,
    /// The owner's tags that a policy requires. lbsteward copies them to every part of the load
    /// balancer, such as its listeners and target groups.
    pub relied_on: StringMap,
    /// For each tag in `relied_on`, the policy that requires it, or that last required it.
    pub required_by: BTreeMap<String, PolicyLink>,
    /// True if no policy covers the object any more. The tags that policies left behind then stay
    /// in the tags annotation, but are not written to the cloud.
    pub uncovered: bool,
    /// The owner's values for the annotations and labels that lbsteward overrides. A label is
    /// stored under `label:KEY`.
    pub originals: StringMap,
    /// The annotations and labels that lbsteward has stopped writing, because the owner keeps
    /// reverting them.
    pub yielded: BTreeSet<String>,
    /// For a Gateway, the name of the LoadBalancerConfiguration that the ledger was written for.
    pub configuration: Option<String>,
    /// For a Gateway, the value of its annotation `lbsteward.io/retry` that lbsteward has already
    /// acted on.
    pub retried: Option<String>,
    pub frontend_nlb: FrontendNlb,
}

/// What lbsteward has written to an Ingress's `frontend-nlb-tags` annotation. That annotation holds
/// the tags of the NLB that the AWS Load Balancer Controller can put in front of an ALB.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FrontendNlb {
    pub tags: StringMap,
    /// The values from the Ingress's owner that `tags` overrides.
    pub displaced: StringMap,
    /// The annotation as the owner wrote it.
    pub annotation_text: Option<String>,
}

impl FrontendNlb {
    /// Forgets the tags that are missing from the annotation's `entries`, or that have another
    /// value there. Returns true if any tag was forgotten.
    pub fn keep_only(&mut self, entries: &StringMap) -> bool {
        let count = self.tags.len();
        self.tags
            .retain(|key, value| entries.get(key) == Some(value));
        self.displaced.retain(|key, _| self.tags.contains_key(key));
        self.annotation_text.take_if(|_| self.tags.is_empty());
        self.tags.len() < count
    }
}

/// The role that a Service of an IngressController has in a replacement, in which a new Service
/// (the successor) takes over the traffic from an old one.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReplacementRecord {
    /// True if the Service was created to replace another, and has not carried traffic yet.
    pub successor: bool,
    /// When this Service took over the traffic. It is `None` for an IngressController's first
    /// Service.
    pub activated_at: Option<Timestamp>,
    /// The UID of the Service that carried the traffic before this one.
    pub predecessor: Option<String>,
    /// When a successor took over the traffic from this Service.
    pub retired_at: Option<Timestamp>,
    /// When lbsteward saw that both the IngressController's status and DNS point to the successor.
    /// The drain period starts then.
    pub draining_since: Option<Timestamp>,
}

/// The annotations, labels, ports and fields that lbsteward set on the object, and therefore may
/// remove.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ManagedEntries {
    pub annotations: BTreeSet<String>,
    pub labels: BTreeSet<String>,
    /// The ports, each in the form `443/TCP`.
    pub ports: BTreeSet<String>,
    /// Optional fields of the Service's spec.
    pub fields: BTreeSet<String>,
    /// The values that lbsteward set for these annotations, labels, ports and fields. While the
    /// IngressController's spec cannot be applied, lbsteward uses these values to revert manual
    /// edits.
    pub applied: Option<Template>,
}

/// The record of the last aborted replacement. It is stored in the ledger of the Service that
/// carries the traffic after the abort.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AbortRecord {
    /// The value of the annotation `lbsteward.io/abort-replacement`. lbsteward acts on each value
    /// only once.
    pub request: String,
    /// The aborted changes that the IngressController's spec still asks for. A replacement for
    /// them starts again only after the user approves it by its ID.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
}
