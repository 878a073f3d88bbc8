//! Receives notifications from the cloud sync, the background loop that reads and tags load
//! balancers. Each notification is turned into a reconcile, an Event or a metric.

use std::sync::Arc;

use lbsteward_core::string_map::quoted;

use crate::{
    cache::Caches,
    kube::{events::Events, object_id::ObjectId},
    sync::{SyncEvent, SyncListener},
    telemetry::Metrics,
};

/// The operator's implementation of [`SyncListener`].
pub struct Listener {
    pub caches: Arc<Caches>,
    pub events: Events,
    pub metrics: Arc<Metrics>,
}

impl SyncListener for Listener {
    fn exists(&self, id: &ObjectId) -> bool {
        self.caches.exists(id)
    }

    fn swept(&self) {
        self.metrics.drift_sweeps.inc();
    }

    fn hear(&self, id: &ObjectId, event: SyncEvent) {
        match event {
            SyncEvent::Reported => self.caches.wake(id),
            SyncEvent::Verified => self.metrics.verified(id),
            SyncEvent::Written { resource, keys } => {
                let message = format!("set {} on {resource}", quoted(keys));
                self.events.normal(id, "TagsWritten", message);
            }
            SyncEvent::Restored { resource, keys } => {
                self.metrics.drift_repairs.inc_by(keys.len() as u64);
                let message = format!(
                    "restored {} on {resource}, where it was changed or removed",
                    quoted(keys)
                );
                self.events.warning(id, "DriftRepaired", message);
            }
            SyncEvent::Removed { resource, keys } => {
                let message = format!("removed {} from {resource}", quoted(keys));
                self.events.normal(id, "TagsRemoved", message);
            }
        }
    }
}
