//! Collects the policy findings of one object, and derives its `PolicyCompliant` condition from
//! them.

use crate::{
    condition::{ConditionValue, Reason},
    policy::{Finding, Outcome, PolicyId, PolicyKind},
    subject::ObjectTitle,
};

/// The result of evaluating all policies for one object.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Compliance {
    /// The policies that cover the object.
    pub matched: Vec<PolicyId>,
    /// The findings of the policies in force, and the findings that belong to no policy.
    pub findings: Vec<Finding>,
    /// The findings of the TagPolicies in `mode: Audit`. They appear in the status of those
    /// policies, but do not affect the object's conditions.
    pub previewed: Vec<Finding>,
    pub object: ObjectTitle,
    /// Whether the actual listeners were compared with the declared ones. If so, `findings`
    /// includes any exposure drift.
    pub is_compared: bool,
}

impl Compliance {
    /// Returns the findings that belong to a policy and have this outcome.
    pub fn of_policies(&self, outcome: Outcome) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .filter(move |it| it.policy.is_some() && it.outcome == outcome)
    }

    /// Returns whether the object complies with all ExposurePolicies, or `None` if that is unknown.
    pub fn is_exposure_allowed(&self) -> Option<bool> {
        let has = |outcome| {
            let mut policies = self.of_policies(outcome).flat_map(|it| &it.policy);
            policies.any(|it| it.kind == PolicyKind::ExposurePolicy)
        };
        (has(Outcome::Fail) || !has(Outcome::Unknown)).then(|| !has(Outcome::Fail))
    }

    /// Returns the finding about exposure drift, if any. It reports that the load balancer allows,
    /// or may allow, more traffic than its object declares.
    pub fn exposure_drift(&self) -> Option<&Finding> {
        // Among the findings without a policy, only those about exposure drift have ports.
        // `max_by_key` returns the last maximum, so `rev` makes the first finding win a tie.
        let drifts = self
            .findings
            .iter()
            .rev()
            .filter(|it| it.policy.is_none() && !it.ports.is_empty());
        drifts.max_by_key(|it| it.outcome)
    }

    /// Returns whether the load balancer allows more traffic than its object declares, or `None` if
    /// that is unknown.
    pub fn has_exposure_drift(&self) -> Option<bool> {
        match self.exposure_drift() {
            Some(finding) => finding.fails().then_some(true),
            None => self.is_compared.then_some(false),
        }
    }

    /// If the controller failed to update an existing load balancer to match the object, returns
    /// the finding about that failure.
    pub fn controller_error(&self) -> Option<&Finding> {
        let mut own = self.findings.iter().filter(|it| it.policy.is_none());
        own.find(|it| it.reason == Reason::ProvisioningFailed)
    }

    /// Returns the condition `PolicyCompliant`.
    pub fn verdict(&self) -> ConditionValue {
        let failures = || self.of_policies(Outcome::Fail);
        if let Some(first) = failures().next() {
            let mut sentences = Vec::from_iter(failures().map(Finding::sentence));
            sentences.dedup();
            return ConditionValue::no(first.reason, sentences.join(". "));
        }
        let has_only_tag_policies = self
            .matched
            .iter()
            .all(|it| it.kind == PolicyKind::TagPolicy);
        // An unknown result normally gets the reason `Pending`, which keeps `Ready` from becoming
        // true. But if the tags can never be read, `Ready` would wait forever. So the reason is
        // `NotVerifiable` if all unknown findings are of that permanent kind.
        let is_permanent = |finding: &&Finding| {
            let kind = finding.policy.as_ref().map(|it| it.kind);
            finding.reason == Reason::NotVerifiable && kind == Some(PolicyKind::TagPolicy)
        };
        match self.of_policies(Outcome::Unknown).min_by_key(is_permanent) {
            Some(first) if is_permanent(&first) => {
                ConditionValue::unknown(first.reason, first.sentence())
            }
            Some(first) => ConditionValue::unknown(Reason::Pending, first.sentence()),
            None if has_only_tag_policies => {
                ConditionValue::yes(Reason::Compliant, "no TagPolicy is violated")
            }
            None => {
                let exemptions = self
                    .of_policies(Outcome::Exempt)
                    .map(|it| format!("; {}", it.message));
                let message = format!("no policy is violated{}", String::from_iter(exemptions));
                ConditionValue::yes(Reason::Compliant, message)
            }
        }
    }
}
