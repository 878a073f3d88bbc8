//! Evaluates each load balancer of a snapshot as the operator would, and turns the result into a
//! row of the audit. The first step is to compute the object's plan: the writes that the operator
//! would make, and the facts that policies are checked against. No write is made.

use std::{collections::BTreeSet, sync::Arc};

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use super::{
    row::Row,
    snapshot::{Readings, Snapshot, reading_of},
};
use crate::{
    api::{IngressController, Scope},
    cloud::{LoadBalancer, OtherBalancer, Reading},
    condition::Reason,
    frontend::Frontend,
    plan::{ClusterView, Plan, plan_for, plan_stack},
    policy::{Finding, Selection},
    report::{Compliance, Outcome, evaluate_live},
    string_map::quoted,
    subject::{ObjectTitle, ScopeFacts},
    sync::{ExpectedTags, report_once},
};

/// One Service, Ingress or Gateway, with the operator's plan for it.
pub(super) struct PlannedFrontend<'a> {
    /// The object as it is in the snapshot, before any planned write.
    pub live: Frontend,
    /// The IngressController that manages the Service, if there is one.
    pub controller: Option<&'a IngressController>,
    pub plan: Plan,
}

impl Snapshot {
    /// Returns a row for each load balancer. The rows for Services come first.
    pub fn rows(&self, readings: &Readings) -> Vec<Row> {
        self.planned(readings)
            .map(|it| self.row(&it, readings))
            .collect()
    }

    /// Returns every Service, and then every Ingress and Gateway with its own load balancer, each
    /// with its plan.
    pub(super) fn planned(&self, readings: &Readings) -> impl Iterator<Item = PlannedFrontend<'_>> {
        let mut direct = self.direct_plans(readings);
        direct.sort_by_cached_key(|it| (it.live.namespace().to_owned(), it.title()));
        self.services()
            .iter()
            .map(|it| self.service_plan(it, readings))
            .chain(direct)
    }

    /// Plans one Service. Other Services of the same IngressController are left out, so that the
    /// old and the new load balancer of a replacement are evaluated separately.
    pub(super) fn service_plan(
        &self,
        service: &Arc<Service>,
        readings: &Readings,
    ) -> PlannedFrontend<'_> {
        let live = Frontend::Service(service.clone());
        // An IngressController no longer manages a Service that is being deleted, so such a Service
        // is evaluated as if it had no IngressController.
        let controller = self
            .controller_of(service)
            .filter(|_| !live.is_being_deleted());
        let observed = match controller {
            Some(it) => self.observe_controller(it, vec![service.clone()]),
            None => self.observe_other(live.clone()),
        };
        let plan = plan_for(controller, &self.cluster, &observed.with_readings(readings));
        PlannedFrontend {
            live,
            controller,
            plan,
        }
    }

    /// Returns the plans for the Ingresses and Gateways that have a load balancer of their own.
    pub(super) fn direct_plans(&self, readings: &Readings) -> Vec<PlannedFrontend<'_>> {
        let observe = |it: &Frontend| Some(self.observe_other(it.clone()).with_readings(readings));
        let plans = self
            .stacks_in_view()
            .flat_map(|stack| plan_stack(&self.cluster, stack, observe));
        let in_view = plans.filter_map(|(observed, plan)| {
            let live = observed
                .direct
                .filter(|it| it.direct().is_some_and(|it| self.is_in_view(it)))?;
            Some(PlannedFrontend {
                live,
                controller: None,
                plan,
            })
        });
        in_view.collect()
    }

    /// Checks the plan, and what was read from the cloud, against the policies.
    fn compliance(&self, planned: &PlannedFrontend, reading: Option<&Reading>) -> Compliance {
        let PlannedFrontend { live, plan, .. } = planned;
        let (frontend, platform) = (plan.active.as_ref().unwrap_or(live), self.cluster.platform);
        let expected = plan.expected(frontend, platform);
        let expected = expected.or_else(|| ExpectedTags::none(live, platform));
        let mut outcome = Outcome {
            frontend: Some(frontend.clone()),
            withheld: Some("a command writes nothing"),
            ..Outcome::default()
        };
        outcome.sync.report = expected
            .zip(reading)
            .map(|(it, read)| report_once(it, read));
        outcome.sync.provisioning_error = self.controller_errors.get(live.meta().uid.as_deref());
        evaluate_live(&self.cluster, plan, &outcome)
    }

    pub(super) fn row(&self, planned: &PlannedFrontend, readings: &Readings) -> Row {
        let PlannedFrontend { live, plan, .. } = planned;
        let reading = reading_of(live.meta(), readings);
        let (compliance, title) = (self.compliance(planned, reading), planned.title());
        let mut findings = compliance.findings;
        let selection = Selection::new(&self.cluster.policies, &plan.identity);
        let mut row = Row {
            kind: title.kind,
            namespace: title.namespace,
            name: title.name,
            service: live.service().map(Service::name_any),
            ingress_controller: live
                .service()
                .and_then(|it| self.controller_of(it))
                .map(IngressController::name_any),
            address: live.address().map(str::to_owned),
            declared_scope: plan.subject.scopes.first().and_then(|it| it.declared),
            policies: compliance.matched.into_iter().map(|it| it.name).collect(),
            ..Row::default()
        };
        if let Some(remedy) = &plan.subject.cloud.remedy {
            let gaps = findings.iter().filter(|it| it.gap.is_some());
            let keys = quoted(gaps.flat_map(|it| &it.key));
            row.notes
                .extend((!keys.is_empty()).then(|| format!("for {keys}, {remedy}")));
        }
        match reading {
            Some(Reading::Found(found)) => add_reading(&mut row, plan, &selection, found),
            Some(_) => {}
            None => {
                row.scope = plan.subject.scopes.first().and_then(ScopeFacts::by_address);
                findings.extend(self.unread_finding(planned, &selection));
            }
        }
        // Keep the object's first load balancer and its additional (`further`) ones. That leaves
        // out the one that an IngressController's spec asks for, which does not exist yet.
        let mut balancers = plan.subject.scopes.clone();
        let mut first = true;
        balancers.retain(|it| it.further.is_some() || std::mem::take(&mut first));
        // If the lookup failed, give its error as the reason why the listeners were not read.
        if let Some(why) = reading
            .filter(|it| it.found().is_none())
            .and_then(Reading::why_unread)
        {
            let unread = balancers.iter_mut().flat_map(|it| &mut it.access.unread);
            unread.for_each(|it| *it = why.as_str().into());
        }
        // The controller reported an error, so the declared source ranges may never have been
        // applied. Treat listeners that were not read as unknown.
        if let Some(error) = (findings.iter()).find(|it| it.reason == Reason::ProvisioningFailed) {
            for facts in balancers.iter_mut().filter(|it| it.access.read.is_none()) {
                (facts.access.unread).get_or_insert_with(|| error.message.as_str().into());
            }
        }
        row.with_findings(findings).with_listeners(balancers.iter())
    }

    /// Returns an unknown finding for an object whose load balancer was not read. An audit reports
    /// on the cloud, so a tag that was not read never counts as compliant.
    ///
    /// Returns `None` if the plan already records why the tags are unknown, or if there is nothing
    /// to check because the object declares no tags and no TagPolicy is in force for it.
    fn unread_finding(&self, planned: &PlannedFrontend, selection: &Selection) -> Option<Finding> {
        let (plan, kind) = (&planned.plan, planned.title().kind);
        let doubt = planned.live.direct().and_then(|it| it.doubt.as_ref());
        if let Some(doubt) = doubt.filter(|_| selection.ids().is_empty()) {
            return Some(Finding::new(Reason::NotVerifiable, doubt).unknown());
        }
        if plan.subject.cloud.doubt.is_some() {
            return None;
        }
        let has_tags = plan.subject.declared.iter().any(|it| !it.tags.is_empty());
        let platform = self.cluster.platform;
        let (reason, why) = match platform.profile().has_tag_api() {
            true => (Reason::Pending, "it has no load balancer yet".to_owned()),
            false => (
                Reason::NotVerifiable,
                format!("tags cannot be read on platform {platform}"),
            ),
        };
        let finding = Finding::new(
            reason,
            format!("{why}; only what the {kind} declares was checked"),
        );
        (has_tags || selection.in_force().next().is_some()).then(|| finding.unknown())
    }
}

/// Adds what was read from the cloud to the row. Each additional load balancer gets a note. So does
/// each part that differs from the load balancer in a tag that is declared or that a policy checks.
fn add_reading(row: &mut Row, plan: &Plan, selection: &Selection, found: &LoadBalancer) {
    if let Some((itself, parts)) = found.resources.split_first() {
        let declared = plan.subject.declared.iter().flat_map(|it| it.tags.keys());
        let mut keys = BTreeSet::from_iter(declared.map(String::as_str));
        keys.extend(selection.checked_keys());
        keys.retain(|key| itself.tags.contains_key(*key));
        for part in parts {
            let differs = |key: &&&str| part.tags.get(**key) != itself.tags.get(**key);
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
    for OtherBalancer { id, scope, .. } in &found.summary.others {
        row.notes.push(match scope {
            Ok(scope) => format!("it also has load balancer {id}, whose scope is {scope}"),
            Err(why) => format!("it may have another load balancer, at {id}: {why}"),
        });
        if *scope == Ok(Scope::External) {
            row.scope = Some(Scope::External);
        }
    }
}

impl PlannedFrontend<'_> {
    /// Returns the title for the object's row. A row describes one load balancer, so an
    /// IngressController's row uses the name of the Service.
    pub fn title(&self) -> ObjectTitle {
        match self.controller {
            Some(_) => ObjectTitle::of(Some(self.live.kind()), self.live.meta()),
            None => self.plan.identity.title().clone(),
        }
    }
}
