//! What came of a plan.

use crate::{cloud::Summary, frontend::Frontend, sync::Report};

/// What came of a plan.
#[derive(Debug, Clone, Default)]
pub struct Outcome {
    /// The plan's active object as it is stored, or as it would be if writes were not withheld.
    pub frontend: Option<Frontend>,
    /// A check of exactly that object's tags, if one has finished.
    pub report: Option<Report>,
    /// Its load balancer as last seen, whatever tags were wanted then.
    pub balancer: Option<Summary>,
    pub failed: Option<FailedWrite>,
    /// Why the writes were not attempted.
    pub withheld: Option<&'static str>,
    /// The cloud controller's last report of a failure to provision the Service.
    pub provisioning_error: Option<String>,
}

#[derive(Debug, Clone)]
pub struct FailedWrite {
    /// The API server will never take this write, as opposed to not taking it now.
    pub is_invalid: bool,
    pub message: String,
}
