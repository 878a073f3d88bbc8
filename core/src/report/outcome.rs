//! Records what happened when a plan (the writes that one object needs) was carried out. Reports
//! use this to distinguish what was planned from what is stored.

use crate::{frontend::Frontend, ledger::LEDGER, plan::Plan, sync::LastSync};

/// The result of carrying out a plan.
#[derive(Debug, Clone, Default)]
pub struct Outcome {
    /// The Service, Ingress or Gateway that carries the traffic, as the API server has stored it.
    /// If the writes were withheld, this is the object as it would be after them.
    pub frontend: Option<Frontend>,
    /// What was last read from the cloud about that object's load balancer.
    pub sync: LastSync,
    pub failed: Option<FailedWrite>,
    /// Why the writes were withheld, for example because the operator runs with `--audit-only`.
    /// This is `None` if they were attempted.
    pub withheld: Option<&'static str>,
}

impl Outcome {
    /// Whether the stored object has the planned ledger, the annotation that records what lbsteward
    /// wrote.
    pub fn has_ledger_of(&self, plan: &Plan) -> bool {
        let [stored, planned] =
            [&self.frontend, &plan.active].map(|it| it.as_ref()?.annotations().get(LEDGER));
        stored == planned
    }
}

/// A write to the Kubernetes API that failed.
#[derive(Debug, Clone)]
pub struct FailedWrite {
    /// Whether the API server rejected the write as invalid, so that a retry cannot succeed.
    pub is_invalid: bool,
    pub message: String,
}
