//! Plans the writes for a stack, which is the set of Ingresses, or the Gateway, that uses one load
//! balancer. Each member is first planned alone. The plans are then adjusted so that no two members
//! give one tag or setting different values, which would make the controller stop the whole group.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    annotations, frontend_nlb,
    group::{self, HeldKey, HoldCause, Member},
    withheld::{with_tags_put_back, withhold},
};
use crate::{
    condition::{ConditionValue, Reason},
    frontend::{Frontend, Members, WithheldTag, alb, withheld_tags},
    ledger::{LEDGER, Ledger},
    plan::{
        dispatch::{identify, plan_frontend, plan_policy_only},
        existing,
        input::{Cluster, ObservedState},
        output::{Plan, Role},
        write::Write,
    },
    platform::Tagging,
    policy::Selection,
    string_map::{StringMap, quoted},
    subject::FaultAudience,
    tags,
};

/// Returns the inputs and the plan for each member of `stack`. `observe` returns a member's current
/// state, or `None` for a member that should not be planned.
pub fn plan_stack(
    cluster: &Cluster,
    stack: &Members,
    observe: impl Fn(&Frontend) -> Option<ObservedState>,
) -> Vec<(ObservedState, Plan)> {
    let frontends = Vec::from_iter(Frontend::each_of(stack));
    let Some(tagging) = cluster.platform.profile().tagging_of(&frontends[0]) else {
        let plan_alone = |observed: ObservedState| {
            let plan = plan_policy_only(cluster, &observed);
            (observed, plan)
        };
        return frontends
            .iter()
            .filter_map(observe)
            .map(plan_alone)
            .collect();
    };
    let ledgers: Vec<Ledger> = frontends
        .iter()
        .map(|it| Ledger::on(it.meta()).unwrap_or_default())
        .collect();
    // The tags that lbsteward has set for any Ingress of the group.
    let group_ledgers = ledgers.iter().filter(|_| stack[0].stack.is_group);
    let ours: BTreeSet<(String, String)> = group_ledgers
        .flat_map(|it| tags::values(&it.tags))
        .collect();
    // Plans one member as if it were alone. `edits` are tag values to put in its tags annotation
    // first. `turns` are the annotation changes that the group does not allow yet.
    let propose = |live: &Frontend, edits: &StringMap, turns| {
        let observed = ObservedState {
            turns,
            ..observe(live)?
        };
        let identity = identify(live, &observed);
        let selection = Selection::new(&cluster.policies, &identity);
        let mut frontend = with_tags_put_back(live, &tagging);
        if !edits.is_empty() {
            tagging.rewrite(frontend.annotations_mut(), edits, [""; 0]);
        }
        let plan = existing::propose(
            cluster,
            &without_group_tags(&observed, &ours),
            &selection,
            &frontend,
        );
        Some((observed, plan))
    };
    let mut proposals = Vec::from_iter(
        frontends
            .iter()
            .map(|it| propose(it, &StringMap::new(), BTreeMap::new())),
    );
    let annotation_facts = proposals.iter().map(|proposal| {
        let declared = proposal
            .as_ref()
            .and_then(|(_, plan)| plan.subject.declared.as_ref());
        declared.map(|it| &it.by_policy)
    });
    let turns = annotations::turns(&frontends, &Vec::from_iter(annotation_facts));
    // A retained tag is one that stays after its policy has stopped setting it. If a policy
    // enforces another value on another member, the retained tag takes that value, as if the
    // Ingress's owner had edited the tag.
    let plans = proposals.iter().flatten();
    let all_tags = plans.flat_map(|(_, plan)| &plan.ledger.tags);
    let enforced = all_tags.filter(|(_, tag)| tag.is_enforced());
    let enforced: StringMap = enforced
        .map(|(key, tag)| (key.to_string(), tag.value.to_string()))
        .collect();
    for ((proposal, live), turns) in proposals.iter_mut().zip(&frontends).zip(turns) {
        let tags = proposal.iter().flat_map(|(_, plan)| &plan.ledger.tags);
        let edits = tags.filter_map(|(key, tag)| {
            let value = enforced
                .get(key.as_ref())
                .filter(|it| tag.retained && *it != tag.value.as_ref())?;
            Some((key.to_string(), value.clone()))
        });
        let edits: StringMap = edits.collect();
        if !edits.is_empty() || !turns.is_empty() {
            *proposal = propose(live, &edits, turns);
        }
    }
    // A member's plan, if lbsteward writes to that member.
    let writing = |at: usize| Some(&proposals[at].as_ref()?.1).filter(|it| it.role == Role::Guest);
    let members: Vec<Member> = (0..stack.len())
        .map(|index| member(&frontends[index], &ledgers[index], writing(index), &tagging))
        .collect();
    let holds = group::holds(&members, tagging.rules.max_tags - tagging.provider_tags);

    let adjust = |(index, (proposal, holds)): (usize, (Option<(ObservedState, Plan)>, _))| {
        let (observed, mut plan) = proposal?;
        if plan.role == Role::Guest {
            let member = &members[index];
            hold_back(&mut plan, &frontends, index, member, holds, &tagging);
        } else {
            plan.active = Some(frontends[index].clone());
        }
        // A load balancer that does not exist yet will get the tags of all members.
        if let (Some(declared), None) = (&mut plan.subject.declared, frontends[index].address()) {
            let of_group = members.iter().rev().flat_map(|it| it.planned.clone());
            declared.tags = of_group.chain(std::mem::take(&mut declared.tags)).collect();
        }
        let clashes = group::clashes(&members[index], &members);
        if !clashes.is_empty() {
            let message = format!(
                "another Ingress of group {:?} gives {} another value, which stops the whole group",
                stack[0].stack.name,
                quoted(clashes)
            );
            let verdict = ConditionValue::no(Reason::Conflict, message);
            plan.subject
                .add_fault(FaultAudience::NoPolicy, None, verdict);
        }
        Some((observed, plan))
    };
    let held = proposals.into_iter().zip(holds);
    let mut plans = Vec::from_iter(held.enumerate().map(adjust));
    frontend_nlb::keep_tags(cluster.platform, &frontends, &mut plans, &tagging);
    let finish = |(observed, plan): (ObservedState, Plan)| {
        let plan = plan_frontend(cluster, &observed, |_, _| plan);
        (observed, plan)
    };
    plans.into_iter().flatten().map(finish).collect()
}

/// Returns the current and the planned tags of one member. `plan` is `None` if lbsteward does not
/// write to the member.
fn member(live: &Frontend, ledger: &Ledger, plan: Option<&Plan>, tagging: &Tagging) -> Member {
    let (mut written, withheld) = (
        tagging.entries(live.annotations()),
        withheld_tags(live.annotations()),
    );
    written.extend(direct_tags(ledger).filter(|(key, _)| !withheld.contains_key(key)));
    let planned = |plan: &Plan| {
        let annotated = plan
            .active
            .iter()
            .flat_map(|it| tagging.entries(it.annotations()));
        annotated
            .chain(direct_tags(&plan.ledger))
            .collect::<StringMap>()
    };
    Member {
        planned: plan.map_or_else(|| written.clone(), planned),
        ours: plan
            .iter()
            .flat_map(|it| tags::values(&it.ledger.tags).into_keys())
            .collect(),
        written,
        fixed: live.fixed_tags(),
    }
}

/// Returns the tags that lbsteward writes through the cloud's API rather than the annotation.
/// Members must agree on these too, or they would overwrite each other's values for ever.
fn direct_tags(ledger: &Ledger) -> impl Iterator<Item = (String, String)> {
    tags::values(&ledger.tags)
        .into_iter()
        .filter(|(key, _)| ledger.direct.contains(key))
}

/// Returns `observed` with the tags in `ours` removed from what was read from the cloud. lbsteward
/// wrote those tags for some Ingress of the group, so they must not be mistaken for values that an
/// owner set.
fn without_group_tags(
    observed: &ObservedState,
    ours: &BTreeSet<(String, String)>,
) -> ObservedState {
    let mut observed = observed.clone();
    for (_, tags) in observed
        .syncs
        .values_mut()
        .flat_map(|it| &mut it.tag_snapshot)
        .flat_map(|it| &mut it.parts)
    {
        Arc::make_mut(tags).retain(|key, value| !ours.contains(&(key.clone(), value.clone())));
    }
    observed
}

/// Changes the plan of the member at `index` so that it withholds the tags in `holds`, and reports
/// each to the policy that sets it. Also reports the tags that the member's class overrides.
fn hold_back(
    plan: &mut Plan,
    frontends: &[Frontend],
    index: usize,
    member: &Member,
    holds: BTreeMap<String, HeldKey>,
    tagging: &Tagging,
) {
    let (live, mut withheld) = (&frontends[index], BTreeMap::new());
    for (key, HeldKey { left, cause }) in holds {
        // The controller never sees a key that is written only through the cloud's API. So that key
        // need not wait for the other members, and leaves no interim value in the tags annotation.
        let is_direct = plan.ledger.direct.contains(&key);
        if !is_direct || cause != HoldCause::WaitsForOthers {
            report(plan, frontends, &key, &cause);
            let (value, left) = (member.planned[&key].clone(), left.filter(|_| !is_direct));
            withheld.insert(key, WithheldTag { value, left });
        }
    }
    for (key, value) in &member.fixed {
        let ours = plan.ledger.tags.get(key.as_str());
        if ours.is_some_and(|it| it.value.as_ref() != value) {
            let message = format!(
                "{} give tag {key:?} the value {value:?}, and override {}; drop the tag in one of the two places",
                alb::class_parameters_name(live.kind()),
                tagging.place()
            );
            let verdict = ConditionValue::no(Reason::Contested, message);
            plan.subject
                .add_fault(FaultAudience::Source, Some(key), verdict);
        }
    }
    // The plan started from a copy of the Ingress with the withheld tags put back. So the planned
    // Ingress may differ from the live one even if the plan has no write.
    let mut next = match (plan.writes.pop(), &plan.active) {
        (Some(write), _) => write.metadata().clone(),
        (None, Some(planned)) if live.annotations().contains_key(LEDGER) => planned.meta().clone(),
        (None, _) => with_tags_put_back(live, tagging).meta().clone(),
    };
    withhold(next.annotations.get_or_insert_default(), tagging, &withheld);
    plan.writes.extend(Write::of_metadata(live, &next));
    plan.writes
        .extend(Write::of_former_configurations(live, &next));
    if let Some(planned) = &mut plan.active {
        withhold(planned.annotations_mut(), tagging, &withheld);
    }
}

/// Records in `plan` why the tag `key` is held back, and what the load balancer gets instead.
fn report(plan: &mut Plan, frontends: &[Frontend], key: &str, cause: &HoldCause) {
    let (Some(tag), Some(declared)) = (plan.ledger.tags.get(key), &mut plan.subject.declared)
    else {
        return;
    };
    let group = frontends[0].direct().map_or("", |it| &it.stack.name);
    let verdict = match cause {
        HoldCause::WaitsForOthers => {
            plan.subject.cloud.waiting.insert(key.to_owned());
            ConditionValue::unknown(
                Reason::Pending,
                format!("tag {key:?} waits for the other Ingresses of group {group:?}"),
            )
        }
        HoldCause::Full => {
            declared.tags.remove(key);
            let message = format!(
                "the load balancer of group {group:?} has no room for tag {key:?}; drop some of its tags"
            );
            ConditionValue::no(Reason::TooManyTags, message)
        }
        HoldCause::Conflict(index, value) => {
            declared.tags.insert(key.to_owned(), value.clone());
            // No policy enforces a default or a retained tag, so its conflict is not reported.
            if tag.source.is_default() || tag.retained {
                return;
            }
            let message = format!(
                "tag {key:?} is not set to {:?}: Ingress {}/{} gives it {value:?} on the load balancer of group {group:?}, \
                 and two values would stop the whole group; give the Ingresses one value, or split the group",
                tag.value.as_ref(),
                frontends[*index].namespace(),
                frontends[*index].name()
            );
            ConditionValue::no(Reason::PolicyConflict, message)
        }
    };
    plan.subject
        .add_fault(FaultAudience::Source, Some(key), verdict);
}
