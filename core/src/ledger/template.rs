//! A copy of the Service that lbsteward last built from an IngressController's spec. While the
//! current spec cannot be applied, lbsteward uses this copy to repair or recreate the Service. The
//! copy is stored in the ledger, the annotation in which lbsteward records what it wrote.

use k8s_openapi::api::core::v1::{Service, ServiceSpec};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{api::IngressControllerSpec, hash::short_hash, string_map::StringMap};

/// The size limit for the annotations that a [`Template`] stores in full. All annotations of a
/// Service, including the ledger, must fit in 256 KiB.
const MAX_ANNOTATION_BYTES: usize = 32 * 1024;

/// The annotations, labels and spec that lbsteward sets on a Service. The name and the tags are not
/// included.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Template {
    annotations: StringMap,
    /// The annotations that did not fit in `annotations`, each with a hash in place of its value.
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
        // Take the shortest values first, so that only the longest ones are hashed.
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

    /// Returns the Service including the annotations that were too large to record.
    ///
    /// Only a hash of each such value is recorded. If `spec` has a value with that hash, that value
    /// is used. Otherwise the value comes from the `live` Service, and the result is `None` if
    /// there is no live Service.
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

/// A default that OpenShift gives to a new router shard on AWS. It is recorded when the shard is
/// created, so that a later change of OpenShift's defaults does not affect a running shard. A shard
/// is an additional OpenShift router that serves some of the cluster's Routes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ShardDefault {
    /// The load balancer is an NLB.
    Nlb,
    /// The load balancer sends the PROXY protocol.
    Proxy,
    /// The Service requires both IPv4 and IPv6.
    DualStack,
    /// The router's tunnel timeout is just below the NLB's idle timeout.
    TunnelTimeout,
}
