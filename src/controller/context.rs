//! What every reconcile has at hand.

use std::{fmt::Debug, sync::Arc, time::Duration};

use kube::Resource;
use lbsteward_core::{
    api::{IngressController, IngressControllerStatus},
    condition::{ConditionValue, is_trouble},
    frontend::Frontend,
    plan::{Cluster, OwnerReverts},
    platform::PlatformSetup,
    report::{Compliance, PolicyReport},
    sync::{ExpectedTags, LastSync},
};
use tokio::sync::Notify;

use crate::{
    cache::Caches,
    kube::{
        events::Events,
        object_id::{ObjectId, kind_of},
        writer::Writer,
    },
    state::{ObjectStates, WantedReport},
    sync::CloudSync,
    telemetry::Metrics,
};

#[derive(Debug, Clone)]
pub struct Settings {
    pub platform: PlatformSetup,
    pub drift_interval: Duration,
    pub audit_only: bool,
    pub policy_reports: bool,
}

pub struct Context {
    pub settings: Settings,
    pub caches: Arc<Caches>,
    pub writer: Writer,
    pub cloud_sync: Arc<CloudSync>,
    pub events: Events,
    pub states: Arc<ObjectStates>,
    pub metrics: Arc<Metrics>,
    /// Notified when a PolicyReport may be out of date.
    pub reports_due: Notify,
}

impl Context {
    /// `is_reading_due` says that the verdict lacks a reading of the load balancer that has been asked for.
    pub fn record_compliance(
        &self,
        id: &ObjectId,
        compliance: &Compliance,
        is_reading_due: bool,
        cluster: &Cluster,
    ) {
        if !compliance.matched.is_empty() || kind_of(id) == IngressController::kind(&()) {
            self.metrics.findings(id, compliance);
        }
        let judged = (compliance.clone(), cluster.policies.clone());
        let before = self
            .states
            .update(id, |state| state.compliance.replace(judged));
        if before.is_none_or(|(old, policies)| {
            old != *compliance || !Arc::ptr_eq(&policies, &cluster.policies)
        }) {
            self.caches.recount.notify_one();
        }
        if self.settings.policy_reports {
            let report = PolicyReport::of(&id.clone().into(), compliance, &cluster.policies);
            let wanted = match id.extra.uid.clone().zip(report) {
                _ if is_reading_due => WantedReport::NotKnown,
                Some((owner_uid, report)) => WantedReport::Present {
                    owner_uid,
                    hash: report.hash(),
                },
                None => WantedReport::Absent,
            };
            let before =
                (self.states).update(id, |it| std::mem::replace(&mut it.report, wanted.clone()));
            if before != wanted {
                self.reports_due.notify_one();
            }
        }
    }

    /// Forgets an object that no policy covers, but for that fact.
    pub fn leave_alone(&self, id: &ObjectId, cluster: &Cluster) {
        self.states.forget(id);
        if cluster.policies.cover_others() {
            self.record_compliance(id, &Compliance::default(), false, cluster);
        }
    }

    /// For an object that has no status: its conditions are kept in memory, and their changes become Events.
    pub fn report_without_status(
        &self,
        id: &ObjectId,
        after: IngressControllerStatus,
        is_read: bool,
        is_reading_due: bool,
        compliance: &Compliance,
        cluster: &Cluster,
    ) {
        let before = self.states.update(id, |state| state.status.take());
        self.metrics
            .observe(id, |kind| ConditionValue::recall(kind, &after.conditions));
        match &before {
            Some(before) => self
                .events
                .transitions(id, &before.conditions, &after.conditions),
            // Until the first reading after a restart, what was said before stands.
            None if !is_read => return,
            None => after
                .conditions
                .iter()
                .filter(|it| is_trouble(it))
                .for_each(|it| self.events.once(id, it)),
        }
        self.record_compliance(id, compliance, is_reading_due, cluster);
        self.states
            .update(id, |state| state.status = Some(Box::new(after)));
    }

    pub fn last_sync(
        &self,
        id: &ObjectId,
        frontend: &Frontend,
        expected: Option<ExpectedTags>,
    ) -> LastSync {
        let last = expected.map(|it| self.cloud_sync.last_sync(id, &it));
        LastSync {
            provisioning_error: self.caches.provisioning_error(frontend),
            ..last.unwrap_or_default()
        }
    }

    /// `None` but for someone else's object.
    pub fn owner_reverts(&self, id: &ObjectId, frontend: &Frontend) -> Option<OwnerReverts> {
        self.states
            .if_known(id, |state| state.reverts.about(frontend))
    }

    /// Why nothing but status, Events and PolicyReports may be written.
    pub fn withheld(&self) -> Option<&'static str> {
        self.settings
            .audit_only
            .then_some("lbsteward runs with --audit-only")
    }
}
