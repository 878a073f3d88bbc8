//! The TagPolicies as they bear on one object.

use std::collections::BTreeMap;

use super::{
    compile::Policy,
    compliance::{Compliance, Violation},
    namespace::NamespaceMeta,
    set::Policies,
};
use crate::{
    api::{FrontendKind, Mode, RequiredTag},
    condition::Reason,
    ledger::{Ledger, tags_from},
    string_map::StringMap,
    tags::{self, PolicyLink, ResolvedTags, Source, TagKey, TagValue, Tags},
};

pub struct Rules<'a> {
    /// Those in force, by rising priority.
    pub matching: Vec<&'a Policy>,
    /// Those in `mode: Audit`.
    pub auditing: Vec<&'a Policy>,
    pub(super) policies: &'a Policies,
    namespace: &'a NamespaceMeta,
}

/// Policies of one priority, each with the value that it gives a key.
type Claims<'a> = Vec<(&'a Policy, Source, TagValue)>;

impl<'a> Rules<'a> {
    pub fn new(policies: &'a Policies, namespace: &'a NamespaceMeta, labels: &StringMap) -> Self {
        Self::selecting(policies, namespace, |policy| {
            policy.covers(FrontendKind::Service, namespace, labels)
        })
    }

    pub fn selecting(
        policies: &'a Policies,
        namespace: &'a NamespaceMeta,
        covers: impl Fn(&Policy) -> bool,
    ) -> Self {
        let mut covering: Vec<&Policy> = policies.tags.iter().filter(|it| covers(it)).collect();
        covering.sort_by_key(|&policy| (policy.priority, policy.name()));
        let (matching, auditing) = covering
            .into_iter()
            .partition(|it| it.mode == Mode::Enforce);
        Self {
            matching,
            auditing,
            policies,
            namespace,
        }
    }

    /// Merges the policies' tags with `layers`, and reports the ties that decide a value.
    pub fn merge(
        &self,
        mut layers: Vec<(Source, Tags)>,
        ledger: &Ledger,
    ) -> (ResolvedTags, Vec<Violation>) {
        // What a policy gave stays while it is broken or only audits.
        let halted = self.policies.tags.iter().filter(|it| it.is_halted());
        let sources = halted.flat_map(|policy| Source::of_policy(policy.name()));
        layers.extend(sources.map(|source| (source.clone(), tags_from(ledger, &source))));

        let mut ties = Vec::new();
        let enforced = self.claims(|policy| policy.enforced_tags(self.namespace, ledger));
        for (key, claims) in self
            .claims(Policy::default_tags)
            .into_iter()
            .chain(enforced)
        {
            // A newcomer to a tie does not change a live tag.
            let live = ledger.tags.get(&key).map(|tag| &tag.value);
            let winner = claims.iter().find(|(.., value)| Some(value) == live);
            let (_, source, value) = winner.unwrap_or(&claims[0]).clone();
            layers.push((source.clone(), Tags::from([(key.clone(), value.clone())])));
            if claims.iter().any(|(.., other)| *other != value) {
                ties.push((key, source, claims));
            }
        }
        let mut merged = tags::merge(layers);
        for (key, tag) in &mut merged {
            tag.policy = match self.source_of(tag).filter(|it| it.sets(key.as_ref())) {
                Some(policy) => policy.link.clone(),
                None => (ledger.tags.get(key))
                    .filter(|it| it.source == tag.source && tag.source.policy_name().is_some())
                    .and_then(|it| Some(self.latest(it.policy.as_ref()?))),
            };
        }
        let decisive = ties
            .iter()
            .filter(|(key, source, _)| merged[key].source == *source);
        let conflicts = decisive
            .flat_map(|(key, _, claims)| conflict(key, claims))
            .collect();
        (merged, conflicts)
    }

    /// Returns the link as it stands now, since the policy's `deletionPolicy` may have changed.
    pub fn latest(&self, link: &PolicyLink) -> PolicyLink {
        let live = self.linked(link).and_then(|it| it.link.as_ref());
        let deleted = || self.policies.deletions.seen.get(&link.id);
        live.or_else(deleted).unwrap_or(link).clone()
    }

    pub(super) fn linked(&self, link: &PolicyLink) -> Option<&Policy> {
        let mut policies = self.policies.tags.iter();
        policies.find(|policy| policy.link.as_ref().is_some_and(|it| it.id == link.id))
    }

    fn source_of(&self, tag: &tags::Sourced) -> Option<&'a Policy> {
        let name = tag.source.policy_name()?;
        self.policies.tags.iter().find(|it| it.name() == name)
    }

    /// For each key, the claims of the highest priority.
    fn claims(&self, tags_of: impl Fn(&Policy) -> ResolvedTags) -> BTreeMap<TagKey, Claims<'a>> {
        let mut claims = BTreeMap::<TagKey, Claims>::new();
        for &policy in &self.matching {
            for (key, tag) in tags_of(policy) {
                let rivals = claims.entry(key).or_default();
                rivals.retain(|(rival, ..)| rival.priority == policy.priority);
                rivals.push((policy, tag.source, tag.value));
            }
        }
        claims
    }

    /// Checks `required` against a load balancer's tags.
    pub fn unmet(&self, tags: &StringMap) -> Vec<Violation> {
        self.matching
            .iter()
            .flat_map(|policy| policy.unmet(tags, self.namespace))
            .collect()
    }

    /// The policies' enforced tags, and the ties among them.
    pub fn enforced(&self, ledger: &Ledger) -> (ResolvedTags, Vec<Violation>) {
        let (mut tags, mut conflicts) = self.merge(Vec::new(), ledger);
        tags.retain(|_, tag| tag.source.is_enforced());
        conflicts.retain(|conflict| tags.contains_key(&*conflict.key));
        (tags, conflicts)
    }

    /// Those of the `enforced` tags that a load balancer with `tags` lacks.
    pub fn overridden(&self, enforced: &ResolvedTags, tags: &StringMap) -> Vec<Violation> {
        let violation = |(key, tag): (&TagKey, &tags::Sourced)| {
            let (key, wanted) = (key.as_ref(), tag.value.as_ref());
            let policy = self.source_of(tag)?;
            let (reason, fact) = match tags.get(key) {
                Some(value) if value == wanted => return None,
                Some(value) if !value.is_empty() => {
                    (Reason::ValueNotAllowed, format!("is {value:?}"))
                }
                _ => (Reason::MissingRequiredTag, "is missing".to_owned()),
            };
            let message = format!(
                "tag {key:?} {fact}, and {} enforces {wanted:?}",
                policy.header.id
            );
            Some(policy.header.violation(reason, key, message))
        };
        enforced.iter().filter_map(violation).collect()
    }

    pub fn requires(&self, key: &str) -> bool {
        self.matching.iter().any(|it| it.requires(key))
    }

    /// The keys whose values `required` judges.
    pub fn judged_keys(&self) -> impl Iterator<Item = &str> {
        self.requirements().map(|it| &*it.key)
    }

    fn requirements(&self) -> impl Iterator<Item = &RequiredTag> {
        self.matching
            .iter()
            .flat_map(|policy| policy.requirements())
    }

    pub fn denied<'k>(&self, annotations: impl Iterator<Item = &'k String>) -> Vec<Violation> {
        let denials = |key| {
            self.matching
                .iter()
                .filter_map(move |policy| policy.denial(key))
        };
        annotations.flat_map(|key| denials(key)).collect()
    }

    /// A fault of the load balancer itself, which every policy that covers it reports.
    pub fn report(&self, reason: Reason, message: &str) -> Vec<Violation> {
        let policies = self.matching.iter();
        policies
            .map(|policy| policy.header.violation(reason, "", message.to_owned()))
            .collect()
    }

    /// Adds the policies to those that cover the object.
    pub fn complete(&self, compliance: &mut Compliance) {
        let covering = self.matching.iter().chain(&self.auditing);
        compliance
            .matched
            .extend(covering.map(|it| it.header.id.clone()));
        if self.matching.is_empty() {
            compliance.violations.get_or_insert_default();
        }
    }
}

fn conflict(key: &TagKey, claims: &Claims) -> Vec<Violation> {
    let values = claims
        .iter()
        .map(|(policy, _, value)| format!("{:?} from {}", value.as_ref(), policy.name()));
    let values = values.collect::<Vec<_>>().join(", ");
    let message = format!(
        "policies of one priority disagree on tag {:?} ({values}); give one a higher priority",
        key.as_ref()
    );
    let violation = |policy: &Policy| {
        policy
            .header
            .violation(Reason::PolicyConflict, key.as_ref(), message.clone())
    };
    claims
        .iter()
        .map(|(policy, ..)| violation(policy))
        .collect()
}
