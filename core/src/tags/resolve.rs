//! Merges the tags from several sources, such as the spec and TagPolicies, and decides which source
//! wins when several set the same key.
//!
//! A tag is retained when its source no longer sets it, but nobody has asked to remove it. It then
//! keeps its last value.

use std::{collections::BTreeMap, fmt};

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::tag::{TagKey, TagValue};
use crate::string_map::StringMap;

/// Where a tag was declared. The variants that hold a `String` hold the name of a TagPolicy.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Source {
    /// The cluster-wide tags in OpenShift's Infrastructure object.
    Infrastructure,
    /// A TagPolicy's `defaults`.
    Defaults(String),
    /// The tags annotation, as the user wrote it.
    Annotation,
    /// An IngressController's `spec.tags`.
    Spec,
    /// A TagPolicy's `fromNamespaceLabels`.
    NamespaceLabels(String),
    /// A TagPolicy's `fromNamespaceAnnotations`.
    NamespaceAnnotations(String),
    /// A TagPolicy's `enforced`.
    Enforced(String),
}

/// The value of a tag or an annotation, with the place where it was declared.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourcedValue<V = TagValue> {
    pub value: V,
    pub source: Source,
    /// A link to the policy that controls this tag's removal: editing or deleting that policy can
    /// remove the tag. A tag that came from a policy but has no link is always retained.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<PolicyLink>,
    /// True if the source no longer sets the tag, and no edit has asked for its removal.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retained: bool,
}

/// The facts about a TagPolicy that are stored with its tags in the ledger annotation. After the
/// policy is deleted, they determine whether its tags are removed or retained.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicyLink {
    /// A hash of the policy's UID. A policy that is recreated under the same name has a different
    /// ID.
    pub id: String,
    /// The policy's creation time. It is set only if the policy has `deletionPolicy: Delete`. If
    /// the TagPolicy CRD is newer than this time, the policy was deleted together with an earlier
    /// CRD, and its tags are retained.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletes_since: Option<Timestamp>,
}

impl<V> SourcedValue<V> {
    /// Returns true if a policy enforces the tag. A retained tag is kept, but is not enforced.
    pub fn is_enforced(&self) -> bool {
        self.source.is_enforced() && !self.retained
    }

    pub fn new(value: V, source: Source) -> Self {
        Self {
            value,
            source,
            policy: None,
            retained: false,
        }
    }

    /// Returns a copy that is flagged as retained.
    pub fn to_retained(&self) -> Self
    where
        V: Clone,
    {
        Self {
            retained: true,
            ..self.clone()
        }
    }

    /// Returns the source as it is shown in status and by the commands.
    pub fn origin(&self) -> String {
        if self.retained {
            "Retained".to_owned()
        } else {
            self.source.to_string()
        }
    }
}

/// The winning value for each tag key, with the source of that value.
pub type ResolvedTags = BTreeMap<TagKey, SourcedValue>;

impl Source {
    /// Returns the four sources that belong to the TagPolicy with this name.
    pub fn of_policy(name: &str) -> [Self; 4] {
        [
            Self::Defaults,
            Self::NamespaceLabels,
            Self::NamespaceAnnotations,
            Self::Enforced,
        ]
        .map(|source| source(name.to_owned()))
    }

    /// Returns the name of the TagPolicy, if this source belongs to a policy.
    pub fn policy_name(&self) -> Option<&str> {
        match self {
            Self::Defaults(name)
            | Self::NamespaceLabels(name)
            | Self::NamespaceAnnotations(name)
            | Self::Enforced(name) => Some(name),
            Self::Infrastructure | Self::Annotation | Self::Spec => None,
        }
    }

    /// Whether the source only supplies defaults, which the user's own tags override.
    pub fn is_default(&self) -> bool {
        self.rank() < Self::Annotation.rank()
    }

    /// Whether the source overrides the user's own tags. Values copied from a namespace do so too.
    pub fn is_enforced(&self) -> bool {
        self.rank() > Self::Spec.rank()
    }

    /// Returns the source's precedence. The higher rank wins.
    pub(super) fn rank(&self) -> u8 {
        match self {
            Self::Infrastructure => 0,
            Self::Defaults(_) => 1,
            Self::Annotation => 2,
            Self::Spec => 3,
            Self::NamespaceLabels(_) | Self::NamespaceAnnotations(_) | Self::Enforced(_) => 4,
        }
    }
}

/// Merges the maps of several sources. For each key, the source with the highest rank wins. Among
/// sources of equal rank, the later one in `layers` wins.
pub fn merge<K: Ord, V>(mut layers: Vec<(Source, BTreeMap<K, V>)>) -> BTreeMap<K, SourcedValue<V>> {
    layers.sort_by_key(|(source, _)| source.rank());
    let mut merged = BTreeMap::new();
    for (source, tags) in layers {
        for (key, value) in tags {
            merged.insert(key, SourcedValue::new(value, source.clone()));
        }
    }
    merged
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Infrastructure => f.write_str("Infrastructure"),
            Self::Annotation => f.write_str("service.annotations"),
            Self::Spec => f.write_str("spec.tags"),
            Self::Defaults(policy) => write!(f, "TagPolicy/{policy}:defaults"),
            Self::NamespaceLabels(policy) => write!(f, "TagPolicy/{policy}:fromNamespaceLabels"),
            Self::NamespaceAnnotations(policy) => {
                write!(f, "TagPolicy/{policy}:fromNamespaceAnnotations")
            }
            Self::Enforced(policy) => write!(f, "TagPolicy/{policy}:enforced"),
        }
    }
}

impl From<Source> for String {
    fn from(source: Source) -> Self {
        source.to_string()
    }
}

impl TryFrom<String> for Source {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let policy = text.split(['/', ':']).nth(1).unwrap_or_default();
        [Self::Infrastructure, Self::Annotation, Self::Spec]
            .into_iter()
            .chain(Self::of_policy(policy))
            .find(|source| source.to_string() == text)
            .ok_or_else(|| format!("{text:?} is not a source of tags"))
    }
}

/// Returns the tags' keys and values, without their sources.
pub fn values(tags: &ResolvedTags) -> StringMap {
    tags.iter()
        .map(|(key, tag)| (key.to_string(), tag.value.to_string()))
        .collect()
}

/// Returns the tags that `source` sets. Retained tags are left out.
pub fn given_by<K: Ord + Clone, V: Clone>(
    tags: &BTreeMap<K, SourcedValue<V>>,
    source: &Source,
) -> BTreeMap<K, V> {
    let given = tags
        .iter()
        .filter(|(_, it)| it.source == *source && !it.retained);
    given
        .map(|(key, it)| (key.clone(), it.value.clone()))
        .collect()
}
