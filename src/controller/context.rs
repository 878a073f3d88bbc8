//! What every reconcile has at hand.

use std::{fmt::Debug, sync::Arc, time::Duration};

use lbsteward_core::{
    api::IngressControllerStatus,
    condition::{ConditionValue, is_trouble},
    frontend::Frontend,
    plan::{Cluster, OwnerReverts},
    platform::PlatformSetup,
    report::{Compliance, PolicyReport},
    sync::{ExpectedTags, LastSync},
};

use crate::{
    cache::Caches,
    kube::{
        compressed::Compressed,
        due::DueSet,
        events::Events,
        object_id::{Kind, Name, ObjectId},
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

/// Why a PolicyReport has to be looked at.
#[derive(PartialEq, Eq, Hash)]
pub enum ReportCause {
    /// The object that it is about has changed.
    Object(ObjectId),
    /// The stored report of this name has changed.
    Stored(Name),
}

pub struct Context {
    pub settings: Settings,
    pub caches: Arc<Caches>,
    pub writer: Writer,
    pub cloud_sync: Arc<CloudSync>,
    pub events: Events,
    pub states: Arc<ObjectStates>,
    pub metrics: Arc<Metrics>,
    /// The PolicyReports that may be out of date.
    pub reports_due: DueSet<ReportCause>,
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
        let is_covered = !compliance.matched.is_empty() || id.kind == Kind::IngressController;
        self.metrics.findings(id, is_covered.then_some(compliance));
        let wanted = || {
            let report = PolicyReport::of(&id.reference(), compliance, &cluster.policies);
            match id.uid.clone().zip(report) {
                Some((owner_uid, report)) => WantedReport::Present {
                    owner_uid,
                    hash: report.hash(),
                },
                None => WantedReport::Absent,
            }
        };
        let report = (self.settings.policy_reports && !is_reading_due).then(wanted);
        self.states.update(id, |state| {
            state.report = report.unwrap_or_default();
            // The policies' counts hold the old value too, so an equal one is not stored twice.
            let same = state
                .compliance
                .take()
                .map(|(it, _)| it)
                .filter(|it| **it == *compliance);
            let compliance = same.unwrap_or_else(|| Arc::new(compliance.clone()));
            state.compliance = Some((compliance, cluster.policies.clone()));
        });
    }

    /// Forgets an object that no policy covers, but for that fact.
    pub fn leave_alone(&self, id: &ObjectId, cluster: &Cluster) {
        self.states.forget(id);
        if cluster.policies.cover_others() {
            self.record_compliance(id, &Compliance::default(), false, cluster);
        }
    }

    /// For an object that has no status: its conditions are kept in memory, and their changes become Events. Returns
    /// false until the first reading after a restart, because what was said before stands for that long.
    pub fn report_without_status(
        &self,
        id: &ObjectId,
        before: Option<&IngressControllerStatus>,
        after: &IngressControllerStatus,
        is_read: bool,
    ) -> bool {
        self.metrics
            .observe(id, |kind| ConditionValue::recall(kind, &after.conditions));
        match before {
            Some(before) => self
                .events
                .transitions(id, &before.conditions, &after.conditions),
            None if !is_read => return false,
            None => after
                .conditions
                .iter()
                .filter(|it| is_trouble(it))
                .for_each(|it| self.events.once(id, it)),
        }
        let after = Some(Compressed::of(after));
        self.states.update(id, |state| state.status = after);
        true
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
