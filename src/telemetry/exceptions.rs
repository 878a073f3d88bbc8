//! Prometheus metrics for the exceptions of ExposurePolicies: when each exception expires, and
//! whether its namespace is missing.

use std::collections::HashMap;

use lbsteward_core::{
    api::{Exception, validate::is_dns_name},
    policy::CompiledExposurePolicy,
};
use parking_lot::Mutex;
use prometheus_client::{
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};

type Labels = Vec<(&'static str, String)>;
type Values = HashMap<Labels, i64>;

/// The gauges that have one series for each exception.
pub struct ExceptionMetrics {
    expiry: Gauges,
    namespace_missing: Gauges,
}

/// A gauge family whose series are all replaced in one call. That call removes only the outdated
/// series and never clears the family, so a concurrent scrape does not miss the others.
#[derive(Default)]
struct Gauges {
    family: Family<Labels, Gauge>,
    /// The series that `family` has, so that `replace` can find the outdated ones.
    current: Mutex<Values>,
}

impl Gauges {
    fn new(registry: &mut Registry, name: &str, help: &str) -> Self {
        let gauges = Self::default();
        registry.register(name, help, gauges.family.clone());
        gauges
    }

    fn replace(&self, values: Values) {
        let mut current = self.current.lock();
        for gone in current.keys().filter(|it| !values.contains_key(*it)) {
            self.family.remove(gone);
        }
        for (labels, value) in &values {
            self.family.get_or_create(labels).set(*value);
        }
        *current = values;
    }
}

impl ExceptionMetrics {
    pub(super) fn new(registry: &mut Registry) -> Self {
        Self {
            expiry: Gauges::new(
                registry,
                "exception_expiry_timestamp_seconds",
                "When an exception of an ExposurePolicy expires or has expired",
            ),
            namespace_missing: Gauges::new(
                registry,
                "exception_namespace_missing",
                "1 if an unexpired exception refers to a namespace that does not exist",
            ),
        }
    }

    /// Replaces all series with those for the exceptions of `policies`. `is_missing` returns
    /// whether a namespace is missing, or `None` if that is not known.
    pub fn set(
        &self,
        policies: &[&CompiledExposurePolicy],
        is_missing: impl Fn(&str) -> Option<bool>,
    ) {
        let (mut expiries, mut missing) = (Values::new(), Values::new());
        for policy in policies {
            for exception in policy.unexpired.iter().chain(&policy.expired) {
                let expires = exception.spec.expires.as_ref().map(|it| it.0.as_second());
                if let Some((labels, at)) = labels(policy, &exception.spec).zip(expires) {
                    // Several exceptions can apply to one object. Report the earliest expiry.
                    let earliest = expiries.entry(labels).or_insert(at);
                    *earliest = at.min(*earliest);
                }
            }
            for exception in &policy.unexpired {
                let value = is_missing(&exception.spec.namespace).map(i64::from);
                missing.extend(labels(policy, &exception.spec).zip(value));
            }
        }
        self.expiry.replace(expiries);
        self.namespace_missing.replace(missing);
    }
}

/// Returns the labels of an exception's series, or `None` if its name or namespace is malformed.
/// Such an exception gets no series, because the metrics encoder does not escape label values. The
/// policy's status already reports the mistake.
fn labels(policy: &CompiledExposurePolicy, exception: &Exception) -> Option<Labels> {
    let mut names = exception.name.iter().chain([&exception.namespace]);
    let kind = exception.kind.map(|it| it.to_string());
    names.all(|it| is_dns_name(it)).then(|| {
        vec![
            ("policy", policy.header.id.name.clone()),
            ("kind", kind.unwrap_or_default()),
            ("namespace", exception.namespace.clone()),
            ("name", exception.name.clone().unwrap_or_default()),
        ]
    })
}
