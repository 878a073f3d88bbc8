//! What every reconcile has at hand.

use std::{fmt::Debug, sync::Arc, time::Duration};

use lbsteward_core::{plan::Cluster, platform::Platform, policy::Compliance};

use super::{
    disputes::DisputeLog,
    standings::{Reported, Standings},
};
use crate::{
    cache::Caches,
    kube::{events::Events, object_id::Subject, queue::Retries, writer::Writer},
    sync::Verifier,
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
    pub verifier: Arc<Verifier>,
    pub events: Events,
    pub retries: Retries,
    pub standings: Standings,
    pub disputes: DisputeLog,
    pub reported: Reported,
    pub metrics: Arc<Metrics>,
}

impl Context {
    pub fn record_standing(&self, subject: &Subject, compliance: &Compliance, cluster: &Cluster) {
        if self
            .standings
            .record(subject, compliance, &cluster.policies)
        {
            self.caches.recount.notify_one();
        }
    }

    /// Drops all that is held in memory about an object.
    pub fn forget(&self, subject: &Subject) {
        self.verifier.submit(subject, Vec::new());
        self.standings.forget(subject);
        self.metrics.forget(subject);
        self.disputes.forget(subject);
        self.reported.forget(subject);
        self.retries.reset(subject);
    }

    /// Why nothing but status and Events may be written.
    pub fn withheld(&self) -> Option<&'static str> {
        self.settings
            .audit_only
            .then_some("lbsteward runs with --audit-only")
    }
}
