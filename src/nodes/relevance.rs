//! Reduces the cost of watching Nodes. This module drops the status fields that the node metadata
//! controller does not read, and filters out updates that cannot affect the controller's work.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
};

use k8s_openapi::api::core::v1::{Node, NodeStatus, NodeSystemInfo};
use kube::{
    ResourceExt,
    runtime::reflector::{ObjectRef, Store},
};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::kube::watch::StoreChange;

/// Drops everything in a Node's status except the system UUID. This saves memory, because the
/// status is most of a Node's size. Always returns true, which tells the cache to keep the Node.
pub fn trim(node: &mut Node) -> bool {
    let info = node.status.take().and_then(|status| status.node_info);
    node.status = info.map(|info| NodeStatus {
        node_info: Some(NodeSystemInfo {
            system_uuid: info.system_uuid,
            ..NodeSystemInfo::default()
        }),
        ..NodeStatus::default()
    });
    true
}

/// Distinguishes relevant changes to a Node from irrelevant ones, such as kubelet heartbeats.
pub struct NodeChangeFilter {
    pub nodes: Store<Node>,
    pub hasher: RandomState,
    /// A hash of each Node's relevant fields, by Node name.
    pub fingerprints: Mutex<HashMap<String, u64>>,
}

impl NodeChangeFilter {
    /// Notifies `changed` unless `change` is an update that leaves the relevant fields as they
    /// were.
    pub fn notify(&self, change: StoreChange<Node>, changed: &Notify) {
        let mut fingerprints = self.fingerprints.lock();
        let node = match change {
            StoreChange::One(node) if self.nodes.get(&ObjectRef::from_obj(node)).is_some() => node,
            StoreChange::One(deleted) => {
                fingerprints.remove(&deleted.name_any());
                return changed.notify_one();
            }
            StoreChange::Everything => {
                fingerprints.clear();
                return changed.notify_one();
            }
        };
        let Node {
            metadata,
            spec,
            status,
        } = node;
        let parts = serde_json::json!([
            metadata.uid,
            metadata.labels,
            metadata.annotations,
            spec,
            status
        ]);
        let fingerprint = self.hasher.hash_one(parts);
        if fingerprints.insert(node.name_any(), fingerprint) != Some(fingerprint) {
            changed.notify_one();
        }
    }
}
