//! How a source's task and the controller reach each other.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use kube::Client;
use lbsteward_core::nodes::{Identity, SourceState};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

/// What a source's task holds of the controller.
pub struct SourceHandle {
    pub client: Client,
    pub interval: Duration,
    /// The Nodes to look for.
    pub wanted: watch::Receiver<BTreeSet<Identity>>,
    pub state: Arc<Mutex<Option<SourceState>>>,
    /// Until the controller takes them.
    pub warnings: Arc<Mutex<Vec<String>>>,
    pub changed: Arc<Notify>,
}

impl SourceHandle {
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

    /// Runs `work` until the source is no longer wanted.
    pub async fn until_closed(
        mut wanted: watch::Receiver<BTreeSet<Identity>>,
        work: impl Future<Output = ()>,
    ) {
        tokio::select! {
            () = work => {}
            _ = async { wanted.wait_for(|_| false).await.is_ok() } => {}
        }
    }
}
