//! Moves tags between an Ingress's tags annotation and the annotation [`WITHHELD`]. A tag is
//! withheld in three cases: another Ingress of the same group has a conflicting value, another
//! Ingress has to change first, or the group's load balancer has no room for the tag.

use std::collections::BTreeMap;

use serde_json::json;

use crate::{
    frontend::{Frontend, WITHHELD, WithheldTag, withheld_tags},
    ledger::Ledger,
    platform::Tagging,
    string_map::StringMap,
    tags::parse_tag,
};

/// Returns the Ingress with its withheld tags moved back into the tags annotation. A tag is not
/// moved back if the owner has edited it since, if it is written only through the cloud's API, or
/// if it is invalid.
pub fn with_tags_put_back(live: &Frontend, tagging: &Tagging) -> Frontend {
    let (mut frontend, withheld) = (live.clone(), withheld_tags(live.annotations()));
    if live.annotations().contains_key(WITHHELD) {
        let written = tagging.entries(live.annotations());
        let direct = Ledger::on(live.meta()).unwrap_or_default().direct;
        let put_back = withheld.into_iter().filter(|(key, it)| {
            written.get(key) == it.left.as_ref()
                && !direct.contains(key)
                && parse_tag(key, &it.value).is_ok()
        });
        let put_back = put_back.map(|(key, it)| (key, it.value)).collect();
        tagging.rewrite(frontend.annotations_mut(), &put_back, [""; 0]);
        frontend.annotations_mut().remove(WITHHELD);
    }
    frontend
}

/// Moves the tags in `withheld` from the tags annotation to [`WITHHELD`]. If an entry has a `left`
/// value, the tags annotation keeps the key with that value.
pub fn withhold(
    annotations: &mut StringMap,
    tagging: &Tagging,
    withheld: &BTreeMap<String, WithheldTag>,
) {
    if !withheld.is_empty() {
        let left = withheld
            .iter()
            .filter_map(|(key, it)| Some((key.clone(), it.left.clone()?)));
        tagging.rewrite(annotations, &left.collect(), withheld.keys());
        annotations.insert(WITHHELD.to_owned(), json!(withheld).to_string());
    }
}
