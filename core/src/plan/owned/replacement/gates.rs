//! What has to hold of a load balancer before it takes the traffic, and again before the old one goes.

use std::collections::BTreeSet;

use k8s_openapi::{api::core::v1::Service, jiff::Timestamp};

use crate::{
    api::Gate,
    api::Scope,
    condition::Reason,
    frontend::service,
    plan::owned::{planner::Planner, stored::StoredService},
    sync::{Health, Report},
};

#[derive(Debug, Default)]
pub struct Gates {
    /// In order, each with the reason why it is shut.
    pub shut: Vec<(Gate, String)>,
    /// The load balancers have to be read often, with the health of their targets.
    pub reads_health: bool,
}

impl Gates {
    pub fn only(gate: Gate, why: String) -> Self {
        Self {
            shut: vec![(gate, why)],
            ..Self::default()
        }
    }

    pub fn are_open(&self) -> bool {
        self.shut.is_empty()
    }
}

impl Planner<'_> {
    /// `next` is what `new` is about to become. A reading from before `since` does not count.
    pub(super) fn gates(
        &self,
        new: &StoredService,
        next: &Service,
        old: &StoredService,
        since: Timestamp,
    ) -> Gates {
        let observed = self.input.observed;
        if service::address(&new.service).is_none() {
            let provisioning_error = observed.sync(&new.name()).provisioning_error.clone();
            return Gates::only(
                Gate::Address,
                provisioning_error.unwrap_or("it has no address".to_owned()),
            );
        }
        let mut gates = Gates {
            reads_health: self.profile.has_tag_api(),
            ..Gates::default()
        };
        let report = observed
            .sync(&new.name())
            .report
            .as_ref()
            .filter(|it| it.read_at >= since);
        let (mut scope, mut tags) = (self.profile.scope(&new.running).or(new.asked_scope), None);
        // A successor that was meant to be internal must not take the traffic on a public address.
        let addresses = Vec::from_iter(service::all_addresses(&new.service).map(String::as_str));
        let shown = self.input.cluster.site.scope_of(&addresses);
        scope = shown.filter(|it| *it == Scope::External).or(scope);
        let mut health = None;
        if self.profile.has_tag_api() {
            let checks_health = self.profile.reports_target_health;
            let Some(report) = report else {
                gates.shut = [Gate::Active, Gate::Scope, Gate::Tags]
                    .into_iter()
                    .chain(checks_health.then_some(Gate::HealthyTargets))
                    .map(|gate| (gate, "its load balancer has not been read back".to_owned()))
                    .collect();
                return gates;
            };
            if !report.exists.is_true() {
                gates
                    .shut
                    .push((Gate::Active, report.exists.message.clone()));
            }
            scope = report.balancer.as_ref().map(|balancer| balancer.scope);
            tags =
                (!report.tags.is_true() && !report.is_final).then(|| report.tags.message.clone());
            if checks_health {
                health = self.unhealthy(new, report, old, since);
            }
        }
        if new.asked_scope.is_some() && scope != new.asked_scope {
            gates.shut.push((
                Gate::Scope,
                "its load balancer does not have the scope asked for".to_owned(),
            ));
        }
        let updating = (*next != *new.service).then(|| "it is being updated".to_owned());
        gates
            .shut
            .extend(updating.or(tags).map(|why| (Gate::Tags, why)));
        gates
            .shut
            .extend(health.map(|why| (Gate::HealthyTargets, why)));
        gates
    }

    /// For each port on which the old load balancer has a healthy target, the new one needs one too.
    /// Where their ports differ, it still needs one somewhere.
    fn unhealthy(
        &self,
        new: &StoredService,
        report: &Report,
        old: &StoredService,
        since: Timestamp,
    ) -> Option<String> {
        let unread =
            || Health::Unreadable("the health of its targets has not been read".to_owned());
        let mut lacking: BTreeSet<i32> = service::ports(&new.service).map(|it| it.port).collect();
        let healthy = match report.health.clone().unwrap_or_else(unread) {
            Health::Healthy(ports) => ports,
            Health::Unreadable(why) => return Some(why),
        };
        lacking.retain(|port| !healthy.contains(port));
        let old_report = self
            .input
            .observed
            .sync(&old.name())
            .report
            .as_ref()
            .filter(|it| it.read_at >= since);
        let is_absent = service::address(&old.service).is_none()
            || old_report.is_some_and(|it| it.exists.reason == Reason::Missing);
        // Until the old one's health is known, it counts as healthy on every port. So a new load
        // balancer that is healthy on every port does not wait for that reading.
        let mut remark = String::new();
        match old_report.and_then(|it| it.health.as_ref()) {
            _ if is_absent => lacking.clear(),
            Some(Health::Healthy(ports))
                if healthy.is_empty() && lacking.is_disjoint(ports) && !ports.is_empty() => {}
            Some(Health::Healthy(ports)) => lacking.retain(|port| ports.contains(port)),
            Some(Health::Unreadable(why)) => {
                remark = format!(", and the old load balancer may have one there: {why}");
            }
            None => {}
        }
        let ports: Vec<String> = lacking.iter().map(i32::to_string).collect();
        let ports = ports.join(", ");
        (!lacking.is_empty()).then(|| format!("it has no healthy target on port {ports}{remark}"))
    }
}
