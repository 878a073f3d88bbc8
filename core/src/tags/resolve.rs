//! Which source wins when several set one key.

use std::{collections::BTreeMap, fmt};

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::tag::{TagKey, TagValue};
use crate::string_map::StringMap;

/// Where a tag was declared.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Source {
    Infrastructure,
    /// This and the last three hold a TagPolicy's name.
    Defaults(String),
    Annotation,
    Spec,
    NamespaceLabels(String),
    NamespaceAnnotations(String),
    Enforced(String),
}

/// The value of a tag or an annotation, with the place where it was declared.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sourced<V = TagValue> {
    pub value: V,
    pub source: Source,
    /// The policy whose edit can remove the tag. A policy's tag that has none is always retained.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<PolicyLink>,
    /// The source no longer gives the tag, and no edit has asked for its removal.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retained: bool,
}

/// What a ledger remembers of a TagPolicy, to decide about a tag once that policy is gone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicyLink {
    /// A hash of the policy's UID. A policy that is created again under the same name has another.
    pub id: String,
    /// The time of the policy's creation, if it has `deletionPolicy: Delete`. A CRD that is younger
    /// than this shows that the policy went away with the CRD before it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletes_since: Option<Timestamp>,
}

impl<V> Sourced<V> {
    /// Whether a policy enforces the tag now. A retained tag is kept, but no longer enforced.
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

    /// Returns the same value as one that stays although its source no longer gives it.
    pub fn to_retained(&self) -> Self
    where
        V: Clone,
    {
        Self {
            retained: true,
            ..self.clone()
        }
    }

    /// The source as status and the commands show it.
    pub fn origin(&self) -> String {
        if self.retained {
            "Retained".to_owned()
        } else {
            self.source.to_string()
        }
    }
}

pub type ResolvedTags = BTreeMap<TagKey, Sourced>;

impl Source {
    pub fn of_policy(name: &str) -> [Self; 4] {
        [
            Self::Defaults,
            Self::NamespaceLabels,
            Self::NamespaceAnnotations,
            Self::Enforced,
        ]
        .map(|source| source(name.to_owned()))
    }

    /// The name of the TagPolicy, if the source is one.
    pub fn policy_name(&self) -> Option<&str> {
        match self {
            Self::Defaults(name)
            | Self::NamespaceLabels(name)
            | Self::NamespaceAnnotations(name)
            | Self::Enforced(name) => Some(name),
            Self::Infrastructure | Self::Annotation | Self::Spec => None,
        }
    }

    pub fn is_default(&self) -> bool {
        self.rank() < Self::Annotation.rank()
    }

    pub fn is_enforced(&self) -> bool {
        self.rank() > Self::Spec.rank()
    }

    /// The higher rank wins.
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

/// Merges layers by the rank of their source; within a rank, the later layer wins.
pub fn merge<K: Ord, V>(mut layers: Vec<(Source, BTreeMap<K, V>)>) -> BTreeMap<K, Sourced<V>> {
    layers.sort_by_key(|(source, _)| source.rank());
    let mut merged = BTreeMap::new();
    for (source, tags) in layers {
        for (key, value) in tags {
            merged.insert(key, Sourced::new(value, source.clone()));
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

/// The merged tags without their sources.
pub fn values(tags: &ResolvedTags) -> StringMap {
    tags.iter()
        .map(|(key, tag)| (key.to_string(), tag.value.to_string()))
        .collect()
}

/// Returns the tags that one source gave and that are not merely retained.
pub fn given_by<K: Ord + Clone, V: Clone>(
    tags: &BTreeMap<K, Sourced<V>>,
    source: &Source,
) -> BTreeMap<K, V> {
    let given = tags
        .iter()
        .filter(|(_, it)| it.source == *source && !it.retained);
    given
        .map(|(key, it)| (key.clone(), it.value.clone()))
        .collect()
}
