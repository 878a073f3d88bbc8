//! Judges manifests by what they declare, and by what the operator would add to them.

use kube::ResourceExt;
use serde::Serialize;

use super::{
    row::{Judgement, Problem},
    snapshot::{Readings, Snapshot},
};
use crate::{
    condition::{ConditionValue, Reason},
    plan::plan,
};

/// The JSON of `check`, which is a public contract.
#[derive(Debug, Clone, Serialize)]
pub struct CheckResult {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub result: Judgement,
    pub violations: Vec<Problem>,
}

impl Snapshot {
    /// One entry for each load balancer that the objects would get.
    pub fn check(&self) -> Vec<CheckResult> {
        let unread = Readings::new();
        let owning = self
            .controllers()
            .filter(|it| it.spec.existing_service.is_none());
        let owned = owning.map(|controller| {
            let controller = &controller.without_adoption();
            let plan = plan(
                controller,
                &self.cluster,
                &self.observe_controller(controller, &unread),
            );
            let mut problems =
                Vec::from_iter((!plan.admitted.is_true()).then(|| (&plan.admitted).into()));
            problems.extend(
                plan.compliance
                    .in_force()
                    .filter(|it| plan.admitted.is_true() || it.reason != Reason::Pending)
                    .map(Problem::from),
            );
            self.checked(
                "IngressController".to_owned(),
                controller.namespace().unwrap_or_default(),
                controller.name_any(),
                problems,
            )
        });
        let rows = self.rows(&unread).into_iter();
        owned
            .chain(rows.map(|row| self.checked(row.kind, row.namespace, row.name, row.problems)))
            .collect()
    }

    fn checked(
        &self,
        kind: String,
        namespace: String,
        name: String,
        mut violations: Vec<Problem>,
    ) -> CheckResult {
        if self.cluster.policies.read_namespaces() && !self.namespaces.contains_key(&namespace) {
            let message = format!(
                "a policy reads the labels or annotations of namespaces, and Namespace {namespace} is not in the input; add it"
            );
            violations.push((&ConditionValue::unknown(Reason::Pending, message)).into());
        }
        let pending = Reason::Pending.to_string();
        let result = match violations.iter().any(|it| it.reason != pending) {
            true => Judgement::Violation,
            false if violations.is_empty() => Judgement::Compliant,
            false => Judgement::Unknown,
        };
        CheckResult {
            kind,
            namespace,
            name,
            result,
            violations,
        }
    }
}
