//! What came of a plan.

use crate::{frontend::Frontend, ledger::LEDGER, plan::Plan, sync::LastSync};

#[derive(Debug, Clone, Default)]
pub struct Outcome {
    /// The plan's active object as it is stored, or as it would be if writes were not withheld.
    pub frontend: Option<Frontend>,
    /// What is known of that object's load balancer.
    pub sync: LastSync,
    pub failed: Option<FailedWrite>,
    /// Why the writes were not attempted.
    pub withheld: Option<&'static str>,
}

impl Outcome {
    /// Whether the stored object has the ledger that the plan gave it.
    pub fn has_ledger_of(&self, plan: &Plan) -> bool {
        let [stored, planned] =
            [&self.frontend, &plan.active].map(|it| it.as_ref()?.annotations().get(LEDGER));
        stored == planned
    }
}

#[derive(Debug, Clone)]
pub struct FailedWrite {
    /// The API server will never take this write, as opposed to not taking it now.
    pub is_invalid: bool,
    pub message: String,
}
