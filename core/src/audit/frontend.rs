//! The row of one Service, Ingress or Gateway, ours or not.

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
    condition::{ConditionValue, Reason},
    frontend::{TagsHome, service::address},
    ledger::Ledger,
    plan::{
        Observed, Plan,
        direct::{DirectPlan, stand_in},
        openshift::object::OpenShiftObject,
        plan, plan_policy_only, requested,
    },
    policy::{Exposed, Rules, Violation},
    string_map::quoted,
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
            service: Some(service.name_any()),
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
        let rules = match controller {
            Some(controller) => {
                Rules::new(&cluster.policies, &observed.namespace, controller.labels())
            }
            None => observed.rules(&cluster.policies, service, |_| true),
        };
        if let Some((gateway, _)) = &observed.gateway {
            (row.kind, row.namespace, row.name) = (
                "Gateway".to_owned(),
                gateway.namespace().unwrap_or_default(),
                gateway.name_any(),
            );
        }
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

    /// Without a catalog, those of the Services alone.
    pub fn rows(&self, readings: &Readings) -> Vec<Row> {
        let services = self
            .services()
            .iter()
            .map(|it| self.service_row(it, readings));
        let mut rows: Vec<Row> = self
            .direct_plans(readings)
            .iter()
            .map(|it| self.direct_row(it, readings))
            .collect();
        rows.sort_by(|a, b| {
            (&a.namespace, &a.kind, &a.name).cmp(&(&b.namespace, &b.kind, &b.name))
        });
        services.chain(rows).collect()
    }

    pub fn direct_row(&self, direct: &DirectPlan, readings: &Readings) -> Row {
        let (cluster, frontend) = (&self.cluster, &direct.frontend);
        let mut row = Row {
            kind: frontend.kind.to_string(),
            namespace: frontend.object.namespace().unwrap_or_default(),
            name: frontend.object.name_any(),
            address: frontend.address().map(str::to_owned),
            ..Row::default()
        };
        let live = stand_in(frontend, cluster.platform);
        let observed = Observed {
            namespace: self.namespace(&row.namespace),
            direct: Some(frontend.clone()),
            ..Observed::default()
        };
        let plan = direct.plan.as_ref();
        if let Some(refusal) = plan.and_then(Plan::refusal) {
            row.note(
                Judgement::Violation,
                format!("not admitted: {}", refusal.message),
            );
            row.record(refusal.into());
        }
        // What is wrong with its tags is judged below, on the load balancer.
        let is_of_object = |it: &&Violation| {
            matches!(
                it.reason,
                Reason::DeniedAnnotation | Reason::PolicyConflict | Reason::TooManyTags
            )
        };
        plan.iter()
            .flat_map(|it| it.compliance.in_force())
            .filter(is_of_object)
            .for_each(|it| row.violated(it));
        let planned = plan.and_then(|it| it.active.as_ref()).unwrap_or(&live);
        let mut ledger = Ledger::of(planned).unwrap_or_default();
        let mut declared = requested(planned, cluster.platform, &ledger);
        declared.retain(|key, _| !direct.withheld.contains(key) || direct.waiting.contains(key));
        declared.extend(frontend.stack.fixed_tags.clone());
        if frontend.stack.is_group {
            ledger.removing.clear();
        }
        let expected = Expected {
            rules: observed.rules(&cluster.policies, &live, |_| true),
            is_managed: !ledger.tags.is_empty() || !ledger.existing.relied_on.is_empty(),
            ledger,
            declared,
            scope: None,
            why_public: None,
        };
        row.judge(
            &expected,
            Exposed::direct(frontend, None),
            &observed.namespace,
            cluster,
            reading_of(&*frontend.object, readings),
        );
        if !direct.clashes.is_empty() {
            let message = format!(
                "another Ingress of group {:?} gives {} another value, which stops the whole group",
                frontend.stack.name,
                quoted(&direct.clashes)
            );
            row.record((&ConditionValue::no(Reason::Conflict, &message)).into());
            row.note(Judgement::Violation, message);
        }
        let unmet = quoted(row.missing.union(&row.wrong));
        if let TagsHome::Elsewhere(place) = &frontend.tags_home
            && !unmet.is_empty()
        {
            row.note(Judgement::Violation, format!("put {unmet} in {place}"));
            let about_tags = row.problems.iter_mut().filter(|it| {
                [Reason::MissingRequiredTag, Reason::ValueNotAllowed]
                    .iter()
                    .any(|reason| it.reason == reason.to_string())
            });
            about_tags.for_each(|it| it.message = format!("{}; put it in {place}", it.message));
        }
        row
    }
}
