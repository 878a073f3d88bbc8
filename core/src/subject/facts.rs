//! What is known about one object's load balancers.

use std::collections::BTreeSet;

use super::{annotations::AnnotationFacts, scope::ScopeFacts};
use crate::{
    cloud::TagDifference,
    condition::ConditionValue,
    exposure::Basis,
    string_map::StringMap,
    tags::{self, ResolvedTags},
};

#[derive(Debug, Clone, Default)]
pub struct Subject {
    /// `None` while the spec is refused, or the Service that it names is absent.
    pub declared: Option<Declared>,
    /// One entry for each load balancer that the object has, and for the one that its spec asks for.
    pub scopes: Vec<ScopeFacts>,
    pub cloud: CloudTags,
    pub faults: Vec<Fault>,
}

/// What the object asks for, once lbsteward's writes are made.
#[derive(Debug, Clone, Default)]
pub struct Declared {
    /// lbsteward builds the load balancer from these tags alone, so no tag in the cloud makes up for a missing one.
    pub is_complete: bool,
    pub tags: StringMap,
    /// The winning source of each key that policies or the spec give a value.
    pub sources: ResolvedTags,
    /// The user's annotations that a policy may deny, each with whether more clients could connect without it.
    pub annotations: Vec<(String, bool)>,
    pub by_policy: AnnotationFacts,
    /// The tags of a frontend NLB, where an annotation gives it others than `tags`.
    pub frontend_nlb: Option<StringMap>,
}

#[derive(Debug, Clone, Default)]
pub struct CloudTags {
    /// The keys that lbsteward keeps on every resource. Their values in the cloud are known by `differences`.
    pub kept: BTreeSet<String>,
    /// The keys that the operator is about to write, so that their present values do not count.
    pub waiting: BTreeSet<String>,
    /// The values of all other keys.
    pub own: OwnTags,
    /// The id and the tags of each further load balancer, read for the same keys as `own`.
    pub others: Vec<(String, StringMap)>,
    pub differences: Vec<TagDifference>,
    /// Why the differences last, where that is known.
    pub cause: Option<ConditionValue>,
    /// Why some of the tags are not known.
    pub doubt: Option<ConditionValue>,
    /// What to do about a tag where lbsteward cannot write it.
    pub remedy: Option<String>,
}

/// The tags on the load balancer itself.
#[derive(Debug, Clone, Default)]
pub enum OwnTags {
    /// There is nothing that could be read, so the declared tags stand for them.
    #[default]
    AsDeclared,
    Unread,
    /// `keys` are those that were looked for, or `None` if all were.
    Read {
        tags: StringMap,
        keys: Option<BTreeSet<String>>,
    },
}

/// Something wrong with the object that is no breach of one rule, such as a spec that is refused.
#[derive(Debug, Clone)]
pub struct Fault {
    pub verdict: ConditionValue,
    pub key: Option<String>,
    pub audience: Audience,
    pub basis: Basis,
    /// The ports of the listeners that it is about.
    pub ports: BTreeSet<i32>,
}

/// The policies that report a fault.
#[derive(Debug, Clone, PartialEq)]
pub enum Audience {
    NoPolicy,
    /// Every TagPolicy that writes to the object.
    Writers,
    /// The TagPolicy that gives the key its value.
    Source,
}

impl Declared {
    /// This is for a Service that lbsteward builds from `sources` alone.
    pub fn complete(sources: &ResolvedTags, annotations: Vec<(String, bool)>) -> Self {
        Self {
            is_complete: true,
            tags: tags::values(sources),
            sources: sources.clone(),
            annotations,
            ..Self::default()
        }
    }
}

impl Fault {
    /// Returns the fault that a load balancer lets in more than its object declares, or that this is not known.
    pub fn of_exposure(verdict: ConditionValue, basis: Basis, ports: BTreeSet<i32>) -> Self {
        Self {
            verdict,
            key: None,
            audience: Audience::NoPolicy,
            basis,
            ports,
        }
    }
}

impl Subject {
    pub fn add_fault(&mut self, audience: Audience, key: Option<&str>, verdict: ConditionValue) {
        self.faults.push(Fault {
            verdict,
            key: key.map(str::to_owned),
            audience,
            basis: Basis::Declared,
            ports: BTreeSet::new(),
        });
    }
}

impl CloudTags {
    /// Returns what was read for a key, each value with its part. A kept key is listed only where it differs.
    pub fn values(&self, key: &str) -> Vec<(Option<&String>, Option<&String>)> {
        match &self.own {
            _ if self.kept.contains(key) => (self.differences.iter())
                .filter(|it| it.key == key)
                .map(|it| (it.actual.as_ref(), it.part.as_ref()))
                .collect(),
            OwnTags::Read { tags, keys }
                if keys.as_ref().is_none_or(|it| it.contains(key))
                    && !self.waiting.contains(key) =>
            {
                let others = self
                    .others
                    .iter()
                    .map(|(id, tags)| (tags.get(key), Some(id)));
                [(tags.get(key), None)].into_iter().chain(others).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether a verdict on the key can rest on what is known so far.
    pub fn knows(&self, key: &str) -> bool {
        self.follows_declaration(key) || !self.values(key).is_empty()
    }

    /// Whether the declared value of a key is the one that the load balancer has or will get.
    pub fn follows_declaration(&self, key: &str) -> bool {
        matches!(self.own, OwnTags::AsDeclared)
            || self.kept.contains(key)
            || self.waiting.contains(key)
    }
}
