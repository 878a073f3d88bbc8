//! The link between the node metadata controller and the task of one source. A source is a system
//! that describes the Nodes' machines: Cluster API, OpenStack or vSphere.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use kube::Client;
use lbsteward_core::nodes::{Identity, SourceState};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

/// The handle through which a source's task gets its input from the controller and reports back.
pub struct SourceHandle {
    pub client: Client,
    /// The time between polls of a cloud.
    pub interval: Duration,
    /// The Nodes whose machines the task should look up.
    pub wanted: watch::Receiver<BTreeSet<Identity>>,
    /// The task's latest result, or `None` before the first.
    pub state: Arc<Mutex<Option<SourceState>>>,
    /// Warnings that the controller has not yet recorded as Events.
    pub warnings: Arc<Mutex<Vec<String>>>,
    /// Triggers the controller's next pass over the Nodes.
    pub changed: Arc<Notify>,
}

impl SourceHandle {
    /// Stores the task's latest result, and notifies the controller if the result has changed.
    pub fn publish(&self, state: SourceState) {
        let previous = self.state.lock().replace(state.clone());
        if previous != Some(state) {
            self.changed.notify_one();
        }
    }

    pub fn warn(&self, message: String) {
        self.warnings.lock().push(message);
        self.changed.notify_one();
    }

    /// Runs `work` until the controller stops this source. The controller does that by dropping the
    /// sending half of the channel `wanted`.
    pub async fn until_closed(
        mut wanted: watch::Receiver<BTreeSet<Identity>>,
        work: impl Future<Output = ()>,
    ) {
        tokio::select! {
            () = work => {}
            // The predicate is never true, so this ends only when the channel closes.
            _ = async { wanted.wait_for(|_| false).await.is_ok() } => {}
        }
    }
}
