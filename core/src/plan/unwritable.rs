//! Where no tag of ours can arrive, policies are judged by the tags that are there.

use kube::ResourceExt;

use super::{
    input::{Cluster, Observed},
    output::Plan,
    tagging::requested,
};
use crate::{
    condition::{ConditionValue, Reason},
    ledger::Ledger,
    policy::Rules,
    string_map::{Diff, quoted},
};

pub fn judge(plan: &mut Plan, rules: &Rules, cluster: &Cluster, observed: &Observed) {
    let profile = cluster.platform.profile();
    let (Some(service), Some(violations), Some(tagging)) = (
        &plan.active,
        &mut plan.compliance.violations,
        &profile.tagging,
    ) else {
        return;
    };
    let balancer = observed.balancers.get(&service.name_any());
    let Some(mut tags) = balancer.and_then(|it| it.unwritable_tags.clone()) else {
        return;
    };
    let ledger = Ledger::of(service).unwrap_or_default();
    let declared = requested(service, cluster.platform, &ledger);
    let of_policies = rules.matching.iter().flat_map(|it| it.keys());
    let keys = declared.keys().map(String::as_str).chain(of_policies);
    tagging.rules.respell(&mut tags, keys);

    let remedy = format!(
        "lbsteward does not write to what was not made for this Service alone, so set that in {}",
        profile.cloud_name
    );
    let (enforced, _) = rules.enforced(&ledger);
    for mut found in [rules.overridden(&enforced, &tags), rules.unmet(&tags)].concat() {
        if !(violations.iter()).any(|it| it.policy == found.policy && it.key == found.key) {
            found.message = format!("{}; {remedy}", found.message);
            violations.push(found);
        }
    }
    let drift = Diff::between(&tags, &declared, None::<&str>);
    plan.compliance.unverified = (!drift.set.is_empty()).then(|| {
        let message = format!("the cloud differs in {}; {remedy}", quoted(drift.keys()));
        ConditionValue::no(Reason::Drifted, message)
    });
}
