//! Plans each frontend of a load balancer, and then holds the plans against each other.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use k8s_openapi::api::core::v1::Service;
use kube::{ResourceExt, core::DynamicObject};

use super::{
    group::{self, Cause, Hold, Member},
    stand_in::{Withheld, reworded, stand_in, withheld, written_back, written_tags},
};
use crate::{
    condition::Reason,
    frontend::DirectFrontend,
    ledger::Ledger,
    plan::{
        existing::plan_policy_only,
        input::{Cluster, Observed},
        output::Plan,
        write::{Step, Write},
    },
    platform::{Platform, annotated_tags},
    policy::Compliance,
    sync::ExpectedTags,
    tags::{self, Source},
};

pub struct DirectPlan {
    pub frontend: Arc<DirectFrontend>,
    stack: Vec<Arc<DirectFrontend>>,
    /// About the Service that stands for it; `None` if it is no business of lbsteward's.
    pub plan: Option<Plan>,
    /// The frontend after its write.
    pub next: DynamicObject,
    /// The keys that its group keeps out of its annotation.
    pub withheld: BTreeSet<String>,
    /// Those of them that only wait for their turn.
    pub waiting: BTreeSet<String>,
    /// The keys on which its owner and another's disagree.
    pub clashes: BTreeSet<String>,
}

impl DirectPlan {
    /// What its load balancer should have once `next` is stored.
    pub fn expected(&self, platform: Platform) -> Option<ExpectedTags> {
        let plan = self.plan.as_ref()?;
        let expect = if plan.is_read_only {
            ExpectedTags::none
        } else {
            ExpectedTags::of
        };
        expect(plan.active.as_ref()?, platform)?.for_direct(&self.frontend, &self.stack, |key| {
            self.withheld.contains(key)
        })
    }
}

/// `observe` gives what is known of a frontend and its [`stand_in`], or `None` for one that is not ours to plan.
pub fn plan_stack(
    cluster: &Cluster,
    stack: &[Arc<DirectFrontend>],
    observe: impl Fn(&DirectFrontend, Arc<Service>) -> Option<Observed>,
) -> Vec<DirectPlan> {
    let Some(tagging) = &cluster.platform.profile().tagging else {
        return Vec::new();
    };
    let services: Vec<_> = stack
        .iter()
        .map(|it| Arc::new(stand_in(it, cluster.platform)))
        .collect();
    let ledgers = services.iter().flat_map(|it| Ledger::of(it));
    let ours: BTreeSet<(String, String)> = ledgers.flat_map(|it| tags::values(&it.tags)).collect();
    let observe = |(frontend, service): (&Arc<DirectFrontend>, &Arc<Service>)| {
        let mut observed = observe(frontend, service.clone())?;
        observed.direct = Some(frontend.clone());
        if frontend.stack.is_group {
            hide_from_inspection(&mut observed, &ours);
        }
        Some(observed)
    };
    let observed: Vec<Option<Observed>> = stack.iter().zip(&services).map(observe).collect();
    let plans: Vec<Option<Plan>> = observed
        .iter()
        .map(|it| plan_policy_only(cluster, it.as_ref()?))
        .collect();
    let planned: Vec<Service> = plans
        .iter()
        .zip(&services)
        .map(
            |(plan, live)| match plan.as_ref().and_then(|it| it.writes.first()) {
                Some(Write::Service(Step::Update { next, .. })) => Service::clone(next),
                _ => Service::clone(live),
            },
        )
        .collect();
    let member = |index: usize| {
        let (mut written, fixed) = (
            written_tags(&stack[index]),
            stack[index].stack.fixed_tags.clone(),
        );
        let withheld = withheld(&stack[index]);
        written
            .extend(direct_tags(&services[index]).filter(|(key, _)| !withheld.contains_key(key)));
        if observed[index].is_none() {
            return Member {
                planned: written.clone(),
                ours: BTreeSet::new(),
                written,
                fixed,
            };
        }
        let ours = Ledger::of(&planned[index])
            .unwrap_or_default()
            .tags
            .keys()
            .map(ToString::to_string)
            .collect();
        Member {
            planned: annotated_tags(&planned[index], tagging)
                .into_iter()
                .chain(direct_tags(&planned[index]))
                .collect(),
            ours,
            written,
            fixed,
        }
    };
    let members: Vec<Member> = (0..stack.len()).map(member).collect();
    let mut holds = group::holds(
        &members,
        tagging.rules.max_tags - (tagging.provider_tags)(&services[0]),
    );
    for (holds, service) in holds.iter_mut().zip(&planned) {
        // No annotation has these, so they need not take turns, and nothing is left in their place.
        for (key, _) in direct_tags(service) {
            if let Some(hold) = holds.remove(&key).filter(|it| it.cause != Cause::Turn) {
                holds.insert(key, Hold { left: None, ..hold });
            }
        }
    }

    let finish = |(index, (mut plan, holds)): (usize, (Option<Plan>, BTreeMap<String, Hold>))| {
        let frontend = &stack[index];
        let withheld = holds.iter().map(|(key, hold)| {
            (
                key.clone(),
                Withheld {
                    value: members[index].planned[key].clone(),
                    left: hold.left.clone(),
                },
            )
        });
        let mut next = DynamicObject::clone(&frontend.object);
        if observed[index].is_some() {
            next = written_back(frontend, &planned[index], tagging, &withheld.collect());
        }
        if let Some(plan) = &mut plan {
            report(plan, cluster, stack, &holds, &planned[index]);
            let Compliance {
                violations,
                previewed,
                ..
            } = &mut plan.compliance;
            for violation in violations.iter_mut().flatten().chain(previewed) {
                violation.message = reworded(&violation.message, frontend, tagging);
            }
            for verdict in plan.progress.iter_mut().chain([&mut plan.admitted]) {
                verdict.message = reworded(&verdict.message, frontend, tagging);
            }
        }
        let waiting = holds
            .iter()
            .filter(|(_, it)| it.cause == Cause::Turn)
            .map(|(key, _)| key.clone())
            .collect();
        DirectPlan {
            frontend: frontend.clone(),
            stack: stack.to_vec(),
            plan,
            next,
            waiting,
            clashes: group::clashes(&members[index], &members),
            withheld: holds.into_keys().collect(),
        }
    };
    plans
        .into_iter()
        .zip(holds)
        .enumerate()
        .map(finish)
        .collect()
}

/// The tags that lbsteward writes past the controller. Two values for one of them would replace each other for ever.
fn direct_tags(service: &Service) -> impl Iterator<Item = (String, String)> + use<> {
    let ledger = Ledger::of(service).unwrap_or_default();
    let tags = tags::values(&ledger.tags).into_iter();
    tags.filter(move |(key, _)| ledger.direct.contains(key))
}

/// What lbsteward put on the load balancer through another Ingress is no value of an owner's.
fn hide_from_inspection(observed: &mut Observed, ours: &BTreeSet<(String, String)>) {
    for (_, tags) in observed
        .inspections
        .values_mut()
        .flat_map(|it| &mut it.parts)
    {
        tags.retain(|key, value| !ours.contains(&(key.clone(), value.clone())));
    }
}

/// A default yields in silence. Any other tag that is kept out is reported to its policy.
fn report(
    plan: &mut Plan,
    cluster: &Cluster,
    stack: &[Arc<DirectFrontend>],
    holds: &BTreeMap<String, Hold>,
    planned: &Service,
) {
    let (ledger, group) = (
        Ledger::of(planned).unwrap_or_default(),
        &stack[0].stack.name,
    );
    for (key, hold) in holds {
        let Some(tag) = ledger.tags.get(key.as_str()) else {
            continue;
        };
        let (reason, message) = match &hold.cause {
            Cause::Turn => (
                Reason::Pending,
                format!("tag {key:?} waits for the other Ingresses of group {group:?}"),
            ),
            Cause::Full => (
                Reason::TooManyTags,
                format!(
                    "the load balancer of group {group:?} has no room for tag {key:?}; drop some of its tags"
                ),
            ),
            Cause::Conflict(..) if tag.source.is_default() || tag.retained => continue,
            Cause::Conflict(index, value) => {
                let other = &stack[*index].object;
                (
                    Reason::PolicyConflict,
                    format!(
                        "tag {key:?} is not set to {:?}: Ingress {}/{} gives it {value:?} on the load balancer of group {group:?}, \
                     and two values would stop the whole group; give them one value, or split the group",
                        tag.value.as_ref(),
                        other.namespace().unwrap_or_default(),
                        other.name_any()
                    ),
                )
            }
        };
        let source = cluster
            .policies
            .tags
            .iter()
            .find(|it| Source::of_policy(it.name()).contains(&tag.source));
        plan.compliance
            .violations
            .get_or_insert_default()
            .extend(source.map(|it| it.header.violation(reason, key, message)));
    }
}
