//! The [`Context`] that all reconciles share: settings, caches, clients and what the operator
//! remembers about each object. Its methods record the results of a reconcile in memory, in metrics
//! and as Events.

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
        compressed::CompressedJson,
        due::DueSet,
        events::Events,
        object_id::{Kind, Name, ObjectId},
        writer::Writer,
    },
    state::{ObjectStates, WantedReport},
    sync::CloudSync,
    telemetry::Metrics,
};

/// The operator's settings from the command line.
#[derive(Debug, Clone)]
pub struct Settings {
    pub platform: PlatformSetup,
    pub drift_interval: Duration,
    pub audit_only: bool,
    pub policy_reports: bool,
}

/// Why a PolicyReport may be out of date.
#[derive(PartialEq, Eq, Hash)]
pub enum ReportCause {
    /// The object that the report describes has changed.
    Object(ObjectId),
    /// The report with this name has changed in the cluster.
    Stored(Name),
}

/// The state that all reconciles share.
pub struct Context {
    pub settings: Settings,
    pub caches: Arc<Caches>,
    pub writer: Writer,
    /// The background loop that reads and tags load balancers in the cloud.
    pub cloud_sync: Arc<CloudSync>,
    pub events: Events,
    pub states: Arc<ObjectStates>,
    pub metrics: Arc<Metrics>,
    /// The PolicyReports that may be out of date.
    pub reports_due: DueSet<ReportCause>,
}

impl Context {
    /// Records the result of evaluating an object against the policies, for the metrics, the
    /// policies' status and the object's PolicyReport.
    ///
    /// `is_reading_due` means that a read of the load balancer is still pending. The PolicyReport
    /// is left unchanged until that read completes.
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
            // The counters for the policies' status also hold the old `Arc`. Reuse that `Arc` if
            // the value is unchanged, so that the value is not stored twice.
            let same = state
                .compliance
                .take()
                .map(|(it, _)| it)
                .filter(|it| **it == *compliance);
            let compliance = same.unwrap_or_else(|| Arc::new(compliance.clone()));
            state.compliance = Some((compliance, cluster.policies.clone()));
        });
    }

    /// Drops the state of an object that no policy covers.
    ///
    /// If any policy covers objects that have no IngressController, this also records an empty
    /// result for the object. The counts in the policies' status are not published until every such
    /// object has a result.
    pub fn leave_alone(&self, id: &ObjectId, cluster: &Cluster) {
        self.states.forget(id);
        if cluster.policies.cover_unmanaged_objects() {
            self.record_compliance(id, &Compliance::default(), false, cluster);
        }
    }

    /// Reports the conditions of an object on which lbsteward writes no status. The conditions are
    /// kept in memory, and each change becomes an Event.
    ///
    /// `before` is `None` for the object's first report since the operator started. That report
    /// waits until the load balancer has been read (`is_read`), so that it does not supersede what
    /// was reported before a restart. While the report waits, this function updates only the
    /// metrics and returns false. Otherwise it returns true.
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
        let after = Some(CompressedJson::of(after));
        self.states.update(id, |state| state.status = after);
        true
    }

    /// Returns what is known about an object's load balancer: the result of the last cloud sync,
    /// and any error that its controller reports. If `expected` is `None`, there is no sync result.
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

    /// Returns what is remembered about another tool reverting lbsteward's writes to an object.
    /// `frontend` is that Service, Ingress or Gateway. The result is always `None` for a Service
    /// that lbsteward created.
    pub fn owner_reverts(&self, id: &ObjectId, frontend: &Frontend) -> Option<OwnerReverts> {
        self.states
            .if_known(id, |state| state.reverts.about(frontend))
    }

    /// Returns a reason if the operator must not change objects or tags, and otherwise `None`.
    /// Status, Events and PolicyReports are written regardless.
    pub fn withheld(&self) -> Option<&'static str> {
        self.settings
            .audit_only
            .then_some("lbsteward runs with --audit-only")
    }
}
