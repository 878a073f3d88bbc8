//! Answers a review with the plan that the controller would make a moment later. It never denies a request.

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
    condition::Reason,
    frontend::{DirectFrontend, ObjectKind, Objects, service},
    ownership,
    plan::{self, Observed, Plan, Step, Write, direct::plan_stack},
    policy::NamespaceMeta,
    text::inert,
};
use serde_json::json;

use crate::{cache::Caches, controller::Settings, kube::client::within_deadline};

/// A Service can arrive before the watch has shown its brand-new namespace.
const NAMESPACE_WAIT: Duration = Duration::from_millis(50);
const NAMESPACE_TRIES: u32 = 20;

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
        let planned = match request.kind.kind.parse() {
            Ok(FrontendKind::Service) => self.plan_service(request).await,
            Ok(FrontendKind::Ingress) => self.plan_ingress(request).await,
            _ => None,
        };
        let (Some((next, plan)), Some(object)) = (planned, &request.object) else {
            return allow();
        };
        let next = ObjectMeta {
            annotations: next.annotations,
            labels: next.labels,
            ..object.metadata.clone()
        };
        let [before, after] = [&object.metadata, &next].map(|it| json!({"metadata": it}));
        let mut response = match self.settings.audit_only || before == after {
            true => allow(),
            false => allow()
                .with_patch(json_patch::diff(&before, &after))
                .unwrap_or_else(|_| allow()),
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
            .map(|message| format!("lbsteward: {}", inert(message)))
            .collect();
        response.warnings = (!warnings.is_empty()).then_some(warnings);
        response
    }

    /// `None` unless the request is about to give someone else's Service a load balancer.
    async fn plan_service(
        &self,
        request: &AdmissionRequest<DynamicObject>,
    ) -> Option<(ObjectMeta, Plan)> {
        let decode = |object: &Option<DynamicObject>| object.clone()?.try_parse::<Service>().ok();
        let mut service = decode(&request.object)?;
        service.metadata.namespace = service.namespace().or(request.namespace.clone());
        if decode(&request.old_object)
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
            gateway: self
                .caches
                .gateway_of(&service, self.settings.platform)
                .ok()?,
            ..Observed::default()
        };
        let cluster = self.caches.cluster(self.settings.platform);
        let plan = match plan::first_claimant(&observed.claimants, &service) {
            Some(controller) if controller.spec.paused => return None,
            Some(controller) => plan::plan(controller, &cluster, &observed),
            None => plan::plan_policy_only(&cluster, &observed)?,
        };
        let next = match plan.writes.first() {
            Some(Write::Service(Step::Update { next, .. })) => next.metadata.clone(),
            _ => service.metadata.clone(),
        };
        Some((next, plan))
    }

    /// `None` unless the request creates an Ingress that gets a load balancer.
    async fn plan_ingress(
        &self,
        request: &AdmissionRequest<DynamicObject>,
    ) -> Option<(ObjectMeta, Plan)> {
        let cluster = self.caches.cluster(self.settings.platform);
        if request.old_object.is_some() || !cluster.policies.cover(FrontendKind::Ingress) {
            return None;
        }
        let (mut new, name) = (request.object.clone()?, request.namespace.as_deref()?);
        (new.metadata.namespace, new.metadata.creation_timestamp) = (Some(name.to_owned()), None);
        let (new, namespace) = (Arc::new(new), self.namespace(name).await?);
        let stack_among = |mut objects: Objects| {
            objects.insert(ObjectKind::Ingress, new.clone());
            let catalog = (cluster.platform.profile().catalog)(objects);
            Some(
                catalog
                    .stack_of(
                        catalog
                            .frontends()
                            .find(|it| Arc::ptr_eq(&it.object, &new))?,
                    )
                    .to_vec(),
            )
        };
        let mut objects = self.caches.frontends.objects().ok()?;
        let mut stack = stack_among(objects.clone())?;
        if stack[0].stack.is_group {
            // The cache may lack a member that was created a moment ago, with another value for a key.
            let api = Api::<DynamicObject>::all_with(
                self.client.clone(),
                self.caches.frontends.resource(FrontendKind::Ingress),
            );
            for ingress in within_deadline(api.list(&ListParams::default()))
                .await
                .ok()?
            {
                objects.insert(ObjectKind::Ingress, Arc::new(ingress));
            }
            stack = stack_among(objects)?;
        }
        let observe = |frontend: &DirectFrontend, service| {
            Arc::ptr_eq(&frontend.object, &new).then(|| Observed {
                services: vec![service],
                namespace: namespace.clone(),
                ..Observed::default()
            })
        };
        plan_stack(&cluster, &stack, observe)
            .into_iter()
            .find_map(|it| Some((it.next.metadata, it.plan?)))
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
