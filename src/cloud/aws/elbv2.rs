//! The ELBv2 API: Network load balancers, their listeners and their target groups.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_elasticloadbalancingv2::types::{
    Listener, LoadBalancer, LoadBalancerSchemeEnum, LoadBalancerStateEnum, Tag,
    TargetHealthStateEnum,
};
use lbsteward_core::{
    api::{AwsType, Scope},
    cloud::{CloudResource, Failure, State},
    string_map::StringMap,
};

use super::{
    call::{Answers, ELB_BATCH, batched, incomplete},
    client::Aws,
    described::{Described, LISTENER, LOAD_BALANCER, Proven, TARGET_GROUP, ids, pairs, with_tags},
    identity,
};

const MANY: &str = "Network load balancers";

/// What hangs on one load balancer.
struct Attached {
    /// ARNs of listeners and target groups.
    parts: BTreeMap<String, &'static str>,
    /// Each port, with the ARN of a target group behind it.
    backends: Vec<(i32, String)>,
}

impl Aws {
    pub(super) async fn describe_network(&self, names: BTreeSet<String>) -> Answers<Described> {
        let described = batched(names, ELB_BATCH, |names| self.network_balancers(names)).await;
        let tags = batched(ids(&described), ELB_BATCH, |arns| self.network_tags(arns)).await;
        with_tags(described, tags)
    }

    pub(super) async fn add_network_parts(
        &self,
        proven: &mut [Proven<'_>],
        cluster: &BTreeSet<String>,
    ) {
        let networks = proven
            .iter()
            .filter(|proven| proven.described.kind == AwsType::Nlb);
        let arns = networks
            .map(|proven| proven.balancer.summary.id.clone())
            .collect();
        // DescribeListeners takes one load balancer.
        let attached = batched(arns, 1, |arns| self.attached_parts(arns.concat())).await;
        let arns = attached
            .values()
            .flatten()
            .flat_map(|attached| attached.parts.keys())
            .cloned()
            .collect();
        let tags = batched(arns, ELB_BATCH, |arns| self.network_tags(arns)).await;

        for Proven {
            lookup,
            described,
            balancer,
        } in proven
        {
            let parts = match attached.get(&balancer.summary.id) {
                Some(Ok(attached)) => {
                    balancer.backends.clone_from(&attached.backends);
                    &attached.parts
                }
                Some(Err(failure)) => {
                    balancer.unread.push(failure.clone());
                    continue;
                }
                None => continue,
            };
            for (arn, &kind) in parts {
                match tags.get(arn).cloned() {
                    Some(Ok(tags))
                        if !identity::belongs_elsewhere(
                            lookup,
                            &described.itself.tags,
                            cluster,
                            &tags,
                        ) =>
                    {
                        balancer
                            .resources
                            .push(CloudResource::exclusive(kind, arn.clone(), tags));
                    }
                    Some(Err(failure)) => balancer.unread.push(failure),
                    _ => {}
                }
            }
        }
    }

    async fn network_balancers(
        &self,
        names: Vec<String>,
    ) -> Result<Vec<(String, Described)>, Failure> {
        let request = self
            .network
            .describe_load_balancers()
            .set_names(Some(names));
        let action = "elasticloadbalancing:DescribeLoadBalancers";
        let output = self.caller.call(action, MANY, request.send()).await?;
        Ok(output
            .load_balancers()
            .iter()
            .filter_map(described)
            .collect())
    }

    async fn attached_parts(&self, arn: String) -> Result<Vec<(String, Attached)>, Failure> {
        let request = self.network.describe_listeners().load_balancer_arn(&arn);
        let pages = request.into_paginator().send().try_collect();
        let action = "elasticloadbalancing:DescribeListeners";
        let pages = self.caller.call(action, &arn, pages).await?;
        let listeners: Option<Vec<_>> = pages.into_iter().map(|page| page.listeners).collect();
        let listeners = listeners
            .ok_or_else(|| incomplete("the list of listeners"))?
            .concat();
        let parts = listeners.iter().flat_map(parts_of).collect();
        let backends = listeners.iter().flat_map(|listener| {
            let groups = parts_of(listener).filter(|(_, kind)| *kind == TARGET_GROUP);
            groups.filter_map(|(group, _)| Some((listener.port()?, group)))
        });
        let backends = backends.collect();
        Ok(vec![(arn, Attached { parts, backends })])
    }

    pub(super) async fn has_healthy_target(&self, group: &str) -> Result<bool, Failure> {
        let request = self
            .network
            .describe_target_health()
            .target_group_arn(group);
        let action = "elasticloadbalancing:DescribeTargetHealth";
        let output = self.caller.call(action, group, request.send()).await?;
        let targets = output
            .target_health_descriptions
            .ok_or_else(|| incomplete("the targets' health"))?;
        let mut states = targets.iter().filter_map(|it| it.target_health()?.state());
        Ok(states.any(|state| *state == TargetHealthStateEnum::Healthy))
    }

    async fn network_tags(&self, arns: Vec<String>) -> Result<Vec<(String, StringMap)>, Failure> {
        let request = self.network.describe_tags().set_resource_arns(Some(arns));
        let action = "elasticloadbalancing:DescribeTags";
        let output = self.caller.call(action, MANY, request.send()).await?;
        let descriptions = output.tag_descriptions().iter().filter_map(|description| {
            let tags = description
                .tags()
                .iter()
                .map(|tag| (tag.key(), tag.value()));
            Some((description.resource_arn()?.to_owned(), pairs(tags)))
        });
        Ok(descriptions.collect())
    }

    pub(super) async fn set_network_tags(
        &self,
        part: &CloudResource,
        tags: &StringMap,
    ) -> Result<(), Failure> {
        let tags = tags
            .iter()
            .map(|(key, value)| Tag::builder().key(key).value(value).build());
        let request = self.network.add_tags().resource_arns(&part.id);
        let request = request.set_tags(Some(tags.collect())).send();
        self.caller
            .call("elasticloadbalancing:AddTags", part, request)
            .await
            .map(drop)
    }

    pub(super) async fn remove_network_tags(
        &self,
        part: &CloudResource,
        keys: &BTreeSet<String>,
    ) -> Result<(), Failure> {
        let request = self.network.remove_tags().resource_arns(&part.id);
        let request = request
            .set_tag_keys(Some(keys.iter().cloned().collect()))
            .send();
        self.caller
            .call("elasticloadbalancing:RemoveTags", part, request)
            .await
            .map(drop)
    }
}

fn described(balancer: &LoadBalancer) -> Option<(String, Described)> {
    let name = balancer.load_balancer_name()?.to_owned();
    let arn = balancer.load_balancer_arn()?;
    let described = Described {
        name: name.clone(),
        dns_name: balancer.dns_name()?.to_owned(),
        kind: AwsType::Nlb,
        scope: match balancer.scheme()? {
            LoadBalancerSchemeEnum::Internal => Scope::Internal,
            _ => Scope::External,
        },
        state: state(arn, balancer.state().and_then(|state| state.code())),
        backends: Vec::new(),
        security_groups: balancer.security_groups().to_vec(),
        itself: CloudResource::exclusive(LOAD_BALANCER, arn.to_owned(), StringMap::new()),
    };
    Some((name, described))
}

fn state(arn: &str, code: Option<&LoadBalancerStateEnum>) -> State {
    match code {
        Some(LoadBalancerStateEnum::Active) => State::Active,
        Some(LoadBalancerStateEnum::ActiveImpaired) => State::Failed(format!(
            "load balancer {arn} is active_impaired: it lacks what it needs to scale; check for free addresses in its subnets"
        )),
        Some(LoadBalancerStateEnum::Failed) => State::Failed(format!(
            "load balancer {arn} is in state failed: AWS could not set it up; delete its Service to have it built again"
        )),
        _ => State::Provisioning(format!("AWS is still provisioning load balancer {arn}")),
    }
}

/// A listener, and the target groups that it forwards to. A target group serves one load balancer.
fn parts_of(listener: &Listener) -> impl Iterator<Item = (String, &'static str)> {
    let groups = listener.default_actions().iter().flat_map(|action| {
        let weighted = action
            .forward_config()
            .into_iter()
            .flat_map(|f| f.target_groups());
        let weighted = weighted.filter_map(|group| group.target_group_arn());
        action.target_group_arn().into_iter().chain(weighted)
    });
    let itself = listener.listener_arn().map(|arn| (arn, LISTENER));
    groups
        .map(|arn| (arn, TARGET_GROUP))
        .chain(itself)
        .map(|(arn, kind)| (arn.to_owned(), kind))
}
