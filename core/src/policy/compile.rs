//! One TagPolicy, parsed. A rule that is broken is left out, and the sound ones still apply.

use kube::core::{Selector, SelectorExt};
use wildmatch::WildMatch;

use super::{
    compliance::{PolicyKind, Violation},
    header::Header,
    namespace::NamespaceMeta,
    requirement::Requirement,
};
use crate::{
    api::{
        Coverage, FrontendKind, Mode, RequiredTag, TagDeletionPolicy, TagPolicy, schema, validate,
    },
    condition::Reason,
    hash::short_hash,
    ledger::{Ledger, tags_from},
    string_map::StringMap,
    tags::{self, MAX_TAGS, PolicyLink, ResolvedTags, Source, TagKey, TagValue, Tags, parse_tag},
};

#[derive(Debug, Clone, PartialEq)]
pub struct Policy {
    pub header: Header,
    pub mode: Mode,
    pub priority: i32,
    pub covers_all_services: bool,
    /// `None` for a policy that is only in a file.
    pub link: Option<PolicyLink>,
    selector: Option<Selector>,
    defaults: Tags,
    enforced: Tags,
    from_labels: Vec<(TagKey, String)>,
    from_annotations: Vec<(TagKey, String)>,
    required: Vec<Requirement>,
    denied: Vec<WildMatch>,
}

impl Policy {
    pub fn compile(policy: &TagPolicy) -> Self {
        let spec = &policy.spec;
        let mut header = Header::new(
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
        header.kinds = if spec.kinds.is_empty() {
            vec![FrontendKind::Service]
        } else {
            spec.kinds.clone()
        };
        let required = spec.required.iter().take(schema::MAX_RULES);
        Self {
            link: link_to(policy),
            mode: spec.mode,
            priority: spec.priority,
            covers_all_services: spec.services == Coverage::All,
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
            header,
        }
    }

    pub fn name(&self) -> &str {
        &self.header.id.name
    }

    pub fn covers(
        &self,
        kind: FrontendKind,
        namespace: &NamespaceMeta,
        labels: &StringMap,
    ) -> bool {
        self.header.kinds.contains(&kind)
            && self.header.covers_namespace(namespace)
            && self.selector.as_ref().is_some_and(|it| it.matches(labels))
    }

    /// Why it does not cover such an object.
    pub fn why_not(
        &self,
        kind: FrontendKind,
        namespace: &NamespaceMeta,
        labels: &StringMap,
    ) -> Option<String> {
        if !self.header.kinds.contains(&kind) {
            return Some(format!("its kinds lack {kind}"));
        }
        let unselected = || {
            (!self.covers(kind, namespace, labels))
                .then(|| "its selector does not match the labels".to_owned())
        };
        self.header.why_not(namespace).or_else(unselected)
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

    /// An annotation whose value no tag can have leaves the tag as `ledger` has it.
    pub(super) fn enforced_tags(&self, namespace: &NamespaceMeta, ledger: &Ledger) -> ResolvedTags {
        let [_, labelled, annotated, fixed] = Source::of_policy(self.name());
        let copy = |keys: &[(TagKey, String)], from: &StringMap, source: Source| {
            let last = tags_from(ledger, &source);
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
            copy(&self.from_labels, &namespace.labels, labelled),
            copy(&self.from_annotations, &namespace.annotations, annotated),
            (fixed, self.enforced.clone()),
        ])
    }

    /// Every key that it sets or judges.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.set_keys()
            .chain(self.required.iter().map(|it| &*it.rule.key))
    }

    fn set_keys(&self) -> impl Iterator<Item = &str> {
        let copied = self.from_labels.iter().chain(&self.from_annotations);
        let fixed = self.defaults.keys().chain(self.enforced.keys());
        fixed.chain(copied.map(|(key, _)| key)).map(AsRef::as_ref)
    }

    /// Whether its spec gives the key a value, or says where in a namespace to find one.
    pub(super) fn sets(&self, key: &str) -> bool {
        self.set_keys().any(|it| it == key)
    }

    pub(super) fn requires(&self, key: &str) -> bool {
        self.requirements().any(|it| it.key == key && !it.optional)
    }

    /// A policy that is broken or only audits changes none of the tags that it has written.
    pub(super) fn is_halted(&self) -> bool {
        self.header.problem.is_some() || self.mode == Mode::Audit
    }

    pub(super) fn requirements(&self) -> impl Iterator<Item = &RequiredTag> {
        self.required.iter().map(|it| &it.rule)
    }

    fn remedy(&self, key: &str, namespace: &NamespaceMeta) -> String {
        let sources = [
            ("label", &self.from_labels),
            ("annotation", &self.from_annotations),
        ];
        let source = sources.iter().find_map(|(kind, keys)| {
            let (_, name) = keys.iter().find(|(it, _)| it.as_ref() == key)?;
            Some(format!(
                "it comes from the {kind} {name:?}, which namespace {} lacks",
                namespace.name()
            ))
        });
        source.unwrap_or("give it a value".to_owned())
    }

    pub(super) fn unmet(&self, tags: &StringMap, namespace: &NamespaceMeta) -> Vec<Violation> {
        let unusable = self.from_annotations.iter().filter_map(|(key, name)| {
            let error = parse_tag(key.as_ref(), namespace.annotations.get(name)?).err()?;
            let message = format!(
                "{} copies annotation {name:?} of namespace {}, which cannot be {error}",
                self.header.id,
                namespace.name()
            );
            Some(
                self.header
                    .violation(Reason::InvalidTag, key.as_ref(), message),
            )
        });
        let mut unmet: Vec<Violation> = unusable.collect();
        for requirement in &self.required {
            let key = &requirement.rule.key;
            if !unmet
                .iter()
                .any(|it| it.key == *key && it.reason == Reason::InvalidTag)
            {
                unmet.extend(requirement.check(tags, &self.header, || self.remedy(key, namespace)));
            }
        }
        unmet
    }

    pub(super) fn denial(&self, annotation: &str) -> Option<Violation> {
        self.denied
            .iter()
            .any(|pattern| pattern.matches(annotation))
            .then(|| {
                let message = format!(
                    "{} denies annotation {annotation}; remove it",
                    self.header.id
                );
                self.header
                    .violation(Reason::DeniedAnnotation, annotation, message)
            })
    }
}

/// What a ledger remembers of the policy.
pub fn link_to(policy: &TagPolicy) -> Option<PolicyLink> {
    let created = policy.metadata.creation_timestamp.as_ref().map(|it| it.0);
    Some(PolicyLink {
        id: short_hash(policy.metadata.uid.as_ref()?),
        deletes_since: created.filter(|_| policy.spec.deletion_policy == TagDeletionPolicy::Delete),
    })
}

fn parsed_tags(header: &mut Header, field: &str, tags: &StringMap) -> Tags {
    header.field(validate::at_most(field, tags.len(), MAX_TAGS));
    tags.iter()
        .filter_map(|(key, value)| header.tag(field, parse_tag(key, value)))
        .collect()
}

/// Each tag key, with the key on the namespace that gives its value.
fn copied_keys(header: &mut Header, field: &str, keys: &StringMap) -> Vec<(TagKey, String)> {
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
