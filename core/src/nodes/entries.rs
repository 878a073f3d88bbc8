//! Converts a Node's labels, annotations and taints to and from a single map of "entries". An
//! entry's key starts with its kind, as in `label example.com/rack` or
//! `taint dedicated:NoSchedule`.

use k8s_openapi::api::core::v1::{Node, Taint};
use kube::ResourceExt;

use crate::{api::validate::is_label_value, hash::hash, string_map::StringMap};

pub const LABEL: &str = "label ";
pub const ANNOTATION: &str = "annotation ";
pub const TAINT: &str = "taint ";
const HASH_DIGITS: usize = 16;
const HASH_SEPARATOR: &str = "--";

/// Returns the entry key of a taint. It includes the effect, because Kubernetes identifies a taint
/// by key and effect.
pub fn taint_key(key: &str, effect: &str) -> String {
    format!("{TAINT}{key}:{effect}")
}

/// Returns the Node's labels, annotations and taints as entries.
pub fn of(node: &Node) -> StringMap {
    let prefixed = |prefix: &str, pairs: &StringMap| -> StringMap {
        pairs
            .iter()
            .map(|(key, value)| (format!("{prefix}{key}"), value.clone()))
            .collect()
    };
    let mut entries = prefixed(LABEL, node.labels());
    entries.extend(prefixed(ANNOTATION, node.annotations()));
    let taints = node
        .spec
        .iter()
        .flat_map(|spec| spec.taints.iter().flatten());
    entries.extend(taints.map(|taint| {
        (
            taint_key(&taint.key, &taint.effect),
            taint.value.clone().unwrap_or_default(),
        )
    }));
    entries
}

/// Returns the entries whose keys start with `prefix`, with that prefix removed.
pub fn under(entries: &StringMap, prefix: &str) -> StringMap {
    let strip = |(key, value): (&String, &String)| {
        Some((key.strip_prefix(prefix)?.to_owned(), value.clone()))
    };
    entries.iter().filter_map(strip).collect()
}

/// Replaces the Node's labels, annotations and taints with `entries`.
pub fn store(node: &mut Node, entries: StringMap) {
    let under = |prefix| under(&entries, prefix);
    (*node.labels_mut(), *node.annotations_mut()) = (under(LABEL), under(ANNOTATION));

    // Unchanged taints keep their position in the list and their `timeAdded`.
    let mut wanted = under(TAINT);
    let mut taints = node
        .spec
        .as_mut()
        .and_then(|spec| spec.taints.take())
        .unwrap_or_default();
    taints.retain(|taint| {
        let key = format!("{}:{}", taint.key, taint.effect);
        let stays = wanted.get(&key).map(String::as_str)
            == Some(taint.value.as_deref().unwrap_or_default());
        stays && wanted.remove(&key).is_some()
    });
    taints.extend(wanted.into_iter().filter_map(|(key, value)| {
        let (key, effect) = key.rsplit_once(':')?;
        Some(Taint {
            key: key.to_owned(),
            effect: effect.to_owned(),
            value: Some(value).filter(|value| !value.is_empty()),
            time_added: None,
        })
    }));
    if !taints.is_empty() {
        node.spec.get_or_insert_default().taints = Some(taints);
    }
}

/// Converts any text to a valid label value. For example, `Rack 7/B` becomes `Rack-7-B--HASH`.
/// Valid text is returned unchanged, with one exception: text that already ends in `--` and a hash
/// is converted too, so that it cannot collide with a converted value.
pub fn label_value(text: &str) -> String {
    let tail = text
        .rsplit_once(HASH_SEPARATOR)
        .map_or("", |(_, tail)| tail);
    let looks_converted = tail.len() == HASH_DIGITS && tail.chars().all(|c| c.is_ascii_hexdigit());
    if is_label_value(text) && !looks_converted {
        return text.to_owned();
    }
    let words: Vec<&str> = text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let mut stem = if words.is_empty() {
        "x".to_owned()
    } else {
        words.join("-")
    };
    stem.truncate(63 - HASH_SEPARATOR.len() - HASH_DIGITS);
    let hash = hash(text, HASH_DIGITS);
    format!("{}{HASH_SEPARATOR}{hash}", stem.trim_end_matches('-'))
}

/// The entries and providerID that one source (Cluster API, OpenStack or vSphere) gives a Node.
#[derive(Debug, Default)]
pub struct SourceEntries {
    pub entries: StringMap,
    /// The keys of the entries whose values the source could not determine. The Node keeps its
    /// current values for them.
    pub unknown: Vec<String>,
    pub provider_id: Option<String>,
}
