//! Holds what TagPolicies and ExposurePolicies have in common: a name, a namespace selector,
//! `onViolation`, and the first validation error. It also creates the findings that are attributed
//! to a policy.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use kube::core::{Expression, Selector, SelectorExt};

use super::finding::{Finding, Outcome, PolicyId, PolicyKind};
use crate::{
    api::{Exception, OnViolation, validate},
    condition::{ConditionValue, Reason},
    subject::{NAMESPACE_NAME, NamespaceMeta},
    tags::InvalidTag,
};

/// The fields that both kinds of policy have.
#[derive(Debug, Clone, PartialEq)]
pub struct PolicyHeader {
    pub id: PolicyId,
    pub generation: Option<i64>,
    /// The first validation error in the policy. A policy that has one is called broken.
    pub problem: Option<ConditionValue>,
    /// Whether the namespace selector uses any label other than the namespace's name.
    pub(super) reads_labels: bool,
    /// The parsed `spec.namespaceSelector`. This is `None` if the selector is invalid or the spec
    /// could not be deserialized. The policy then selects no namespace.
    namespace_selector: Option<Selector>,
    /// Whether the policy has `onViolation: Block`.
    blocks: bool,
}

impl PolicyHeader {
    pub(super) fn new(
        kind: PolicyKind,
        metadata: &ObjectMeta,
        selector: &Option<LabelSelector>,
        on_violation: OnViolation,
    ) -> Self {
        let LabelSelector {
            match_labels,
            match_expressions,
        } = selector.clone().unwrap_or_default();
        let expressions = match_expressions.into_iter().flatten().map(|it| it.key);
        let mut keys = match_labels
            .unwrap_or_default()
            .into_keys()
            .chain(expressions);
        let mut header = Self {
            id: PolicyId {
                kind,
                name: metadata.name.clone().unwrap_or_default(),
            },
            generation: metadata.generation,
            problem: None,
            reads_labels: keys.any(|key| key != NAMESPACE_NAME),
            namespace_selector: None,
            blocks: on_violation == OnViolation::Block,
        };
        let selector = validate::readable(metadata)
            .and_then(|()| validate::selector("spec.namespaceSelector", selector));
        header.namespace_selector = header.field(selector);
        header
    }

    /// Takes the result of validating a field, and returns the value if it is valid. Otherwise
    /// returns `None`, and stores the error in `problem` unless that already holds an earlier
    /// error.
    pub(super) fn field<T>(&mut self, checked: Result<T, String>) -> Option<T> {
        self.record(Reason::InvalidSpec, checked)
    }

    /// Works like [`Self::field`], but records the error with the reason `InvalidTag`.
    pub(super) fn tag<T>(&mut self, field: &str, parsed: Result<T, InvalidTag>) -> Option<T> {
        self.record(
            Reason::InvalidTag,
            parsed.map_err(|error| format!("{field}: {error}")),
        )
    }

    fn record<T>(&mut self, reason: Reason, result: Result<T, String>) -> Option<T> {
        result
            .map_err(|message| {
                self.problem
                    .get_or_insert(ConditionValue::no(reason, message))
            })
            .ok()
    }

    pub fn covers_namespace(&self, namespace: &NamespaceMeta) -> bool {
        self.namespace_selector
            .as_ref()
            .is_some_and(|it| it.matches(&namespace.labels))
    }

    /// Explains why the policy does not cover the namespace. Returns `None` if the policy covers
    /// it.
    pub fn why_not(&self, namespace: &NamespaceMeta) -> Option<String> {
        match &self.problem {
            _ if self.covers_namespace(namespace) => None,
            Some(problem) if self.namespace_selector.is_none() => {
                Some(format!("it is broken: {}", problem.message))
            }
            _ => Some(format!(
                "its namespaceSelector does not match namespace {}",
                namespace.name()
            )),
        }
    }

    /// Whether the selector requires this namespace's name, and so can match no other namespace.
    pub fn is_confined_to(&self, namespace: &str) -> bool {
        let only = [
            Expression::Equal(NAMESPACE_NAME.into(), namespace.into()),
            Expression::In(NAMESPACE_NAME.into(), [namespace.into()].into()),
        ];
        self.namespace_selector
            .clone()
            .into_iter()
            .flatten()
            .any(|it| only.contains(&it))
    }

    /// Whether the selector is valid and does not match the namespace. This is not the opposite of
    /// [`Self::covers_namespace`]: both are false if the selector is invalid.
    pub fn excludes_namespace(&self, namespace: &NamespaceMeta) -> bool {
        self.namespace_selector.is_some() && !self.covers_namespace(namespace)
    }

    /// Returns a violation of this policy.
    pub fn finding(&self, reason: Reason, message: String) -> Finding {
        let mut finding = Finding::new(reason, message).of(self.id.clone());
        finding.blocks = self.blocks;
        finding
    }

    /// Returns a finding that explains why this policy could not be evaluated. Such a finding never
    /// prevents the creation of a Service.
    pub fn unknown(&self, reason: Reason, message: impl Into<String>) -> Finding {
        Finding::new(reason, message).unknown().of(self.id.clone())
    }

    /// Returns a finding for a violation that `exception` allows. `title` is how the message refers
    /// to the load balancer.
    pub(super) fn exempt(&self, reason: Reason, title: &str, exception: &Exception) -> Finding {
        let message = format!("{title} has an exception: {}", exception.evidence());
        Finding {
            outcome: Outcome::Exempt,
            exception: Some(Box::new(exception.clone())),
            ..Finding::new(reason, message).of(self.id.clone())
        }
    }

    /// Makes the policy only report its violations, even if it has `onViolation: Block`.
    pub(super) fn never_block(&mut self) {
        self.blocks = false;
    }
}
