//! The summaries of cached IngressControllers and Services. The objects themselves are cached
//! compressed. A summary holds the few facts that are needed without decompressing the object, and
//! the keys by which it is indexed.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use lbsteward_core::{
    api::IngressController,
    frontend::{gateway, service},
    ownership, plan,
};

use crate::kube::{object_id::Name, packed::Summary};

/// The summary of an IngressController.
pub struct ControllerSummary {
    /// The Service in `existingService`, or `None` if the IngressController is being deleted.
    pub existing: Option<Name>,
    /// The index keys: one for the `existingService`, and one for each thing that only one load
    /// balancer can have, such as a node port.
    keys: Box<[Arc<str>]>,
    pub is_deleting: bool,
    /// Whether the IngressController's load balancer is not ready, or is being replaced.
    pub is_urgent: bool,
}

/// The summary of a Service.
pub struct ServiceSummary {
    /// The IngressController that the Service was created for.
    pub owner: Option<Name>,
    /// Whether the Service has an owner reference to its IngressController and is not being
    /// deleted.
    pub is_referenced: bool,
    pub is_deleting: bool,
    /// The addresses of the Service's load balancer, in lower case.
    pub addresses: Box<[Arc<str>]>,
    /// If the Service's metadata says that it was created for a Gateway, that Gateway's
    /// [`gateway_key`].
    pub gateway: Option<Arc<str>>,
}

/// Returns the index key for the Services of a Gateway. `name` is the Gateway's `namespace/name`,
/// or only the start of it for a prefix search.
pub fn gateway_key(name: &str) -> String {
    format!("Gateway {name}")
}

impl Summary<IngressController> for ControllerSummary {
    fn of(controller: &IngressController) -> Self {
        let is_deleting = controller.metadata.deletion_timestamp.is_some();
        let existing = controller
            .spec
            .existing_service_name()
            .filter(|_| !is_deleting);
        Self {
            existing: existing
                .map(|name| Name::new(controller.metadata.namespace.as_deref(), name)),
            keys: plan::index_keys(controller)
                .into_iter()
                .map(Arc::from)
                .collect(),
            is_deleting,
            is_urgent: controller
                .status
                .as_ref()
                .is_none_or(|it| it.awaits_load_balancer()),
        }
    }

    fn keys(&self) -> impl Iterator<Item = &Arc<str>> {
        self.keys.iter()
    }
}

impl Summary<Service> for ServiceSummary {
    fn of(service: &Service) -> Self {
        let is_deleting = service.metadata.deletion_timestamp.is_some();
        let addresses = service::all_addresses(service);
        Self {
            is_deleting,
            addresses: addresses.map(|it| it.to_ascii_lowercase().into()).collect(),
            owner: ownership::owner_of(service)
                .map(|(namespace, name)| Name::new(Some(&namespace), &name)),
            is_referenced: ownership::referenced_owner(service).is_some() && !is_deleting,
            gateway: gateway::named_by(service).map(|(namespace, name)| {
                gateway_key(Name::new(Some(namespace), name).text()).into()
            }),
        }
    }

    fn keys(&self) -> impl Iterator<Item = &Arc<str>> {
        let owner = self.owner.iter().map(Name::text);
        owner.chain(&self.addresses).chain(&self.gateway)
    }
}
