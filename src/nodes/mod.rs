//! The node metadata controller's I/O. Every rule is in `plan::node`.
//!
//! ```text
//! machines ─┐
//! openstack ├─> sources ──snapshots──> one pass over all Nodes ──> Nodes, status
//! vsphere ──┘
//! ```

mod http;
mod machines;
mod openstack;
mod poll;
mod sources;
mod vsphere;

use std::{
    collections::{BTreeMap, HashMap},
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::{Duration, Instant},
};

use futures::StreamExt;
use k8s_openapi::{
    api::core::v1::{Node, NodeStatus, NodeSystemInfo},
    jiff::Timestamp,
};
use kube::{
    Api, Client, ResourceExt,
    runtime::{
        reflector::{ObjectRef, Store, store},
        watcher::Config,
    },
};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tracing::{info, warn};

use crate::{
    api::NodeMetadata,
    plan::{
        Reason, Verdict,
        node::{Declared, Snapshots, node_status, plan_node},
    },
    runtime::{
        discover::cause,
        events::Events,
        metrics::Metrics,
        queue::subject,
        watch::{Changed, Unreadable, backoff, mirror},
        writer::{Writer, is_race},
    },
};

pub use sources::Sources;

/// Changes that come this close together share one pass.
const GATHER: Duration = Duration::from_millis(100);
const CONCURRENT_WRITES: usize = 8;

pub struct NodeController<'a> {
    client: Client,
    sources: &'a Sources,
    metrics: Arc<Metrics>,
    objects: Store<NodeMetadata>,
    nodes: Store<Node>,
}

/// By NodeMetadata, each selected Node's name and problems.
type Outcomes = BTreeMap<String, Vec<(String, Vec<Verdict>)>>;

impl<'a> NodeController<'a> {
    /// Starts the watches, and waits for their first lists.
    pub async fn start(
        client: &Client,
        sources: &'a Sources,
        metrics: Arc<Metrics>,
    ) -> anyhow::Result<Self> {
        let ((objects, mut object_cache), (nodes, mut node_cache)) = (store(), store());
        let (watching, changed, cached) = (client.clone(), sources.changed.clone(), nodes.clone());
        tokio::spawn(async move {
            let relevant = Relevance {
                nodes: cached,
                hasher: RandomState::new(),
                fingerprints: Mutex::default(),
            };
            tokio::join!(
                mirror(
                    Api::all(watching.clone()),
                    Config::default(),
                    &mut object_cache,
                    Unreadable::Keep,
                    |_| true,
                    |_| changed.notify_one()
                ),
                mirror(
                    Api::all(watching),
                    Config::default(),
                    &mut node_cache,
                    Unreadable::LeaveOut,
                    trim,
                    |change| relevant.ring(change, &changed)
                ),
            )
        });
        objects.wait_until_ready().await?;
        nodes.wait_until_ready().await?;
        Ok(Self {
            client: client.clone(),
            sources,
            metrics,
            objects,
            nodes,
        })
    }

    pub async fn run(self) {
        let (events, publishing) = Events::new(self.client.clone());
        let writer = Writer::new(self.client.clone(), events);
        let passes = async {
            let fresh = || backoff(GATHER, Duration::from_secs(15));
            let (mut retries, mut known) = (fresh(), Vec::new());
            loop {
                let (start, objects) = (Instant::now(), self.objects.state());
                let subjects: Vec<_> = objects.iter().map(|object| subject(&**object)).collect();
                let gone = std::mem::replace(&mut known, subjects);
                gone.iter()
                    .filter(|it| !known.contains(it))
                    .for_each(|it| self.metrics.forget(it));
                let is_done = self.pass(objects, &writer).await;
                self.metrics
                    .reconciled(if is_done { "ok" } else { "error" }, start.elapsed());
                if is_done {
                    retries = fresh();
                    self.sources.changed.notified().await;
                } else {
                    let _ = tokio::time::timeout(
                        retries.next().unwrap_or_default(),
                        self.sources.changed.notified(),
                    )
                    .await;
                }
                tokio::time::sleep(GATHER).await;
            }
        };
        tokio::join!(passes, publishing);
    }

    /// Returns whether everything that was due was written.
    async fn pass(&self, mut objects: Vec<Arc<NodeMetadata>>, writer: &Writer) -> bool {
        objects.sort_by_key(|object| (object.creation_timestamp(), object.name_any()));
        let declared: Vec<Declared> = objects.iter().map(|object| Declared::of(object)).collect();
        let nodes = self.nodes.state();
        let snapshots = self.sources.follow(&self.client, &declared, &nodes);
        let Some((mut outcomes, mut is_done)) = self
            .write_nodes(&nodes, &declared, &snapshots, writer)
            .await
        else {
            return false;
        };
        for (object, declared) in objects.iter().zip(&declared) {
            let (before, subject) = (object.status.as_ref(), subject(&**object));
            let nodes = outcomes.remove(&declared.name).unwrap_or_default();
            let Some(after) = node_status(declared, &snapshots, &nodes, before, Timestamp::now())
            else {
                continue;
            };
            self.metrics
                .observe(&subject, |kind| Verdict::recall(kind, &after.conditions));
            if before == Some(&after) || writer.is_outdated(&**object) {
                continue;
            }
            let api = Api::all(self.client.clone());
            if let Err(error) = writer
                .status(&api, &**object, before, &after, |it| &it.conditions)
                .await
            {
                warn!(object = %subject, cause = cause(&error), "a status could not be written");
                is_done = false;
            }
        }
        is_done
    }

    /// `None` if a Node changed under a write, so that no status is made from half a pass.
    async fn write_nodes(
        &self,
        nodes: &[Arc<Node>],
        declared: &[Declared],
        snapshots: &Snapshots,
        writer: &Writer,
    ) -> Option<(Outcomes, bool)> {
        let api = Api::all(self.client.clone());
        let write = async |node: &Arc<Node>| {
            let (plan, name) = (plan_node(node, declared, snapshots), node.name_any());
            if writer.is_outdated(&**node) || plan.next == **node {
                return (name, plan.problems, None);
            }
            let error = writer.update(&api, &**node, &plan.next).await.err();
            match &error {
                None => info!(node = name, "updated a Node"),
                Some(error) if !is_race(error) => warn!(
                    node = name,
                    cause = cause(error),
                    "a Node could not be updated"
                ),
                Some(_) => {}
            }
            (name, plan.problems, error)
        };
        let results: Vec<_> = futures::stream::iter(nodes)
            .map(write)
            .buffer_unordered(CONCURRENT_WRITES)
            .collect()
            .await;
        let (mut outcomes, mut is_done) = (Outcomes::new(), true);
        for (node, problems, error) in results {
            if error.as_ref().is_some_and(is_race) {
                return None;
            }
            is_done &= error.is_none();
            for (object, mut problems) in problems {
                problems.extend(
                    error
                        .as_ref()
                        .map(|error| Verdict::no(Reason::WriteFailed, cause(error))),
                );
                outcomes
                    .entry(object)
                    .or_default()
                    .push((node.clone(), problems));
            }
        }
        Some((outcomes, is_done))
    }
}

/// A Node's status is most of its size, and only its system UUID matters here.
fn trim(node: &mut Node) -> bool {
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
struct Relevance {
    nodes: Store<Node>,
    hasher: RandomState,
    fingerprints: Mutex<HashMap<String, u64>>,
}

impl Relevance {
    fn ring(&self, change: Changed<Node>, bell: &Notify) {
        let mut fingerprints = self.fingerprints.lock();
        let node = match change {
            Changed::One(node) if self.nodes.get(&ObjectRef::from_obj(node)).is_some() => node,
            Changed::One(deleted) => {
                fingerprints.remove(&deleted.name_any());
                return bell.notify_one();
            }
            Changed::Everything => {
                fingerprints.clear();
                return bell.notify_one();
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
            bell.notify_one();
        }
    }
}
