//! The controller that sets labels, annotations and taints on Nodes as the NodeMetadata objects
//! specify. Whenever something changes, it makes one pass over all Nodes and then updates the
//! status of each NodeMetadata.

use std::{
    collections::BTreeMap,
    hash::RandomState,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::StreamExt;
use k8s_openapi::{
    api::core::v1::Node,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    jiff::Timestamp,
};
use kube::{
    Api, Client, CustomResourceExt, ResourceExt,
    runtime::{
        reflector::{Store, store},
        watcher::Config,
    },
};
use lbsteward_core::{
    api::NodeMetadata,
    condition::{ConditionValue, Reason},
    nodes::{CheckedNodeMetadata, SourceStates, node_status, plan_node},
};
use parking_lot::Mutex;
use tracing::{info, warn};

use super::{
    relevance::{NodeChangeFilter, trim},
    sources::Sources,
};
use crate::{
    kube::{
        backoff::backoff,
        client::{cause, within_deadline},
        events::Events,
        object_id::object_id,
        watch::{OnUnreadable, watch_into_store},
        writer::{Writer, is_race},
    },
    telemetry::Metrics,
};

/// How long to wait before a pass, so that changes which arrive close together share the pass.
const DEBOUNCE: Duration = Duration::from_millis(100);
const CONCURRENT_WRITES: usize = 8;

/// The node metadata controller, with its caches of NodeMetadata objects and Nodes.
pub struct NodeController<'a> {
    client: Client,
    sources: &'a Sources,
    metrics: Arc<Metrics>,
    objects: Store<NodeMetadata>,
    nodes: Store<Node>,
}

/// Maps the name of each NodeMetadata to the Nodes that it selects. Each Node is a pair of its name
/// and its problems.
type Outcomes = BTreeMap<String, Vec<(String, Vec<ConditionValue>)>>;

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
            let relevant = NodeChangeFilter {
                nodes: cached,
                hasher: RandomState::new(),
                fingerprints: Mutex::default(),
            };
            tokio::join!(
                watch_into_store(
                    Api::all(watching.clone()),
                    Config::default(),
                    &mut object_cache,
                    OnUnreadable::Keep,
                    |_| true,
                    |_| changed.notify_one()
                ),
                watch_into_store(
                    Api::all(watching),
                    Config::default(),
                    &mut node_cache,
                    OnUnreadable::LeaveOut,
                    trim,
                    |change| relevant.notify(change, &changed)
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
        let (events, sending_events) = Events::new(self.client.clone(), || false);
        let writer = Writer::new(self.client.clone(), events.clone());
        let passes = async {
            let new_backoff = || backoff(DEBOUNCE, Duration::from_secs(15));
            let (mut retries, mut known) = (new_backoff(), Vec::new());
            loop {
                let (start, objects) = (Instant::now(), self.objects.state());
                let ids: Vec<_> = objects.iter().map(|object| object_id(&**object)).collect();
                let previous = std::mem::replace(&mut known, ids);
                previous
                    .iter()
                    .filter(|it| !known.contains(it))
                    .for_each(|it| self.metrics.forget(it));
                let is_done = self.pass(objects, &writer, &events).await;
                self.metrics
                    .reconciled(if is_done { "ok" } else { "error" }, start.elapsed());
                if is_done {
                    retries = new_backoff();
                    self.sources.changed.notified().await;
                } else {
                    let _ = tokio::time::timeout(
                        retries.next().unwrap_or_default(),
                        self.sources.changed.notified(),
                    )
                    .await;
                }
                tokio::time::sleep(DEBOUNCE).await;
            }
        };
        tokio::join!(passes, sending_events);
    }

    /// Makes one pass over all Nodes. Returns false if something failed and the pass must be
    /// retried.
    async fn pass(
        &self,
        mut objects: Vec<Arc<NodeMetadata>>,
        writer: &Writer,
        events: &Events,
    ) -> bool {
        // Sort the oldest first, because the older object wins if two set the same key.
        objects.sort_by_key(|object| (object.creation_timestamp(), object.name_any()));
        let declared: Vec<CheckedNodeMetadata> = objects
            .iter()
            .map(|object| CheckedNodeMetadata::of(object))
            .collect();
        let nodes = self.nodes.state();
        let states = self.sources.follow(&self.client, &declared, &nodes);
        for object in &objects {
            for warning in self.sources.take_warnings(&object.name_any()) {
                events.warning(&object_id(&**object), "UnencryptedEndpoint", warning);
            }
        }
        // Deleting a NodeMetadata removes its entries from the Nodes, but deleting the CRD (an
        // uninstall) must not. A CRD gets its deletion timestamp before any of its objects is
        // deleted. So reading the CRD after the objects always shows which of the two happened.
        let crd_created = self.crd_created().await.inspect_err(|error| {
            warn!(
                cause = cause(error),
                "the CRD of NodeMetadata cannot be read, so Nodes keep the entries of a deleted NodeMetadata"
            )
        });
        let is_crd_read = crd_created.is_ok();
        let Some((mut outcomes, are_nodes_written)) = self
            .write_nodes(
                &nodes,
                &declared,
                &states,
                crd_created.ok().flatten(),
                writer,
            )
            .await
        else {
            return false;
        };
        let mut is_done = is_crd_read && are_nodes_written;
        for (object, declared) in objects.iter().zip(&declared) {
            let (before, id) = (object.status.as_ref(), object_id(&**object));
            let nodes = outcomes.remove(&declared.name).unwrap_or_default();
            let Some(after) = node_status(declared, &states, &nodes, before, Timestamp::now())
            else {
                continue;
            };
            self.metrics
                .observe(&id, |kind| ConditionValue::recall(kind, &after.conditions));
            if before == Some(&after) || writer.is_outdated(&**object) {
                continue;
            }
            let api = Api::all(self.client.clone());
            if let Err(error) = writer
                .status(&api, &**object, before, &after, |it| &it.conditions)
                .await
            {
                warn!(object = %id, cause = cause(&error), "a status could not be written");
                is_done = false;
            }
        }
        is_done
    }

    /// Returns when the NodeMetadata CRD was created, or `None` if it is gone or being deleted.
    async fn crd_created(&self) -> kube::Result<Option<Timestamp>> {
        let api = Api::<CustomResourceDefinition>::all(self.client.clone());
        let crd = within_deadline(api.get_metadata_opt(NodeMetadata::crd_name())).await?;
        let live_crd = crd.filter(|it| it.metadata.deletion_timestamp.is_none());
        Ok(live_crd.and_then(|it| Some(it.metadata.creation_timestamp?.0)))
    }

    /// Updates the Nodes that need it. Returns the outcomes, and whether every write succeeded.
    /// Returns `None` if a write failed because someone else changed or deleted the Node first, so
    /// that no status is computed from an incomplete pass. `states` holds the latest data from
    /// Cluster API, OpenStack and vSphere.
    async fn write_nodes(
        &self,
        nodes: &[Arc<Node>],
        declared: &[CheckedNodeMetadata],
        states: &SourceStates,
        crd_created: Option<Timestamp>,
        writer: &Writer,
    ) -> Option<(Outcomes, bool)> {
        let api = Api::all(self.client.clone());
        let write = async |node: &Arc<Node>| {
            let (plan, name) = (
                plan_node(node, declared, states, crd_created),
                node.name_any(),
            );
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
                        .map(|error| ConditionValue::no(Reason::WriteFailed, cause(error))),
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
