//! What every reconcile has at hand.

use std::{fmt::Debug, sync::Arc, time::Duration};

use lbsteward_core::{plan::Cluster, platform::Platform, policy::Compliance};

use super::{
    reverts::RevertTracker,
    standings::{ComplianceIndex, Reported},
};
use crate::{
    cache::Caches,
    kube::{events::Events, object_id::ObjectId, queue::Retries, writer::Writer},
    sync::CloudSync,
    telemetry::Metrics,
};

#[derive(Debug, Clone)]
pub struct Settings {
    pub platform: Platform,
    pub drift_interval: Duration,
    pub audit_only: bool,
}

pub struct Context {
    pub settings: Settings,
    pub caches: Arc<Caches>,
    pub writer: Writer,
    pub cloud_sync: Arc<CloudSync>,
    pub events: Events,
    pub retries: Retries,
    pub standings: ComplianceIndex,
    pub reverts: RevertTracker,
    pub reported: Reported,
    pub metrics: Arc<Metrics>,
}

impl Context {
    pub fn record_compliance(&self, id: &ObjectId, compliance: &Compliance, cluster: &Cluster) {
        if self.standings.record(id, compliance, &cluster.policies) {
            self.caches.recount.notify_one();
        }
    }

    /// Drops all that is held in memory about an object.
    pub fn forget(&self, id: &ObjectId) {
        self.cloud_sync.submit(id, Vec::new());
        self.standings.forget(id);
        self.metrics.forget(id);
        self.reverts.forget(id);
        self.reported.forget(id);
        self.retries.reset(id);
    }

    /// Why nothing but status and Events may be written.
    pub fn withheld(&self) -> Option<&'static str> {
        self.settings
            .audit_only
            .then_some("lbsteward runs with --audit-only")
    }
}
