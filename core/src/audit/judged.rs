//! Plans and judges each load balancer of a snapshot as the operator would, and turns the result into a row.

use std::{collections::BTreeSet, sync::Arc};

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{
    row::Row,
    snapshot::{Readings, Snapshot, reading_of},
};
use crate::{
    api::IngressController,
    cloud::{LoadBalancer, Reading},
    condition::Reason,
    frontend::Frontend,
    plan::{ClusterView, Observed, Plan, plan, plan_policy_only, plan_stack},
    policy::{Finding, Selection},
    report::{Compliance, Outcome, judge},
    string_map::quoted,
    sync::{ExpectedTags, report_once},
};

/// One Service, Ingress or Gateway, with the operator's plan for it.
pub(super) struct Planned<'a> {
    pub live: Frontend,
    pub controller: Option<&'a IngressController>,
    pub plan: Plan,
}

impl Snapshot {
    /// Returns a row for each load balancer, those of Services first.
    pub fn rows(&self, readings: &Readings) -> Vec<Row> {
        self.planned(readings)
            .map(|it| self.row(&it, readings))
            .collect()
    }

    pub(super) fn planned(&self, readings: &Readings) -> impl Iterator<Item = Planned<'_>> {
        let mut direct = self.direct_plans(readings);
        direct.sort_by_cached_key(|it| {
            (
                it.live.namespace().to_owned(),
                it.live.kind().to_string(),
                it.live.name().to_owned(),
            )
        });
        self.services()
            .iter()
            .map(|it| self.service_plan(it, readings))
            .chain(direct)
    }

    /// A Service is planned without its siblings, so that each load balancer of a replacement is judged by itself.
    pub(super) fn service_plan(&self, service: &Arc<Service>, readings: &Readings) -> Planned<'_> {
        let mut service = service.clone();
        // A Service that is being deleted still has its load balancer.
        if service.metadata.deletion_timestamp.is_some() {
            Arc::make_mut(&mut service).metadata.deletion_timestamp = None;
        }
        let (controller, live) = (
            self.controller_of(&service),
            Frontend::Service(service.clone()),
        );
        let read = |observed: Observed| observed.with_readings(readings);
        let plan = match controller {
            Some(it) => plan(
                it,
                &self.cluster,
                &read(self.observe_controller(it, vec![service])),
            ),
            None => plan_policy_only(&self.cluster, &read(self.observe_frontend(live.clone()))),
        };
        Planned {
            live,
            controller,
            plan,
        }
    }

    /// Returns the plans for the Ingresses and Gateways that have a load balancer of their own.
    pub(super) fn direct_plans(&self, readings: &Readings) -> Vec<Planned<'_>> {
        let observe =
            |it: &Frontend| Some(self.observe_frontend(it.clone()).with_readings(readings));
        let plans = self
            .stacks_in_view()
            .flat_map(|stack| plan_stack(&self.cluster, stack, observe));
        let in_view = plans.filter_map(|(observed, plan)| {
            let live = observed
                .direct
                .filter(|it| it.direct().is_some_and(|it| self.is_in_view(it)))?;
            Some(Planned {
                live,
                controller: None,
                plan,
            })
        });
        in_view.collect()
    }

    fn compliance(
        &self,
        Planned { live, plan, .. }: &Planned,
        reading: Option<&Reading>,
    ) -> Compliance {
        let (frontend, platform) = (plan.active.as_ref().unwrap_or(live), self.cluster.platform);
        let expected = plan
            .expected(frontend, platform)
            .or_else(|| ExpectedTags::none(live, platform));
        let outcome = Outcome {
            report: expected
                .zip(reading)
                .map(|(expected, reading)| report_once(expected, reading)),
            frontend: Some(frontend.clone()),
            withheld: Some("a command writes nothing"),
            ..Outcome::default()
        };
        judge(&self.cluster, plan, &outcome)
    }

    pub(super) fn row(&self, planned: &Planned, readings: &Readings) -> Row {
        let Planned {
            live,
            controller,
            plan,
        } = planned;
        let reading = reading_of(live.meta(), readings);
        let Compliance {
            matched,
            mut findings,
            ..
        } = self.compliance(planned, reading);
        let (kind, namespace, name) = planned.title();
        let mut row = Row {
            kind,
            namespace,
            name,
            service: live.service().map(Service::name_any),
            ingress_controller: controller.map(IngressController::name_any),
            address: live.address().map(str::to_owned),
            declared_scope: plan.subject.scopes.first().and_then(|it| it.declared),
            policies: matched.into_iter().map(|it| it.name).collect(),
            ..Row::default()
        };
        if let Some(remedy) = &plan.subject.cloud.remedy {
            let keys = quoted(
                findings
                    .iter()
                    .filter(|it| it.gap.is_some())
                    .flat_map(|it| &it.key),
            );
            row.notes
                .extend((!keys.is_empty()).then(|| format!("for {keys}, {remedy}")));
        }
        match reading {
            Some(Reading::Found(found)) => self.add_reading(&mut row, plan, found),
            Some(_) => {}
            None => findings.extend(self.unread(plan, &row.kind)),
        }
        row.with_findings(findings)
    }

    fn add_reading(&self, row: &mut Row, plan: &Plan, found: &LoadBalancer) {
        if let Some((itself, parts)) = found.resources.split_first() {
            let selection = Selection::new(&self.cluster.policies, &plan.identity);
            let declared = plan.subject.declared.iter().flat_map(|it| it.tags.keys());
            let keys: BTreeSet<&str> = declared
                .map(String::as_str)
                .chain(selection.judged_keys())
                .collect();
            for part in parts {
                let differs = |key: &&&str| {
                    itself.tags.contains_key(**key)
                        && part.tags.get(**key) != itself.tags.get(**key)
                };
                let keys = quoted(keys.iter().filter(differs));
                row.notes
                    .extend((!keys.is_empty()).then(|| format!("{part} differs in {keys}")));
            }
            row.tags = Some(itself.tags.clone());
        }
        row.notes.extend(found.why_unwritten().map(str::to_owned));
        row.load_balancer = Some(found.summary.id.clone());
        row.balancer_kind.clone_from(&found.summary.kind);
        row.scope = Some(found.summary.scope);
    }

    /// An audit is about the cloud, so it calls no tag compliant that it has not read.
    fn unread(&self, plan: &Plan, kind: &str) -> Option<Finding> {
        let has_tags = plan
            .subject
            .declared
            .as_ref()
            .is_some_and(|it| !it.tags.is_empty());
        let is_covered = Selection::new(&self.cluster.policies, &plan.identity)
            .in_force()
            .next()
            .is_some();
        let (reason, why) = match self.cluster.platform {
            platform if platform.profile().has_tag_api() => {
                (Reason::Pending, "it has no load balancer yet".to_owned())
            }
            platform => (
                Reason::NotVerifiable,
                format!("tags cannot be read on platform {platform}"),
            ),
        };
        (has_tags || is_covered).then(|| {
            Finding::new(reason, format!("{why}; judged by what the {kind} declares")).unknown()
        })
    }
}

impl Planned<'_> {
    /// Returns the kind, namespace and name that reports give it. A Gateway's Service goes by its Gateway's.
    pub fn title(&self) -> (String, String, String) {
        match &self.plan.identity.gateway {
            Some(gateway) => (
                "Gateway".to_owned(),
                gateway.namespace.name().to_owned(),
                gateway.name.clone(),
            ),
            None => (
                self.live.kind().to_string(),
                self.live.namespace().to_owned(),
                self.live.name().to_owned(),
            ),
        }
    }
}
