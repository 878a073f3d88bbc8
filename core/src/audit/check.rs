//! Evaluates manifests offline, for `lbsteward check`. Each object is checked as it would be after
//! the operator has added its tags and annotations.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use serde::Serialize;

use super::{
    exemption::Exemption,
    row::ComplianceResult,
    snapshot::{Readings, Snapshot},
};
use crate::{
    condition::Reason,
    plan::{Plan, plan},
    policy::{Finding, Outcome, PolicyId},
    report::evaluate_declared,
    subject::ObjectTitle,
};

/// The result for one object. This is the JSON output of `lbsteward check`, which is a public
/// contract.
#[derive(Debug, Clone, Serialize)]
pub struct CheckResult {
    #[serde(flatten)]
    pub object: ObjectTitle,
    /// The file that defines the object. This is `None` for stdin and for the output of a
    /// kustomization.
    pub file: Option<String>,
    /// The line in `file` of the object's first violation, counted from 1.
    pub line: Option<usize>,
    pub result: ComplianceResult,
    /// The violations, and also the checks whose result is unknown.
    pub violations: Vec<Problem>,
    pub findings: Vec<Finding>,
    pub exceptions: Vec<Exemption>,
}

/// A violation, or a check that could not be completed, with its position in the manifest.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Problem {
    pub policy: Option<PolicyId>,
    pub reason: Reason,
    pub message: String,
    /// The line of the offending field in [`CheckResult::file`].
    pub line: Option<usize>,
}

impl Snapshot {
    /// Returns a result for each object that would get a load balancer.
    pub fn check(&self) -> Vec<CheckResult> {
        let (no_readings, mut results) = (Readings::new(), Vec::new());
        for controller in self.controllers().map(|it| it.without_adoption()) {
            let observed = self.observe(&controller, &no_readings);
            let plan = plan(&controller, &self.cluster, &observed);
            // An IngressController with `existingService` normally gets no result, because its
            // Service gets one below. It gets its own only if its spec is refused and the Service
            // is not among the manifests.
            let is_its_service = |it: &Arc<Service>| {
                self.controller_of(it)
                    .is_some_and(|it| it.metadata == controller.metadata)
            };
            if controller.spec.existing_service.is_some()
                && (plan.admitted.is_true() || observed.services.iter().any(is_its_service))
            {
                continue;
            }
            results.push(self.checked(plan.identity.title().clone(), &plan));
        }
        let planned = self.planned(&no_readings);
        results.extend(planned.map(|it| self.checked(it.title(), &it.plan)));
        results
    }

    /// Returns the result for one object, by checking what its plan declares against the policies.
    fn checked(&self, object: ObjectTitle, plan: &Plan) -> CheckResult {
        let compliance = evaluate_declared(&self.cluster, plan);
        let (mut findings, mut previewed) = (compliance.findings, compliance.previewed);
        // The violations of a TagPolicy in `mode: Audit` also fail the check, but its `WouldChange`
        // findings do not. The tags that it would add satisfy no other policy's requirements.
        previewed.retain(|it| it.reason != Reason::WouldChange && !findings.contains(it));
        findings.append(&mut previewed);
        // A refused spec cannot be evaluated further, so unknown findings would only repeat the
        // refusal.
        findings.retain(|it| plan.admitted.is_true() || it.outcome != Outcome::Unknown);
        CheckResult::new(object, findings)
    }
}

impl CheckResult {
    pub fn new(object: ObjectTitle, findings: Vec<Finding>) -> Self {
        let problem = |it: &Finding| Problem {
            policy: it.policy.clone(),
            reason: it.reason,
            message: it.sentence(),
            line: None,
        };
        let violations = findings.iter().filter(|it| it.outcome != Outcome::Exempt);
        Self {
            object,
            file: None,
            line: None,
            result: ComplianceResult::of(&findings),
            violations: violations.map(problem).collect(),
            exceptions: Exemption::all_in(&findings),
            findings,
        }
    }

    /// Makes the result unknown, because something such as a kustomization changes the object
    /// before it is applied. The change may also fix a violation, so all violations become unknown
    /// too.
    pub fn cast_doubt(&mut self, why: String, remedy: &str) {
        let mut findings = std::mem::take(&mut self.findings);
        for finding in findings.iter_mut().filter(|it| it.fails()) {
            finding.outcome = Outcome::Unknown;
        }
        findings.push(
            Finding::new(Reason::NotVerifiable, why)
                .remedied_by(remedy)
                .unknown(),
        );
        *self = Self {
            file: self.file.take(),
            line: self.line,
            ..Self::new(self.object.clone(), findings)
        };
    }
}
