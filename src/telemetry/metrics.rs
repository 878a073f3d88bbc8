//! Defines and updates the Prometheus metrics. Their names and labels are a public contract, listed
//! in `docs/reference/monitoring.md`.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use lbsteward_core::{
    api::{IngressControllerStatus, ReplacementPhase},
    cloud::FailureKind,
    condition::{ConditionType, ConditionValue, Reason},
    platform::Platform,
    report::Compliance,
};
use prometheus_client::{
    encoding::{EncodeLabelSet, LabelSetEncoder},
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use std::sync::Arc;

use super::exceptions::ExceptionMetrics;
use crate::kube::object_id::ObjectId;

type Labels = Vec<(&'static str, String)>;

/// All metrics of the process, with the registry that encodes them.
pub struct Metrics {
    registry: Registry,
    reconciles: Family<Labels, Counter>,
    reconcile_seconds: Histogram,
    aws_calls: Family<Labels, Counter>,
    cloud_calls: Family<Labels, Counter>,
    pub drift_repairs: Counter,
    pub drift_sweeps: Counter,
    pub leader: Gauge,
    /// The number of ExposurePolicies. This is a `Family` without labels, so that it has no series
    /// until the leader has listed the policies. A plain gauge would wrongly report 0 until then.
    exposure_policies: Family<Labels, Gauge>,
    pub exceptions: ExceptionMetrics,
    ready: Family<ObjectLabels, Gauge>,
    compliant: Family<ObjectLabels, Gauge>,
    exposure_allowed: Family<ObjectLabels, Gauge>,
    exposure_drift: Family<ObjectLabels, Gauge>,
    provisioning_failed: Family<ObjectLabels, Gauge>,
    tags_synced: Family<ObjectLabels, Gauge>,
    replacement_waiting: Family<ObjectLabels, Gauge>,
    replacement_held: Family<ObjectLabels, Gauge>,
    scope_mismatch: Family<ObjectLabels, Gauge>,
    last_verified: Family<ObjectLabels, Gauge>,
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("lbsteward");
        macro_rules! register {
            ($name:literal, $help:literal) => {
                register!($name, $help, Default::default())
            };
            ($name:literal, $help:literal, $metric:expr) => {
                registered(&mut registry, $name, $help, $metric)
            };
        }
        Self {
            reconciles: register!("reconciles", "Reconciles, by result"),
            reconcile_seconds: register!(
                "reconcile_duration_seconds",
                "Duration of a reconcile",
                Histogram::new(exponential_buckets(0.001, 4.0, 8))
            ),
            aws_calls: register!("aws_calls", "AWS calls, by IAM action and result"),
            cloud_calls: register!(
                "cloud_calls",
                "Calls to Google Cloud or Azure, by permission and result"
            ),
            drift_repairs: register!(
                "drift_repairs",
                "Tags restored on a resource after someone else changed them"
            ),
            drift_sweeps: register!(
                "drift_sweeps",
                "Completed sweeps, each of which reads every load balancer to detect drift"
            ),
            leader: register!("leader", "1 on the replica that is the leader"),
            exposure_policies: register!(
                "exposure_policies",
                "How many ExposurePolicies there are"
            ),
            exceptions: ExceptionMetrics::new(&mut registry),
            ready: register!("ready", "1 if the object is Ready"),
            compliant: register!(
                "policy_compliant",
                "1 if the object meets every policy that covers it"
            ),
            exposure_allowed: register!(
                "exposure_allowed",
                "0 if a load balancer of the object breaks any rule of an ExposurePolicy"
            ),
            exposure_drift: register!(
                "exposure_drift",
                "1 if the load balancer admits more traffic than the object declares"
            ),
            provisioning_failed: register!(
                "provisioning_failed",
                "1 while the load balancer controller fails to apply the object to an existing load balancer"
            ),
            tags_synced: register!(
                "tags_synced",
                "1 if the object's tags were read from the cloud and are as declared"
            ),
            replacement_waiting: register!(
                "replacement_waiting",
                "1 while a replacement waits for approval (UpToDate has the reason ReplacementRequired)"
            ),
            replacement_held: register!(
                "replacement_held",
                "1 while a started replacement is waiting, unless it only waits for the drain period to end"
            ),
            scope_mismatch: register!(
                "scope_mismatch",
                "1 while the load balancer's scope or type differs from what its IngressController specifies"
            ),
            last_verified: register!(
                "last_verification_timestamp_seconds",
                "When the object's tags were last verified in the cloud; 0 if not since the operator started"
            ),
            registry,
        }
    }

    pub fn encode(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)?;
        Ok(text)
    }

    pub fn reconciled(&self, result: &str, took: Duration) {
        self.reconciles
            .get_or_create(&vec![("result", result.to_owned())])
            .inc();
        self.reconcile_seconds.observe(took.as_secs_f64());
    }

    /// Counts one call to a cloud's API. `action` is the IAM action or permission that the call
    /// needs.
    pub fn cloud_called(&self, platform: Platform, action: &str, failure: Option<FailureKind>) {
        let result = failure.map_or("ok".to_owned(), |kind| kind.to_string());
        let mut labels = vec![("action", action.to_owned()), ("result", result)];
        if platform == Platform::Aws {
            self.aws_calls.get_or_create(&labels).inc();
        } else {
            labels.insert(0, ("cloud", platform.to_string()));
            self.cloud_calls.get_or_create(&labels).inc();
        }
    }

    /// Sets an object's gauges for exposure, exposure drift and failed provisioning. A series is
    /// removed while its value is not known. `compliance` is `None` for a Service, Ingress or
    /// Gateway that no policy covers.
    pub fn findings(&self, id: &ObjectId, compliance: Option<&Compliance>) {
        let (labels, has_error) = (
            labels(id),
            compliance.map(|it| it.controller_error().is_some()),
        );
        for (family, value) in [
            (
                &self.exposure_allowed,
                compliance.and_then(Compliance::is_exposure_allowed),
            ),
            (
                &self.exposure_drift,
                compliance.and_then(Compliance::has_exposure_drift),
            ),
            (&self.provisioning_failed, has_error),
        ] {
            match value {
                Some(it) => _ = family.get_or_create(&labels).set(it.into()),
                None => _ = family.remove(&labels),
            }
        }
    }

    pub fn exposure_policies(&self, count: usize) {
        self.exposure_policies
            .get_or_create(&Labels::new())
            .set(count.try_into().unwrap_or(i64::MAX));
    }

    /// Sets the `replacement_held` and `scope_mismatch` gauges, which only IngressControllers have.
    pub fn replacement(&self, id: &ObjectId, status: &IngressControllerStatus) {
        let labels = labels(id);
        let is_held = status.replacement.as_ref().is_some_and(|it| {
            it.phase != ReplacementPhase::AwaitingApproval && it.drain_until.is_none()
        });
        self.replacement_held
            .get_or_create(&labels)
            .set(is_held.into());
        let up_to_date = ConditionValue::recall(ConditionType::UpToDate, &status.conditions);
        let is_mismatch = up_to_date.is_some_and(|it| it.reason == Reason::ScopeMismatch);
        self.scope_mismatch
            .get_or_create(&labels)
            .set(is_mismatch.into());
    }

    /// Records that the object's tags were just read from the cloud and were as expected.
    pub fn verified(&self, id: &ObjectId) {
        self.last_verified
            .get_or_create(&labels(id))
            .set(Timestamp::now().as_second());
    }

    /// Sets the gauges that mirror an object's conditions. A gauge is left unchanged if its
    /// condition is absent. It is removed if the reason is `NotVerifiable`, so that an earlier
    /// value does not go on claiming that all is well.
    pub fn observe(
        &self,
        id: &ObjectId,
        condition_of: impl Fn(ConditionType) -> Option<ConditionValue>,
    ) {
        let labels = labels(id);
        // Returns whether the series exists afterwards, or `None` if the condition is absent.
        let set =
            |family: &Family<ObjectLabels, Gauge>, kind, is_one: fn(&ConditionValue) -> bool| {
                let condition = condition_of(kind)?;
                if condition.reason == Reason::NotVerifiable {
                    family.remove(&labels);
                    return Some(false);
                }
                family.get_or_create(&labels).set(is_one(&condition).into());
                Some(true)
            };
        set(&self.ready, ConditionType::Ready, ConditionValue::is_true);
        set(
            &self.compliant,
            ConditionType::PolicyCompliant,
            ConditionValue::is_true,
        );
        set(
            &self.replacement_waiting,
            ConditionType::UpToDate,
            |condition| condition.reason == Reason::ReplacementRequired,
        );
        match set(
            &self.tags_synced,
            ConditionType::TagsSynced,
            ConditionValue::is_true,
        ) {
            // Report 0 for tags that have never been verified. An existing value is kept.
            Some(true) => drop(self.last_verified.get_or_create(&labels)),
            Some(false) => _ = self.last_verified.remove(&labels),
            None => {}
        }
    }

    /// Removes all series of an object.
    pub fn forget(&self, id: &ObjectId) {
        let labels = labels(id);
        for family in [
            &self.ready,
            &self.compliant,
            &self.exposure_allowed,
            &self.exposure_drift,
            &self.provisioning_failed,
            &self.tags_synced,
            &self.replacement_waiting,
            &self.replacement_held,
            &self.scope_mismatch,
            &self.last_verified,
        ] {
            family.remove(&labels);
        }
    }
}

fn registered<M: prometheus_client::registry::Metric + Clone>(
    registry: &mut Registry,
    name: &str,
    help: &str,
    metric: M,
) -> M {
    registry.register(name, help, metric.clone());
    metric
}

/// The labels of an object's series, stored as one `kind/namespace/name` string. That saves memory,
/// because every object has several series.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct ObjectLabels(Arc<str>);

impl EncodeLabelSet for ObjectLabels {
    fn encode(&self, encoder: &mut LabelSetEncoder) -> std::fmt::Result {
        Vec::from_iter(
            ["kind", "namespace", "name"]
                .into_iter()
                .zip(self.0.split('/')),
        )
        .encode(encoder)
    }
}

fn labels(id: &ObjectId) -> ObjectLabels {
    ObjectLabels(format!("{}/{}", id.kind, id.name.text()).into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kube::object_id::{Kind, Name};

    #[test]
    fn tags_that_can_no_longer_be_verified_lose_their_series() {
        let metrics = Metrics::new();
        let id = Name::new(Some("shop"), "web").id(Kind::IngressController);
        let series_after = |reason| {
            metrics.observe(&id, |kind| {
                (kind == ConditionType::TagsSynced).then(|| ConditionValue::yes(reason, ""))
            });
            metrics.encode().unwrap().matches("name=\"web\"").count()
        };
        assert_eq!(series_after(Reason::Verified), 2);
        assert_eq!(series_after(Reason::NotVerifiable), 0);
    }
}
