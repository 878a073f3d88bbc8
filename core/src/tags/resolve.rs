//! Which source wins when several set one key.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use super::tag::{TagKey, TagValue, Tags};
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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sourced {
    pub value: TagValue,
    pub source: Source,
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
pub fn merge(mut layers: Vec<(Source, Tags)>) -> ResolvedTags {
    layers.sort_by_key(|(source, _)| source.rank());
    let mut merged = ResolvedTags::new();
    for (source, tags) in layers {
        for (key, value) in tags {
            let source = source.clone();
            merged.insert(key, Sourced { value, source });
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
