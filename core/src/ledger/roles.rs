//! The groups of a ledger's fields. Each is flattened into the one JSON object, in this order.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{found::Found, template::Template};
use crate::{
    sparse::is_default,
    string_map::StringMap,
    tags::{PolicyLink, TagKey},
};

/// On someone else's object: what is its owner's.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Existing {
    /// On someone else's Service, the IngressController that names it.
    #[serde(rename = "guestOf")]
    pub named_by: Option<String>,
    /// The owner's values of tags that ours override, or did until a moment ago.
    pub displaced: StringMap,
    /// For each key that lbsteward has taken, what the load balancer and its parts had before.
    pub found: BTreeMap<TagKey, Found>,
    /// The owner's values in the cloud that a default yields to, or that meet a requirement.
    pub in_cloud: StringMap,
    /// The owner's tags annotation letter for letter, where lbsteward would spell it otherwise.
    pub annotation_text: Option<String>,
    /// The owner's tags that a policy requires. They are brought to every part.
    pub relied_on: StringMap,
    /// For each of those tags, the policy that requires it, or that did so last.
    pub required_by: BTreeMap<String, PolicyLink>,
    /// No policy covers the object, so its retained tags stay in its annotation but are not written to the cloud.
    pub uncovered: bool,
    /// The owner's values of annotations, and of labels behind `label:`, that ours override.
    pub originals: StringMap,
    /// Annotations and labels that the owner keeps reverting, and that are no longer written.
    pub yielded: BTreeSet<String>,
    /// For a Gateway, the name of the LoadBalancerConfiguration that the ledger was written for.
    pub configuration: Option<String>,
    /// For a Gateway, the value of its `lbsteward.io/retry` that has had its effect.
    pub retried: Option<String>,
    pub frontend_nlb: FrontendNlb,
}

/// On an Ingress: what lbsteward has put in the annotation that holds the tags of a frontend NLB.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FrontendNlb {
    pub tags: StringMap,
    /// The owner's values that those replace.
    pub displaced: StringMap,
    /// The annotation as the owner wrote it.
    pub annotation_text: Option<String>,
}

impl FrontendNlb {
    /// Forgets the tags that the annotation's `entries` no longer have. Returns whether there were any.
    pub fn keep_only(&mut self, entries: &StringMap) -> bool {
        let count = self.tags.len();
        self.tags
            .retain(|key, value| entries.get(key) == Some(value));
        self.displaced.retain(|key, _| self.tags.contains_key(key));
        self.annotation_text.take_if(|_| self.tags.is_empty());
        self.tags.len() < count
    }
}

/// On our own Service: its role in a replacement.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Succession {
    /// It was created to replace another Service, and has not served yet.
    pub successor: bool,
    /// When it took the traffic over. The first Service of an IngressController has none.
    pub activated_at: Option<Timestamp>,
    /// The UID of the Service that it took the traffic from.
    pub predecessor: Option<String>,
    /// When a successor took the traffic over.
    pub retired_at: Option<Timestamp>,
    /// When status and DNS were seen to name that successor.
    pub draining_since: Option<Timestamp>,
}

/// What lbsteward set on the object, and so may remove.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Managed {
    pub annotations: BTreeSet<String>,
    pub labels: BTreeSet<String>,
    /// Such as `443/TCP`.
    pub ports: BTreeSet<String>,
    /// Optional fields of the Service's spec.
    pub fields: BTreeSet<String>,
    /// The values of all those, which are put back while the spec cannot be followed.
    pub applied: Option<Template>,
}

/// The last abort that left the traffic with this Service.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Aborted {
    /// The annotation's value, which has no effect a second time.
    pub request: String,
    /// What was stopped and is still asked for. Only an approval by its id starts it again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<String>,
}
