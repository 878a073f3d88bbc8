//! Parses `spec.annotations` of a TagPolicy. An invalid entry is left out, and the first error is
//! recorded in the [`PolicyHeader`], to be reported in the policy's status. The valid entries
//! still apply.

use std::collections::BTreeMap;

use super::{header::PolicyHeader, requirement::Requirement};
use crate::{
    annotations::AnnotationSlot,
    api::{AnnotationRules, schema, validate},
    platform::writable::{check_key, check_value},
    string_map::StringMap,
};

/// The annotations that one TagPolicy sets or requires.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CompiledAnnotations {
    pub defaults: BTreeMap<AnnotationSlot, String>,
    pub enforced: BTreeMap<AnnotationSlot, String>,
    pub required: Vec<Requirement>,
}

impl CompiledAnnotations {
    pub fn compile(header: &mut PolicyHeader, rules: &AnnotationRules) -> Self {
        let field = "spec.annotations.required";
        header.field(validate::at_most(
            field,
            rules.required.len(),
            schema::MAX_RULES,
        ));
        let defaults = slots(header, "spec.annotations.defaults", &rules.defaults);
        let enforced = slots(header, "spec.annotations.enforced", &rules.enforced);
        let required = rules
            .required
            .iter()
            .take(schema::MAX_RULES)
            .filter_map(|rule| {
                header.field(valid_key(field, &rule.key))?;
                Some(Requirement::unchecked(field, rule.clone().into(), header))
            });
        Self {
            defaults,
            enforced,
            required: required.collect(),
        }
    }

    /// Returns each annotation, or attribute inside an annotation, that the policy sets.
    pub fn slots(&self) -> impl Iterator<Item = &AnnotationSlot> {
        self.defaults.keys().chain(self.enforced.keys())
    }

    /// Whether the policy requires the annotation. `key` may have the form `annotation#attribute`,
    /// as the key of an [`AnnotationSlot`] does, and the attribute is then ignored.
    pub fn requires(&self, key: &str) -> bool {
        let annotation = key.split('#').next();
        self.required
            .iter()
            .any(|it| Some(&*it.rule.key) == annotation && !it.rule.optional)
    }
}

fn valid_key(field: &str, key: &str) -> validate::ValidationResult {
    // This is the check for label keys. Pass the key in lower case, because the prefix of an
    // annotation key may contain capitals.
    validate::qualified_name(field, &key.to_ascii_lowercase())?;
    check_key(key).map_err(|why| format!("{field}: {key:?} {why}"))
}

/// Returns the valid entries of `annotations`. An annotation that holds a list of attributes is
/// split into one entry for each attribute.
fn slots(
    header: &mut PolicyHeader,
    field: &str,
    annotations: &StringMap,
) -> BTreeMap<AnnotationSlot, String> {
    header.field(validate::at_most(
        field,
        annotations.len(),
        schema::MAX_RULES,
    ));
    let mut bytes_left = schema::MAX_POLICY_ANNOTATION_BYTES;
    let mut parse = |(key, value): (&String, &String)| {
        valid_key(field, key)?;
        bytes_left = bytes_left
            .checked_sub(key.len() + value.len())
            .ok_or_else(|| {
                format!(
                    "{field} has more than the limit of {} bytes",
                    schema::MAX_POLICY_ANNOTATION_BYTES
                )
            })?;
        let slots = check_value(key, value).and_then(|()| AnnotationSlot::parse(key, value));
        slots.map_err(|why| format!("{field}: {key:?}: {why}"))
    };
    let parsed = annotations
        .iter()
        .take(schema::MAX_RULES)
        .filter_map(|it| header.field(parse(it)));
    parsed.flatten().collect()
}
