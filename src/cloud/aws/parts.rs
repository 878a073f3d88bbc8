//! The listeners, rules and target groups of an NLB or an ALB, and which of them are a frontend's.

use lbsteward_core::cloud::State;
use std::collections::BTreeSet;
use std::sync::Arc;

use aws_sdk_elasticloadbalancingv2::types::{Action, RuleCondition};
use lbsteward_core::{
    api::FrontendKind,
    cloud::{CloudResource, Failure, Lookup, Part},
    frontend::Route,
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
            .filter_map(|it| Some((it.balancer.summary.id.clone(), Ok(it.known_parts.clone()?))))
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
            .filter(|it| {
                it.lookup.frontend.kind == FrontendKind::Ingress
                    && it.described.kind == BalancerKind::Alb
            })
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
                route: None,
            });
            if with_rules {
                parts.extend(
                    self.list_rules(arn, listener.port().unwrap_or_default())
                        .await?,
                );
            }
        }
        let groups = parts.iter().flat_map(|it| &it.targets).map(|id| Part {
            kind: TARGET_GROUP,
            id: id.clone(),
            port: None,
            targets: Vec::new(),
            route: None,
        });
        parts.extend(groups.collect::<Vec<_>>());
        parts.sort_by(|a, b| a.id.cmp(&b.id));
        parts.dedup();
        Ok(parts)
    }

    /// The default rule takes no tags.
    async fn list_rules(&self, listener: &str, port: i32) -> Result<Vec<Part>, Failure> {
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
                    route: Some(Box::new(route(port, it.conditions()))),
                })
            })
            .collect())
    }
}

fn route(port: i32, conditions: &[RuleCondition]) -> Route {
    // AWS gives the values in the condition itself, in its configuration, or in both.
    let values = |field: &str, configured: fn(&RuleCondition) -> Option<&[String]>| {
        let conditions = conditions.iter().filter(|it| it.field() == Some(field));
        let values = conditions.flat_map(|it| [it.values(), configured(it).unwrap_or_default()]);
        values.flatten().cloned().collect()
    };
    Route {
        port,
        hosts: values("host-header", |it| Some(it.host_header_config()?.values())),
        paths: values("path-pattern", |it| {
            Some(it.path_pattern_config()?.values())
        }),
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
    // A frontend NLB has the tags of the whole group on all its parts.
    let group = (lookup.stack.as_ref())
        .filter(|it| it.is_group && proven.described.kind == BalancerKind::Alb);
    let has_tags = |arn: &String, test: fn(&Lookup, &StringMap) -> bool| matches!(tags.get(arn), Some(Ok(tags)) if test(lookup, tags));
    let is_own_target = |arn: &String| has_tags(arn, identity::is_own_target_group);
    let is_built = |arn: &String| has_tags(arn, identity::is_built_for);
    let is_own = |part: &Part| match (part.kind, group) {
        // A Gateway's take their tags from other objects.
        (TARGET_GROUP, _) if lookup.frontend.kind == FrontendKind::Gateway => false,
        (TARGET_GROUP, _) => is_built(&part.id) && (group.is_none() || is_own_target(&part.id)),
        (_, None) => true,
        (LISTENER, Some(stack)) => part.port.is_some_and(|it| stack.ports.contains(&it)),
        _ if part.targets.iter().any(is_built) => part.targets.iter().any(is_own_target),
        (_, Some(stack)) => {
            (part.route.as_ref()).is_some_and(|it| stack.action_routes.contains(it))
        }
    };
    for part @ Part { kind, id, .. } in parts {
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
        if !is_own(part) {
            continue;
        }
        if *kind == LISTENER || group.is_none() {
            proven.add_common(kind, id.clone(), tags);
        } else {
            let own = CloudResource::exclusive(kind, id.clone(), tags);
            proven.balancer.resources.push(own);
        }
    }
}
