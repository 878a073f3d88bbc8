//! Parses one entry of a TagPolicy's `required` list, and checks values against it. An entry gives
//! the key of a tag or annotation, and may restrict the value with a list, a regular expression or
//! both.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use regex::{Regex, RegexBuilder};

use super::header::PolicyHeader;
use crate::{
    api::{RequiredTag, schema, validate},
    string_map::quoted,
    tags::{TagKey, parse_tag},
};

/// The size limit of a compiled pattern. For comparison, a single `\w` compiles to about 50 KiB,
/// because it matches every Unicode letter.
const MAX_COMPILED_MIB: usize = 2;

/// One entry of `required`, with its pattern compiled.
#[derive(Debug, Clone)]
pub struct Requirement {
    pub rule: RequiredTag,
    /// The compiled pattern. This is `None` if the entry has no pattern or an invalid one.
    regex: Option<Arc<Regex>>,
}

impl PartialEq for Requirement {
    fn eq(&self, other: &Self) -> bool {
        self.rule == other.rule
    }
}

impl Requirement {
    /// Parses an entry that requires a tag. Returns `None` if the key is not a valid tag key.
    pub fn compile(rule: &RequiredTag, header: &mut PolicyHeader) -> Option<Self> {
        header.tag("spec.required", TagKey::try_from(rule.key.clone()))?;
        for value in &rule.values {
            header.tag(
                &format!("spec.required: no tag can have the allowed value {value:?}"),
                parse_tag(&rule.key, value),
            );
        }
        Some(Self::unchecked("spec.required", rule.clone(), header))
    }

    /// Parses an entry without checking that its key and values are valid for a tag, so it also
    /// suits an annotation. `field` is the path of the list in the spec, for error messages.
    pub fn unchecked(field: &str, rule: RequiredTag, header: &mut PolicyHeader) -> Self {
        let values = format!("{field}[].values");
        header.field(validate::at_most(
            &values,
            rule.values.len(),
            schema::MAX_ALLOWED_VALUES,
        ));
        let regex = rule.pattern.as_ref().and_then(|pattern| {
            let describe = |problem| format!("{field}: the pattern of {:?} {problem}", rule.key);
            header.field(cached_regex(pattern).map_err(describe))
        });
        Self { rule, regex }
    }

    /// Describes the allowed values, for use in a message.
    pub fn allowed(&self) -> String {
        let listed = (!self.rule.values.is_empty()).then(|| quoted(&self.rule.values));
        let matching = self
            .rule
            .pattern
            .iter()
            .map(|it| format!("what matches {it:?}"));
        Vec::from_iter(listed.into_iter().chain(matching)).join(" and ")
    }

    /// Whether the entry has a pattern that could not be compiled.
    pub fn is_broken(&self) -> bool {
        self.rule.pattern.is_some() && self.regex.is_none()
    }

    /// Whether the value is in the list or matches the pattern. An entry that has neither allows
    /// any value, except that the value may be empty only if the entry is optional.
    pub fn allows(&self, value: &String) -> bool {
        let RequiredTag {
            values,
            pattern,
            optional,
            ..
        } = &self.rule;
        if values.is_empty() && pattern.is_none() {
            return *optional || !value.is_empty();
        }
        values.contains(value) || self.regex.as_ref().is_some_and(|it| it.is_match(value))
    }
}

/// Returns the compiled pattern, and reuses it if a policy already holds it. The cache matters
/// because a change to one policy causes all policies to be parsed again.
fn cached_regex(pattern: &str) -> Result<Arc<Regex>, String> {
    static IN_USE: Mutex<BTreeMap<String, Weak<Regex>>> = Mutex::new(BTreeMap::new());
    let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(regex) = in_use.get(pattern).and_then(Weak::upgrade) {
        return Ok(regex);
    }
    let regex = Arc::new(compile_anchored(pattern)?);
    in_use.retain(|_, it| it.strong_count() > 0);
    in_use.insert(pattern.to_owned(), Arc::downgrade(&regex));
    Ok(regex)
}

/// Compiles a pattern so that it must match a whole value. The regex crate does not backtrack, so
/// matching takes time linear in the length of the value.
fn compile_anchored(pattern: &str) -> Result<Regex, String> {
    let length = pattern.chars().count();
    validate::require(length <= schema::MAX_PATTERN, || {
        format!(
            "has {length} characters, and the limit is {}",
            schema::MAX_PATTERN
        )
    })?;
    let build = |text: &str| {
        RegexBuilder::new(text)
            .size_limit(MAX_COMPILED_MIB << 20)
            .build()
    };
    // Compile the bare pattern first, to reject a pattern such as `a)|(b`. That pattern would
    // become the valid `^(?:a)|(b)$`, which also matches a part of a value.
    let anchored = build(pattern).and_then(|_| build(&format!("^(?:{pattern})$")));
    anchored.map_err(|error| match error {
        regex::Error::CompiledTooBig(_) => format!("compiles to more than the limit of {MAX_COMPILED_MIB} MiB; use fewer repetitions, or write [a-z0-9] for \\w"),
        other => {
            let text = other.to_string();
            format!("is not a valid regular expression ({})", text.lines().last().unwrap_or_default().trim_start_matches("error: "))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_compiled_once_and_freed_with_its_last_policy() {
        let [first, second] = ["shared-[0-9]+"; 2].map(|it| cached_regex(it).unwrap());
        assert!(Arc::ptr_eq(&first, &second));
        let weak = Arc::downgrade(&first);
        drop((first, second));
        assert!(weak.upgrade().is_none());
    }
}
