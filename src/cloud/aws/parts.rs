//! The listeners, rules and target groups of an NLB or an ALB, and which of them are a frontend's.

use lbsteward_core::cloud::State;
use std::collections::BTreeSet;
use std::sync::Arc;

use aws_sdk_elasticloadbalancingv2::types::Action;
use lbsteward_core::{
    api::FrontendKind,
    cloud::{CloudResource, Failure, Part},
    string_map::StringMap,
};

use super::{
    call::{Answers, ELB_BATCH, batched},
    client::Aws,
    described::{BalancerKind, LISTENER, Proven, RULE, TARGET_GROUP},
    identity,
};

impl Aws {
    pub(super) async fn add_parts(&self, proven: &mut [Proven<'_>], cluster: &BTreeSet<String>) {
        let mut recalled: Answers<Arc<[Part]>> = proven
            .iter()
            .filter_map(|it| {
                Some((
                    it.balancer.summary.id.clone(),
                    Ok(it.lookup.known_parts.clone()?),
                ))
            })
            .collect();
        let mut listed = self.list_all(proven, &recalled).await;
        let mut tags = self
            .part_tags(listed.values().chain(recalled.values()), &Answers::new())
            .await;

        // A part that is gone has most likely been replaced.
        let count = recalled.len();
        recalled.retain(|_, parts| {
            parts
                .iter()
                .flat_map(|it| it.iter())
                .all(|it| tags.contains_key(&it.id))
        });
        let has_lost_some = recalled.len() < count;
        listed.extend(recalled);
        if has_lost_some {
            let again = self.list_all(proven, &listed).await;
            tags.extend(self.part_tags(again.values(), &tags).await);
            listed.extend(again);
        }
        for proven in proven {
            match listed.get(&proven.balancer.summary.id) {
                Some(Ok(parts)) => {
                    add(proven, parts, &tags, cluster);
                    // While it is being built, more may come.
                    let is_whole = proven.balancer.state == State::Active && !parts.is_empty();
                    proven.balancer.parts = is_whole.then(|| parts.clone());
                }
                Some(Err(failure)) => proven.balancer.unread.push(failure.clone()),
                None => {}
            }
        }
    }

    /// By the ARN of each load balancer that has parts, and is not among the `known`.
    async fn list_all(
        &self,
        proven: &[Proven<'_>],
        known: &Answers<Arc<[Part]>>,
    ) -> Answers<Arc<[Part]>> {
        let id = |proven: &Proven| proven.balancer.summary.id.clone();
        let unknown = || {
            proven.iter().filter(|it| {
                it.described.kind != BalancerKind::Classic
                    && !known.contains_key(&it.balancer.summary.id)
            })
        };
        let with_rules: &BTreeSet<String> = &unknown()
            .filter(|it| it.lookup.frontend.kind == FrontendKind::Ingress)
            .map(id)
            .collect();
        // DescribeListeners takes one load balancer.
        batched(unknown().map(id).collect(), 1, |arns| async move {
            let arn = arns.concat();
            let parts = self.list_parts(&arn, with_rules.contains(&arn)).await?;
            Ok(vec![(arn, parts.into())])
        })
        .await
    }

    async fn part_tags(
        &self,
        lists: impl Iterator<Item = &Result<Arc<[Part]>, Failure>>,
        known: &Answers<StringMap>,
    ) -> Answers<StringMap> {
        let arns = lists
            .flatten()
            .flat_map(|it| it.iter())
            .map(|part| part.id.clone());
        let arns = arns.filter(|arn| !known.contains_key(arn)).collect();
        batched(arns, ELB_BATCH, |arns| self.network_tags(arns)).await
    }

    /// In the order of their ARNs.
    async fn list_parts(&self, arn: &str, with_rules: bool) -> Result<Vec<Part>, Failure> {
        let request = self.network.describe_listeners().load_balancer_arn(arn);
        let listeners = self.caller.list(
            "elasticloadbalancing:DescribeListeners",
            arn,
            "the list of listeners",
            |marker| request.clone().set_marker(marker).send(),
            |page| (page.listeners, page.next_marker),
        );
        let mut parts = Vec::new();
        for listener in listeners.await? {
            let Some(arn) = listener.listener_arn() else {
                continue;
            };
            parts.push(Part {
                kind: LISTENER,
                id: arn.to_owned(),
                port: listener.port(),
                targets: target_groups(listener.default_actions()),
            });
            if with_rules {
                parts.extend(self.list_rules(arn).await?);
            }
        }
        let groups = parts.iter().flat_map(|it| &it.targets).map(|id| Part {
            kind: TARGET_GROUP,
            id: id.clone(),
            port: None,
            targets: Vec::new(),
        });
        parts.extend(groups.collect::<Vec<_>>());
        parts.sort_by(|a, b| a.id.cmp(&b.id));
        parts.dedup();
        Ok(parts)
    }

    /// The default rule takes no tags.
    async fn list_rules(&self, listener: &str) -> Result<Vec<Part>, Failure> {
        let request = self.network.describe_rules().listener_arn(listener);
        let rules = self.caller.list(
            "elasticloadbalancing:DescribeRules",
            listener,
            "the list of rules",
            |marker| request.clone().set_marker(marker).send(),
            |page| (page.rules, page.next_marker),
        );
        let rules = rules.await?;
        let rules = rules.iter().filter(|it| it.is_default() != Some(true));
        Ok(rules
            .filter_map(|it| {
                Some(Part {
                    kind: RULE,
                    id: it.rule_arn()?.to_owned(),
                    port: None,
                    targets: target_groups(it.actions()),
                })
            })
            .collect())
    }
}

fn target_groups(actions: &[Action]) -> Vec<String> {
    let groups = actions.iter().flat_map(|action| {
        let weighted = action
            .forward_config()
            .into_iter()
            .flat_map(|it| it.target_groups());
        action
            .target_group_arn()
            .into_iter()
            .chain(weighted.filter_map(|it| it.target_group_arn()))
    });
    Vec::from_iter(groups.map(str::to_owned).collect::<BTreeSet<_>>())
}

fn add(proven: &mut Proven, parts: &[Part], tags: &Answers<StringMap>, cluster: &BTreeSet<String>) {
    let lookup = proven.lookup;
    let backends = parts.iter().flat_map(|it| {
        it.targets
            .iter()
            .filter_map(|group| Some((it.port?, group.clone())))
    });
    proven.balancer.backends = backends.collect();
    let is_own_target = |arn: &String| match &lookup.stack {
        // A Gateway's take their tags from other objects.
        _ if lookup.frontend.kind == FrontendKind::Gateway => false,
        Some(stack) if stack.is_group => {
            matches!(tags.get(arn), Some(Ok(tags)) if identity::is_own_target_group(lookup, tags))
        }
        _ => true,
    };
    let is_alone = lookup.stack.as_ref().is_none_or(|it| !it.is_group);
    for Part {
        kind, id, targets, ..
    } in parts
    {
        let tags = match tags.get(id).cloned() {
            Some(Ok(tags))
                if !identity::belongs_elsewhere(
                    lookup,
                    &proven.described.itself.tags,
                    cluster,
                    &tags,
                ) =>
            {
                tags
            }
            Some(Err(failure)) => {
                proven.balancer.unread.push(failure);
                continue;
            }
            _ => continue,
        };
        if *kind == LISTENER {
            proven.add_common(kind, id.clone(), tags);
        } else if (*kind == RULE && (is_alone || targets.iter().any(is_own_target)))
            || (*kind == TARGET_GROUP && is_own_target(id) && identity::is_built_for(lookup, &tags))
        {
            proven
                .balancer
                .resources
                .push(CloudResource::exclusive(kind, id.clone(), tags));
        }
    }
}
