//! What the caches know of an object without decoding it, and what they find it by.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use lbsteward_core::{
    api::IngressController,
    frontend::{gateway, service},
    ownership, plan,
};

use crate::kube::{object_id::Name, packed::Summary};

pub struct ControllerSummary {
    /// Its `existingService`, unless it is being deleted.
    pub existing: Option<Name>,
    keys: Box<[Arc<str>]>,
    pub is_leaving: bool,
    /// It has no load balancer yet, or is replacing one.
    pub is_urgent: bool,
}

pub struct ServiceSummary {
    pub owner: Option<Name>,
    /// It has an owner reference to its IngressController, and is not being deleted.
    pub is_referenced: bool,
    pub is_leaving: bool,
    /// They are in lower case.
    pub addresses: Box<[Arc<str>]>,
    /// The [`gateway_key`] of the Gateway that it says it was made for.
    pub gateway: Option<Arc<str>>,
}

/// Returns what the Services of a Gateway are found by. `name` may be only the beginning of the Gateway's [`Name`].
pub fn gateway_key(name: &str) -> String {
    format!("Gateway {name}")
}

impl Summary<IngressController> for ControllerSummary {
    fn of(controller: &IngressController) -> Self {
        let is_leaving = controller.metadata.deletion_timestamp.is_some();
        let existing = controller
            .spec
            .existing_service_name()
            .filter(|_| !is_leaving);
        Self {
            existing: existing
                .map(|name| Name::new(controller.metadata.namespace.as_deref(), name)),
            keys: plan::index_keys(controller)
                .into_iter()
                .map(Arc::from)
                .collect(),
            is_leaving,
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
        let is_leaving = service.metadata.deletion_timestamp.is_some();
        let addresses = service::all_addresses(service);
        Self {
            is_leaving,
            addresses: addresses.map(|it| it.to_ascii_lowercase().into()).collect(),
            owner: ownership::owner_of(service)
                .map(|(namespace, name)| Name::new(Some(&namespace), &name)),
            is_referenced: ownership::referenced_owner(service).is_some() && !is_leaving,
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
