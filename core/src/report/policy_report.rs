//! Converts an object's findings to a PolicyReport (`wgpolicyk8s.io/v1alpha2`), the format that
//! policy dashboards read.

use std::hash::{DefaultHasher, Hash, Hasher};

use k8s_openapi::{
    api::core::v1::ObjectReference, apimachinery::pkg::apis::meta::v1::OwnerReference,
    jiff::Timestamp,
};
use kube::{
    ResourceExt,
    core::{ApiResource, DynamicObject, GroupVersionKind},
};
use serde::Serialize;
use serde_json::{Value, json};

use super::compliance::Compliance;
use crate::{
    condition::{Reason, clip},
    hash::short_hash,
    policy::{Finding, Outcome, Policies, PolicyId, PolicyKind},
    string_map::StringMap,
};

/// The value of the [`MANAGED_BY`] label and of each result's `source`, and the prefix of each
/// report's name.
const SOURCE: &str = "lbsteward";
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const MAX_NAME_BYTES: usize = 253;
/// The maximum number of results in one report. Without a limit, an object with many findings could
/// have a report that is too large for the API server.
const MAX_RESULTS: usize = 100;

/// A PolicyReport whose results have no timestamps yet. [`Self::stamped`] adds them.
#[derive(Debug, Clone)]
pub struct PolicyReport(DynamicObject);

/// The `result` of one entry. Entries are sorted in this order, so a truncated report keeps its
/// violations.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Fail,
    /// The policy could not be evaluated.
    Error,
    /// A policy in `mode: Audit` is violated.
    Warn,
    /// An exception applies.
    Skip,
    Pass,
}

/// One entry of a report's `results`.
#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
struct ResultEntry {
    result: Verdict,
    category: String,
    policy: String,
    rule: String,
    message: String,
    severity: &'static str,
    source: &'static str,
    #[serde(skip_serializing_if = "StringMap::is_empty")]
    properties: StringMap,
}

impl PolicyReport {
    pub fn resource() -> ApiResource {
        let kind = GroupVersionKind::gvk("wgpolicyk8s.io", "v1alpha2", "PolicyReport");
        ApiResource::from_gvk_with_plural(&kind, "policyreports")
    }

    /// Returns the label selector that finds lbsteward's reports.
    pub fn selector() -> String {
        format!("{MANAGED_BY}={SOURCE}")
    }

    /// Returns the name of an object's report. It cannot collide with a report from Kyverno, which
    /// uses the object's UID as the name.
    pub fn name(kind: &str, object: &str) -> String {
        let name = format!("{SOURCE}-{}-{object}", kind.to_lowercase());
        if name.len() <= MAX_NAME_BYTES {
            return name;
        }
        let hash = short_hash(&name);
        let start = &name[..name.floor_char_boundary(MAX_NAME_BYTES - hash.len())];
        format!("{start}{hash}")
    }

    /// Returns whether lbsteward created this stored report, and so may delete it.
    pub fn is_ours(stored: &DynamicObject) -> bool {
        stored
            .labels()
            .get(MANAGED_BY)
            .is_some_and(|it| it == SOURCE)
            && stored.name_any().starts_with(&format!("{SOURCE}-"))
    }

    /// Returns the report for an object, or `None` if there is nothing to report. `policies` are
    /// the policies that `compliance` was evaluated against.
    pub fn of(
        object: &ObjectReference,
        compliance: &Compliance,
        policies: &Policies,
    ) -> Option<Self> {
        let owner = OwnerReference {
            api_version: object.api_version.clone()?,
            kind: object.kind.clone()?,
            name: object.name.clone()?,
            uid: object.uid.clone()?,
            ..OwnerReference::default()
        };
        let mut entries = entries(compliance, policies);
        // An object other than an IngressController gets a report only while a policy covers it.
        let is_in_scope = owner.kind == "IngressController" || !compliance.matched.is_empty();
        if entries.is_empty() || !is_in_scope {
            return None;
        }
        // A Service that was created for a Gateway has its own report. Name the Gateway in it.
        let title = &compliance.object;
        if title.kind == "Gateway" && owner.kind != title.kind {
            for entry in &mut entries {
                let gateway = format!("{}/{}", title.namespace, title.name);
                entry.properties.insert("gateway".to_owned(), gateway);
            }
        }
        let count = |verdict| entries.iter().filter(|it| it.result == verdict).count();
        let summary = json!({
            "pass": count(Verdict::Pass), "fail": count(Verdict::Fail), "warn": count(Verdict::Warn),
            "error": count(Verdict::Error), "skip": count(Verdict::Skip),
        });
        entries.sort();
        entries.truncate(MAX_RESULTS);
        let scope = json!({
            "apiVersion": owner.api_version, "kind": owner.kind, "namespace": object.namespace,
            "name": owner.name, "uid": owner.uid,
        });
        let mut report =
            DynamicObject::new(&Self::name(&owner.kind, &owner.name), &Self::resource())
                .within(object.namespace.as_deref()?)
                .data(json!({"scope": scope, "summary": summary, "results": entries}));
        (report.labels_mut()).insert(MANAGED_BY.to_owned(), SOURCE.to_owned());
        report.metadata.owner_references = Some(vec![owner]);
        Some(Self(report))
    }

    pub fn hash(&self) -> u64 {
        Self::hash_of(&self.0)
    }

    /// Hashes what lbsteward writes into a report, except for the timestamps. The hash is only for
    /// use in memory, and must not be stored.
    pub fn hash_of(stored: &DynamicObject) -> u64 {
        let mut hasher = DefaultHasher::new();
        let results = Vec::from_iter(results(stored).iter().map(without_timestamp));
        let data = &stored.data;
        (results, &data["scope"], &data["summary"]).hash(&mut hasher);
        json!(stored.owner_references()).hash(&mut hasher);
        stored.labels().get(MANAGED_BY).hash(&mut hasher);
        hasher.finish()
    }

    /// Returns the report with timestamps, ready to replace `stored`. An unchanged result keeps its
    /// timestamp. Labels and annotations that other tools added to `stored` are kept.
    pub fn stamped(self, stored: Option<&DynamicObject>, now: Timestamp) -> DynamicObject {
        let Self(mut report) = self;
        let before = stored.map_or(&[][..], results);
        for result in report.data["results"].as_array_mut().into_iter().flatten() {
            let same = before.iter().find(|it| without_timestamp(it) == *result);
            let kept = same.and_then(|it| it.get("timestamp")).cloned();
            result["timestamp"] = kept.unwrap_or(json!({"seconds": now.as_second(), "nanos": 0}));
        }
        if let Some(stored) = stored {
            let ours = std::mem::replace(&mut report.metadata, stored.metadata.clone());
            report.labels_mut().extend(ours.labels.unwrap_or_default());
            report.metadata.owner_references = ours.owner_references;
        }
        report
    }
}

fn results(report: &DynamicObject) -> &[Value] {
    report.data["results"].as_array().map_or(&[], Vec::as_slice)
}

fn without_timestamp(result: &Value) -> Value {
    let mut result = result.clone();
    if let Some(fields) = result.as_object_mut() {
        fields.remove("timestamp");
    }
    result
}

/// Returns one entry for each finding. Of the policies that cover the object, a broken one adds an
/// `error` entry, and a valid one without findings adds a `pass` entry.
fn entries(compliance: &Compliance, policies: &Policies) -> Vec<ResultEntry> {
    let (in_force, previewed) = (&compliance.findings, &compliance.previewed);
    let mut entries = Vec::from_iter(in_force.iter().map(|it| of_finding(it, Verdict::Fail)));
    entries.extend(previewed.iter().map(|it| of_finding(it, Verdict::Warn)));
    for policy in &compliance.matched {
        let header = policies.headers().find(|it| it.id == *policy);
        // An invalid rule produces no findings. So a policy with such a rule must not be reported
        // as a pass merely because it has no findings.
        if let Some(problem) = header.and_then(|it| it.problem.as_ref()) {
            let message = format!(
                "{policy} is broken, so some of its rules were not checked: {}",
                problem.message
            );
            entries.push(entry(Verdict::Error, Some(policy), problem.reason, message));
        } else if !in_force.iter().chain(previewed).any(|it| it.is_of(policy)) {
            let message = format!("{} complies with {policy}", compliance.object);
            entries.push(entry(
                Verdict::Pass,
                Some(policy),
                Reason::Compliant,
                message,
            ));
        }
    }
    entries
}

/// Converts a finding to an entry. `violation` is the result to use if the finding is a violation.
fn of_finding(finding: &Finding, violation: Verdict) -> ResultEntry {
    let result = match finding.outcome {
        Outcome::Fail => violation,
        Outcome::Unknown => Verdict::Error,
        Outcome::Exempt => Verdict::Skip,
    };
    let ports = Vec::from_iter(finding.ports.iter().map(i32::to_string));
    let exception = finding.exception.as_deref();
    let expiry = exception.and_then(|it| it.expires.as_ref());
    let properties = [
        ("key", finding.key.clone()),
        ("ports", (!ports.is_empty()).then(|| ports.join(","))),
        (
            "exceptionReason",
            exception.and_then(|it| it.reason.clone()),
        ),
        (
            "approvedBy",
            exception.and_then(|it| it.approved_by.clone()),
        ),
        ("expires", expiry.map(|it| it.0.to_string())),
    ];
    let present = |(name, value): (&str, Option<String>)| Some((name.to_owned(), clip(value?)));
    let (policy, reason) = (finding.policy.as_ref(), finding.reason);
    ResultEntry {
        properties: properties.into_iter().filter_map(present).collect(),
        ..entry(result, policy, reason, finding.sentence())
    }
}

fn entry(
    result: Verdict,
    policy: Option<&PolicyId>,
    reason: Reason,
    message: String,
) -> ResultEntry {
    let is_about_exposure = reason == Reason::ExposureDrift
        || policy.is_some_and(|it| it.kind == PolicyKind::ExposurePolicy);
    ResultEntry {
        result,
        category: policy.map_or("LoadBalancer".to_owned(), |it| it.kind.to_string()),
        policy: policy.map_or(SOURCE, |it| &it.name).to_owned(),
        rule: reason.to_string(),
        message: clip(message),
        severity: if is_about_exposure { "high" } else { "medium" },
        source: SOURCE,
        properties: StringMap::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{Exception, TagPolicy, validate::is_dns_name};

    fn id(name: &str) -> PolicyId {
        PolicyId {
            kind: PolicyKind::TagPolicy,
            name: name.to_owned(),
        }
    }

    fn violation(policy: &str) -> Finding {
        Finding::new(Reason::MissingRequiredTag, "it lacks a tag").of(id(policy))
    }

    fn covered(policies: &[&str], findings: Vec<Finding>) -> Compliance {
        Compliance {
            matched: policies.iter().copied().map(id).collect(),
            findings,
            ..Compliance::default()
        }
    }

    fn report(kind: &str, compliance: &Compliance) -> Option<PolicyReport> {
        let object = json!({"apiVersion": "v1", "kind": kind, "namespace": "shop", "name": "web", "uid": "u"});
        let broken = json!({"metadata": {"name": "broken"}, "spec": {"required": [{"key": "a", "pattern": "("}]}});
        let broken: TagPolicy = serde_json::from_value(broken).unwrap();
        let policies = Policies::compile([&broken], [], Timestamp::UNIX_EPOCH);
        PolicyReport::of(
            &serde_json::from_value(object).unwrap(),
            compliance,
            &policies,
        )
    }

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn only_a_valid_policy_without_a_finding_passes() {
        let exempt = Finding {
            outcome: Outcome::Exempt,
            exception: Some(Box::new(Exception {
                approved_by: Some("security\u{1b}".to_owned()),
                ..Exception::default()
            })),
            ..violation("excepted")
        };
        let drift = Finding::new(Reason::ExposureDrift, "port 22 is open");
        let findings = vec![
            exempt,
            violation("unread").unknown(),
            violation("unmet"),
            drift,
        ];
        let policies = ["met", "unmet", "unread", "excepted", "auditing", "broken"];
        let mut compliance = covered(&policies, findings);
        compliance.previewed.push(violation("auditing"));

        let report = report("Service", &compliance).unwrap().0;

        let pairs = results(&report)
            .iter()
            .map(|it| json!([it["policy"], it["result"]]));
        assert_eq!(
            Value::from_iter(pairs),
            json!([
                ["lbsteward", "fail"],
                ["unmet", "fail"],
                ["broken", "error"],
                ["unread", "error"],
                ["auditing", "warn"],
                ["excepted", "skip"],
                ["met", "pass"],
            ])
        );
        let summary = json!({"fail": 2, "error": 2, "warn": 1, "skip": 1, "pass": 1});
        assert_eq!(report.data["summary"], summary);
        let approver = results(&report)[5]["properties"]["approvedBy"]
            .as_str()
            .unwrap();
        assert!(approver.starts_with("security") && !approver.contains('\u{1b}'));
    }

    #[test]
    fn without_a_policy_only_an_ingress_controller_with_a_finding_has_a_report() {
        let drifted = covered(&[], vec![Finding::new(Reason::ExposureDrift, "open")]);
        assert!(report("IngressController", &drifted).is_some());
        assert!(report("Service", &drifted).is_none());
        assert!(report("IngressController", &Compliance::default()).is_none());
    }

    #[test]
    fn a_result_keeps_its_timestamp_while_it_stays_the_same() {
        let first = report("Service", &covered(&["a", "b"], Vec::new())).unwrap();
        let mut stored = first.clone().stamped(None, at(1));
        stored.labels_mut().insert("theirs".into(), "x".into());
        assert_eq!(PolicyReport::hash_of(&stored), first.hash());

        let second = report("Service", &covered(&["a", "b"], vec![violation("a")])).unwrap();
        assert_ne!(second.hash(), first.hash());
        let next = second.stamped(Some(&stored), at(2));

        let seconds = results(&next)
            .iter()
            .map(|it| json!([it["policy"], it["timestamp"]["seconds"]]));
        assert_eq!(Value::from_iter(seconds), json!([["a", 2], ["b", 1]]));
        assert!(next.labels().contains_key("theirs"));
    }

    #[test]
    fn a_long_report_keeps_its_violations_and_counts_everything() {
        let mut findings = vec![violation("a").unknown(); MAX_RESULTS];
        findings.push(violation("b"));
        let report = report("Service", &covered(&["a", "b"], findings))
            .unwrap()
            .0;
        assert_eq!(results(&report).len(), MAX_RESULTS);
        assert_eq!(results(&report)[0]["result"], "fail");
        assert_eq!(report.data["summary"]["error"], MAX_RESULTS);
    }

    #[test]
    fn shortened_names_are_valid_and_distinct() {
        let [one, other] =
            ["a", "b"].map(|end| PolicyReport::name("Ingress", &("x.".repeat(126) + end)));
        assert_ne!(one, other);
        assert!(is_dns_name(&one) && one.len() == MAX_NAME_BYTES);
    }
}
