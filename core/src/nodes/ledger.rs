//! Reads and writes a Node's ledger, the annotation that records which labels, annotations and
//! taints (together, "entries") lbsteward wrote. lbsteward removes only the entries that the ledger
//! lists. Ledgers are stored in users' clusters, so their JSON keys must never change.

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

/// The content of the ledger annotation on a Node.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct NodeLedger {
    /// The version of the format.
    pub v: u32,
    /// Maps each entry that lbsteward wrote to its origin, as `NAME/SOURCE`: the name of a
    /// NodeMetadata, and one of its sources (`machines`, `openstack` or `vsphere`).
    #[serde(default)]
    pub owners: StringMap,
    /// A hash of each value that lbsteward wrote. A different live value means that someone else
    /// has set the key since.
    #[serde(default)]
    pub written: StringMap,
    /// The values that lbsteward overwrote. Each is restored when lbsteward removes its own value.
    #[serde(default, skip_serializing_if = "StringMap::is_empty")]
    pub originals: StringMap,
    /// The creation time of each NodeMetadata in `owners`. A NodeMetadata that is older than the
    /// current CRD was deleted together with an earlier CRD, so its entries stay on the Node.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub created: BTreeMap<String, Timestamp>,
    /// Fields that a newer release wrote. They are kept so that they survive a rollback.
    #[serde(flatten)]
    pub unknown: serde_json::Map<String, serde_json::Value>,
}

/// Returns the labels that the Node would have without lbsteward.
pub fn own_labels(node: &Node) -> StringMap {
    let mut ledger = read_ledger(node).unwrap_or_default();
    let (mut live, owned) = (entries::of(node), ledger.owners.into_keys().collect());
    overlay_restorable(&mut live, &StringMap::new(), &owned, &mut ledger.originals);
    entries::under(&live, entries::LABEL)
}

/// Reads the Node's ledger, which is empty if the Node has no such annotation. Fails if the
/// annotation is malformed or has another format version.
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

/// Writes the ledger to the Node, or removes the annotation if the ledger lists no entries.
pub fn store_ledger(node: &mut Node, ledger: &NodeLedger) {
    let annotations = node.annotations_mut();
    annotations.remove(NODE_LEDGER);
    if !ledger.owners.is_empty() {
        annotations.insert(
            NODE_LEDGER.to_owned(),
            serde_json::json!(ledger).to_string(),
        );
    }
    // The API server stores an empty map as no map. Do likewise, or the Node would look changed on
    // every reconcile.
    node.metadata
        .annotations
        .take_if(|annotations| annotations.is_empty());
    node.metadata.labels.take_if(|labels| labels.is_empty());
}
