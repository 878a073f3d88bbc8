//! What a ledger keeps of the spec, to put it back while the spec cannot be followed.

use k8s_openapi::api::core::v1::{Service, ServiceSpec};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use crate::string_map::StringMap;

/// A larger template is not recorded: all annotations of a Service have to fit in 256 KiB.
const MAX_TEMPLATE_BYTES: usize = 32 * 1024;

/// What lbsteward asks of a Service, but for its name and tags.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Template {
    annotations: StringMap,
    labels: StringMap,
    spec: ServiceSpec,
}

impl Template {
    /// `None` if it is too large to record.
    pub fn of(service: &Service) -> Option<Self> {
        let template = Self {
            annotations: service.annotations().clone(),
            labels: service.labels().clone(),
            spec: service.spec.clone()?,
        };
        (serde_json::to_vec(&template).ok()?.len() <= MAX_TEMPLATE_BYTES).then_some(template)
    }

    pub fn service(&self) -> Service {
        let mut service = Service::default();
        service.metadata.annotations = Some(self.annotations.clone());
        service.metadata.labels = Some(self.labels.clone());
        service.spec = Some(self.spec.clone());
        service
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ShardDefault {
    Nlb,
    Proxy,
    DualStack,
    TunnelTimeout,
}
