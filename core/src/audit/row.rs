//! Defines [`Row`], one line of an audit, and derives its summary fields from the policy findings.
//! The JSON form of a row is a public contract, and `lbsteward report` reads it back.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Serialize};

use super::exemption::Exemption;
use crate::{
    api::{Exception, ListenerStatus, Scope},
    condition::Reason,
    policy::{Finding, Outcome, PolicyKind, TagGap},
    string_map::StringMap,
    subject::{ScopeFacts, ScopeReading},
};

/// The value of `kind` in a row that is about a whole cluster.
const CLUSTER: &str = "Cluster";

/// The overall result for an object or a listener. The variants are ordered from least to most
/// severe.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ComplianceResult {
    #[default]
    Compliant,
    Unknown,
    Violation,
}

impl ComplianceResult {
    pub fn of<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Self {
        match findings.into_iter().map(|it| it.outcome).max() {
            None | Some(Outcome::Exempt) => Self::Compliant,
            Some(Outcome::Unknown) => Self::Unknown,
            Some(Outcome::Fail) => Self::Violation,
        }
    }
}

/// The audit result for one object's load balancers, for an orphan, or for the whole cluster.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub namespace: String,
    /// The name of the Service, or `None` if the row is not about a Service.
    pub service: Option<String>,
    pub ingress_controller: Option<String>,
    pub address: Option<String>,
    pub load_balancer: Option<String>,
    #[serde(rename = "type")]
    pub balancer_kind: Option<String>,
    /// The scope that the cloud or an IP address shows. It is `External` if any of the object's
    /// load balancers is public.
    pub scope: Option<Scope>,
    pub result: ComplianceResult,
    /// The tag keys that a policy requires or enforces, and that are absent.
    pub missing: BTreeSet<String>,
    /// Keys with a value that a policy does not allow.
    pub wrong: BTreeSet<String>,
    /// Other tag keys whose value in the cloud differs from the declared value.
    pub drifted: BTreeSet<String>,
    /// The load balancer's tags, or `None` if they were not read.
    pub tags: Option<StringMap>,
    pub notes: Vec<String>,
    /// The object's kind, or `Orphan`, or `Cluster`.
    pub kind: String,
    pub name: String,
    /// The scope that the object declares, or `None` if that is not certain.
    pub declared_scope: Option<Scope>,
    /// The names of the policies that cover the object.
    pub policies: BTreeSet<String>,
    #[serde(default)]
    pub findings: Vec<Finding>,
    /// The listeners of all the object's load balancers, or `None` if not even their ports are
    /// known.
    pub listeners: Option<Vec<RowListener>>,
    /// Why one of the object's load balancers may have listeners that `listeners` lacks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown_listeners: Option<String>,
    /// The scope of the load balancers that may have unknown listeners. It is `External` if any of
    /// them is public, and `Internal` only if all of them are known to be internal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown_listeners_scope: Option<Scope>,
    /// The ExposurePolicy exceptions that apply to the object.
    #[serde(default)]
    pub exceptions: Vec<Exemption>,
    #[serde(flatten)]
    pub origin: AuditOrigin,
}

/// Where and when an audit was taken. An audit written by lbsteward 0.2.0 lacks these fields.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AuditOrigin {
    pub cluster: Option<String>,
    /// The AWS account, Google Cloud project or Azure subscription.
    pub account: Option<String>,
    pub region: Option<String>,
    pub taken_at: Option<Time>,
}

/// One listener in a [`Row`], with the result of the checks that concern it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RowListener {
    #[serde(flatten)]
    pub listener: ListenerStatus,
    /// The scope of the listener's load balancer, as read from the cloud, or otherwise as inferred
    /// from its address or declaration.
    pub scope: Option<Scope>,
    /// The listener's load balancer, if the object has several and this is not the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load_balancer: Option<String>,
    /// The result of checking the listener's scope, port, sources and TLS version. It is never
    /// `Compliant` while the scope or a source is unknown.
    pub result: ComplianceResult,
    /// The reasons of the listener's violations.
    pub reasons: Vec<Reason>,
    /// The exception that allows the listener.
    pub exception: Option<Exception>,
}

/// Whether the finding applies to all listeners, because it is about the load balancer's scope or
/// reports that the load balancer does not belong to the object.
pub(super) fn concerns_every_listener(finding: &Finding) -> bool {
    matches!(
        finding.reason,
        Reason::ScopeNotAllowed | Reason::ScopeMismatch | Reason::NotOwned
    )
}

/// Returns the reasons of the violations among `findings`, without duplicates.
pub(super) fn failed_reasons<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<Reason> {
    let mut reasons = Vec::new();
    for finding in findings.filter(|it| it.fails()) {
        if !reasons.contains(&finding.reason) {
            reasons.push(finding.reason);
        }
    }
    reasons
}

/// Returns the scope to show for a load balancer, or `None` if it is unknown.
///
/// On a cloud that lbsteward reads, a load balancer is not shown as internal until it has been
/// read, because the annotation that declares it internal may have had no effect.
fn scope_of(facts: &ScopeFacts) -> Option<Scope> {
    let is_unread = matches!(facts.read, ScopeReading::Unread(_));
    (facts.best_scope().0).filter(|it| *it == Scope::External || !is_unread)
}

impl Row {
    /// Returns a row that is about the whole cluster, and not about a load balancer.
    pub fn of_cluster(result: ComplianceResult, notes: Vec<String>) -> Self {
        Self {
            kind: CLUSTER.to_owned(),
            result,
            notes,
            ..Self::default()
        }
    }

    pub fn is_of_cluster(&self) -> bool {
        self.kind == CLUSTER
    }

    /// Sets `listeners` and the two `unknown_listeners` fields from the facts about each load
    /// balancer. The row's findings must be set first.
    pub(super) fn with_listeners<'a>(
        mut self,
        balancers: impl Iterator<Item = &'a ScopeFacts>,
    ) -> Self {
        let (mut all, mut scopes_in_doubt) = (Vec::new(), Vec::new());
        for facts in balancers {
            let access = facts.access.current();
            scopes_in_doubt.extend(access.doubt.is_some().then(|| scope_of(facts)));
            self.unknown_listeners = self
                .unknown_listeners
                .or(access.doubt.as_deref().map(str::to_owned));
            all.extend(
                access
                    .listed()
                    .into_iter()
                    .map(|it| self.listener(facts, it)),
            );
        }
        let widest_first = [Some(Scope::External), None, Some(Scope::Internal)];
        self.unknown_listeners_scope = (widest_first.into_iter())
            .find(|it| scopes_in_doubt.contains(it))
            .flatten();
        self.listeners = (!all.is_empty() || self.unknown_listeners.is_none()).then_some(all);
        self
    }

    /// Returns the listener with the result of the findings that concern it. An ExposurePolicy's
    /// finding that names no port concerns every listener, unless it is about a required setting.
    fn listener(&self, facts: &ScopeFacts, listener: ListenerStatus) -> RowListener {
        let is_about_it = |it: &&Finding| {
            let is_of_exposure = it
                .policy
                .as_ref()
                .is_some_and(|it| it.kind == PolicyKind::ExposurePolicy);
            it.ports.contains(&listener.port)
                || concerns_every_listener(it)
                || (it.ports.is_empty() && is_of_exposure && it.reason != Reason::SettingRequired)
        };
        let findings = Vec::from_iter(self.findings.iter().filter(is_about_it));
        let result = ComplianceResult::of(findings.iter().copied());
        // Prefer an exception that lists the port, which is more specific than one for the scope.
        let exempt = findings
            .iter()
            .filter(|it| it.exception.is_some())
            .min_by_key(|it| it.ports.is_empty());
        // The exception is shown only if the listener has no violation other than weak TLS.
        let is_forbidden = findings
            .iter()
            .any(|it| it.fails() && it.reason != Reason::WeakTLS);
        let mut checked = RowListener {
            scope: scope_of(facts),
            reasons: failed_reasons(findings.iter().copied()),
            load_balancer: facts.further.clone(),
            exception: exempt
                .filter(|_| !is_forbidden)
                .and_then(|it| it.exception.as_deref().cloned()),
            result,
            listener,
        };
        if checked.is_in_doubt() {
            checked.result = result.max(ComplianceResult::Unknown);
        }
        checked
    }

    /// Sets `findings`, and the fields that are derived from them.
    pub(super) fn with_findings(mut self, findings: Vec<Finding>) -> Self {
        let keys = |gap| {
            findings
                .iter()
                .filter(move |it| it.gap == Some(gap))
                .flat_map(|it| it.key.clone())
        };
        (self.missing, self.wrong) = (
            keys(TagGap::Missing).collect(),
            keys(TagGap::Wrong).collect(),
        );
        self.drifted = keys(TagGap::Drifted)
            .filter(|it| !self.missing.contains(it) && !self.wrong.contains(it))
            .collect();
        self.result = ComplianceResult::of(&findings);
        // `missing`, `wrong` and `drifted` already report ordinary tag findings, so those get no
        // note.
        let notes = findings
            .iter()
            .filter(|it| it.outcome != Outcome::Exempt && !it.is_ordinary_gap());
        self.notes = notes.map(Finding::sentence).chain(self.notes).collect();
        let mut seen = BTreeSet::new();
        self.notes.retain(|it| seen.insert(it.clone()));
        self.exceptions = Exemption::all_in(&findings);
        self.findings = findings;
        self
    }
}
