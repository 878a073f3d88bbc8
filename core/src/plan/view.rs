//! Collects the objects that are needed to plan the writes for one IngressController, Service,
//! Ingress or Gateway. The operator's caches, the webhook and the CLI's snapshot all implement
//! [`ClusterView`], so they plan from the same inputs.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use kube::{ResourceExt, core::DynamicObject};

use super::{input::ObservedState, openshift::object::OpenShiftObject, owned::claim_keys};
use crate::{
    api::{IngressController, OpenShiftConfig},
    frontend::{Frontend, gateway},
    naming,
    subject::NamespaceMeta,
};

/// Returns the keys under which a view indexes an IngressController. One key is `NAMESPACE/NAME` of
/// its `existingService`, unless the IngressController is being deleted. Each other key is for a
/// resource that it asks for and that only one load balancer can have, such as a node port.
pub fn index_keys(controller: &IngressController) -> Vec<String> {
    let namespace = controller.namespace().unwrap_or_default();
    let named = controller
        .spec
        .existing_service_name()
        .map(|it| format!("{namespace}/{it}"));
    let named = named.filter(|_| controller.metadata.deletion_timestamp.is_none());
    named.into_iter().chain(claim_keys(controller)).collect()
}

/// Read access to the objects of a cluster, whether they come from a cache or from files.
pub trait ClusterView {
    /// Returns a namespace's metadata. If the view does not have the namespace, only the name is
    /// filled in.
    fn namespace(&self, name: &str) -> NamespaceMeta;

    fn gateway(&self, namespace: &str, name: &str) -> Option<Arc<DynamicObject>>;

    /// Returns the IngressControllers that have `key` among their [`index_keys`].
    fn indexed(&self, key: &str) -> Vec<Arc<IngressController>>;

    /// Returns the IngressControllers that name this Service in `existingService`.
    fn claimants(&self, namespace: &str, service: &str) -> Vec<Arc<IngressController>> {
        self.indexed(&format!("{namespace}/{service}"))
    }

    /// Returns the state to assume for both OpenShift's IngressController and its DNSRecord, and
    /// OpenShift's settings. By default these are placeholders, which the operator later replaces
    /// with the real ones.
    fn openshift(&self, _: &IngressController) -> (OpenShiftObject, OpenShiftConfig) {
        Default::default()
    }

    /// Collects the inputs for planning an IngressController. `services` holds the Services that it
    /// owns and the Service that its spec refers to. It also holds any other Service whose name the
    /// IngressController would use for a Service of its own.
    fn observe_controller(
        &self,
        controller: &IngressController,
        services: Vec<Arc<Service>>,
    ) -> ObservedState {
        let namespace = controller.namespace().unwrap_or_default();
        let named = controller.spec.named_service();
        let claims = claim_keys(controller);
        let mut rivals: Vec<_> = claims.iter().flat_map(|it| self.indexed(it)).collect();
        rivals.retain(|it| {
            (it.namespace(), it.name_any()) != (controller.namespace(), controller.name_any())
        });
        let (object, openshift) = self.openshift(controller);
        ObservedState {
            services,
            native: object.clone(),
            record: object,
            openshift,
            claimants: named.map_or(Vec::new(), |it| self.claimants(&namespace, it)),
            rivals,
            service_namespace: naming::service_namespace(controller)
                .filter(|it| *it != namespace)
                .map(|it| self.namespace(&it)),
            namespace: self.namespace(&namespace),
            ..ObservedState::default()
        }
    }

    /// Collects the inputs for planning a Service, Ingress or Gateway that has no
    /// IngressController.
    fn observe_frontend(&self, frontend: Frontend) -> ObservedState {
        let mut observed = ObservedState {
            namespace: self.namespace(frontend.namespace()),
            ..ObservedState::default()
        };
        match frontend {
            Frontend::Service(service) => {
                let served =
                    gateway::served_by(&service, |namespace, name| self.gateway(namespace, name));
                let home = |it: &DynamicObject| self.namespace(&it.namespace().unwrap_or_default());
                observed.gateway = served.map(|it| (it.clone(), home(&it)));
                observed.services.push(service);
            }
            direct => observed.direct = Some(direct),
        }
        observed
    }
}
