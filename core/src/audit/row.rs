//! One line of an audit. Its JSON is a public contract, and `report` reads it back.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Serialize};

use super::exemption::Exemption;
use crate::{
    api::{Exception, ListenerStatus, Scope},
    condition::Reason,
    policy::{Finding, Gap, Outcome, PolicyKind},
    string_map::StringMap,
    subject::{ScopeFacts, ScopeReading},
};

/// The kind of a row that is about a whole cluster.
const CLUSTER: &str = "Cluster";

/// A later variant outranks an earlier one.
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
pub enum Judgement {
    #[default]
    Compliant,
    Unknown,
    Violation,
}

impl Judgement {
    pub fn of<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Self {
        match findings.into_iter().map(|it| it.outcome).max() {
            None | Some(Outcome::Exempt) => Self::Compliant,
            Some(Outcome::Unknown) => Self::Unknown,
            Some(Outcome::Fail) => Self::Violation,
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub namespace: String,
    /// `None` where there is none in front of the load balancer.
    pub service: Option<String>,
    pub ingress_controller: Option<String>,
    pub address: Option<String>,
    pub load_balancer: Option<String>,
    #[serde(rename = "type")]
    pub balancer_kind: Option<String>,
    /// The widest scope that the cloud or an IP address shows for any of the object's load balancers.
    pub scope: Option<Scope>,
    pub result: Judgement,
    /// Keys that a policy demands and that are absent.
    pub missing: BTreeSet<String>,
    /// Keys with a value that a policy does not allow.
    pub wrong: BTreeSet<String>,
    /// Other keys on which the cloud differs from what is declared.
    pub drifted: BTreeSet<String>,
    /// `None` when they were not read.
    pub tags: Option<StringMap>,
    pub notes: Vec<String>,
    pub kind: String,
    pub name: String,
    /// The scope that it is certain to ask for.
    pub declared_scope: Option<Scope>,
    /// The names of those that cover it.
    pub policies: BTreeSet<String>,
    #[serde(default)]
    pub findings: Vec<Finding>,
    /// The listeners of all the object's load balancers. It is `None` if not even their ports are known.
    pub listeners: Option<Vec<RowListener>>,
    /// The object has a load balancer that may have further listeners, for this reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown_listeners: Option<String>,
    /// The widest scope of the load balancers that may have further listeners, if it is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown_listeners_scope: Option<Scope>,
    /// The exceptions that apply to it.
    #[serde(default)]
    pub exceptions: Vec<Exemption>,
    #[serde(flatten)]
    pub origin: AuditOrigin,
}

/// Where and when an audit was taken. The audits of 0.2.0 record none of this.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AuditOrigin {
    pub cluster: Option<String>,
    /// The AWS account, Google Cloud project or Azure subscription.
    pub account: Option<String>,
    pub region: Option<String>,
    pub taken_at: Option<Time>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RowListener {
    #[serde(flatten)]
    pub listener: ListenerStatus,
    /// The scope of its load balancer, by the best evidence.
    pub scope: Option<Scope>,
    /// Names its load balancer, if that is not the row's first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load_balancer: Option<String>,
    /// The verdict on its scope, port, sources and TLS version.
    pub result: Judgement,
    /// The reasons of its violations.
    pub reasons: Vec<Reason>,
    /// The exception that allows it.
    pub exception: Option<Exception>,
}

/// Whether the finding is about the load balancer's scope, or says that it should not exist.
pub(super) fn concerns_every_listener(finding: &Finding) -> bool {
    matches!(
        finding.reason,
        Reason::ScopeNotAllowed | Reason::ScopeMismatch | Reason::NotOwned
    )
}

pub(super) fn failed_reasons<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<Reason> {
    let mut reasons = Vec::new();
    for finding in findings.filter(|it| it.fails()) {
        if !reasons.contains(&finding.reason) {
            reasons.push(finding.reason);
        }
    }
    reasons
}

/// An annotation may have had no effect on a live load balancer, so one that was not read is not taken for internal.
fn scope_of(facts: &ScopeFacts) -> Option<Scope> {
    let is_unread = matches!(facts.read, ScopeReading::Unread(_));
    (facts.best_scope().0).filter(|it| *it == Scope::External || !is_unread)
}

impl Row {
    /// Returns a row that stands for no load balancer, but says something of the whole cluster.
    pub fn of_cluster(result: Judgement, notes: Vec<String>) -> Self {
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

    /// Sets `listeners` from the facts about each load balancer, and from the row's findings.
    pub(super) fn with_listeners<'a>(
        mut self,
        balancers: impl Iterator<Item = &'a ScopeFacts>,
    ) -> Self {
        let (mut all, mut doubted) = (Vec::new(), Vec::new());
        for facts in balancers {
            let access = facts.access.current();
            doubted.extend(access.doubt.is_some().then(|| scope_of(facts)));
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
            .find(|it| doubted.contains(it))
            .flatten();
        self.listeners = (!all.is_empty() || self.unknown_listeners.is_none()).then_some(all);
        self
    }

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
        let result = Judgement::of(findings.iter().copied());
        // An exception that names the port says more than the one that allows the scope.
        let exempt = findings
            .iter()
            .filter(|it| it.exception.is_some())
            .min_by_key(|it| it.ports.is_empty());
        let is_forbidden = findings
            .iter()
            .any(|it| it.fails() && it.reason != Reason::WeakTLS);
        RowListener {
            scope: scope_of(facts),
            reasons: failed_reasons(findings.iter().copied()),
            load_balancer: facts.further.clone(),
            exception: exempt
                .filter(|_| !is_forbidden)
                .and_then(|it| it.exception.as_deref().cloned()),
            result,
            listener,
        }
    }

    /// Sets `findings`, and the fields that follow from them.
    pub(super) fn with_findings(mut self, findings: Vec<Finding>) -> Self {
        let keys = |gap| {
            findings
                .iter()
                .filter(move |it| it.gap == Some(gap))
                .flat_map(|it| it.key.clone())
        };
        (self.missing, self.wrong) = (keys(Gap::Missing).collect(), keys(Gap::Wrong).collect());
        self.drifted = keys(Gap::Drifted)
            .filter(|it| !self.missing.contains(it) && !self.wrong.contains(it))
            .collect();
        self.result = Judgement::of(&findings);
        // The three lists of keys say all there is to say of an ordinary gap.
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
