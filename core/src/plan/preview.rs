//! Reports what the TagPolicies in `mode: Audit` would change. It plans the object's writes a
//! second time with those policies enforced, and compares the result with the current tags and
//! annotations.

use super::{
    input::{Cluster, ObservedState},
    output::Plan,
    tagging,
};
use crate::{
    condition::Reason,
    policy::{Policy, Selection, evaluate},
    string_map::StringMap,
    subject::BalancerTags,
    sync::watch,
    tags::Source,
};

/// Fills in `plan.previewed`, the findings of the policies in `mode: Audit`. `replan` must plan the
/// same object again from the inputs that it is given.
pub fn add(
    plan: &mut Plan,
    selection: &Selection,
    cluster: &Cluster,
    observed: &ObservedState,
    replan: impl FnOnce(&Cluster, &ObservedState) -> Plan,
) {
    let auditing = &selection.auditing;
    if auditing.is_empty() {
        return;
    }
    let unknown_for_each_policy = |why: &str| {
        let finding = |it: &&Policy| it.header.unknown(Reason::Pending, why);
        auditing.iter().map(finding).collect()
    };
    let mut keys = auditing.iter().flat_map(|it| it.keys());
    watch(&mut plan.keys_to_read, keys.clone());
    let current_tags = match &plan.subject.cloud.own {
        _ if keys.clone().next().is_none() => StringMap::new(),
        BalancerTags::AsDeclared => plan
            .active
            .iter()
            .flat_map(|it| tagging::requested(it, cluster.platform))
            .collect(),
        BalancerTags::Read { tags, keys: read }
            if keys.all(|key| read.as_ref().is_none_or(|it| it.contains(key))) =>
        {
            tags.clone()
        }
        _ => {
            return plan.previewed = unknown_for_each_policy("its load balancer has not been read");
        }
    };
    let mut observed = observed.clone();
    // Treat the tags from the last sweep as if they had just been read. A preview writes nothing,
    // so they are fresh enough.
    observed
        .syncs
        .values_mut()
        .flat_map(|it| &mut it.tag_snapshot)
        .for_each(|it| it.keys_to_read = None);
    let cluster = cluster.with_policies(cluster.policies.enforcing());
    let enforced = replan(&cluster, &observed);
    if enforced.subject.declared.is_none() && !enforced.admitted.is_true() {
        return plan.previewed = unknown_for_each_policy(&format!(
            "it would not be admitted: {}",
            enforced.admitted.message
        ));
    }
    let selection = Selection::new(&cluster.policies, selection.identity);
    plan.previewed = evaluate(&selection, &enforced.subject);
    plan.previewed
        .retain(|found| auditing.iter().any(|it| found.is_of(&it.header.id)));
    for policy in auditing {
        let sources = Source::of_policy(policy.name());
        let annotation_changes = enforced
            .subject
            .declared
            .iter()
            .flat_map(|it| &it.by_policy.changes);
        for change in annotation_changes
            .filter(|it| it.source.as_ref().is_some_and(|it| sources.contains(it)))
        {
            let (slot, to) = (&change.slot, change.to.as_deref().unwrap_or_default());
            let message = match &change.from {
                Some(old) => format!("would change {slot} from {old:?} to {to:?}"),
                None => format!("would add {slot} with the value {to:?}"),
            };
            let finding = policy.header.finding(Reason::WouldChange, message);
            plan.previewed.push(finding.about(slot.as_ref()));
        }
        let tags = enforced.ledger.tags.iter();
        for (key, tag) in tags.filter(|(_, tag)| sources.contains(&tag.source)) {
            let (key, value) = (key.as_ref(), tag.value.as_ref());
            let message = match current_tags.get(key) {
                Some(old) if old == value => continue,
                Some(old) => format!("would change tag {key:?} from {old:?} to {value:?}"),
                None => format!("would add tag {key:?} with the value {value:?}"),
            };
            let finding = policy.header.finding(Reason::WouldChange, message);
            plan.previewed.push(finding.about(key));
        }
    }
}
