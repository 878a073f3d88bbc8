//! What a ledger keeps of the spec, to put it back while the spec cannot be followed.

use k8s_openapi::api::core::v1::{Service, ServiceSpec};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{api::IngressControllerSpec, hash::short_hash, string_map::StringMap};

/// All annotations of a Service, the ledger among them, have to fit in 256 KiB.
const MAX_ANNOTATION_BYTES: usize = 32 * 1024;

/// What lbsteward asks of a Service, but for its name and tags.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Template {
    annotations: StringMap,
    /// The largest annotations, as far as they did not fit, each with a hash of its value.
    #[serde(skip_serializing_if = "StringMap::is_empty")]
    hashed: StringMap,
    labels: StringMap,
    spec: ServiceSpec,
}

impl Template {
    pub fn of(service: &Service) -> Self {
        let mut template = Self {
            labels: service.labels().clone(),
            spec: service.spec.clone().unwrap_or_default(),
            ..Self::default()
        };
        let mut annotations = Vec::from_iter(service.annotations());
        annotations.sort_by_key(|(_, value)| value.len());
        let mut size = 0;
        for (key, value) in annotations {
            size += json!([key, value]).to_string().len();
            if size <= MAX_ANNOTATION_BYTES {
                template.annotations.insert(key.clone(), value.clone());
            } else {
                template.hashed.insert(key.clone(), short_hash(value));
            }
        }
        template
    }

    /// Returns the Service without the annotations that were too large to record.
    pub fn service(&self) -> Service {
        let mut service = Service::default();
        service.metadata.annotations = Some(self.annotations.clone());
        service.metadata.labels = Some(self.labels.clone());
        service.spec = Some(self.spec.clone());
        service
    }

    /// Returns the Service with each large annotation taken from the spec, if that still has the recorded value,
    /// or else from the live Service. It is `None` if neither has one of them and there is no live Service.
    pub fn whole_service(
        &self,
        spec: &IngressControllerSpec,
        live: Option<&Service>,
    ) -> Option<Service> {
        let mut service = self.service();
        for (key, hash) in &self.hashed {
            let declared = spec.service.as_ref().and_then(|it| it.annotations.get(key));
            let value = match declared.filter(|it| short_hash(it) == *hash) {
                Some(value) => Some(value),
                None => live?.annotations().get(key),
            };
            service
                .annotations_mut()
                .extend(value.map(|it| (key.clone(), it.clone())));
        }
        Some(service)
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
