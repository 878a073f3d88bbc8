//! What came of a plan.

use k8s_openapi::api::core::v1::Service;

use crate::{cloud::Summary, sync::Report};

/// What came of a plan.
#[derive(Debug, Clone, Default)]
pub struct Outcome {
    /// The active Service as it is stored, or as it would be if writes were not withheld.
    pub service: Option<Service>,
    /// A check of exactly that Service's tags, if one has finished.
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
