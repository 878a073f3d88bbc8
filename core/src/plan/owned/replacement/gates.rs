//! Evaluates the gates of a replacement. A gate is a check that the new load balancer must pass,
//! such as having an address, the right scope, its tags and healthy targets. The gates are checked
//! before the new load balancer gets the traffic, and again before the old one is deleted.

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

/// The result of checking the gates.
#[derive(Debug, Default)]
pub struct Gates {
    /// The gates that have not passed, in the order of checking, each with the reason.
    pub failing: Vec<(Gate, String)>,
    /// Whether the load balancers must be read frequently, including the health of their targets.
    pub reads_health: bool,
}

impl Gates {
    pub fn only(gate: Gate, why: String) -> Self {
        Self {
            failing: vec![(gate, why)],
            ..Self::default()
        }
    }

    pub fn all_pass(&self) -> bool {
        self.failing.is_empty()
    }
}

impl Planner<'_> {
    /// Checks the gates for `new`, the Service that replaces `old`. `next` is `new` with its
    /// pending edits applied. Cloud reads from before `since` are ignored.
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
        let (mut scope, mut tags_problem) =
            (self.profile.scope(&new.running).or(new.asked_scope), None);
        // A new Service that should be internal must not get the traffic if it has a public
        // address.
        let addresses = Vec::from_iter(service::all_addresses(&new.service).map(String::as_str));
        let scope_by_address = self.input.cluster.site.scope_of(&addresses);
        scope = scope_by_address
            .filter(|it| *it == Scope::External)
            .or(scope);
        let mut health_problem = None;
        if self.profile.has_tag_api() {
            let checks_health = self.profile.reports_target_health;
            let Some(report) = report else {
                gates.failing = [Gate::Active, Gate::Scope, Gate::Tags]
                    .into_iter()
                    .chain(checks_health.then_some(Gate::HealthyTargets))
                    .map(|gate| {
                        (
                            gate,
                            "its load balancer has not been read from the cloud".to_owned(),
                        )
                    })
                    .collect();
                return gates;
            };
            if !report.exists.is_true() {
                gates
                    .failing
                    .push((Gate::Active, report.exists.message.clone()));
            }
            scope = report.balancer.as_ref().map(|balancer| balancer.scope);
            // Do not wait for tags if waiting cannot correct them.
            tags_problem =
                (!report.tags.is_true() && !report.is_final).then(|| report.tags.message.clone());
            if checks_health {
                health_problem = self.health_problem(new, report, old, since);
            }
        }
        if new.asked_scope.is_some() && scope != new.asked_scope {
            gates.failing.push((
                Gate::Scope,
                "its load balancer does not have the scope asked for".to_owned(),
            ));
        }
        let updating = (*next != *new.service).then(|| "it is being updated".to_owned());
        gates
            .failing
            .extend(updating.or(tags_problem).map(|why| (Gate::Tags, why)));
        gates
            .failing
            .extend(health_problem.map(|why| (Gate::HealthyTargets, why)));
        gates
    }

    /// Returns the reason why the `HealthyTargets` gate fails, if it does. `report` is the last
    /// read of the new load balancer.
    ///
    /// A port is healthy if it has a healthy target. Each port of the new load balancer must be
    /// healthy if the same port is healthy on the old one. If none of the old one's healthy ports
    /// exists on the new one, any one healthy port is enough. If the old one has no healthy port,
    /// none is required.
    fn health_problem(
        &self,
        new: &StoredService,
        report: &Report,
        old: &StoredService,
        since: Timestamp,
    ) -> Option<String> {
        let unread =
            || Health::Unreadable("the health of its targets has not been read".to_owned());
        let mut unhealthy_ports: BTreeSet<i32> =
            service::ports(&new.service).map(|it| it.port).collect();
        let healthy = match report.health.clone().unwrap_or_else(unread) {
            Health::Healthy(ports) => ports,
            Health::Unreadable(why) => return Some(why),
        };
        unhealthy_ports.retain(|port| !healthy.contains(port));
        let old_report = self
            .input
            .observed
            .sync(&old.name())
            .report
            .as_ref()
            .filter(|it| it.read_at >= since);
        let is_absent = service::address(&old.service).is_none()
            || old_report.is_some_and(|it| it.exists.reason == Reason::Missing);
        // Until the old load balancer's health has been read, assume that it is healthy on every
        // port. A new load balancer that is healthy on every port thus passes without that read.
        let mut remark = String::new();
        match old_report.and_then(|it| it.health.as_ref()) {
            _ if is_absent => unhealthy_ports.clear(),
            // The new load balancer has none of the old one's healthy ports, and no healthy port of
            // its own. Report all its ports.
            Some(Health::Healthy(ports))
                if healthy.is_empty()
                    && unhealthy_ports.is_disjoint(ports)
                    && !ports.is_empty() => {}
            Some(Health::Healthy(ports)) => unhealthy_ports.retain(|port| ports.contains(port)),
            Some(Health::Unreadable(why)) => {
                remark = format!(", and the old load balancer may have one there: {why}");
            }
            None => {}
        }
        let ports: Vec<String> = unhealthy_ports.iter().map(i32::to_string).collect();
        let ports = ports.join(", ");
        (!unhealthy_ports.is_empty())
            .then(|| format!("it has no healthy target on port {ports}{remark}"))
    }
}
