//! What every reconcile has at hand.

use std::{fmt::Debug, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Service;
use lbsteward_core::{
    plan::{Cluster, OwnerReverts},
    platform::Platform,
    policy::Compliance,
};

use crate::{
    cache::Caches,
    kube::{events::Events, object_id::ObjectId, writer::Writer},
    state::ObjectStates,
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
    pub states: Arc<ObjectStates>,
    pub metrics: Arc<Metrics>,
}

impl Context {
    pub fn record_compliance(&self, id: &ObjectId, compliance: &Compliance, cluster: &Cluster) {
        let judged = (compliance.clone(), cluster.policies.clone());
        let before = self
            .states
            .update(id, |state| state.compliance.replace(judged));
        if before.is_none_or(|(old, policies)| {
            old != *compliance || !Arc::ptr_eq(&policies, &cluster.policies)
        }) {
            self.caches.recount.notify_one();
        }
    }

    /// `None` but for someone else's Service.
    pub fn owner_reverts(&self, id: &ObjectId, service: &Service) -> Option<OwnerReverts> {
        self.states
            .if_known(id, |state| state.reverts.about(service))
    }

    /// Why nothing but status and Events may be written.
    pub fn withheld(&self) -> Option<&'static str> {
        self.settings
            .audit_only
            .then_some("lbsteward runs with --audit-only")
    }
}
