//! Answers a review with the plan that the controller would make a moment later. It never denies a request.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Service;
use kube::{
    ResourceExt,
    core::admission::{AdmissionRequest, AdmissionResponse},
};
use lbsteward_core::{
    condition::Reason,
    frontend::service,
    ownership,
    plan::{self, Observed, Plan, Step, Write},
    policy::NamespaceMeta,
};
use serde_json::json;

use crate::{cache::Caches, controller::Settings};

/// A Service can arrive before the watch has shown its brand-new namespace.
const NAMESPACE_WAIT: Duration = Duration::from_millis(50);
const NAMESPACE_TRIES: u32 = 20;

pub struct Webhook {
    pub caches: Arc<Caches>,
    pub settings: Settings,
}

impl Webhook {
    pub(super) async fn review(&self, request: &AdmissionRequest<Service>) -> AdmissionResponse {
        let allow = || AdmissionResponse::from(request);
        let Some((service, plan)) = self.plan(request).await else {
            return allow();
        };
        let mut response = match plan.writes.first().filter(|_| !self.settings.audit_only) {
            Some(Write::Service(Step::Update { next, .. })) => {
                let patch = json_patch::diff(
                    &json!({"metadata": service.metadata}),
                    &json!({"metadata": next.metadata}),
                );
                allow().with_patch(patch).unwrap_or_else(|_| allow())
            }
            _ => allow(),
        };
        let refusal = Some(&plan.admitted).filter(|admitted| !admitted.is_true());
        let violations = plan
            .compliance
            .in_force()
            .filter(|it| it.reason != Reason::Pending)
            .map(|violation| &violation.message);
        let messages = refusal
            .map(|refusal| &refusal.message)
            .into_iter()
            .chain(violations);
        let warnings: Vec<String> = messages
            .map(|message| format!("lbsteward: {message}"))
            .collect();
        response.warnings = (!warnings.is_empty()).then_some(warnings);
        response
    }

    /// `None` unless the request is about to give someone else's Service a load balancer.
    async fn plan(&self, request: &AdmissionRequest<Service>) -> Option<(Arc<Service>, Plan)> {
        let mut service = request.object.clone()?;
        service.metadata.namespace = service.namespace().or(request.namespace.clone());
        if request
            .old_object
            .as_ref()
            .is_some_and(service::is_live_load_balancer)
            || !service::is_live_load_balancer(&service)
            || ownership::owner_of(&service).is_some()
        {
            return None;
        }
        let (service, namespace) = (Arc::new(service), request.namespace.as_deref()?);
        let observed = Observed {
            services: vec![service.clone()],
            namespace: self.namespace(namespace).await?,
            claimants: self.caches.claimants(Some(namespace), &service.name_any()),
            ..Observed::default()
        };
        let cluster = self.caches.cluster(self.settings.platform);
        let plan = match plan::first_claimant(&observed.claimants, &service) {
            Some(controller) if controller.spec.paused => return None,
            Some(controller) => plan::plan(controller, &cluster, &observed),
            None => plan::plan_policy_only(&cluster, &observed)?,
        };
        Some((service, plan))
    }

    async fn namespace(&self, namespace: &str) -> Option<NamespaceMeta> {
        if !self.caches.watches(namespace) {
            return None;
        }
        for _ in 0..NAMESPACE_TRIES {
            match self.caches.namespace(namespace) {
                Some(found) => return Some(found),
                None => tokio::time::sleep(NAMESPACE_WAIT).await,
            }
        }
        None
    }
}
