//! Reads the descriptions, tags and instance health of Classic load balancers from AWS's ELB API.

use std::collections::BTreeSet;

use aws_sdk_elasticloadbalancing::types::LoadBalancerDescription;
use lbsteward_core::{
    api::Scope,
    cloud::{CloudResource, Failure, ListedListener, State},
    string_map::StringMap,
};

use super::{
    call::{BatchResults, ELB_BATCH, batched, incomplete},
    client::Aws,
    described::{
        BalancerDescription, BalancerKind, LOAD_BALANCER, ids, pairs, timestamp, with_tags,
    },
};

/// A batched request is about many load balancers, so its error messages use this text instead of a
/// name.
const BATCH_LABEL: &str = "Classic load balancers";

impl Aws {
    pub(super) async fn describe_classic(
        &self,
        names: BTreeSet<String>,
    ) -> BatchResults<BalancerDescription> {
        let described = batched(names, ELB_BATCH, |names| self.classic_balancers(names)).await;
        let tags = batched(ids(&described), ELB_BATCH, |names| self.classic_tags(names)).await;
        with_tags(described, tags)
    }

    async fn classic_balancers(
        &self,
        names: Vec<String>,
    ) -> Result<Vec<(String, BalancerDescription)>, Failure> {
        let request = self
            .classic
            .describe_load_balancers()
            .set_load_balancer_names(Some(names));
        let action = "elasticloadbalancing:DescribeLoadBalancers";
        let output = self
            .caller
            .call(action, BATCH_LABEL, request.send())
            .await?;
        Ok(output
            .load_balancer_descriptions()
            .iter()
            .filter_map(described)
            .collect())
    }

    pub(super) async fn classic_tags(
        &self,
        names: Vec<String>,
    ) -> Result<Vec<(String, StringMap)>, Failure> {
        let request = self
            .classic
            .describe_tags()
            .set_load_balancer_names(Some(names));
        let action = "elasticloadbalancing:DescribeTags";
        let output = self
            .caller
            .call(action, BATCH_LABEL, request.send())
            .await?;
        let descriptions = output.tag_descriptions().iter().filter_map(|description| {
            let tags = description
                .tags()
                .iter()
                .map(|tag| (Some(tag.key()), tag.value()));
            Some((description.load_balancer_name()?.to_owned(), pairs(tags)))
        });
        Ok(descriptions.collect())
    }

    pub(super) async fn has_healthy_instance(&self, name: &str) -> Result<bool, Failure> {
        let request = self
            .classic
            .describe_instance_health()
            .load_balancer_name(name);
        let action = "elasticloadbalancing:DescribeInstanceHealth";
        let output = self.caller.call(action, name, request.send()).await?;
        Ok(output
            .instance_states
            .ok_or_else(|| incomplete("the instances' health"))?
            .iter()
            .any(|it| it.state() == Some("InService")))
    }
}

/// Converts the SDK's description, and returns it with the load balancer's name. The tags are left
/// empty. Returns `None` if the name, the DNS name or the scheme is missing.
pub(super) fn described(
    balancer: &LoadBalancerDescription,
) -> Option<(String, BalancerDescription)> {
    let name = balancer.load_balancer_name()?.to_owned();
    let described = BalancerDescription {
        name: name.clone(),
        dns_name: balancer.dns_name()?.to_owned(),
        kind: BalancerKind::Classic,
        vpc: balancer.vpc_id.clone().filter(|it| !it.is_empty()),
        created: timestamp(balancer.created_time()),
        scope: match balancer.scheme()? {
            "internal" => Scope::Internal,
            _ => Scope::External,
        },
        state: State::Active,
        // Pair each port with the load balancer's name, which `has_healthy_instance` needs later.
        backends: (balancer.listener_descriptions().iter())
            .filter_map(|it| Some((it.listener()?.load_balancer_port(), name.clone())))
            .collect(),
        security_groups: balancer.security_groups().to_vec(),
        has_ipv6: false,
        subnets: Vec::new(),
        listeners: (balancer.listener_descriptions().iter())
            .filter_map(|it| {
                let listener = it.listener()?;
                let port = listener.load_balancer_port();
                Some(ListedListener::new(
                    port,
                    listener.protocol(),
                    it.policy_names(),
                ))
            })
            .collect(),
        itself: CloudResource::exclusive(LOAD_BALANCER, name.clone(), StringMap::new()),
    };
    Some((name, described))
}
