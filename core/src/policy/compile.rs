//! One TagPolicy, parsed. A rule that is broken is left out, and the sound ones still apply.

use kube::{
    ResourceExt,
    core::{Selector, SelectorExt},
};
use wildmatch::WildMatch;

use super::compliance::Violation;
use crate::{
    api::{Coverage, OnViolation, RequiredTag, TagPolicy, schema, validate},
    condition::{ConditionValue, Reason},
    string_map::{StringMap, quoted},
    tags::{self, InvalidTag, MAX_TAGS, ResolvedTags, Source, TagKey, Tags},
};

/// The API server gives every namespace this label.
pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

#[derive(Debug, Clone, PartialEq)]
pub struct Policy {
    pub name: String,
    pub generation: Option<i64>,
    pub priority: i32,
    pub covers_all_services: bool,
    /// The first thing that is wrong with it.
    pub problem: Option<ConditionValue>,
    /// `None` when broken: it then selects nothing.
    namespace_selector: Option<Selector>,
    selector: Option<Selector>,
    defaults: Tags,
    enforced: Tags,
    from_labels: Vec<(TagKey, String)>,
    required: Vec<RequiredTag>,
    denied: Vec<WildMatch>,
    blocks: bool,
}

#[derive(Default)]
struct Problems(Option<ConditionValue>);

impl Problems {
    fn field<T>(&mut self, checked: Result<T, String>) -> Option<T> {
        self.note(checked.map_err(|problem| ConditionValue::no(Reason::InvalidSpec, problem)))
    }

    fn tag<T>(&mut self, field: &str, parsed: Result<T, InvalidTag>) -> Option<T> {
        self.note(
            parsed.map_err(|error| {
                ConditionValue::no(Reason::InvalidTag, format!("{field}: {error}"))
            }),
        )
    }

    fn note<T>(&mut self, result: Result<T, ConditionValue>) -> Option<T> {
        result.map_err(|problem| self.0.get_or_insert(problem)).ok()
    }

    fn tags(&mut self, field: &str, pairs: &StringMap) -> Tags {
        self.field(validate::at_most(field, pairs.len(), MAX_TAGS));
        pairs
            .iter()
            .filter_map(|(key, value)| self.tag(field, tags::parse_tag(key, value)))
            .collect()
    }
}

impl Policy {
    pub fn compile(policy: &TagPolicy) -> Self {
        let (spec, mut problems) = (&policy.spec, Problems::default());
        let is_readable = problems
            .field(validate::readable(&policy.metadata))
            .is_some();
        for (field, count) in [
            ("spec.fromNamespaceLabels", spec.from_namespace_labels.len()),
            ("spec.required", spec.required.len()),
            ("spec.deniedAnnotations", spec.denied_annotations.len()),
        ] {
            problems.field(validate::at_most(field, count, schema::MAX_RULES));
        }
        let from_labels = spec
            .from_namespace_labels
            .iter()
            .filter_map(|(key, label)| {
                let field = "spec.fromNamespaceLabels";
                problems.field(validate::qualified_name(field, label))?;
                Some((
                    problems.tag(field, TagKey::try_from(key.clone()))?,
                    label.clone(),
                ))
            });
        let from_labels = from_labels.collect();
        let required = spec.required.iter().filter(|rule| {
            let values = validate::at_most(
                "spec.required[].values",
                rule.values.len(),
                schema::MAX_ALLOWED_VALUES,
            );
            problems.field(values);
            problems
                .tag("spec.required", TagKey::try_from(rule.key.clone()))
                .is_some()
        });
        Self {
            name: policy.name_any(),
            generation: policy.metadata.generation,
            priority: spec.priority,
            covers_all_services: spec.services == Coverage::All,
            from_labels,
            required: required.cloned().collect(),
            namespace_selector: problems
                .field(validate::selector(
                    "spec.namespaceSelector",
                    &spec.namespace_selector,
                ))
                .filter(|_| is_readable),
            selector: problems.field(validate::selector("spec.selector", &spec.selector)),
            defaults: problems.tags("spec.defaults", &spec.defaults),
            enforced: problems.tags("spec.enforced", &spec.enforced),
            denied: spec
                .denied_annotations
                .iter()
                .map(|p| WildMatch::new_case_insensitive(p))
                .collect(),
            blocks: spec.on_violation == OnViolation::Block,
            problem: problems.0,
        }
    }

    pub fn covers(&self, namespace_labels: &StringMap, labels: &StringMap) -> bool {
        let selects = |selector: &Option<Selector>, labels| {
            selector.as_ref().is_some_and(|s| s.matches(labels))
        };
        selects(&self.namespace_selector, namespace_labels) && selects(&self.selector, labels)
    }

    pub fn excludes_namespace(&self, namespace_labels: &StringMap) -> bool {
        self.namespace_selector
            .as_ref()
            .is_some_and(|s| !s.matches(namespace_labels))
    }

    pub fn reads_namespace_labels(&self) -> bool {
        !self.from_labels.is_empty()
            || self
                .namespace_selector
                .as_ref()
                .is_some_and(|s| !s.selects_all())
    }

    /// Its enforced tags, or its defaults.
    pub fn tags(&self, enforced: bool, namespace_labels: &StringMap) -> ResolvedTags {
        let [defaults, labelled, fixed] = Source::of_policy(&self.name);
        if !enforced {
            return tags::merge(vec![(defaults, self.defaults.clone())]);
        }
        // Every label value is a legal tag value.
        let from_labels = self.from_labels.iter().filter_map(|(key, label)| {
            Some((
                key.clone(),
                namespace_labels.get(label)?.clone().try_into().ok()?,
            ))
        });
        tags::merge(vec![
            (labelled, from_labels.collect()),
            (fixed, self.enforced.clone()),
        ])
    }

    pub(super) fn required_keys(&self) -> impl Iterator<Item = &str> {
        self.required.iter().map(|rule| &*rule.key)
    }

    fn remedy(&self, key: &str, namespace_labels: &StringMap) -> String {
        let Some((_, label)) = self.from_labels.iter().find(|(it, _)| it.as_ref() == key) else {
            return "give it a value".to_owned();
        };
        let namespace = namespace_labels
            .get(NAMESPACE_NAME)
            .map_or("", String::as_str);
        format!("it comes from the label {label:?}, which namespace {namespace} lacks")
    }

    pub(super) fn unmet(
        &self,
        tags: &StringMap,
        namespace_labels: &StringMap,
    ) -> impl Iterator<Item = Violation> {
        self.required
            .iter()
            .filter_map(|RequiredTag { key, values }| {
                let name = &self.name;
                let (reason, message) = match tags.get(key) {
                    Some(value)
                        if values.contains(value) || (values.is_empty() && !value.is_empty()) =>
                    {
                        return None;
                    }
                    Some(value) if !value.is_empty() => (
                        Reason::ValueNotAllowed,
                        format!(
                            "tag {key:?} is {value:?}, and TagPolicy {name} allows only {}",
                            quoted(values)
                        ),
                    ),
                    _ => (
                        Reason::MissingRequiredTag,
                        format!(
                            "TagPolicy {name} requires tag {key:?}; {}",
                            self.remedy(key, namespace_labels)
                        ),
                    ),
                };
                Some(self.violation(reason, key, message))
            })
    }

    pub(super) fn denial(&self, annotation: &str) -> Option<Violation> {
        self.denied
            .iter()
            .any(|pattern| pattern.matches(annotation))
            .then(|| {
                let message = format!(
                    "TagPolicy {} denies annotation {annotation}; remove it",
                    self.name
                );
                self.violation(Reason::DeniedAnnotation, annotation, message)
            })
    }

    pub(super) fn violation(&self, reason: Reason, key: &str, message: String) -> Violation {
        Violation {
            policy: self.name.clone(),
            reason,
            key: key.to_owned(),
            message,
            blocks: self.blocks,
        }
    }
}
