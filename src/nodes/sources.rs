//! Runs one task for each source of each NodeMetadata, so that a slow source does not delay the
//! others. A source is a system that describes the Nodes' machines: Cluster API, OpenStack or
//! vSphere.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use k8s_openapi::api::core::v1::Node;
use kube::Client;
use lbsteward_core::nodes::{
    CheckedNodeMetadata, Identity, SourceKind, SourceSpec, SourceState, SourceStates,
};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, watch},
    task::JoinHandle,
};

use super::{handle::SourceHandle, machines, openstack::OpenStack, poll, vsphere::VSphere};

/// How long to wait at shutdown for the tasks to log out.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

/// The running tasks of all sources.
pub struct Sources {
    /// The time between polls of OpenStack or vSphere.
    interval: Duration,
    /// Wakes the controller, so that it reconciles all Nodes again.
    pub(super) changed: Arc<Notify>,
    /// The tasks, keyed by the NodeMetadata's name and the kind of source.
    running: Mutex<BTreeMap<(String, SourceKind), SourceTask>>,
}

/// The controller's side of one source's task.
struct SourceTask {
    spec: SourceSpec,
    /// The task's latest result, or `None` before the first.
    state: Arc<Mutex<Option<SourceState>>>,
    warnings: Arc<Mutex<Vec<String>>>,
    /// The Nodes that the task should look up. Dropping this sender makes the task log out and end.
    wanted: watch::Sender<BTreeSet<Identity>>,
    task: JoinHandle<()>,
}

impl Sources {
    pub fn new(interval: Duration) -> Self {
        Self {
            interval,
            changed: Arc::default(),
            running: Mutex::default(),
        }
    }

    /// Starts and stops tasks to match the sources of the NodeMetadata objects in `declared`, and
    /// returns each task's latest result. A task that has no result yet is left out.
    pub(super) fn follow(
        &self,
        client: &Client,
        declared: &[CheckedNodeMetadata],
        nodes: &[Arc<Node>],
    ) -> SourceStates {
        let mut running = self.running.lock();
        // Any task that is still in `old` at the end is dropped, which stops it.
        let mut old = std::mem::take(&mut *running);
        for (declared, (&kind, spec)) in declared
            .iter()
            .flat_map(|it| it.sources.iter().map(move |source| (it, source)))
        {
            let key = (declared.name.clone(), kind);
            // The Cluster API source watches Machines, so it needs no list of Nodes to look up.
            let selected = nodes
                .iter()
                .filter(|node| kind != SourceKind::Machines && declared.selects(node));
            let identities: BTreeSet<Identity> =
                selected.map(|node| Identity::of(node, spec)).collect();
            let source = old.remove(&key).filter(|source| source.spec == *spec);
            let source = source.unwrap_or_else(|| self.start(client, spec, identities.clone()));
            // Trigger an early poll only if a Node was added, not if one was removed.
            source.wanted.send_if_modified(|wanted| {
                let has_new = !identities.is_subset(wanted);
                *wanted = identities;
                has_new
            });
            running.insert(key, source);
        }
        running
            .iter()
            .filter_map(|(key, source)| Some((key.clone(), source.state.lock().clone()?)))
            .collect()
    }

    /// Removes and returns the pending warnings from the sources of the NodeMetadata called `name`.
    pub(super) fn take_warnings(&self, name: &str) -> Vec<String> {
        let running = self.running.lock();
        let own_tasks = running.iter().filter(|((owner, _), _)| owner == name);
        own_tasks
            .flat_map(|(_, source)| std::mem::take(&mut *source.warnings.lock()))
            .collect()
    }

    fn start(
        &self,
        client: &Client,
        spec: &SourceSpec,
        identities: BTreeSet<Identity>,
    ) -> SourceTask {
        let ((wanted, receiver), state) = (watch::channel(identities), Arc::default());
        let warnings = Arc::default();
        let handle = SourceHandle {
            client: client.clone(),
            interval: self.interval,
            wanted: receiver,
            state: Arc::clone(&state),
            warnings: Arc::clone(&warnings),
            changed: self.changed.clone(),
        };
        let task = match spec.clone() {
            SourceSpec::Machines(spec) => tokio::spawn(machines::follow(spec, handle)),
            SourceSpec::OpenStack(spec) => tokio::spawn(poll::follow::<OpenStack>(
                spec.credentials_secret.clone(),
                spec,
                handle,
            )),
            SourceSpec::VSphere(spec) => tokio::spawn(poll::follow::<VSphere>(
                spec.credentials_secret.clone(),
                spec,
                handle,
            )),
        };
        SourceTask {
            spec: spec.clone(),
            state,
            warnings,
            wanted,
            task,
        }
    }

    /// Stops all tasks and waits for them to log out, because a vCenter allows only a limited
    /// number of sessions.
    pub async fn close(&self) {
        let running = std::mem::take(&mut *self.running.lock());
        let tasks: Vec<_> = running.into_values().map(|source| source.task).collect();
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, futures::future::join_all(tasks)).await;
    }
}
