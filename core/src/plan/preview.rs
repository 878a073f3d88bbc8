//! What TagPolicies in `mode: Audit` would do: the same plan, made once more with them in force.

use std::collections::BTreeSet;

use kube::ResourceExt;

use super::{
    input::{Cluster, Observed},
    output::Plan,
    tagging,
};
use crate::{
    condition::Reason,
    frontend::service::address,
    ledger::Ledger,
    policy::{Compliance, NOT_JUDGED, Rules, Violation},
    string_map::StringMap,
    sync::Interest,
    tags::{ResolvedTags, Source},
};

/// `replan` makes the plan that `plan` is, from other inputs.
pub fn add(
    plan: &mut Plan,
    rules: &Rules,
    cluster: &Cluster,
    observed: &Observed,
    replan: impl FnOnce(&Cluster, &Observed) -> Option<Plan>,
) {
    if rules.auditing.is_empty() {
        return;
    }
    let keys: BTreeSet<&str> = rules.auditing.iter().flat_map(|it| it.keys()).collect();
    for &key in &keys {
        plan.interests
            .entry(key.to_owned())
            .or_insert(Interest::Watching);
    }
    let (mut observed, mut tags) = (observed.clone(), StringMap::new());
    if let Some(service) = &plan.active {
        tags = tagging::requested(
            service,
            cluster.platform,
            &Ledger::of(service).unwrap_or_default(),
        );
        if cluster.platform.profile().has_tag_api() && address(service).is_some() {
            let inspection = observed.inspections.get_mut(&service.name_any());
            let Some(inspection) = inspection.filter(|it| keys.iter().all(|key| it.covers(key)))
            else {
                plan.compliance.previewed = unjudged(rules, "its load balancer has not been read");
                return;
            };
            // Nothing is written, so the last sweep's reading is fresh enough.
            inspection.interests = None;
            tags = inspection
                .parts
                .first()
                .map(|(_, tags)| tags.clone())
                .unwrap_or_default();
        }
    }
    let enforced = replan(
        &cluster.with_policies(cluster.policies.enforcing()),
        &observed,
    );
    plan.compliance.previewed = match enforced {
        Some(Plan {
            compliance:
                Compliance {
                    violations: Some(violations),
                    ..
                },
            active,
            ..
        }) => {
            let ledger = active
                .and_then(|it| Ledger::of(&it).ok())
                .unwrap_or_default();
            findings(rules, violations, &ledger.tags, &tags)
        }
        Some(refused) if !refused.admitted.is_true() => unjudged(
            rules,
            &format!("it would not be admitted: {}", refused.admitted.message),
        ),
        _ => unjudged(rules, NOT_JUDGED),
    };
}

/// `violations` and `wanted` are as they would be with the policies in force; `tags` as they are.
pub fn findings(
    rules: &Rules,
    mut violations: Vec<Violation>,
    wanted: &ResolvedTags,
    tags: &StringMap,
) -> Vec<Violation> {
    violations.retain(|it| {
        rules
            .auditing
            .iter()
            .any(|policy| policy.header.id == it.policy)
    });
    for policy in &rules.auditing {
        let sources = Source::of_policy(policy.name());
        for (key, tag) in wanted
            .iter()
            .filter(|(_, tag)| sources.contains(&tag.source))
        {
            let (key, value) = (key.as_ref(), tag.value.as_ref());
            let message = match tags.get(key) {
                Some(old) if old == value => continue,
                Some(old) => format!("would change tag {key:?} from {old:?} to {value:?}"),
                None => format!("would add tag {key:?} with the value {value:?}"),
            };
            violations.push(policy.header.violation(Reason::WouldChange, key, message));
        }
    }
    violations
}

fn unjudged(rules: &Rules, why: &str) -> Vec<Violation> {
    let auditing = rules.auditing.iter();
    auditing
        .map(|it| it.header.violation(Reason::Pending, "", why.to_owned()))
        .collect()
}
