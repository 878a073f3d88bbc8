//! Assembles what a plan is made from. The operator's caches, the webhook and the commands' snapshot all do it here.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use kube::{ResourceExt, core::DynamicObject};

use super::{input::Observed, openshift::object::OpenShiftObject, owned::claim_keys};
use crate::{
    api::{IngressController, OpenShiftConfig},
    frontend::{Frontend, gateway},
    naming,
    subject::NamespaceMeta,
};

/// Returns what a view finds an IngressController by: `NAMESPACE/NAME` of its `existingService`, and what it wants
/// that only one load balancer can hold.
pub fn index_keys(controller: &IngressController) -> Vec<String> {
    let namespace = controller.namespace().unwrap_or_default();
    let named = controller
        .spec
        .existing_service_name()
        .map(|it| format!("{namespace}/{it}"));
    let named = named.filter(|_| controller.metadata.deletion_timestamp.is_none());
    named.into_iter().chain(claim_keys(controller)).collect()
}

/// The objects of a cluster, wherever they are held.
pub trait ClusterView {
    /// A namespace that is not at hand is known only by its name.
    fn namespace(&self, name: &str) -> NamespaceMeta;

    fn gateway(&self, namespace: &str, name: &str) -> Option<Arc<DynamicObject>>;

    /// Returns the IngressControllers that have this among their [`index_keys`].
    fn indexed(&self, key: &str) -> Vec<Arc<IngressController>>;

    /// Returns the IngressControllers that name this Service in `existingService`.
    fn claimants(&self, namespace: &str, service: &str) -> Vec<Arc<IngressController>> {
        self.indexed(&format!("{namespace}/{service}"))
    }

    /// Returns what stands for OpenShift's objects and settings. The operator reads the real ones afterwards.
    fn openshift(&self, _: &IngressController) -> (OpenShiftObject, OpenShiftConfig) {
        Default::default()
    }

    /// `services` are the IngressController's own, those that bear one of its names, and the one that it names.
    fn observe_controller(
        &self,
        controller: &IngressController,
        services: Vec<Arc<Service>>,
    ) -> Observed {
        let namespace = controller.namespace().unwrap_or_default();
        let named = controller.spec.named_service();
        let claims = claim_keys(controller);
        let mut rivals: Vec<_> = claims.iter().flat_map(|it| self.indexed(it)).collect();
        rivals.retain(|it| {
            (it.namespace(), it.name_any()) != (controller.namespace(), controller.name_any())
        });
        let (object, openshift) = self.openshift(controller);
        Observed {
            services,
            native: object.clone(),
            record: object,
            openshift,
            claimants: named.map_or(Vec::new(), |it| self.claimants(&namespace, it)),
            rivals,
            service_namespace: naming::home(controller)
                .filter(|it| *it != namespace)
                .map(|it| self.namespace(&it)),
            namespace: self.namespace(&namespace),
            ..Observed::default()
        }
    }

    /// This is for an object that no IngressController looks after.
    fn observe_frontend(&self, frontend: Frontend) -> Observed {
        let mut observed = Observed {
            namespace: self.namespace(frontend.namespace()),
            ..Observed::default()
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
