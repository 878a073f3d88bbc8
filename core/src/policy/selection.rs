//! Finds the policies that cover one object, and merges the tags and annotations that they set. If
//! several TagPolicies set the same key, the one with the highest priority wins.

use std::collections::BTreeMap;

use super::{
    compile::{Policy, PolicyEffect},
    entry::{EntryKey, ResolvedValues},
    exposure::CompiledExposurePolicy,
    finding::PolicyId,
    set::Policies,
};
use crate::{
    api::Mode,
    subject::{Identity, NamespaceMeta},
    tags::{self, PolicyLink, Source, SourcedValue},
};

/// The policies that cover one object, grouped by what they do with it.
pub struct Selection<'a> {
    /// The TagPolicies that write to the object, from the lowest priority to the highest.
    pub writing: Vec<&'a Policy>,
    /// The TagPolicies that only check their `required` entries on the object.
    checking: Vec<&'a Policy>,
    /// The TagPolicies in `mode: Audit`.
    pub auditing: Vec<&'a Policy>,
    pub(super) exposure: Vec<&'a CompiledExposurePolicy>,
    pub identity: &'a Identity,
    /// All policies of the cluster, including those that do not cover the object.
    pub(super) policies: &'a Policies,
    /// The namespace whose labels and annotations the policies copy into tags.
    pub(super) namespace: &'a NamespaceMeta,
}

/// The policies of equal priority that set one key, each with the value that it sets.
type Candidates<'a, K> = Vec<(&'a Policy, SourcedValue<<K as EntryKey>::Value>)>;

impl<'a> Selection<'a> {
    pub fn new(policies: &'a Policies, identity: &'a Identity) -> Self {
        let covers = |it: &&CompiledExposurePolicy| {
            let mut namespaces = identity.exposure_namespaces();
            namespaces.any(|namespace| it.header.covers_namespace(namespace))
        };
        // If any TagPolicy writes to the Gateway of a Service, values are copied from the Gateway's
        // namespace, and not from the Service's.
        let gateway = identity.gateway.as_ref().filter(|gateway| {
            (policies.tags.iter()).any(|it| it.reach(gateway) == Ok(PolicyEffect::Writes))
        });
        let mut selection = Self {
            writing: Vec::new(),
            checking: Vec::new(),
            auditing: Vec::new(),
            exposure: policies.exposure.iter().filter(covers).collect(),
            identity,
            policies,
            namespace: &gateway.unwrap_or(&identity.object).namespace,
        };
        for policy in &policies.tags {
            match identity.objects().flat_map(|it| policy.reach(it)).max() {
                None => {}
                Some(_) if policy.mode == Mode::Audit => selection.auditing.push(policy),
                Some(PolicyEffect::Writes) => selection.writing.push(policy),
                Some(PolicyEffect::ChecksOnly) => selection.checking.push(policy),
            }
        }
        selection
            .writing
            .sort_by_key(|&it| (it.priority, it.name()));
        selection
    }

    /// Returns the ids of all policies that cover the object, including those in `mode: Audit`.
    pub fn ids(&self) -> Vec<PolicyId> {
        let tags = self.in_force().chain(self.auditing.iter().copied());
        let headers = (self.exposure.iter().map(|it| &it.header)).chain(tags.map(|it| &it.header));
        headers.map(|it| it.id.clone()).collect()
    }

    /// Returns the TagPolicies that cover the object and are not in `mode: Audit`.
    pub fn in_force(&self) -> impl Iterator<Item = &'a Policy> {
        self.writing.iter().chain(&self.checking).copied()
    }

    /// Whether an ExposurePolicy requires a load balancer setting, such as access logs.
    pub fn requires_settings(&self) -> bool {
        self.exposure.iter().any(|it| it.requires_settings())
    }

    /// Whether an ExposurePolicy sets a minimum TLS version.
    pub fn checks_tls(&self) -> bool {
        self.exposure.iter().any(|it| it.checks_tls())
    }

    pub fn has_tag_policy(&self) -> bool {
        self.in_force().next().is_some() || !self.auditing.is_empty()
    }

    /// Whether the policy writes to the object, as opposed to only checking it.
    pub(super) fn writes(&self, policy: &Policy) -> bool {
        self.writing.iter().any(|it| it.name() == policy.name())
    }

    /// Merges the policies' tags or annotations with `layers`, which are the values from other
    /// sources. `previous` holds the values that the object already has.
    pub fn merge<K: EntryKey>(
        &self,
        mut layers: Vec<(Source, BTreeMap<K, K::Value>)>,
        previous: &ResolvedValues<K>,
    ) -> ResolvedValues<K> {
        // While a policy is invalid or in `mode: Audit`, the values that it set earlier stay.
        let halted = self.policies.tags.iter().filter(|it| it.is_halted());
        let sources = halted.flat_map(|policy| Source::of_policy(policy.name()));
        layers.extend(sources.map(|source| (source.clone(), tags::given_by(previous, &source))));
        for (key, candidates) in self.candidates(previous) {
            // In a tie, the value that the object already has wins, so a new policy of the same
            // priority does not change a live tag. Otherwise the first policy by name wins.
            let live = previous.get(&key).map(|tag| &tag.value);
            let winner = candidates.iter().find(|(_, it)| Some(&it.value) == live);
            let (_, SourcedValue { value, source, .. }) = winner.unwrap_or(&candidates[0]).clone();
            layers.push((source, BTreeMap::from([(key, value)])));
        }
        let mut merged = tags::merge(layers);
        // Link each value to the policy whose deletion will decide whether the value is removed.
        for (key, tag) in &mut merged {
            let before = previous
                .get(key)
                .and_then(|it| Some((it, self.latest(it.policy.as_ref()?))));
            tag.policy = match (
                self.source_of(tag)
                    .filter(|it| K::is_set_by(it, key.as_ref())),
                before,
            ) {
                // A policy with `deletionPolicy: Delete` takes over a tag from an old policy.
                // Without the new policy, the tag would be retained. Keep the link to the old
                // policy, so that deleting the new policy does not remove the tag.
                (
                    Some(Policy {
                        link: Some(new), ..
                    }),
                    Some((_, old)),
                ) if new.deletes_since.is_some()
                    && new.id != old.id
                    && self.outlives_policy::<K>(key.as_ref(), Some(&old)) =>
                {
                    Some(old)
                }
                (Some(policy), _) => policy.link.clone(),
                // No policy sets the key at present, for example because its rule became invalid.
                // Keep the link if the value is still attributed to the same policy and field.
                (None, before) => before
                    .filter(|(it, _)| it.source == tag.source && tag.source.policy_name().is_some())
                    .map(|(_, link)| link),
            };
        }
        merged
    }

    /// Returns, for each key, the policies with the highest priority that set it. Defaults and
    /// enforced values are ranked separately, so a key can appear twice. The entries for defaults
    /// come first.
    pub(super) fn candidates<K: EntryKey>(
        &self,
        previous: &ResolvedValues<K>,
    ) -> Vec<(K, Candidates<'a, K>)> {
        let highest_priority = |tags_of: &dyn Fn(&Policy) -> ResolvedValues<K>| {
            let mut candidates = BTreeMap::<K, Candidates<K>>::new();
            for &policy in &self.writing {
                for (key, tag) in tags_of(policy) {
                    let rivals = candidates.entry(key).or_default();
                    rivals.retain(|(rival, _)| rival.priority == policy.priority);
                    rivals.push((policy, tag));
                }
            }
            candidates
        };
        let enforced = highest_priority(&|policy| {
            K::enforced(policy, self.identity, self.namespace, previous)
        });
        highest_priority(&|policy| K::defaults(policy, self.identity))
            .into_iter()
            .chain(enforced)
            .collect()
    }

    /// Returns the latest known version of a stored reference to a policy. The policy's
    /// `deletionPolicy` may have changed since the reference was stored.
    pub fn latest(&self, link: &PolicyLink) -> PolicyLink {
        let live = self.linked(link).and_then(|it| it.link.as_ref());
        let deleted = || self.policies.deletions.seen.get(&link.id);
        live.or_else(deleted).unwrap_or(link).clone()
    }

    /// Returns the policy that `link` refers to, if that policy still exists.
    pub(super) fn linked(&self, link: &PolicyLink) -> Option<&'a Policy> {
        let mut policies = self.policies.tags.iter();
        policies.find(|policy| policy.link.as_ref().is_some_and(|it| it.id == link.id))
    }

    /// Returns the policy that the value comes from, if any.
    pub(super) fn source_of<V>(&self, tag: &SourcedValue<V>) -> Option<&'a Policy> {
        let name = tag.source.policy_name()?;
        self.policies.tags.iter().find(|it| it.name() == name)
    }

    /// Whether a policy that writes to the object requires the tag. lbsteward never removes such a
    /// tag.
    pub fn requires(&self, key: &str) -> bool {
        self.writing.iter().any(|it| it.requires(key))
    }

    /// Returns the keys in the policies' `annotations.required`, including the optional ones.
    pub fn checked_annotation_keys(&self) -> impl Iterator<Item = &'a str> {
        let policies = self.in_force().chain(self.auditing.iter().copied());
        policies
            .flat_map(|it| &it.annotations.required)
            .map(|it| &*it.rule.key)
    }

    /// Whether a policy that writes to the object denies the annotation. lbsteward never writes
    /// such an annotation.
    pub fn denies(&self, annotation: &str) -> bool {
        self.writing.iter().any(|it| it.denies(annotation))
    }

    /// Returns the tag keys whose values must be read from the cloud to evaluate the policies.
    pub fn checked_keys(&self) -> impl Iterator<Item = &'a str> {
        let required = self
            .checking
            .iter()
            .flat_map(|it| it.requirements().map(|it| &*it.key));
        let all = self.writing.iter().chain(&self.auditing);
        all.flat_map(|it| it.keys()).chain(required)
    }
}
