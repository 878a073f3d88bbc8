//! Defines [`Subject`], the input of policy evaluation. A subject holds what one Kubernetes object
//! declares about its load balancers, and what was read from the cloud. A "part" is a listener,
//! rule, target group or security group of a load balancer.

use std::collections::BTreeSet;

use super::{annotations::AnnotationFacts, scope::ScopeFacts};
use crate::{
    cloud::TagDifference,
    condition::ConditionValue,
    exposure::Evidence,
    string_map::StringMap,
    tags::{self, ResolvedTags},
};

/// The facts about one object's load balancers that policies are checked against.
#[derive(Debug, Clone, Default)]
pub struct Subject {
    /// What the object declares. This is `None` while the IngressController's spec is refused, or
    /// while the Service that the spec names does not exist.
    pub declared: Option<DeclaredConfig>,
    /// The scope and listeners of each load balancer that the object has. There may be one more
    /// entry, for the load balancer that an IngressController's spec asks for.
    pub scopes: Vec<ScopeFacts>,
    pub cloud: CloudTags,
    pub faults: Vec<Fault>,
}

/// The tags and annotations that the object declares after lbsteward's writes are made.
#[derive(Debug, Clone, Default)]
pub struct DeclaredConfig {
    /// Whether lbsteward creates the load balancer from `tags` alone. If so, a required tag that
    /// `tags` lacks is a violation even if the tag exists in the cloud.
    pub is_complete: bool,
    pub tags: StringMap,
    /// For each tag that a policy or the spec sets, the value that wins and its source.
    pub sources: ResolvedTags,
    /// The keys of the user's annotations, which a policy may deny. The `bool` is true if the
    /// annotation restricts who can connect.
    pub annotations: Vec<(String, bool)>,
    /// The annotations that policies set or require.
    pub by_policy: AnnotationFacts,
    /// The tags of the NLB in front of an Ingress's ALB, if an annotation gives that NLB its own
    /// tags in place of `tags`.
    pub frontend_nlb: Option<StringMap>,
}

/// What is known about the load balancer's tags in the cloud.
#[derive(Debug, Clone, Default)]
pub struct CloudTags {
    /// The keys that lbsteward maintains on every resource. Such a key has its expected value in
    /// the cloud unless `differences` lists it.
    pub kept: BTreeSet<String>,
    /// The keys that the operator is about to write. Their current values in the cloud are ignored.
    pub waiting: BTreeSet<String>,
    /// The tags on the load balancer itself. They are consulted only for keys that are in neither
    /// `kept` nor `waiting`.
    pub own: BalancerTags,
    /// The id and tags of each additional load balancer of the object. The same keys are read as
    /// for `own`.
    pub others: Vec<(String, StringMap)>,
    /// The tags whose value in the cloud is not the expected one.
    pub differences: Vec<TagDifference>,
    /// Why the differences are not being corrected, if that is known.
    pub cause: Option<ConditionValue>,
    /// Why some of the tags are not known.
    pub doubt: Option<ConditionValue>,
    /// Advice on how to set a tag, for a load balancer whose tags lbsteward cannot write.
    pub remedy: Option<String>,
}

/// The tags on the load balancer itself, as opposed to the tags on its parts.
#[derive(Debug, Clone, Default)]
pub enum BalancerTags {
    /// There is nothing to read, so the declared tags are used in place of the cloud's.
    #[default]
    AsDeclared,
    Unread,
    /// The tags were read. `keys` lists the keys that the read covers, or is `None` for all keys.
    Read {
        tags: StringMap,
        keys: Option<BTreeSet<String>>,
    },
}

/// A problem with the object that does not come from a policy rule, such as a refused spec.
#[derive(Debug, Clone)]
pub struct Fault {
    /// The reason and the message to report.
    pub verdict: ConditionValue,
    /// The tag or annotation that the fault is about, if any.
    pub key: Option<String>,
    pub audience: FaultAudience,
    /// Whether the fault was seen in the object or in the cloud.
    pub basis: Evidence,
    /// The ports of the listeners that the fault is about.
    pub ports: BTreeSet<i32>,
}

/// The policies that a fault is attributed to, and whose status therefore shows it.
#[derive(Debug, Clone, PartialEq)]
pub enum FaultAudience {
    /// The fault is reported on the object alone.
    NoPolicy,
    /// Every TagPolicy that writes to the object.
    Writers,
    /// The TagPolicy that sets the tag in [`Fault::key`].
    Source,
}

impl DeclaredConfig {
    /// Returns the declaration of a Service that lbsteward creates with only the tags in `sources`.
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
    /// Returns a fault for a load balancer that allows, or may allow, more traffic than its object
    /// declares.
    pub fn of_exposure(verdict: ConditionValue, basis: Evidence, ports: BTreeSet<i32>) -> Self {
        Self {
            verdict,
            key: None,
            audience: FaultAudience::NoPolicy,
            basis,
            ports,
        }
    }
}

impl Subject {
    pub fn add_fault(
        &mut self,
        audience: FaultAudience,
        key: Option<&str>,
        verdict: ConditionValue,
    ) {
        self.faults.push(Fault {
            verdict,
            key: key.map(str::to_owned),
            audience,
            basis: Evidence::Declared,
            ports: BTreeSet::new(),
        });
    }
}

impl CloudTags {
    /// Returns the values that were read for a key, as `(value, resource)` pairs. The value is
    /// `None` if the resource lacks the tag. The resource is `None` for the load balancer itself.
    ///
    /// For a key in `kept`, only the values that differ from the expected one are returned. For any
    /// other key, the result is empty if the key is in `waiting` or was not read.
    pub fn values(&self, key: &str) -> Vec<(Option<&String>, Option<&String>)> {
        match &self.own {
            _ if self.kept.contains(key) => (self.differences.iter())
                .filter(|it| it.key == key)
                .map(|it| (it.actual.as_ref(), it.part.as_ref()))
                .collect(),
            BalancerTags::Read { tags, keys }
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

    /// Whether enough is known about the key to evaluate it.
    pub fn knows(&self, key: &str) -> bool {
        self.follows_declaration(key) || !self.values(key).is_empty()
    }

    /// Whether the load balancer is expected to have, or to get, the key's declared value. Drift is
    /// not considered here.
    pub fn follows_declaration(&self, key: &str) -> bool {
        matches!(self.own, BalancerTags::AsDeclared)
            || self.kept.contains(key)
            || self.waiting.contains(key)
    }
}
