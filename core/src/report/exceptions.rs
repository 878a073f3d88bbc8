//! Builds the warnings in an ExposurePolicy's status. There is a warning for each exception that
//! has expired, expires soon, or refers to a namespace that does not exist.

use crate::{
    api::{Exception, ExceptionWarning, WarningReason},
    condition::{MAX_LISTED, clip},
    policy::CompiledExposurePolicy,
};

/// Returns at most [`MAX_LISTED`] warnings for a policy's status, the most urgent first.
/// `is_missing` returns true for a namespace that is known not to exist.
pub fn exception_warnings(
    policy: &CompiledExposurePolicy,
    is_missing: impl Fn(&str) -> bool,
) -> Vec<ExceptionWarning> {
    let unexpired = || policy.unexpired.iter();
    let without_namespace = unexpired().filter(|it| is_missing(&it.spec.namespace));
    let mut found =
        Vec::from_iter(without_namespace.map(|it| (WarningReason::NamespaceNotFound, &it.spec)));
    let expiring = unexpired().filter(|it| it.expires_soon);
    found.extend(expiring.map(|it| (WarningReason::ExpiresSoon, &it.spec)));
    found.extend((policy.expired.iter()).map(|it| (WarningReason::Expired, &it.spec)));
    found.sort_by_key(|(reason, it)| (*reason, it.expires.as_ref().map(|at| at.0)));
    let listed = found.into_iter().take(MAX_LISTED);
    listed.map(|(reason, it)| warning(reason, it)).collect()
}

fn warning(reason: WarningReason, exception: &Exception) -> ExceptionWarning {
    let (namespace, kind) = (&exception.namespace, exception.kind);
    let target = match (kind, &exception.name) {
        (Some(kind), Some(name)) => format!("{kind} {namespace}/{name}"),
        (None, Some(name)) => format!("{namespace}/{name}"),
        (Some(kind), None) => format!("every {kind} in namespace {namespace}"),
        (None, None) => format!("namespace {namespace}"),
    };
    let at = exception.expires.as_ref();
    let at = at.map(|it| it.0.to_string()).unwrap_or_default();
    let fact = match reason {
        WarningReason::NamespaceNotFound => "names a namespace that does not exist, so whoever creates that namespace gets the exception; correct or remove it".to_owned(),
        WarningReason::ExpiresSoon => format!("expires at {at}; renew it, or make the load balancer comply before then"),
        WarningReason::Expired => format!("expired at {at} and allows nothing now; renew or remove it"),
    };
    ExceptionWarning {
        reason,
        message: clip(format!("the exception for {target} {fact}")),
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::jiff::Timestamp;
    use serde_json::{Value, json};

    use super::*;

    fn compiled(exceptions: Value, now: &str) -> CompiledExposurePolicy {
        let policy = json!({"metadata": {"name": "private"}, "spec": {"exceptions": exceptions}});
        let now: Timestamp = now.parse().unwrap();
        CompiledExposurePolicy::compile(&serde_json::from_value(policy).unwrap(), now)
    }

    fn reasons(policy: &CompiledExposurePolicy) -> Vec<WarningReason> {
        let warnings = exception_warnings(policy, |it| it == "gone");
        warnings.iter().map(|it| it.reason).collect()
    }

    #[test]
    fn the_warning_starts_14_days_before_expiry_and_next_expiry_returns_both_times() {
        let (notice, expiry) = ("2027-06-01T00:00:00Z", "2027-06-15T00:00:00Z");
        for (now, expected, next) in [
            ("2027-05-31T23:59:59Z", None, Some(notice)),
            (notice, Some(WarningReason::ExpiresSoon), Some(expiry)),
            (expiry, Some(WarningReason::Expired), None),
        ] {
            let policy = compiled(json!([{"namespace": "shop", "expires": expiry}]), now);
            assert_eq!(reasons(&policy), Vec::from_iter(expected), "{now}");
            assert_eq!(policy.next_expiry(), next.map(|it| it.parse().unwrap()));
        }
    }

    #[test]
    fn a_missing_namespace_is_listed_first_so_truncation_keeps_it() {
        let mut exceptions =
            vec![json!({"namespace": "gone", "expires": "2020-01-01T00:00:00Z"}); 30];
        exceptions.push(json!({"namespace": "shop"}));
        exceptions.push(json!({"namespace": "gone", "kind": "Service", "name": "smtp"}));
        let policy = compiled(json!(exceptions), "2027-01-01T00:00:00Z");

        let mut expected = vec![WarningReason::Expired; MAX_LISTED];
        expected[0] = WarningReason::NamespaceNotFound;
        assert_eq!(reasons(&policy), expected);
        let message = &exception_warnings(&policy, |it| it == "gone")[0].message;
        assert!(message.starts_with("the exception for Service gone/smtp names a namespace"));
    }
}
