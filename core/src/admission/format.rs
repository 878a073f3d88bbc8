//! Helpers that format the rules for the admission policy. The rules are annotations whose values
//! are lines of words separated by spaces, as `mod.rs` describes.

use std::collections::BTreeMap;

use kube::{ResourceExt, core::DynamicObject};

use crate::frontend::{ObjectKind, Objects};

pub const PREFIX: &str = "admission.lbsteward.io/";

pub fn key(name: &str) -> String {
    format!("{PREFIX}{name}")
}

/// Joins the lines in sorted order, so that every replica of the operator writes the same text.
pub fn lines(lines: impl Iterator<Item = String>) -> String {
    let mut lines: Vec<_> = lines.collect();
    lines.sort();
    lines.join("\n")
}

/// Turns `text` into one word, by replacing the format's separators and its wildcard with `?`.
///
/// A valid name or label value contains neither those characters nor `?`. So the replacement only
/// affects text that could not match any name or label, and the result cannot match one either.
pub fn word(text: &str) -> String {
    text.replace([' ', '\n', ',', '*'], "?")
}

/// Returns a line `NAMESPACE/NAME WORDS` for each LoadBalancerConfiguration. `words` supplies the
/// end of the line, or returns `None` to leave the configuration out.
///
/// If the list exceeds `max_bytes`, the namespaces that take the most space lose their lines. Each
/// of those namespaces gets a single line instead: `NAMESPACE/*`, followed by the value of
/// `unlisted`.
pub fn configuration_list(
    objects: &Objects,
    words: impl Fn(&DynamicObject) -> Option<String>,
    max_bytes: usize,
    unlisted: &str,
) -> String {
    let mut by_namespace = BTreeMap::<String, Vec<String>>::new();
    for configuration in objects.of_kind(ObjectKind::LoadBalancerConfiguration) {
        if let Some(words) = words(configuration) {
            let namespace = configuration.namespace().unwrap_or_default();
            let line = format!("{namespace}/{} {words}", word(&configuration.name_any()));
            by_namespace.entry(namespace).or_default().push(line);
        }
    }
    let texts = by_namespace.into_iter();
    let mut texts = Vec::from_iter(texts.map(|(namespace, it)| (namespace, it.join("\n"))));
    texts.sort_by_key(|(_, text)| text.len());
    let mut size = 0;
    lines(texts.into_iter().map(|(namespace, text)| {
        size += text.len() + 1;
        match size > max_bytes {
            true => format!("{namespace}/* {unlisted}"),
            false => text,
        }
    }))
}
