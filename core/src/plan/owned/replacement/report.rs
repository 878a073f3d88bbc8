//! Reports the progress of a load balancer's replacement in `status.replacement`,
//! `status.pendingReplacement` and the `UpToDate` condition. The "serving" Service carries the
//! traffic, and the "successor" is being prepared to take it over. A gate is a check that the new
//! load balancer must pass.

use k8s_openapi::{
    api::core::v1::Service, apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp,
};
use kube::ResourceExt;

use super::{
    gates::Gates,
    phase::{Drain, Phase, Step},
    roles::Roles,
};
use crate::{
    api::{Gate, ReplacementPhase, ReplacementStatus},
    condition::{ConditionValue, Reason},
    plan::{
        output::{HeldChange, Plan},
        owned::{
            changes::{self, Cause},
            planner::{Planner, deletion_wait_message},
            stored::{StoredService, named},
        },
    },
};

/// The values for `status.replacement` and for the `UpToDate` condition.
type Progress = (ReplacementStatus, ConditionValue);

impl Planner<'_> {
    /// Adds the progress to `plan`. Status can show only one thing, so the current step takes
    /// precedence over a drain, and a drain over the deletion of a Service.
    pub(super) fn report(&self, roles: &Roles, phase: &Phase, plan: &mut Plan) {
        let serving = roles.serving;
        if !matches!(phase.step, Step::Steady | Step::InPlace) && !roles.is_aborting {
            plan.pending = Some(roles.approval.pending.clone());
            plan.held_changes = roles
                .changes
                .iter()
                .map(|it| HeldChange {
                    property: it.property,
                    from: it.from.clone(),
                    to: it.to.clone(),
                })
                .collect();
        }
        if self.admitted_spec().is_none() {
            plan.scope = serving.asked_scope;
        }
        let disruption = (self.profile.disruption)(&serving.service, &phase.serving);
        plan.disruptions.extend(disruption);
        request_reads_and_wakeup(phase, plan);

        let draining = || {
            let (old, drain) = phase.drains.first()?;
            Some(of_drain(old, drain, serving))
        };
        let removing = || {
            let abandoned = roles.abandoned.iter().map(|it| &it.service);
            let old = abandoned.chain(&self.services.leaving).next()?;
            let status = status_between(ReplacementPhase::Removing, old, &serving.service);
            Some((
                status,
                ConditionValue::no(Reason::Replacing, deletion_wait_message(old)),
            ))
        };
        let asks_for_approval =
            matches!(phase.step, Step::AwaitingApproval) && plan.progress.is_none();
        if let Some((status, verdict)) = self
            .of_step(roles, &phase.step)
            .or_else(draining)
            .or_else(removing)
        {
            plan.replacement = Some(status);
            plan.progress.get_or_insert(verdict);
        }
        let others = self.other_services_note(serving, plan);
        if asks_for_approval {
            let notes = Vec::from_iter(others.into_iter().chain(why_unasked(roles)));
            let reason = awaiting_reason(roles);
            (roles.approval).request(self.input.controller, reason, &notes, plan);
        } else if let Some(note) = others {
            plan.progress = Some(match plan.progress.take() {
                Some(it) => {
                    ConditionValue::new(it.status, it.reason, format!("{note}. {}", it.message))
                }
                None => ConditionValue::no(Reason::Replacing, note),
            });
        }
    }

    /// Returns a note that lists the Services that `status.replacement` does not show. That field
    /// has room for only two Services, and a third one may have a public load balancer.
    fn other_services_note(&self, serving: &StoredService, plan: &Plan) -> Option<String> {
        let named = (plan.replacement.iter()).flat_map(|it| it.to.iter().chain([&it.from]));
        let named: Vec<String> = named
            .map(|it| it.service_name.clone())
            .chain([serving.name()])
            .collect();
        let mut rest = Vec::from_iter(self.services.staying.iter().map(StoredService::name));
        rest.retain(|name| !named.contains(name));
        let list = rest.join(" and ");
        (!rest.is_empty()).then(|| format!("Service {list} still has a load balancer too"))
    }

    /// Returns the progress to report for `step`, or `None` if the step involves no replacement and
    /// no pending approval.
    fn of_step(&self, roles: &Roles, step: &Step) -> Option<Progress> {
        use ReplacementPhase::{AwaitingApproval, Building, Removing, Switching};
        let (list, serving) = (roles.approval.changes(), &roles.serving.service);
        let mut status = ReplacementStatus::new(Building, named(serving));
        status.to = roles.successor.map(|it| named(&it.service));
        let cause = if roles.is_aborting { "aborted" } else { &list };
        let replacing =
            |message: String| ConditionValue::no(Reason::Replacing, format!("{cause}: {message}"));
        let verdict = match step {
            Step::Steady | Step::InPlace => return None,
            Step::AwaitingApproval => {
                status.phase = AwaitingApproval;
                ConditionValue::no(awaiting_reason(roles), &list)
            }
            Step::Blocked(why) => {
                if !roles.approval.is_given {
                    status.phase = AwaitingApproval;
                }
                ConditionValue::no(
                    Reason::ReplacementRequired,
                    format!("{list} needs a new load balancer, but {why}"),
                )
            }
            Step::ReadingTags => replacing(
                "reading the tags of the old load balancer; if this lasts, see the condition TagsSynced".to_owned(),
            ),
            Step::MakingRoom => replacing("removing the Service of an earlier attempt".to_owned()),
            Step::Creating(new) => {
                status.to = Some(named(new));
                status.waiting_for = vec![Gate::Address];
                replacing(format!("creating Service {}", new.name_any()))
            }
            Step::Building(successor, gates) => {
                status.waiting_for = failing_gates(gates);
                replacing(format!(
                    "waiting for Service {}{}",
                    successor.name(),
                    first_failure(gates)
                ))
            }
            Step::Switching(successor, _) => {
                status.phase = Switching;
                replacing(format!(
                    "moving the traffic to Service {}",
                    successor.name()
                ))
            }
            Step::AboutToRecreate | Step::Recreating(_) => {
                status = ReplacementStatus::new(Removing, named(serving));
                replacing(format!(
                    "deleting Service {} to create it again",
                    serving.name_any()
                ))
            }
        };
        Some((status, verdict))
    }
}

fn awaiting_reason(roles: &Roles) -> Reason {
    if changes::is_written_as_asked(&roles.changes) {
        Reason::ScopeMismatch
    } else {
        Reason::ReplacementRequired
    }
}

/// Explains the first change that the spec does not explicitly ask for, if there is one.
fn why_unasked(roles: &Roles) -> Option<String> {
    let change = roles.changes.iter().find(|it| it.cause != Cause::Edit)?;
    Some(match change.cause {
        Cause::Policy => "a TagPolicy's annotation asks for this, and the spec does not: approve it, or write in the spec what you want instead".to_owned(),
        Cause::Default => "the spec no longer specifies a scope, and the default would make the load balancer public: set the scope explicitly, or approve".to_owned(),
        _ => format!(
            "the load balancer is {}, but {} is asked for: find what else writes to the Service or builds its load balancer. On AWS, the attribute ipv6.deny_all_igw_traffic=false also makes an internal load balancer public, and you can reset it without a replacement",
            change.from, change.to
        ),
    })
}

fn of_drain(old: &StoredService, drain: &Drain, serving: &StoredService) -> Progress {
    let (name, new_name) = (old.name(), serving.name());
    let mut status = status_between(ReplacementPhase::Draining, &old.service, &serving.service);
    let message = match drain {
        Drain::Moving(gates) => {
            status.phase = ReplacementPhase::Switching;
            status.waiting_for = failing_gates(gates);
            format!(
                "moving the traffic from Service {name} to Service {new_name}{}",
                first_failure(gates)
            )
        }
        Drain::Draining { until, .. } => {
            // Status holds whole seconds.
            status.drain_until = Timestamp::from_second(until.as_second()).ok().map(Time);
            format!("Service {name} drains until {until:.0}")
        }
        Drain::Drained(gates) => {
            status.waiting_for = failing_gates(gates);
            format!(
                "Service {name} stays until Service {new_name} is ready{}",
                first_failure(gates)
            )
        }
        Drain::Removing(_) => {
            status.phase = ReplacementPhase::Removing;
            format!("Service {name} has drained, and is about to be deleted")
        }
    };
    (status, ConditionValue::no(Reason::Replacing, message))
}

/// Tells the operator to read target health if a gate needs it, and to reconcile again when a drain
/// period ends.
fn request_reads_and_wakeup(phase: &Phase, plan: &mut Plan) {
    let mut all = match &phase.step {
        Step::Building(_, gates) | Step::Switching(_, gates) => vec![gates],
        _ => Vec::new(),
    };
    for (_, drain) in &phase.drains {
        match drain {
            Drain::Draining { until, .. } => plan.wake_by(*until),
            Drain::Moving(gates) | Drain::Drained(gates) | Drain::Removing(gates) => {
                all.push(gates)
            }
        }
    }
    plan.reads_health |= all.iter().any(|gates| gates.reads_health);
}

fn status_between(phase: ReplacementPhase, from: &Service, to: &Service) -> ReplacementStatus {
    ReplacementStatus {
        to: Some(named(to)),
        ..ReplacementStatus::new(phase, named(from))
    }
}

fn failing_gates(gates: &Gates) -> Vec<Gate> {
    gates.failing.iter().map(|(gate, _)| *gate).collect()
}

/// Returns the first failing gate and its reason, in parentheses, to append to a message.
fn first_failure(gates: &Gates) -> String {
    let first = gates.failing.first();
    first.map_or(String::new(), |(gate, why)| format!(" ({gate}: {why})"))
}
