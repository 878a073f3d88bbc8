//! The keys, lines and words of the compiled rules.

use std::collections::BTreeMap;

use kube::{ResourceExt, core::DynamicObject};

use crate::frontend::{ObjectKind, Objects};

pub const PREFIX: &str = "admission.lbsteward.io/";

pub fn key(name: &str) -> String {
    format!("{PREFIX}{name}")
}

/// Sorts the lines, so that every replica writes the same text.
pub fn lines(lines: impl Iterator<Item = String>) -> String {
    let mut lines: Vec<_> = lines.collect();
    lines.sort();
    lines.join("\n")
}

/// Replaces the characters that have a meaning in the format. No name or label value has them or a
/// question mark, so such a word matches nothing before and after.
pub fn word(text: &str) -> String {
    text.replace([' ', '\n', ',', '*'], "?")
}

/// Lists each LoadBalancerConfiguration for which `words` has a text. If the list is longer than `max_bytes`, each of the
/// namespaces with the most text gets one line with `unlisted` for all of its configurations.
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
