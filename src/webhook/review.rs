//! Answers admission reviews for Services and Ingresses. The webhook computes the annotations and
//! labels that the operator would write a moment later, and returns them as a patch. Policy
//! violations become warnings; the webhook never denies a request.

use std::{sync::Arc, time::Duration};

use k8s_openapi::{api::core::v1::Service, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use kube::{
    Api, Client, ResourceExt,
    api::ListParams,
    core::{
        DynamicObject,
        admission::{AdmissionRequest, AdmissionResponse},
    },
};
use lbsteward_core::{
    api::FrontendKind,
    frontend::{Frontend, ObjectKind},
    ownership,
    plan::{self, Cluster, ClusterView, ObservedState, Plan, plan_stack},
    policy::{Finding, Outcome},
    report::evaluate_declared,
    text::escape_invisible,
};
use serde_json::json;

use crate::{
    cache::Caches,
    controller::Settings,
    kube::{client::within_deadline, object_id::Kind},
};

/// The pause between two lookups of a namespace in the cache. If an object's namespace has just
/// been created, the review can arrive before the namespace is cached.
const NAMESPACE_WAIT: Duration = Duration::from_millis(50);
const NAMESPACE_TRIES: u32 = 20;

/// The state that the webhook needs to answer reviews.
pub struct Webhook {
    pub client: Client,
    pub caches: Arc<Caches>,
    pub settings: Settings,
}

impl Webhook {
    pub(super) async fn review(
        &self,
        request: &AdmissionRequest<DynamicObject>,
    ) -> AdmissionResponse {
        let allow = || AdmissionResponse::from(request);
        let cluster = self.caches.cluster(self.settings.platform);
        let plan = match request.kind.kind.parse() {
            Ok(FrontendKind::Service) => self.plan_service(request, &cluster).await,
            Ok(FrontendKind::Ingress) => self.plan_ingress(request, &cluster).await,
            _ => None,
        };
        let (Some(plan), Some(object)) = (plan, &request.object) else {
            return allow();
        };
        let planned = plan
            .writes
            .first()
            .map_or(&object.metadata, |it| it.metadata());
        let next = ObjectMeta {
            annotations: planned.annotations.clone(),
            labels: planned.labels.clone(),
            ..object.metadata.clone()
        };
        let [before, after] = [&object.metadata, &next].map(|it| json!({"metadata": it}));
        let mut response = match self.settings.audit_only || before == after {
            true => allow(),
            false => allow()
                .with_patch(json_patch::diff(&before, &after))
                .unwrap_or_else(|_| allow()),
        };
        let refusal = (!plan.admitted.is_true()).then(|| plan.admitted.message.clone());
        let compliance = evaluate_declared(&cluster, &plan);
        let messages = refusal
            .into_iter()
            .chain(compliance.of_policies(Outcome::Fail).map(Finding::sentence));
        let mut warnings: Vec<String> = messages
            .map(|it| format!("lbsteward: {}", escape_invisible(&it)))
            .collect();
        warnings.dedup();
        response.warnings = (!warnings.is_empty()).then_some(warnings);
        response
    }

    /// Plans the writes for a Service, if the request gives it a load balancer that it did not have
    /// before. Returns `None` for any other request, if lbsteward owns the Service, or if its
    /// IngressController is paused. Also returns `None` if the cache lacks the Service's namespace
    /// or the Gateways that the plan needs.
    async fn plan_service(
        &self,
        request: &AdmissionRequest<DynamicObject>,
        cluster: &Cluster,
    ) -> Option<Plan> {
        let decode = |object: &Option<DynamicObject>| object.clone()?.try_parse::<Service>().ok();
        let mut service = decode(&request.object)?;
        // An exported manifest has a status, which the API server drops only after admission.
        service.status = None;
        service.metadata.namespace = service.namespace().or(request.namespace.clone());
        let has_balancer = |it: &Service| cluster.platform.profile().has_load_balancer(it);
        if decode(&request.old_object)
            .as_ref()
            .is_some_and(has_balancer)
            || !has_balancer(&service)
            || ownership::owner_of(&service).is_some()
        {
            return None;
        }
        let (service, namespace) = (Arc::new(service), request.namespace.as_deref()?);
        self.await_namespace(namespace).await?;
        // The claimants are the IngressControllers that have this Service in
        // `spec.existingService`.
        let claimants = self.caches.claimants(namespace, &service.name_any());
        let controller = plan::first_claimant(&claimants, &service);
        let observed = match controller {
            Some(controller) if controller.spec.paused => return None,
            Some(controller) => self.caches.observe_controller(controller, vec![service]),
            None if !self.caches.knows_gateway_of(&service) => return None,
            None => self.caches.observe_frontend(Frontend::Service(service)),
        };
        Some(plan::plan_for(
            controller,
            cluster,
            &ObservedState {
                is_new: true,
                ..observed
            },
        ))
    }

    /// Plans the writes for an Ingress, if the request creates it and it gets a load balancer.
    /// Returns `None` for any other request, if no policy covers Ingresses, or if the namespace or
    /// the other Ingresses cannot be read.
    async fn plan_ingress(
        &self,
        request: &AdmissionRequest<DynamicObject>,
        cluster: &Cluster,
    ) -> Option<Plan> {
        if request.old_object.is_some() || !cluster.policies.cover(FrontendKind::Ingress) {
            return None;
        }
        let (mut new, namespace) = (request.object.clone()?, request.namespace.as_deref()?);
        (new.metadata.namespace, new.metadata.creation_timestamp) =
            (Some(namespace.to_owned()), None);
        if let Some(fields) = new.data.as_object_mut() {
            fields.remove("status");
        }
        let new = Arc::new(new);
        self.await_namespace(namespace).await?;
        // A stack is the set of Ingresses that share one load balancer: an Ingress group, or a
        // single Ingress.
        let mut stack = self.caches.preview_stack(cluster, &new, &[])?;
        if stack[0].stack.is_group {
            // The cache may lack a group member that the same `kubectl apply` or Helm release has
            // just created, and that member may have a different value for a tag. So list the
            // namespace's Ingresses from the API server. A new member in another namespace can
            // still be missed, and the operator resolves such a conflict later.
            let resource = Kind::Direct(ObjectKind::Ingress).resource();
            let api =
                Api::<DynamicObject>::namespaced_with(self.client.clone(), namespace, &resource);
            let listed = within_deadline(api.list(&ListParams::default())).await;
            let newer = Vec::from_iter(listed.ok()?.into_iter().map(Arc::new));
            stack = self.caches.preview_stack(cluster, &new, &newer)?;
        }
        // Plan only the new Ingress. The other members of the stack get no `ObservedState`.
        let observe = |frontend: &Frontend| {
            Arc::ptr_eq(&frontend.direct()?.object, &new).then(|| ObservedState {
                is_new: true,
                ..self.caches.observe_frontend(frontend.clone())
            })
        };
        plan_stack(cluster, &stack, observe)
            .pop()
            .map(|(_, plan)| plan)
    }

    /// Waits up to a second for the namespace to appear in the cache. Returns `None` if it does not
    /// appear or is not watched.
    async fn await_namespace(&self, namespace: &str) -> Option<()> {
        for _ in (0..NAMESPACE_TRIES).filter(|_| self.caches.watches(namespace)) {
            if self.caches.cached_namespace(namespace).is_some() {
                return Some(());
            }
            tokio::time::sleep(NAMESPACE_WAIT).await;
        }
        None
    }
}
