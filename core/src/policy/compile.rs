//! Parses a TagPolicy into a [`Policy`], and decides which objects the policy covers. An invalid
//! rule is left out, and the first error is recorded in the [`PolicyHeader`], to be reported in the
//! policy's status. The valid rules still apply.

use kube::core::{Selector, SelectorExt};
use wildmatch::WildMatch;

use super::{
    annotations::CompiledAnnotations, finding::PolicyKind, header::PolicyHeader,
    requirement::Requirement,
};
use crate::{
    annotations::applies_to,
    api::{
        Coverage, FrontendKind, Mode, RequiredTag, TagDeletionPolicy, TagPolicy, schema, validate,
    },
    hash::short_hash,
    string_map::StringMap,
    subject::{NamespaceMeta, SelectableObject},
    tags::{self, MAX_TAGS, PolicyLink, ResolvedTags, Source, TagKey, TagValue, Tags, parse_tag},
};

/// A parsed and validated TagPolicy.
#[derive(Debug, Clone, PartialEq)]
pub struct Policy {
    pub header: PolicyHeader,
    pub mode: Mode,
    pub priority: i32,
    services: Coverage,
    /// The kinds in `spec.kinds`. This is empty if the spec lists none.
    kinds: Vec<FrontendKind>,
    /// The reference to this policy that is stored with each tag it sets. This is `None` for a
    /// policy that exists only in a file, and so has no UID.
    pub link: Option<PolicyLink>,
    selector: Option<Selector>,
    defaults: Tags,
    enforced: Tags,
    /// Each tag key, with the namespace label that supplies its value.
    from_labels: Vec<(TagKey, String)>,
    /// Each tag key, with the namespace annotation that supplies its value.
    pub(super) from_annotations: Vec<(TagKey, String)>,
    pub(super) required: Vec<Requirement>,
    /// The patterns in `spec.deniedAnnotations`.
    denied: Vec<WildMatch>,
    pub(super) annotations: CompiledAnnotations,
}

/// What a TagPolicy does with an object that it covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PolicyEffect {
    /// The policy only checks its `required` entries, and writes nothing.
    ChecksOnly,
    /// The policy also writes its tags and annotations.
    Writes,
}

/// Why a TagPolicy does not cover an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NotCoveredReason {
    /// `spec.kinds` does not list this kind.
    Kind(FrontendKind),
    /// The policy has `services: ManagedOnly`, and no IngressController manages the Service.
    ManagedOnly,
    /// The policy may not write to this kind of object, and requires nothing of it.
    NothingRequired,
    /// `spec.namespaceSelector` does not match.
    Namespace,
    /// `spec.selector` does not match.
    Labels,
}

impl Policy {
    pub fn compile(policy: &TagPolicy) -> Self {
        let spec = &policy.spec;
        let mut header = PolicyHeader::new(
            PolicyKind::TagPolicy,
            &policy.metadata,
            &spec.namespace_selector,
            spec.on_violation,
        );
        for (field, count) in [
            ("spec.required", spec.required.len()),
            ("spec.deniedAnnotations", spec.denied_annotations.len()),
        ] {
            header.field(validate::at_most(field, count, schema::MAX_RULES));
        }
        let required = spec.required.iter().take(schema::MAX_RULES);
        Self {
            link: link_to(policy),
            mode: spec.mode,
            priority: spec.priority,
            services: spec.services,
            kinds: spec.kinds.clone(),
            from_labels: copied_keys(
                &mut header,
                "spec.fromNamespaceLabels",
                &spec.from_namespace_labels,
            ),
            from_annotations: copied_keys(
                &mut header,
                "spec.fromNamespaceAnnotations",
                &spec.from_namespace_annotations,
            ),
            required: required
                .filter_map(|rule| Requirement::compile(rule, &mut header))
                .collect(),
            selector: header.field(validate::selector("spec.selector", &spec.selector)),
            defaults: parsed_tags(&mut header, "spec.defaults", &spec.defaults),
            enforced: parsed_tags(&mut header, "spec.enforced", &spec.enforced),
            denied: spec
                .denied_annotations
                .iter()
                .map(|it| WildMatch::new_case_insensitive(it))
                .collect(),
            annotations: CompiledAnnotations::compile(
                &mut header,
                &spec.annotations.clone().unwrap_or_default(),
            ),
            header,
        }
    }

    pub fn name(&self) -> &str {
        &self.header.id.name
    }

    /// Returns what the policy does with the object, or why the policy does not cover the object.
    pub fn reach(&self, object: &SelectableObject) -> Result<PolicyEffect, NotCoveredReason> {
        let reach = self.reach_by_kind(object.kind)?;
        match &self.selector {
            _ if !self.header.covers_namespace(&object.namespace) => {
                Err(NotCoveredReason::Namespace)
            }
            Some(selector) if selector.matches(&object.labels) => Ok(reach),
            _ => Err(NotCoveredReason::Labels),
        }
    }

    /// Returns what the policy does with objects of this kind, ignoring its selectors. `kind` is
    /// `None` for an IngressController.
    pub fn reach_by_kind(
        &self,
        kind: Option<FrontendKind>,
    ) -> Result<PolicyEffect, NotCoveredReason> {
        // In `spec.kinds`, an IngressController counts as a Service.
        let listed = kind.unwrap_or(FrontendKind::Service);
        if !self.kinds.is_empty() && !self.kinds.contains(&listed) {
            return Err(NotCoveredReason::Kind(listed));
        }
        let mut required_annotations = self.annotations.required.iter();
        match (kind, self.services) {
            (None, _) | (Some(FrontendKind::Service), Coverage::All) => Ok(PolicyEffect::Writes),
            (Some(FrontendKind::Service), Coverage::ManagedOnly) => {
                Err(NotCoveredReason::ManagedOnly)
            }
            (Some(FrontendKind::Ingress | FrontendKind::Gateway), _) if !self.kinds.is_empty() => {
                Ok(PolicyEffect::Writes)
            }
            _ if self.required.is_empty()
                && !required_annotations.any(|it| applies_to(&it.rule.key, listed)) =>
            {
                Err(NotCoveredReason::NothingRequired)
            }
            _ => Ok(PolicyEffect::ChecksOnly),
        }
    }

    /// Explains why the policy does not cover the object. Returns `None` if the policy covers it.
    pub fn why_not(&self, object: &SelectableObject) -> Option<String> {
        Some(match self.reach(object).err()? {
            NotCoveredReason::Kind(kind) => format!("its spec.kinds does not list {kind}"),
            NotCoveredReason::ManagedOnly => "it has services: ManagedOnly".to_owned(),
            NotCoveredReason::NothingRequired => {
                "its spec.services and spec.kinds do not let it write to this object, and it requires no tag or annotation"
                    .to_owned()
            }
            NotCoveredReason::Namespace => self.header.why_not(&object.namespace)?,
            NotCoveredReason::Labels => "its selector does not match the labels".to_owned(),
        })
    }

    pub(super) fn copies_from_namespace(&self) -> bool {
        !self.from_labels.is_empty() || !self.from_annotations.is_empty()
    }

    pub(super) fn default_tags(&self) -> ResolvedTags {
        tags::merge(vec![(
            Source::Defaults(self.name().to_owned()),
            self.defaults.clone(),
        )])
    }

    /// Returns the tags in `spec.enforced` and the tags that are copied from the namespace. If a
    /// copied value is not a valid tag value, the tag keeps its value from `previous`, the tags
    /// that the object already has.
    pub(super) fn enforced_tags(
        &self,
        namespace: &NamespaceMeta,
        previous: &ResolvedTags,
    ) -> ResolvedTags {
        let [_, label_source, annotation_source, enforced_source] = Source::of_policy(self.name());
        let copy = |keys: &[(TagKey, String)], from: &StringMap, source: Source| {
            let last = tags::given_by(previous, &source);
            let value = |key: &TagKey, name| {
                let parsed = TagValue::try_from(from.get(name)?.clone());
                parsed.ok().or_else(|| last.get(key).cloned())
            };
            let copied = keys
                .iter()
                .filter_map(|(key, name)| Some((key.clone(), value(key, name)?)));
            (source, copied.collect())
        };
        tags::merge(vec![
            copy(&self.from_labels, &namespace.labels, label_source),
            copy(
                &self.from_annotations,
                &namespace.annotations,
                annotation_source,
            ),
            (enforced_source, self.enforced.clone()),
        ])
    }

    /// Returns every tag key that the policy sets or checks.
    pub fn keys(&self) -> impl Iterator<Item = &str> + Clone {
        self.set_keys()
            .chain(self.required.iter().map(|it| &*it.rule.key))
    }

    fn set_keys(&self) -> impl Iterator<Item = &str> + Clone {
        let copied = self.from_labels.iter().chain(&self.from_annotations);
        let fixed = self.defaults.keys().chain(self.enforced.keys());
        fixed.chain(copied.map(|(key, _)| key)).map(AsRef::as_ref)
    }

    /// Whether the policy gives the key a value, either directly or by copying from a namespace.
    pub(super) fn sets(&self, key: &str) -> bool {
        self.set_keys().any(|it| it == key)
    }

    pub(super) fn requires(&self, key: &str) -> bool {
        self.requirements().any(|it| it.key == key && !it.optional)
    }

    /// Whether the policy is invalid or in `mode: Audit`. The tags that such a policy has already
    /// written are left unchanged.
    pub(super) fn is_halted(&self) -> bool {
        self.header.problem.is_some() || self.mode == Mode::Audit
    }

    pub(super) fn requirements(&self) -> impl Iterator<Item = &RequiredTag> {
        self.required.iter().map(|it| &it.rule)
    }

    /// If the tag is copied from a label or annotation that the namespace lacks, returns a
    /// description of that label or annotation, such as `label "team"`.
    pub(super) fn absent_source(&self, key: &str, namespace: &NamespaceMeta) -> Option<String> {
        let sources = [
            ("label", &self.from_labels, &namespace.labels),
            ("annotation", &self.from_annotations, &namespace.annotations),
        ];
        sources.iter().find_map(|(kind, keys, present)| {
            let (_, name) = keys.iter().find(|(it, _)| it.as_ref() == key)?;
            (!present.contains_key(name)).then(|| format!("{kind} {name:?}"))
        })
    }

    pub(super) fn denies(&self, annotation: &str) -> bool {
        self.denied.iter().any(|it| it.matches(annotation))
    }
}

/// Returns the reference to the policy that is stored in a ledger, the annotation that records what
/// lbsteward wrote. Returns `None` if the policy has no UID.
pub fn link_to(policy: &TagPolicy) -> Option<PolicyLink> {
    let created = policy.metadata.creation_timestamp.as_ref().map(|it| it.0);
    Some(PolicyLink {
        id: short_hash(policy.metadata.uid.as_ref()?),
        deletes_since: created.filter(|_| policy.spec.deletion_policy == TagDeletionPolicy::Delete),
    })
}

fn parsed_tags(header: &mut PolicyHeader, field: &str, tags: &StringMap) -> Tags {
    header.field(validate::at_most(field, tags.len(), MAX_TAGS));
    tags.iter()
        .filter_map(|(key, value)| header.tag(field, parse_tag(key, value)))
        .collect()
}

/// Parses a map from tag keys to the namespace labels or annotations that supply their values.
fn copied_keys(header: &mut PolicyHeader, field: &str, keys: &StringMap) -> Vec<(TagKey, String)> {
    header.field(validate::at_most(field, keys.len(), schema::MAX_RULES));
    let parse = |(key, name): (&String, &String)| {
        header.field(validate::qualified_name(field, name))?;
        Some((
            header.tag(field, TagKey::try_from(key.clone()))?,
            name.clone(),
        ))
    };
    keys.iter().filter_map(parse).collect()
}
