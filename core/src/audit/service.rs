//! The row of one LoadBalancer Service, ours or not.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{
    judge::Expected,
    row::{Judgement, Row},
    snapshot::{Readings, Snapshot, reading_of},
};
use crate::{
    api::{IngressController, Scope},
    condition::Reason,
    frontend::service::address,
    ledger::Ledger,
    plan::{openshift::object::OpenShiftObject, plan, plan_policy_only, requested},
    policy::{Exposed, Rules},
};

impl Snapshot {
    /// Every TagPolicy that selects it counts, also one that would not tag it.
    pub fn service_row(&self, service: &Arc<Service>, readings: &Readings) -> Row {
        let (cluster, controller) = (&self.cluster, self.controller_of(service));
        let profile = cluster.platform.profile();
        let mut row = Row {
            kind: "Service".to_owned(),
            namespace: service.namespace().unwrap_or_default(),
            name: service.name_any(),
            service: service.name_any(),
            ingress_controller: controller.map(IngressController::name_any),
            address: address(service).map(str::to_owned),
            ..Row::default()
        };
        let mut observed = self.observe_service(service, readings);
        let home = observed.namespace.clone();
        let plan = match controller {
            Some(controller) => {
                observed.native = OpenShiftObject::Absent;
                observed.namespace = self.namespace_of(controller);
                observed.service_namespace = Some(home.clone());
                Some(plan(controller, cluster, &observed))
            }
            None => plan_policy_only(cluster, &observed),
        };
        let labels = controller.map_or(service.labels(), IngressController::labels);
        let rules = Rules::new(&cluster.policies, &observed.namespace, labels);
        let why_public = profile.why_public(service);
        let mut scope = why_public.as_ref().map(|_| Scope::Internal);
        let mut denied = rules.denied(service.annotations().keys());
        let mut planned = Service::clone(service);
        if let Some(plan) = plan {
            if !plan.admitted.is_true() {
                row.note(
                    Judgement::Violation,
                    format!("not admitted: {}", plan.admitted.message),
                );
                row.record((&plan.admitted).into());
            }
            scope = plan.scope.or(scope);
            if controller.is_some() {
                denied = plan.compliance.violations.unwrap_or_default();
                denied.retain(|violation| violation.reason == Reason::DeniedAnnotation);
            }
            planned = plan.active.unwrap_or(planned);
        }
        denied.iter().for_each(|violation| row.violated(violation));
        let ledger = Ledger::of(&planned).unwrap_or_default();
        let expected = Expected {
            declared: requested(&planned, cluster.platform, &ledger),
            is_managed: ledger.platform.is_some(),
            ledger,
            rules,
            scope,
            why_public,
        };
        let reading = reading_of(&**service, readings);
        if let Some(declared) = profile.scope(service)
            && reading.is_none()
        {
            row.judge_scope(&expected, declared);
        }
        row.judge(
            &expected,
            Exposed::service(service, profile, None),
            &home,
            cluster,
            reading,
        );
        row
    }

    pub fn rows(&self, readings: &Readings) -> Vec<Row> {
        self.services()
            .iter()
            .map(|it| self.service_row(it, readings))
            .collect()
    }
}
