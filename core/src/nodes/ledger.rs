//! The annotation that records what lbsteward has written to a Node. Its JSON keys are frozen.

use std::collections::BTreeMap;

use k8s_openapi::{api::core::v1::Node, jiff::Timestamp};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use super::entries;
use crate::{
    condition::{ConditionValue, Reason},
    string_map::{StringMap, overlay_restorable},
};

pub const NODE_LEDGER: &str = "lbsteward.io/node-ledger";
const VERSION: u32 = 1;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct NodeLedger {
    pub v: u32,
    /// Each entry that lbsteward wrote, and `NAME/SOURCE` of the NodeMetadata that it came from.
    #[serde(default)]
    pub owners: StringMap,
    /// A hash of each value as lbsteward wrote it, which shows when someone else has set the key since.
    #[serde(default)]
    pub written: StringMap,
    /// Other people's values that ours override; they come back when ours go.
    #[serde(default, skip_serializing_if = "StringMap::is_empty")]
    pub originals: StringMap,
    /// When each NodeMetadata in `owners` was created. One that is older than its CRD went with an earlier CRD.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub created: BTreeMap<String, Timestamp>,
    /// What a newer release wrote, so that it survives a rollback.
    #[serde(flatten)]
    pub unknown: serde_json::Map<String, serde_json::Value>,
}

pub fn own_labels(node: &Node) -> StringMap {
    let mut ledger = read_ledger(node).unwrap_or_default();
    let (mut live, owned) = (entries::of(node), ledger.owners.into_keys().collect());
    overlay_restorable(&mut live, &StringMap::new(), &owned, &mut ledger.originals);
    entries::under(&live, entries::LABEL)
}

pub fn read_ledger(node: &Node) -> Result<NodeLedger, ConditionValue> {
    let Some(text) = node.annotations().get(NODE_LEDGER) else {
        return Ok(NodeLedger {
            v: VERSION,
            ..NodeLedger::default()
        });
    };
    serde_json::from_str(text).ok().filter(|ledger: &NodeLedger| ledger.v == VERSION).ok_or_else(|| {
        let message = format!("annotation {NODE_LEDGER} is damaged, or from a newer lbsteward; remove it to start an empty one");
        ConditionValue::no(Reason::Conflict, message)
    })
}

pub fn store_ledger(node: &mut Node, ledger: &NodeLedger) {
    let annotations = node.annotations_mut();
    annotations.remove(NODE_LEDGER);
    if !ledger.owners.is_empty() {
        annotations.insert(
            NODE_LEDGER.to_owned(),
            serde_json::json!(ledger).to_string(),
        );
    }
    // An empty map is stored as none, and would look like a change for ever.
    node.metadata
        .annotations
        .take_if(|annotations| annotations.is_empty());
    node.metadata.labels.take_if(|labels| labels.is_empty());
}
