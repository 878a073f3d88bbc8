//! What matters of a Node, and of a change to it.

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

use crate::kube::watch::Changed;

/// A Node's status is most of its size, and only its system UUID matters here.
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

/// Tells a change that matters from a kubelet's heartbeat.
pub struct Relevance {
    pub nodes: Store<Node>,
    pub hasher: RandomState,
    pub fingerprints: Mutex<HashMap<String, u64>>,
}

impl Relevance {
    pub fn notify(&self, change: Changed<Node>, changed: &Notify) {
        let mut fingerprints = self.fingerprints.lock();
        let node = match change {
            Changed::One(node) if self.nodes.get(&ObjectRef::from_obj(node)).is_some() => node,
            Changed::One(deleted) => {
                fingerprints.remove(&deleted.name_any());
                return changed.notify_one();
            }
            Changed::Everything => {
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
