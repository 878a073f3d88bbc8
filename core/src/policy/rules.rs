//! The policies as they bear on one object.

use std::collections::BTreeMap;

use super::{
    compile::Policy,
    compliance::{Compliance, Violation},
};
use crate::{
    condition::Reason,
    ledger::{Ledger, tags_from},
    string_map::StringMap,
    tags::{self, ResolvedTags, Source, TagKey, TagValue, Tags},
};

/// The policies as they bear on one object.
pub struct Rules<'a> {
    /// By rising priority.
    pub matching: Vec<&'a Policy>,
    all: &'a [Policy],
    namespace_labels: &'a StringMap,
}

/// Policies of one priority, each with the value that it gives a key.
type Claims<'a> = Vec<(&'a Policy, Source, TagValue)>;

impl<'a> Rules<'a> {
    pub fn new(all: &'a [Policy], namespace_labels: &'a StringMap, labels: &StringMap) -> Self {
        let mut matching: Vec<_> = all
            .iter()
            .filter(|p| p.covers(namespace_labels, labels))
            .collect();
        matching.sort_by_key(|policy| (policy.priority, &policy.name));
        Self {
            matching,
            all,
            namespace_labels,
        }
    }

    /// Merges the policies' tags with `layers`, and reports the ties that decide a value.
    pub fn merge(
        &self,
        mut layers: Vec<(Source, Tags)>,
        ledger: &Ledger,
    ) -> (ResolvedTags, Vec<Violation>) {
        // What a broken policy gave stays until it is mended or deleted.
        let broken = self.all.iter().filter(|policy| policy.problem.is_some());
        let sources = broken.flat_map(|policy| Source::of_policy(&policy.name));
        layers.extend(sources.map(|source| (source.clone(), tags_from(ledger, &source))));

        let mut ties = Vec::new();
        for (key, claims) in [false, true]
            .into_iter()
            .flat_map(|enforced| self.claims(enforced))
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
        let merged = tags::merge(layers);
        let decisive = ties
            .iter()
            .filter(|(key, source, _)| merged[key].source == *source);
        let conflicts = decisive
            .flat_map(|(key, _, claims)| conflict(key, claims))
            .collect();
        (merged, conflicts)
    }

    /// For each key, the claims of the highest priority.
    fn claims(&self, enforced: bool) -> BTreeMap<TagKey, Claims<'a>> {
        let mut claims = BTreeMap::<TagKey, Claims>::new();
        for &policy in &self.matching {
            for (key, tag) in policy.tags(enforced, self.namespace_labels) {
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
            .flat_map(|policy| policy.unmet(tags, self.namespace_labels))
            .collect()
    }

    pub fn requires(&self, key: &str) -> bool {
        self.required_keys().any(|required| required == key)
    }

    pub fn required_keys(&self) -> impl Iterator<Item = &str> {
        self.matching
            .iter()
            .flat_map(|policy| policy.required_keys())
    }

    /// Live tags that have lost their source but are required, so that their last values stay.
    pub fn outlasting(&self, ledger: &Ledger, has_a_source: impl Fn(&str) -> bool) -> ResolvedTags {
        let mut tags = ledger.tags.clone();
        tags.retain(|key, _| self.requires(key.as_ref()) && !has_a_source(key.as_ref()));
        tags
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
            .map(|policy| policy.violation(reason, "", message.to_owned()))
            .collect()
    }

    pub fn compliance(&self, violations: Option<Vec<Violation>>) -> Compliance {
        Compliance {
            matched: self
                .matching
                .iter()
                .map(|policy| policy.name.clone())
                .collect(),
            violations: violations.or(self.matching.is_empty().then(Vec::new)),
        }
    }
}

fn conflict(key: &TagKey, claims: &Claims) -> Vec<Violation> {
    let values = claims
        .iter()
        .map(|(policy, _, value)| format!("{:?} from {}", value.as_ref(), policy.name));
    let values = values.collect::<Vec<_>>().join(", ");
    let message = format!(
        "policies of one priority disagree on tag {:?} ({values}); give one a higher priority",
        key.as_ref()
    );
    let violation =
        |policy: &Policy| policy.violation(Reason::PolicyConflict, key.as_ref(), message.clone());
    claims
        .iter()
        .map(|(policy, ..)| violation(policy))
        .collect()
}
